use crate::stored::fingerprint::{Method, fingerprint};
use crate::tests::{call, on};

/// A range, mapped by `x * (first - second)`, where `x` is the argument and `y` its square.
const GRAPH: &str = r#"
    node { name: "n" op: "Const"
           attr { key: "dtype" value { type: DT_INT64 } }
           attr { key: "value" value { tensor { dtype: DT_INT64 tensor_shape {} int64_val: 3 } } } }
    node { name: "r" op: "RangeDataset" input: ["n", "n", "n"] SIGNATURE }
    node { name: "m" op: "MapDataset" input: "r" SIGNATURE
           attr { key: "f" value { func { name: "f1" } } }
           attr { key: "Targuments" value { list {} } } }
    node { name: "dataset" op: "_Retval" input: "m"
           attr { key: "T" value { type: DT_VARIANT } } attr { key: "index" value { i: 0 } } }
    library { function {
        signature { name: "f1" input_arg { name: "x" type: DT_INT64 }
                    output_arg { name: "z" type: DT_INT64 } }
        node_def { name: "y" op: "Square" input: "x" TYPED }
        node_def { name: "d" op: "Sub" input: ["x", "y:y:0"] TYPED }
        node_def { name: "s" op: "Mul" input: ["x", "d:z:0"] TYPED }
        ret { key: "z" value: "s:z:0" } } }"#;
const SIGNATURE: &str = r#"attr { key: "output_types" value { list { type: DT_INT64 } } }
                           attr { key: "output_shapes" value { list { shape {} } } }"#;
const TYPED: &str = r#"attr { key: "T" value { type: DT_INT64 } }"#;

fn hashes(from: &str, to: &str) -> [u64; 2] {
    let text = GRAPH.replace(from, to).replace("SIGNATURE", SIGNATURE).replace("TYPED", TYPED);
    let graph = ff_proto::parse_text(&text).unwrap();
    [Method::Lossy, Method::Exact].map(|method| fingerprint(&graph, method).unwrap())
}

#[test]
fn the_rewrite_of_enumerate_counts() {
    let hash = |dataset| *on(&dataset).make("DatasetFingerprint").item::<u64>().unwrap();
    let steps = call().int("start", 0).int("stop", 3).int("step", 1);
    let rewritten = on(&steps.make("RangeDataset")).text("rewrite_name", "replicate_on_split");
    let marked = steps.attr("replicate_on_split", true).make("RangeDataset");
    assert_eq!(hash(rewritten.make("RewriteDataset")), hash(marked));
}

#[test]
fn only_the_exact_hash_sees_every_edge() {
    let plain = hashes("f1", "f1");
    assert_eq!(plain[0], 17162431000819279756);
    let cases = [
        ("another name", "f1", "f2", [true, true]),
        ("another constant", "int64_val: 3", "int64_val: 4", [false, false]),
        ("another op", "Square", "Neg", [false, false]),
        ("a call of itself", "Square", "f1", [false, false]),
        ("swapped operands", r#"["x", "y:y:0"]"#, r#"["y:y:0", "x"]"#, [true, false]),
        ("a cycle", r#"input: "x" TYPED"#, r#"input: "s:z:0" TYPED"#, [true, false]),
    ];
    for (name, from, to, are_equal) in cases {
        let changed = hashes(from, to);
        assert_eq!([0, 1].map(|method| changed[method] == plain[method]), are_equal, "{name}");
    }
}
