//! The serialised forms of ragged tensors, sparse matrices and sparse tensors in variants.

use ff_framework::testing::scalar;
use ff_kernels_common::serialize::{parse_tensor, serialize_tensor};
use ff_tensor::{DType, EncodedVariant, Object};

use super::*;

/// Checks that a variant has the bytes that TensorFlow gives it, and parses those.
#[track_caller]
fn through_bytes(variant: &Tensor, want: &str) -> Tensor {
    let bytes = serialize_tensor(variant).unwrap();
    assert_eq!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), want);
    parse_tensor(&bytes).unwrap()
}

fn encoded(type_name: &str, metadata: &[u8], tensors: &[Tensor]) -> Tensor {
    scalar(Object::new(EncodedVariant::new(type_name, metadata.into(), tensors.into())))
}

#[test]
fn ragged_tensors_are_parsed() {
    let parts = vec![vector([0, 1, 3]), vector([5, 6, 7])];
    let packed = op("RaggedTensorToVariant").attr("batched_input", false).run(parts.clone());
    let parsed = through_bytes(
        &packed.unwrap(),
        "081512002234330a1352616767656454656e736f7256617269616e741a0d08031204120208033a030001\
         031a0d08031204120208033a03050607",
    );
    let unpack = || {
        let op = op("RaggedTensorFromVariant").attr("input_ragged_rank", 1);
        op.attr("output_ragged_rank", 1).attr("Tvalues", DType::I32).attr("Tsplits", DType::I32)
    };
    let damaged = |tensors: &[Tensor]| vec![vec![encoded("RaggedTensorVariant", &[], tensors)]];
    check([
        (unpack(), vec![vec![parsed]], Ok(parts)),
        (unpack(), damaged(&[]), INVALID),
        (unpack(), damaged(&[vector([0, 4]), vector([5])]), INVALID),
    ]);
}

#[test]
fn sparse_matrices_are_parsed() {
    let dense = tensor([2, 2, 2], [1f32, 0., 0., 2., 0., 0., 3., 0.]);
    let indices = tensor([3, 3], [0i64, 0, 0, 0, 1, 1, 1, 1, 0]);
    let matrices = op("DenseToCSRSparseMatrix").run([dense.clone(), indices]).unwrap();
    let parsed = through_bytes(
        &matrices,
        "08151200227f7e0a1b74656e736f72666c6f773a3a4353525370617273654d6174726978120801000000\
         010000001a0d080912041202080352030202021a0d08031204120208033a030002031a10080312041202\
         08063a060001020000011a0d08031204120208033a030001001a1608011204120208032a0c0000803f00\
         00004000004040",
    );
    let to_dense = || op("CSRSparseMatrixToDense").attr("type", DType::F32);
    let one_by_two = |rows: [i32; 2], column: i32| {
        let tensors =
            [longs([1, 2]), vector([0, 1]), vector(rows), vector([column]), vector([9f32])];
        vec![vec![encoded("tensorflow::CSRSparseMatrix", &[], &tensors)]]
    };
    check([
        (to_dense(), vec![vec![parsed]], Ok(vec![dense])),
        (to_dense(), one_by_two([0, 1], 1), Ok(vec![tensor([1, 2], [0f32, 9.])])),
        (to_dense(), one_by_two([0, 1], 2), INVALID),
        (to_dense(), one_by_two([0, 2], 1), INVALID),
    ]);
}

#[test]
fn wrapped_tensors_are_parsed() {
    let parts = sparse([[1]], [4], [3]);
    let wrapped = op("SerializeSparse").attr("out_type", DType::Variant).run(parts.clone());
    let parsed = through_bytes(
        &wrapped.unwrap(),
        "0815120412020803226a2521210a1274656e736f72666c6f773a3a54656e736f721a0f08091208120208\
         01120208015201010a1274656e736f72666c6f773a3a54656e736f721a0b08031204120208013a01040a\
         1274656e736f72666c6f773a3a54656e736f721a0b0809120412020801520103",
    );
    check([(op("DeserializeSparse").attr("dtype", DType::I32), vec![vec![parsed]], Ok(parts))]);
}
