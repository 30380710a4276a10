use ferroflow::{Context, Handle, Tensor};
use serde_json::json;

use crate::{Scratch, calculator, echo, floats, meta_graph, node, signature};

fn with_calculator() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("m/saved_model.pbtxt", calculator("serve") + &calculator("train"));
    scratch
        .write("a.npy", floats("(1, 2)", &[1., 2.]))
        .write("b=1.npy", floats("(1, 2)", &[0.1, 30.]));
    scratch
}

#[test]
fn signatures_tags_and_fetches_choose_what_runs() {
    let scratch = with_calculator();
    let cases = [
        ("-i a=a.npy -i b=b=1.npy", "sum: float32 [1,2]\n  1.1 32.0\n"),
        (
            "-i in_a:0=a.npy -i in_b=a.npy --tags train --threads 1",
            "sum: float32 [1,2]\n  2.0 4.0\n",
        ),
        ("--signature negate --input b=1.npy", "negated: float32 [1,2]\n  -0.1 -30.0\n"),
        ("-i a=a.npy --fetch neg:0", "neg:0: float32 [1,2]\n  -1.0 -2.0\n"),
    ];
    for (arguments, want) in cases {
        assert_eq!(scratch.succeeds(&format!("run m {arguments}")), want);
    }
}

#[test]
fn mistakes_say_what_to_do() {
    let scratch = with_calculator();
    scratch.write("row.npy", floats("(2,)", &[1., 2.]));
    let cases = [
        ("-i a=a.npy", "give --input NAME=VALUE for: b"),
        ("-i a.npy", "inputs are: a, b"),
        ("-i c=a.npy", "no input or tensor 'c'; its inputs are: a, b"),
        ("-i a=a.npy -i in_a=a.npy", "'a' is given 2 times"),
        ("-i a=absent.npy", "absent.npy"),
        (
            "-s negate -i a=row.npy",
            "the shape [2], but the model takes [?,2]; add a batch dimension",
        ),
        ("-s other", "signatures are: negate, serving_default"),
        ("--tags gpu", "{ serve } or { train }"),
        ("-f add:1", "'add:1'"),
        ("-f add -i a=a.npy", "in_b"),
        ("-s negate -i a.npy -o a.npy", "a.npy"),
    ];
    for (arguments, fragment) in cases {
        scratch.fails(&format!("run m {arguments}"), fragment);
    }
}

#[test]
fn an_input_with_a_default_may_be_left_out() {
    let default =
        "defaults { key: 'x' value { dtype: DT_FLOAT tensor_shape { } float_val: 7 } } inputs {";
    let with_default =
        signature("only", &[("x", "x:0")], &[("y", "y:0")]).replace("inputs {", default);
    let scratch = Scratch::new();
    scratch.write("m/saved_model.pbtxt", meta_graph("custom", &echo("DT_FLOAT"), &with_default));
    assert_eq!(scratch.succeeds("run m"), "y: float32 []\n  7.0\n");
}

#[test]
fn an_op_without_a_kernel_fails_only_the_runs_that_reach_it() {
    let scratch = Scratch::new();
    let graph = echo("DT_FLOAT")
        + "node { name: 'core' op: 'TPUOrdinalSelector' }"
        + &node("z", "Neg", &["core"], ("T", "DT_INT32"));
    scratch.write("g.pb", graph).write("x.npy", floats("()", &[1.]));
    scratch.fails("run g.pb -i x.npy", "TPUOrdinalSelector");
    scratch.fails("run g.pb -i x.npy -s serve", "frozen graph");
    assert_eq!(scratch.succeeds("run g.pb -i x.npy -f y"), "y: float32 []\n  1.0\n");
}

#[test]
fn a_long_output_is_summarised() {
    let values = [f32::NAN, 1., -2., 9., 9., f32::NEG_INFINITY, 0., 0., 0., 0., 0., 3.];
    let scratch = Scratch::new();
    scratch.write("g.pb", echo("DT_FLOAT")).write("x.npy", floats("(4, 3)", &values));
    let want = "y: float32 [4,3]
  NaN 1.0 -2.0 9.0 9.0 -inf 0.0 0.0 0.0 0.0 ...
  min -2.0, mean 2.0, max 9.0 at [1,0]
  NaN or infinite: 2 of 12
";
    assert_eq!(scratch.succeeds("run g.pb -i x.npy"), want);
    let output = &scratch.json("run g.pb -i x.npy")["outputs"][0];
    assert_eq!(
        output["values"],
        json!(["NaN", 1., -2., 9., 9., "-Infinity", 0., 0., 0., 0., 0., 3.])
    );
    assert_eq!(
        output["statistics"],
        json!({ "min": -2., "max": 9., "mean": 2., "argmax": [1, 0] })
    );
    assert_eq!(output["non_finite"], 2);
}

#[test]
fn variables_are_restored_or_missed() {
    let text = |name: &str, value: &str| {
        let tensor =
            format!("dtype: DT_STRING tensor_shape {{ dim {{ size: 1 }} }} string_val: '{value}'");
        let attr = format!("attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} op:");
        node(name, "Const", &[], ("dtype", "DT_STRING")).replace("op:", &attr)
    };
    let float = ("dtype", "DT_FLOAT");
    let graph = [
        node("prefix", "Placeholder", &[], ("dtype", "DT_STRING")),
        text("names", "weights"),
        text("slices", ""),
        "node { name: 'stored' op: 'RestoreV2' input: ['prefix', 'names', 'slices']
                attr { key: 'dtypes' value { list { type: DT_FLOAT } } } }"
            .into(),
        node("w", "VarHandleOp", &[], float)
            .replace("op:", "attr { key: 'shape' value { shape { dim { size: 2 } } } } op:"),
        node("restore", "AssignVariableOp", &["w", "stored"], float),
        node("read", "ReadVariableOp", &["w"], float),
    ];
    let saver = "saver_def { filename_tensor_name: 'prefix:0' restore_op_name: 'restore' }";
    let scratch = Scratch::new();
    scratch.write("m/saved_model.pbtxt", meta_graph("serve", &graph.concat(), saver));
    scratch.fails("run m", "name a tensor with --fetch");
    scratch.fails("run m -f read", "variables directory may not have been copied");

    let prefix = Tensor::scalar(scratch.0.path().join("m/variables/variables").to_str().unwrap());
    let inputs = [
        prefix,
        Tensor::new(&[1], &["weights"]),
        Tensor::new(&[1], &[""]),
        Tensor::new(&[2], &[3f32, 4.]),
    ];
    let [prefix, names, slices, weights] = inputs.map(|input| Handle::from(input.unwrap()));
    let context = Context::new().unwrap();
    context
        .op("SaveV2")
        .input(&prefix)
        .input(&names)
        .input(&slices)
        .input_list(&[&weights])
        .run()
        .unwrap();
    assert_eq!(scratch.succeeds("run m -f read"), "read: float32 [2]\n  3.0 4.0\n");
}

#[test]
fn a_symbolic_gradient_runs() {
    let gradient = "node { name: 'dx' op: 'SymbolicGradient' input: ['x', 'x']
        attr { key: 'f' value { func { name: 'Square' attr { key: 'T' value { type: DT_FLOAT } } } \
                    } }
        attr { key: 'Tin' value { list { type: [DT_FLOAT, DT_FLOAT] } } }
        attr { key: 'Tout' value { list { type: DT_FLOAT } } } }";
    let scratch = Scratch::new();
    scratch.write("g.pbtxt", echo("DT_FLOAT") + gradient).write("x.npy", floats("(2,)", &[1., 3.]));
    assert_eq!(
        scratch.json("run g.pbtxt -i x.npy -f dx")["outputs"][0]["values"],
        json!([2.0, 18.0])
    );
}
