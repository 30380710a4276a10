use serde_json::json;

use crate::{Scratch, calculator, echo, meta_graph, node, signature};

#[test]
fn a_saved_model_is_listed() {
    let scratch = Scratch::new();
    scratch.write("m/saved_model.pbtxt", calculator("serve"));
    let want = "SavedModel m

Tags: serve

Signature negate
  input   a        float32  [?,2]  in_a:0
  output  negated  float32  [?,2]  neg:0

Signature serving_default
  input   a    float32  [?,2]  in_a:0
  input   b    float32  [?,2]  in_b:0
  output  sum  float32  [?,2]  add:0

ferroflow has every op in this graph.
";
    assert_eq!(scratch.succeeds("inspect m"), want);
    let report = scratch.json("inspect m/saved_model.pbtxt");
    assert_eq!(report["graphs"][0]["tags"], json!(["serve"]));
    assert_eq!(
        report["graphs"][0]["signatures"][0]["outputs"],
        json!([{ "name": "negated", "tensor": "neg:0", "dtype": "float32", "shape": [null, 2] }])
    );
}

#[test]
fn a_frozen_graph_gets_a_guessed_signature() {
    let graph = echo("DT_INT64") + &node("cond/switch_f", "Identity", &["x"], ("T", "DT_INT64"));
    let report = Scratch::new().write("g.pb", graph).json("inspect g.pb");
    let port = |name: &str| {
        json!([{
            "name": name, "tensor": format!("{name}:0"), "dtype": "int64", "shape": null
        }])
    };
    assert_eq!(report["format"], "graph_def");
    assert_eq!(
        report["graphs"][0]["signatures"],
        json!([{ "name": "", "inputs": port("x"), "outputs": port("y") }])
    );
}

#[test]
fn sparse_tensors_are_listed_by_their_parts() {
    let sparse = "signature_def { key: 's' value { inputs { key: 'x' value { dtype: DT_FLOAT_REF
        coo_sparse { values_tensor_name: 'v:0' indices_tensor_name: 'i:0' dense_shape_tensor_name: \
                  'd:0' } } } } }";
    let listing = Scratch::new()
        .write("m/saved_model.pbtxt", meta_graph("serve", "", sparse))
        .succeeds("inspect m");
    assert!(
        listing.contains("x.indices      int64    [?,?]  i:0\n  input  x.values       float32"),
        "{listing}"
    );
}

#[test]
fn missing_ops_come_with_what_needs_them() {
    let graph = echo("DT_FLOAT")
        + &node("unused", "MyCustomOp", &["x"], ("T", "DT_FLOAT"))
        + &node("warp", "Addons>Resampler", &["x"], ("T", "DT_FLOAT"))
        + "node { name: 'init' op: 'ShutdownDistributedTPU' }
           node { name: 'call' op: 'PartitionedCall' attr { key: 'f' value { func { name: 'outer' \
           } } } }
           library { function { signature { name: 'outer' } node_def { name: 'n' op: 'inner' } }
                     function { signature { name: 'inner' } node_def { name: 'n' op: \
           'TPUOrdinalSelector' }
                                                            node_def { name: 'again' op: 'outer' } \
           } }";
    let rest = signature("plain", &[("x", "x:0")], &[("y", "y:0")])
        + &signature("tpu", &[], &[("y", "call:0")])
        + &signature("__saved_model_init_op", &[], &[("__saved_model_init_op", "init")]);
    let scratch = Scratch::new();
    scratch.write("m/saved_model.pbtxt", meta_graph("serve", &graph, &rest));
    let want = "Ops that ferroflow lacks
  Addons>Resampler        1 node  no signature reaches it; from tensorflow-addons
  MyCustomOp              1 node  no signature reaches it; not an op of TensorFlow 2.19
  ShutdownDistributedTPU  1 node  needed by loading
  TPUOrdinalSelector      1 node  needed by tpu
The graph cannot be loaded: ";
    let listing = scratch.succeeds("inspect m");
    assert!(listing.contains(want), "{listing}");
    assert_eq!(
        scratch.json("inspect m")["graphs"][0]["missing_ops"][3],
        json!({ "op": "TPUOrdinalSelector", "nodes": 1, "custom": false, "package": null,
                "needed_to_load": false, "needed_by": ["tpu"] })
    );
}

#[test]
fn check_fails_unless_the_model_can_run() {
    let scratch = Scratch::new();
    scratch
        .write("whole.pbtxt", echo("DT_FLOAT"))
        .write("lacking.pbtxt", echo("DT_FLOAT") + "node { name: 'n' op: 'TPUOrdinalSelector' }")
        .write("broken.pbtxt", node("y", "Neg", &["absent"], ("T", "DT_FLOAT")));
    assert_eq!(
        scratch.succeeds("inspect whole.pbtxt --check"),
        scratch.succeeds("inspect whole.pbtxt")
    );
    for (arguments, fragment) in [
        ("inspect lacking.pbtxt", "lacks 1 op of this model: TPUOrdinalSelector"),
        ("inspect lacking.pbtxt --json", "TPUOrdinalSelector"),
        ("inspect broken.pbtxt", "cannot be loaded"),
    ] {
        let output = scratch.command(&format!("{arguments} --check")).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert_eq!(output.stdout, scratch.succeeds(arguments).as_bytes());
        assert!(String::from_utf8(output.stderr).unwrap().contains(fragment), "{arguments}");
    }
}

#[test]
fn what_is_not_a_model_is_explained() {
    let scratch = Scratch::new();
    scratch
        .write("model.h5", b"\x89HDF\r\n\x1a\n")
        .write("empty/notes.txt", "")
        .write("cut/saved_model.pb", b"\x12\x7f");
    let cases = [
        ("absent", "absent does not exist"),
        ("model.h5", "Keras"),
        ("empty", "neither saved_model.pb"),
        ("empty/notes.txt", "is empty"),
        ("cut", "cut short"),
    ];
    for (model, fragment) in cases {
        scratch.fails(&format!("inspect {model}"), fragment);
        scratch.fails(&format!("run {model}"), fragment);
    }
}

#[test]
fn what_a_module_lacks_is_listed() {
    let module = include_bytes!("../../../runtime/testdata/control.bc");
    let cases = [
        (&module[..], "StableHLO custom call 'unheard_of'"),
        (&module[..module.len() / 2], "XlaCallModule ("),
    ];
    for (module, want) in cases {
        let graph = format!(
            "node {{ name: 'y' op: 'XlaCallModule' attr {{ key: 'module' value {{ s: '{}' }} }} }}",
            module.escape_ascii()
        );
        let report = Scratch::new().write("g.pbtxt", graph).json("inspect g.pbtxt");
        let missing = &report["graphs"][0]["missing_ops"][0];
        assert!(missing["op"].as_str().unwrap().starts_with(want), "{report}");
        assert_eq!(missing["custom"], false);
    }
}
