mod arithmetic;
mod batches;
mod compressed;
mod encodings;
mod features;
mod ragged;
mod rearranging;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp, tensor, vector};
use ff_tensor::{Code, Element, Tensor};

/// An op, its inputs in groups, and its outputs or the code that it fails with.
type Case = (TestOp<'static>, Vec<Vec<Tensor>>, Result<Vec<Tensor>, Code>);

const INVALID: Result<Vec<Tensor>, Code> = Err(Code::InvalidArgument);

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> =
        LazyLock::new(|| OpTester::new(&[crate::KERNELS, ff_kernels_math::KERNELS].concat()));
    TESTER.op(name)
}

#[track_caller]
fn check(cases: impl IntoIterator<Item = Case>) {
    for (row, (op, groups, want)) in cases.into_iter().enumerate() {
        assert_eq!(
            op.run_all(groups.concat()).map_err(|error| error.code()),
            want,
            "row {row}: {groups:?}"
        );
    }
}

fn longs<const N: usize>(values: [i64; N]) -> Tensor {
    vector(values)
}

/// The indices, values and shape of a sparse tensor.
fn sparse<T: Element, const N: usize, const RANK: usize>(
    indices: [[i64; RANK]; N],
    values: [T; N],
    shape: [i64; RANK],
) -> Vec<Tensor> {
    vec![tensor([N, RANK], indices.as_flattened()), vector(values), vector(shape)]
}

/// `[[_, 1, 2], [_, _, _], [3, _, _]]`
fn example() -> Vec<Tensor> {
    sparse([[0, 1], [0, 2], [2, 0]], [1f32, 2.0, 3.0], [3, 3])
}

fn without_shape(mut parts: Vec<Tensor>) -> Vec<Tensor> {
    parts.truncate(2);
    parts
}
