use ff_proto::{TensorProto, parse_text};
use ff_tensor::{Code, Complex32, Tensor, f16};

use super::*;
use crate::testing::{bools, scalar, strings, tensor, vector};
use crate::{AttrValue, OpDef};

fn tensor_text(dtype: &str, sizes: &[i64], values: &str) -> TensorProto {
    let dims: String = sizes.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    parse_text(&format!("dtype: {dtype} tensor_shape {{ {dims} }} {values}")).unwrap()
}

#[test]
fn tensors_are_read_as_tensorflow_reads_them() {
    let invalid = || Err(Code::InvalidArgument);
    let too_large = || Err(Code::ResourceExhausted);
    let cases: [(_, &[i64], _, _); _] = [
        ("DT_FLOAT", &[3], "float_val: [1, 2]", Ok(vector([1f32, 2., 2.]))),
        ("DT_FLOAT", &[2], "float_val: [1, 2, 3]", Ok(vector([1f32, 2.]))),
        ("DT_FLOAT", &[2], "", Ok(vector([0f32, 0.]))),
        ("DT_FLOAT", &[], r#"tensor_content: "\0\0\200?" float_val: 7"#, Ok(scalar(1f32))),
        ("DT_FLOAT", &[0, 2], "tensor_content: 'abcd'", Ok(tensor::<f32>([0, 2], []))),
        ("DT_INT8", &[2], "int_val: 300", Ok(vector([44i8, 44]))),
        ("DT_HALF", &[], "half_val: 15360", Ok(scalar(f16::ONE))),
        ("DT_BOOL", &[3], "bool_val: [false, true]", Ok(bools([3], [false, true, true]))),
        ("DT_COMPLEX64", &[2], "scomplex_val: [1, 2, 3]", Ok(vector([Complex32::new(1., 2.); 2]))),
        ("DT_STRING", &[3], "string_val: ['a', 'b']", Ok(strings([3], ["a", "b", "b"]))),
        ("DT_STRING", &[3], r"tensor_content: '\2\0\1abc'", Ok(strings([3], ["ab", "", "c"]))),
        ("DT_STRING", &[2], r"tensor_content: '\2\7abc'", invalid()),
        ("DT_STRING", &[1 << 40], r"tensor_content: '\0'", invalid()),
        (
            "DT_STRING",
            &[1 << 26],
            "string_val: 'a string that is too long to repeat so often'",
            too_large(),
        ),
        ("DT_FLOAT", &[2], "tensor_content: 'abcd'", invalid()),
        ("DT_FLOAT", &[1 << 62], "tensor_content: 'abcd'", invalid()),
        ("DT_FLOAT", &[1 << 40], "float_val: 1", too_large()),
        ("DT_FLOAT", &[1 << 40, 1 << 40], "", invalid()),
        ("DT_FLOAT", &[-1], "", invalid()),
        ("DT_FLOAT_REF", &[], "", invalid()),
        ("DT_INVALID", &[], "", invalid()),
    ];
    for (dtype, sizes, values, want) in cases {
        let got =
            tensor_from_proto(&tensor_text(dtype, sizes, values)).map_err(|error| error.code());
        assert_eq!(got, want, "{dtype} {sizes:?} {values}");
    }
}

#[test]
fn every_plain_dtype_round_trips() {
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_plain()) {
        for (len, period) in [(0, 1), (1, 16), (3, 48), (1 << 16, dtype.width())] {
            let mut original = Tensor::alloc(dtype, &[len]).unwrap();
            let byte =
                |index: usize| if dtype == DType::Bool { 1 } else { 0x81 + (index % period) as u8 };
            original
                .bytes_mut()
                .unwrap()
                .iter_mut()
                .enumerate()
                .for_each(|(index, out)| *out = byte(index));
            let proto = tensor_to_proto(&original).unwrap();
            assert_eq!(proto.tensor_content.is_empty(), len != 3, "{dtype}[{len}]");
            assert_eq!(tensor_from_proto(&proto).unwrap(), original);
        }
    }
}

#[test]
fn attributes_round_trip() {
    let cases = [
        "s: 'a\\377'",
        "i: -3",
        "f: 0.5",
        "b: false",
        "type: DT_QINT8",
        "shape { unknown_rank: true }",
        "shape { dim { size: -1 } dim { size: 0 } }",
        "placeholder: 'T'",
        "func { name: 'f' attr { key: 'g' value { func { name: 'g' } } } }",
        "tensor { dtype: DT_STRING tensor_shape { dim { size: 2 } } string_val: ['a', ''] }",
        "tensor { dtype: DT_VARIANT tensor_shape { } variant_val { type_name: 'list' metadata: \
         'm' } }",
        "tensor { dtype: DT_RESOURCE tensor_shape { } resource_handle_val { name: 'v' hash_code: \
         3 } }",
        "list { }",
        "list { s: ['a', 'b'] }",
        "list { i: [1, 2] }",
        "list { f: 1 }",
        "list { b: true }",
        "list { type: [DT_FLOAT, DT_STRING] }",
        "list { shape { } }",
        "list { tensor { dtype: DT_INT32 tensor_shape { } int_val: -1 } }",
        "list { func { name: 'f' } }",
    ];
    for text in cases {
        let proto: ff_proto::AttrValue = parse_text(text).unwrap();
        assert_eq!(attr_to_proto(&attr_from_proto(&proto).unwrap()).unwrap(), proto, "{text}");
    }
    assert_eq!(attr_from_proto(&Default::default()).unwrap(), AttrValue::List(Vec::new()));
}

#[test]
fn a_bad_attribute_is_named() {
    let cases = [
        ("list { i: 1 f: 1 }", "more than one kind"),
        ("type: DT_FLOAT_REF", "float_ref"),
        ("type: 77", "77"),
        ("shape { dim { size: -2 } }", "below -1"),
        ("shape { unknown_rank: true dim { } }", "unknown rank"),
    ];
    for (text, fragment) in cases {
        let error = attrs_from_proto(&[("culprit".to_owned(), parse_text(text).unwrap())].into())
            .unwrap_err();
        assert!(
            error.message().contains("culprit") && error.message().contains(fragment),
            "{text}: {error}"
        );
    }
}

#[test]
fn the_op_table_is_complete_sorted_and_convertible() {
    assert_eq!(OpDef::all().len(), 1790);
    assert!(OpDef::all().is_sorted_by(|a, b| a.name < b.name));
    assert!(OpDef::all().all(|op| op_def_to_proto(op).is_ok()));
}

#[test]
fn a_recent_attribute_is_written_only_if_it_matters() {
    for (shape_type, want) in [(DType::I32, 1), (DType::I64, 2)] {
        let attrs =
            crate::Attrs::new().with("element_dtype", DType::F32).with("Tshape", shape_type);
        assert_eq!(node_attrs_to_proto("TensorListGetItem", &attrs).unwrap().len(), want);
        assert_eq!(node_attrs_to_proto("Reshape", &attrs).unwrap().len(), 2);
    }
}

#[test]
fn an_op_converts_to_its_signature() {
    let want = "name: 'ScatterUpdate'
        input_arg { name: 'ref' type_attr: 'T' is_ref: true }
        input_arg { name: 'indices' type_attr: 'Tindices' }
        input_arg { name: 'updates' type_attr: 'T' }
        output_arg { name: 'output_ref' type_attr: 'T' is_ref: true }
        attr { name: 'T' type: 'type' }
        attr { name: 'Tindices' type: 'type' allowed_values { list { type: [DT_INT32, DT_INT64] } \
                } }
        attr { name: 'use_locking' type: 'bool' default_value { b: true } }";
    assert_eq!(
        op_def_to_proto(OpDef::named("ScatterUpdate").unwrap()).unwrap(),
        parse_text(want).unwrap()
    );
}
