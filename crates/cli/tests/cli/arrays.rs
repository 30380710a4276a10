//! .npy files as NumPy writes them.

use serde_json::json;

use crate::{Scratch, echo, floats, npy, npy_with_order};

fn feeding(dtype: &str, file: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("g.pb", echo(dtype)).write("x.npy", file);
    scratch
}

#[test]
fn arrays_are_read_converted_and_written() {
    let complex = [1f32.to_be_bytes(), (-2f32).to_be_bytes()].concat();
    let fortran = npy_with_order("'|u1'", "True", "(2, 1, 3)", &[1, 4, 2, 5, 3, 6]);
    let cases = [
        ("DT_UINT8", fortran, json!([1, 2, 3, 4, 5, 6])),
        ("DT_FLOAT", npy(">f8", "(1,)", &0.1f64.to_be_bytes()), json!([0.1])),
        ("DT_FLOAT", npy("|u1", "(2,)", &[0, 255]), json!([0., 255.])),
        ("DT_FLOAT", floats("(0, 3)", &[]), json!([])),
        ("DT_FLOAT", floats("(1L, 2L)", &[1., 2.]), json!([1., 2.])),
        ("DT_FLOAT", npy("=f4", "()", &2f32.to_le_bytes()), json!([2.])),
        ("DT_FLOAT", npy("f4", "()", &2f32.to_le_bytes()), json!([2.])),
        ("DT_FLOAT", npy("|f4", "()", &2f32.to_le_bytes()), json!([2.])),
        ("DT_FLOAT", npy(">d", "()", &2f64.to_be_bytes()), json!([2.])),
        ("DT_INT32", npy("int16", "()", &7i16.to_le_bytes()), json!([7])),
        ("DT_UINT64", npy_with_order("u\"L\"", "False", "(1L,)", &[0xff; 8]), json!([u64::MAX])),
        ("DT_HALF", floats("(2,)", &[0.5, f32::INFINITY]), json!([0.5, "Infinity"])),
        ("DT_BFLOAT16", floats("()", &[1.5]), json!([1.5])),
        ("DT_INT32", npy("<i8", "(1,)", &(-5i64).to_le_bytes()), json!([-5])),
        ("DT_INT64", npy(">i2", "(1,)", &(-300i16).to_be_bytes()), json!([-300])),
        ("DT_QINT8", floats("(1,)", &[-3.]), json!([-3])),
        ("DT_UINT64", npy("<u8", "(1,)", &[0xff; 8]), json!([u64::MAX])),
        ("DT_BOOL", npy("|i1", "(2,)", &[1, 0]), json!([true, false])),
        ("DT_COMPLEX128", npy(">c8", "(1,)", &complex), json!([[1., -2.]])),
        (
            "DT_STRING",
            npy("|S3", "(3,)", b"a\0b\xff\0\0\0\0\0"),
            json!(["a\0b", { "hex": "ff" }, ""]),
        ),
        ("DT_STRING", npy("<U2", "(1,)", b"\xe9\0\0\0\0\0\0\0"), json!(["é"])),
        ("DT_STRING", npy(">U1", "()", b"\0\x01\xf6\x00"), json!(["😀"])),
    ];
    for (dtype, file, want) in cases {
        let scratch = feeding(dtype, &file);
        let first = scratch.json("run g.pb -i x.npy")["outputs"].take();
        assert_eq!(first[0]["values"], want, "{dtype}");
        assert_eq!(
            scratch.json("run g.pb -i x.npy -o out/new")["outputs"][0]["file"],
            format!("out/new{}y.npy", std::path::MAIN_SEPARATOR)
        );
        assert_eq!(scratch.json("run g.pb -i out/new/y.npy")["outputs"], first, "{dtype}");
    }
}

#[test]
fn void_elements_keep_their_trailing_zeros() {
    let report = feeding("DT_STRING", &npy("|V2", "()", b"a\0")).json("run g.pb -i x.npy");
    assert_eq!(report["outputs"][0]["values"], json!(["a\0"]));
}

#[test]
fn a_conversion_is_reported() {
    let scratch = feeding("DT_FLOAT", &npy("<f8", "()", &2f64.to_le_bytes()));
    assert!(
        scratch
            .succeeds("run g.pb -i x.npy")
            .starts_with("(input x was converted from float64 to float32)\n")
    );
    assert_eq!(scratch.json("run g.pb -i x.npy")["inputs"][0]["converted_from"], "float64");
}

#[test]
fn bad_arrays_are_refused_with_the_cause() {
    let nested = format!("{}{}", "(".repeat(4000), ")".repeat(4000));
    let cases = [
        ("DT_INT32", npy("<i8", "()", &(1i64 << 31).to_le_bytes()), "cannot hold 2147483648"),
        ("DT_INT32", floats("(2,)", &[1., 0.5]), "cannot hold 0.5 (element 1)"),
        ("DT_UINT8", floats("()", &[f32::NAN]), "cannot hold NaN"),
        ("DT_FLOAT", npy("<f8", "()", &1e300f64.to_le_bytes()), "cannot hold 1e300"),
        ("DT_FLOAT", npy("|S1", "()", b"1"), "it holds string, but the model takes float32"),
        ("DT_STRING", npy("|O", "(1,)", b"\x80\x04"), "pickled"),
        ("DT_STRING", npy("<U1", "()", &[0xff; 4]), "invalid Unicode"),
        ("DT_FLOAT", npy("<M8[s]", "()", &[0; 8]), "no type like"),
        ("DT_FLOAT", npy_with_order("[('a', '<f4')]", "False", "()", &[0; 4]), "structured"),
        ("DT_FLOAT", npy("<f4", &nested, &[]), "x.npy"),
        ("DT_FLOAT", npy("<f4", "(-1,)", &[]), "header is damaged"),
        ("DT_FLOAT", floats("(1099511627776,)", &[1.]), "cut short"),
        ("DT_FLOAT", floats("(1099511627776, 1099511627776)", &[]), "x.npy"),
        ("DT_FLOAT", floats("(1,)", &[1., 2.]), "more data"),
        ("DT_FLOAT", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "cut short"),
        ("DT_FLOAT", b"PK\x03\x04".into(), ".npz"),
        ("DT_FLOAT", b"1,2,3\n".into(), "numpy.save"),
    ];
    for (dtype, file, fragment) in cases {
        feeding(dtype, &file).fails("run g.pb -i x.npy", fragment);
    }
}
