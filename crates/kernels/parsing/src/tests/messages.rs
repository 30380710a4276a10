use ff_framework::AttrValue;
use ff_framework::testing::{TestOp, strings, tensor};
use ff_tensor::{Code, DType, Tensor};

use super::{INVALID, blobs, field, op, run};

#[test]
fn messages_that_the_library_knows() {
    let about = |name, message: &str| {
        op(name)
            .attr("message_type", message)
            .attr("field_names", ["float_val", "dtype", "tensor_shape"])
    };
    let decode = |message, dtype| {
        about("DecodeProtoV2", message).attr("output_types", [DType::F64, dtype, DType::String])
    };
    let message = &b"\x08\x02\x12\x02\x18\x01\x2a\x08\x00\x00\x80\x3f\x00\x00\x00\x40"[..];
    let fields = vec![
        tensor([2, 3], [0, 0, 0, 2, 1, 1]),
        tensor([2, 2], [0.0, 0.0, 1.0, 2.0]),
        tensor([2, 1], [0, 2]),
        strings([2, 1], ["", "\x18\x01"]),
    ];
    let tensor = "tensorflow.TensorProto";
    assert_eq!(
        run(decode(tensor, DType::I32), [blobs(&[b"", &[b"\x08\x01", message].concat()])]),
        Ok(fields.clone())
    );
    assert_eq!(run(about("EncodeProto", tensor), fields), Ok(vec![blobs(&[b"", message])]));
    assert_eq!(run(decode(tensor, DType::I32), [blobs(&[b"\x08"])]), Err(Code::DataLoss));
    assert_eq!(run(decode(tensor, DType::I64), [blobs(&[])]), INVALID);
    assert_eq!(run(decode("tensorflow.Example", DType::I32), [blobs(&[])]), INVALID);

    for (message, name) in [
        ("Feature", "int64_list"),
        ("Features", "feature"),
        ("TensorShapeProto.Dim", "name"),
        ("NodeDef", "attr"),
    ] {
        let decode = op("DecodeProtoV2")
            .attr("message_type", format!("tensorflow.{message}"))
            .attr("field_names", [name]);
        assert!(
            run(decode.attr("output_types", [DType::String]), [blobs(&[])]).is_ok(),
            "{message}"
        );
    }
}

/// In the package `p`, the proto2 message `M` with fields of several types.
fn described(name: &str) -> TestOp<'static> {
    let define = |name: &str, [number, label, kind]: [u8; 3], rest: &[u8]| {
        [&field(1, &[name.as_bytes()]), &[0x18, number, 0x20, label, 0x28, kind][..], rest].concat()
    };
    let message = [
        field(1, &[b"M"]),
        field(2, &[&define("signed", [1, 3, 17], &field(8, &[b"\x10\x01"]))]),
        field(2, &[&define("text", [2, 1, 12], &field(7, &[br"a\001"]))]),
        field(2, &[&define("group", [3, 1, 10], b"")]),
        field(2, &[&define("choice", [4, 1, 14], &field(6, &[b".p.E"]))]),
    ];
    let choices = field(5, &[&field(1, &[b"E"]), &field(2, &[b"\x10\x06"])]);
    let extension = field(
        7,
        &[&define("extra", [9, 1, 7], &[field(2, &[b".p.M"]), field(7, &[b"42"])].concat())],
    );
    let set =
        field(1, &[&field(2, &[b"p"]), &field(4, &[&message.concat()]), &choices, &extension]);
    let op =
        op(name).attr("descriptor_source", AttrValue::String([b"bytes://", &set[..]].concat()));
    op.attr("message_type", "p.M")
        .attr("field_names", ["signed", "text", "group", "choice", "p.extra"])
}

#[test]
fn messages_from_descriptors() {
    let message = || blobs(&[b"\x0a\x02\x01\x04\x1b\x08\x07\x1c"]);
    let fields = vec![
        tensor([1, 5], [2, 0, 1, 0, 0]),
        tensor([1, 2], [-1i64, 2]),
        strings([1, 1], ["a\x01"]),
        strings([1, 1], ["\x08\x07"]),
        tensor([1, 1], [6]),
        tensor([1, 1], [42u32]),
    ];
    let types = [DType::I64, DType::String, DType::String, DType::I32, DType::U32];
    assert_eq!(
        run(described("DecodeProtoV2").attr("output_types", types), [message()]),
        Ok(fields.clone())
    );
    assert_eq!(run(described("EncodeProto"), fields), Ok(vec![message()]));
}

/// The sizes, and the first value of each field, of `tensorflow.{message}`.
fn rewritten(
    message: &str,
    names: &[&str],
    format: &str,
    bytes: &[u8],
) -> Result<Vec<Tensor>, Code> {
    let dtype = |name: &&str| if *name == "dtype" { DType::I32 } else { DType::String };
    let decode = op("DecodeProtoV2")
        .attr("message_type", format!("tensorflow.{message}"))
        .attr("field_names", names.iter().copied().collect::<AttrValue>())
        .attr("output_types", names.iter().map(dtype).collect::<AttrValue>());
    run(decode.attr("message_format", format).attr("sanitize", true), [blobs(&[bytes])])
}

#[test]
fn text_is_read_and_binary_is_sanitized() {
    let read =
        |format, bytes: &[u8]| rewritten("TensorProto", &["dtype", "tensor_shape"], format, bytes);
    let holding = |sizes: [i32; 2], dtype: i32, shape: &[u8]| {
        Ok(vec![
            tensor([1, 2], sizes),
            tensor([1, 1], [dtype]),
            blobs(&[shape]).reshape(&[1, 1]).unwrap(),
        ])
    };
    let two_dims = b"\x12\x02\x08\x02\x12\x03\x12\x01a";
    let cases: [(_, &[u8], _); _] = [
        (
            "text",
            b"dtype: DT_INT32 tensor_shape { dim: [{size: 2}, <name: 'a'>] }",
            holding([1, 1], 3, two_dims),
        ),
        ("text", b"dtype: 0 float_val: [1, -inf] # nothing", holding([0, 0], 0, b"")),
        ("text", b"dtype: DT_NONE", Err(Code::DataLoss)),
        ("text", b"dtype: 1 dtype: 1", Err(Code::DataLoss)),
        ("text", b"colour: 1", Err(Code::DataLoss)),
        ("text", b"tensor_shape {", Err(Code::DataLoss)),
        // The parts of a message are merged, and a zero is dropped.
        (
            "binary",
            b"\x12\x04\x12\x02\x08\x02\x08\x00\x12\x05\x12\x03\x12\x01a",
            holding([0, 1], 0, two_dims),
        ),
        ("binary", b"\x12\x01\x12", Err(Code::DataLoss)),
        ("binary", b"\x12\x05\x12\x03\x12\x01\xff", Err(Code::DataLoss)),
    ];
    for (format, bytes, want) in cases {
        assert_eq!(read(format, bytes), want, "{}", bytes.escape_ascii());
    }
    let deep = "variant_val { tensors { ".repeat(60) + &"} }".repeat(60);
    assert_eq!(read("text", deep.as_bytes()), Err(Code::DataLoss));

    let kinds = rewritten("Feature", &["bytes_list", "int64_list"], "binary", b"\x0a\x00\x1a\x00");
    assert_eq!(kinds.unwrap()[0], tensor([1, 2], [0, 1]));
    let map = rewritten("Features", &["feature"], "text", b"feature { key: '' value {} }");
    assert_eq!(map.unwrap()[1], strings([1, 1], ["\x0a\x00\x12\x00"]));
}

#[test]
fn text_names_groups_and_extensions() {
    let types = [DType::I64, DType::String, DType::String, DType::I32, DType::U32];
    let decode =
        described("DecodeProtoV2").attr("output_types", types).attr("message_format", "text");
    let fields = run(decode, [blobs(&[b"signed: [-1, 2] Group {} [p.extra]: 7"])]).unwrap();
    assert_eq!(fields[0], tensor([1, 5], [2, 0, 1, 0, 1]));
    assert_eq!((&fields[1], &fields[5]), (&tensor([1, 2], [-1i64, 2]), &tensor([1, 1], [7u32])));
}
