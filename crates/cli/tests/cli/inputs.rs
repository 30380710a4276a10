//! Literals, text, bytes, JSON and .npz files as inputs.

use std::fs::File;

use serde_json::{Value, json};

use crate::{Scratch, calculator, echo, floats, shaped_echo, spellings, zip};

fn taking(dtype: &str, shape: &[i64]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("g.pbtxt", shaped_echo(dtype, shape));
    scratch
}

#[test]
fn literals_take_the_type_and_rank_of_their_input() {
    let cases: [(_, &[i64], _, _, _); 20] = [
        ("DT_BOOL", &[], "x=false", json!([]), json!([false])),
        ("DT_BOOL", &[-1], "x=[True,false,1]", json!([3]), json!([true, false, true])),
        ("DT_FLOAT", &[], "-.5 --threads 1", json!([]), json!([-0.5])),
        ("DT_FLOAT", &[-1, 1], "x=1e-3", json!([1, 1]), json!([0.001])),
        ("DT_FLOAT", &[-1, 2], "1,2", json!([1, 2]), json!([1., 2.])),
        ("DT_FLOAT", &[-1, 1], "[1,2]", json!([2, 1]), json!([1., 2.])),
        ("DT_FLOAT", &[-1], "[NaN,-Infinity]", json!([2]), json!(["NaN", "-Infinity"])),
        ("DT_FLOAT", &[-1], "[]", json!([0]), json!([])),
        ("DT_DOUBLE", &[], "0.30000000000000004", json!([]), json!([0.1 + 0.2])),
        ("DT_INT32", &[-1, -1], "[7,8,9]", json!([1, 3]), json!([7, 8, 9])),
        ("DT_INT32", &[-1, -1], "[7,8] --shape 2,1", json!([2, 1]), json!([7, 8])),
        ("DT_INT64", &[], "9007199254740993", json!([]), json!([9007199254740993i64])),
        ("DT_COMPLEX64", &[-1], "[[1,2],[3,4]]", json!([2]), json!([[1., 2.], [3., 4.]])),
        ("DT_STRING", &[-1], "héllo", json!([1]), json!(["héllo"])),
        ("DT_STRING", &[], "x=12.5", json!([]), json!(["12.5"])),
        ("DT_STRING", &[], "x=[CLS]", json!([]), json!(["[CLS]"])),
        ("DT_STRING", &[], "text:g.pbtxt", json!([]), json!(["g.pbtxt"])),
        ("DT_STRING", &[], "text:a=b", json!([]), json!(["a=b"])),
        ("DT_STRING", &[], r#"x={"hex":"ff00"}"#, json!([]), json!([{ "hex": "ff00" }])),
        ("DT_STRING", &[-1], r#"["a=\"NaN","b/c"]"#, json!([2]), json!(["a=\"NaN", "b/c"])),
    ];
    for (dtype, shape, input, want_shape, want) in cases {
        let got = taking(dtype, shape).output(&format!("run g.pbtxt --input={input}"));
        assert_eq!(got, (want_shape, want), "{input}");
    }
}

#[test]
fn bad_values_are_refused_with_the_cause() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        ("DT_BOOL", "no", "'no' is neither a file nor a literal"),
        ("DT_BOOL", "2", "cannot hold 2"),
        ("DT_UINT8", "[1,256]", "cannot hold 256 (element 1)"),
        ("DT_DOUBLE", "[1e999]", "element 0 is 1e999"),
        ("DT_FLOAT", "[1,null]", "element 1 is null"),
        ("DT_FLOAT", "[[1,2],[3]]", "list 0 has 2 items and list 1 has 1"),
        ("DT_FLOAT", "[1,[2]]", "both lists and values"),
        ("DT_FLOAT", "[1,2", "not JSON"),
        ("DT_FLOAT", "deep.json", "nested over 64 deep"),
        ("DT_FLOAT", "g.pbtxt", "float32 is read from .npy, .npz, JSON, WAV or an image"),
        ("DT_FLOAT", "lines:g.pbtxt", "lines are strings"),
        ("DT_COMPLEX64", "[1,2,3]", "[real, imaginary]"),
        ("DT_STRING", "cat.jgp", "write text:cat.jgp"),
        ("DT_STRING", "photos/cat", "write text:photos/cat"),
        ("DT_STRING", r#"["a",1]"#, "element 1 is 1"),
        ("DT_STRING", "latin.txt", "line 2 is not valid UTF-8"),
        ("DT_STRING", "unmarked.txt", "save it as UTF-8"),
        ("DT_STRING", "blank.txt", "no text"),
    ];
    let scratch = Scratch::new();
    scratch.write("deep.json", deep).write("latin.txt", b"a\r\ncaf\xe9\r\n");
    scratch.write("unmarked.txt", "a\0\n\0").write("blank.txt", "\n");
    for (dtype, input, fragment) in cases {
        scratch.write("g.pbtxt", echo(dtype)).fails(&format!("run g.pbtxt -i x={input}"), fragment);
    }
}

#[test]
fn an_error_quotes_a_value_without_escapes() {
    let parse = "node { name: 'p' op: 'ParseSingleExample' input: 'x'
        attr { key: 'num_sparse' value { i: 0 } } attr { key: 'sparse_keys' value { list {} } }
        attr { key: 'sparse_types' value { list {} } } input: 'x'
        attr { key: 'dense_keys' value { list { s: 'k' } } }
        attr { key: 'Tdense' value { list { type: DT_STRING } } }
        attr { key: 'dense_shapes' value { list { shape {} } } } }";
    let scratch = Scratch::new();
    scratch.write("g.pbtxt", echo("DT_STRING") + parse).write("a", b"l'\xc3\xa9t\n\xff\x1b\\n");
    scratch.fails("run g.pbtxt -i a -f p", "'l'ét \u{fffd}\u{fffd}\\n' [[{{node p}}]]");
}

#[test]
fn text_is_the_same_however_it_is_saved() {
    let (batch, scalar) = (taking("DT_STRING", &[-1, -1]), taking("DT_STRING", &[]));
    for file in spellings("é 😀 \n\n last") {
        batch.write("a.TXT", &file).write("a.log", &file);
        for input in ["a.TXT", "lines:a.log"] {
            let got = batch.output(&format!("run g.pbtxt -i {input}"));
            assert_eq!(got, (json!([3, 1]), json!(["é 😀", "", " last"])));
        }
        let got = scalar.write("a.txt", &file).output("run g.pbtxt -i a.txt");
        assert_eq!(got.1, json!(["é 😀\n\n last"]));
    }
    let numbers = taking("DT_INT32", &[-1, 2]);
    for file in spellings("[[1, 2],\n [3, 4]]") {
        numbers.write("a.json", &file).write("a", &file);
        for input in ["a.json", "a", "json:a"] {
            let got = numbers.output(&format!("run g.pbtxt -i {input}"));
            assert_eq!(got, (json!([2, 2]), json!([1, 2, 3, 4])));
        }
    }
}

#[test]
fn any_file_is_fed_as_its_bytes() {
    let scratch = taking("DT_STRING", &[-1]);
    scratch.write("a.bin", b"PK\x03\x04\xff\0").write("a.txt", "a\r\nb\n");
    assert_eq!(scratch.output("run g.pbtxt -i a.bin").1, json!([{ "hex": "504b0304ff00" }]));
    assert_eq!(scratch.output("run g.pbtxt -i x=bytes:a.txt").1, json!(["a\r\nb\n"]));
    let mut piped = scratch.command("run g.pbtxt -i lines:- --json");
    let piped = piped.stdin(File::open(scratch.0.path().join("a.txt")).unwrap()).output().unwrap();
    let report: Value = serde_json::from_slice(&piped.stdout).unwrap();
    assert_eq!(report["outputs"][0]["values"], json!(["a", "b"]));
    scratch.write("g.pbtxt", shaped_echo("DT_UINT8", &[1, -1]));
    assert_eq!(scratch.output("run g.pbtxt -i bytes:a.txt").1, json!([97, 13, 10, 98, 10]));
}

#[test]
fn one_file_may_hold_several_inputs() {
    let (a, b) = (floats("(1, 2)", &[1., 2.]), floats("(1, 2)", &[10., 20.]));
    let scratch = Scratch::new();
    scratch
        .write("m/saved_model.pbtxt", calculator("serve"))
        .write("all.npz", zip(&[("b.npy", &b), ("add.npy", &a), ("a.npy", &a)]))
        .write("one.npz", zip(&[("arr_0.npy", &b)]))
        .write("all.json", r#"{"a": [1, 2], "in_b:0": [[10, 20]]}"#);
    for inputs in [
        "-i all.npz",
        "-i all.json",
        "-i a=all.npz -i b=one.npz",
        "-i a=all.json -i b=10,20",
        r#"-i {"a":[1,2],"b":[10,20]}"#,
    ] {
        assert_eq!(scratch.output(&format!("run m {inputs}")).1, json!([11., 22.]), "{inputs}");
    }
    assert!(scratch.succeeds("run m -i all.npz").contains("not used from all.npz: add)"));
    assert_eq!(scratch.output("run m -s negate -i one.npz").1, json!([-10., -20.]));
    scratch.fails("run m -i one.npz", "values named: arr_0; but the inputs are: a, b");
    scratch.fails("run m -i all.npz -i a=1,2", "'a' is given 2 times");
    scratch.fails("run m -i 1,2", "write --input NAME=1,2");
}
