//! The serialised forms of lists, maps, optionals, composite tensors and numbers.

use ff_kernels_common::optional::Optional;
use ff_kernels_common::serialize::{parse_tensor, serialize_tensor};
use ff_kernels_common::text::summary::format_element;
use ff_tensor::Code::{InvalidArgument, ResourceExhausted, Unimplemented};
use ff_tensor::DType::{Bool, F32, String as Text};
use ff_tensor::{EncodedVariant, Object};

use super::lists::stack;
use super::*;
use crate::list::value::TensorList;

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
fn a_parsed_list_is_read_changed_and_added() {
    let tester = tester();
    let mut list = TensorList::new(F32, partial(&[-1]), 3).unwrap();
    list.set(1, floats([2], [1, 2])).unwrap();
    let parsed = through_bytes(
        &list.into_tensor().unwrap(),
        "08151200224a490a1674656e736f72666c6f773a3a54656e736f724c697374121b02000201ffffffffff\
         ffffffff01120b08ffffffffffffffffff011a1208011204120208022a080000803f00000040",
    );
    let pushed = tester.op("TensorListPushBack").run([parsed.clone(), floats([2], [3, 4])]);
    assert_eq!(stack(&tester, pushed), Ok(floats([4, 2], [0, 0, 1, 2, 0, 0, 3, 4])));
    let sum = tester.op("AddN").run([parsed.clone(), parsed.clone()]);
    assert_eq!(stack(&tester, sum), Ok(floats([3, 2], [0, 0, 2, 4, 0, 0])));
    assert_eq!(
        format_element(&parsed, 0).unwrap(),
        "Variant<type: tensorflow::TensorList value: TensorList>"
    );
}

#[test]
fn maps_and_composite_tensors_are_parsed() {
    let tester = tester();
    let value = || strings([2], ["a", "b"]);
    let empty = tester.op("EmptyTensorMap").run([]).unwrap();
    let map = tester.op("TensorMapInsert").run([empty, scalar(1), value()]).unwrap();
    let map = through_bytes(
        &map,
        "081512002231300a1574656e736f72666c6f773a3a54656e736f724d61701a07080312003a01011a0e08\
         07120412020802420161420162",
    );
    let lookup = tester.op("TensorMapLookup").attr("value_dtype", Text);
    assert_eq!(lookup.run([map, scalar(1)]), Ok(value()));

    let flags = || bools([2], [true, false]);
    let op = |name| tester.op(name).attr("metadata", "\n\x02\x08\x03").attr("Tcomponents", [Bool]);
    let packed = op("CompositeTensorVariantFromComponents").run([flags()]).unwrap();
    let packed = through_bytes(
        &packed,
        "08151200222d2c0a16436f6d706f7369746554656e736f7256617269616e7412040a0208031a0c080a12\
         04120208025a020100",
    );
    assert_eq!(op("CompositeTensorVariantToComponents").run([packed]), Ok(flags()));
}

#[test]
fn numbers_are_added_and_zeroed() {
    let number = |value: i32| encoded("int", &value.to_le_bytes(), &[]);
    let cases = [
        ("AddN", vec![number(2), number(3), number(4)], Ok("Variant<type: int value: 9>")),
        ("ZerosLike", vec![number(2)], Ok("Variant<type: int value: 0>")),
        ("AddN", vec![number(2), encoded("float", &[0; 4], &[])], Err(InvalidArgument)),
        ("ZerosLike", vec![encoded("int", &[0], &[])], Err(InvalidArgument)),
    ];
    for (op, inputs, want) in cases {
        let got = code(tester().op(op).run(inputs).and_then(|got| format_element(&got, 0)));
        assert_eq!(got, want.map(String::from), "{op}");
    }
}

#[test]
fn damaged_lists_are_refused() {
    let one = [floats([], [1])];
    let cases: [(_, &[u8], &[Tensor]); _] = [
        ("cut short", &[200, 1, 0], &[]),
        ("unset past the end", &[1, 2, 1, 9], &one),
        ("unset twice", &[2, 0, 0, 1, 9], &one),
        ("another type", &[0, 3, 9], &one),
        ("another shape", &[0, 1, 9, 0x12, 2, 8, 2], &one),
    ];
    for (name, metadata, tensors) in cases {
        let list = encoded("tensorflow::TensorList", metadata, tensors);
        assert_eq!(
            code(tester().op("TensorListLength").run([list])),
            Err(InvalidArgument),
            "{name}"
        );
    }
}

#[test]
fn serialising_has_limits() {
    let around = |parts: Vec<Tensor>| scalar(Object::variant(Optional::new(Some(parts), 1)));
    let nested = |depth| (0..depth).fold(scalar(1), |inner, _| around(vec![inner]));
    let parsed = parse_tensor(&serialize_tensor(&nested(48)).unwrap()).unwrap();
    assert_eq!(parsed.item::<Object>().unwrap().decoded::<Optional>().unwrap().depth, 48);
    let repeated = around(vec![Tensor::zeros(F32, &[1 << 20]).unwrap(); 1000]);
    let cases = [
        (nested(49), InvalidArgument),
        (repeated, ResourceExhausted),
        (scalar(Object::new(())), Unimplemented),
    ];
    for (variant, want) in cases {
        assert_eq!(code(serialize_tensor(&variant).map(drop)), Err(want));
    }
}
