//! `bench` and `explain`.

use serde_json::{Value, json};

use super::{Scratch, calculator, echo, floats, node, shaped_echo};

fn with_calculator() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("m/saved_model.pbtxt", calculator("serve"))
        .write("a.npy", floats("(1, 2)", &[1., 2.]));
    scratch
}

#[test]
fn bench_makes_up_the_inputs_that_are_not_given() {
    let report = with_calculator().json("bench m --seconds 0 --threads 1 -i a=a.npy --shape b=7,2");
    assert_eq!(
        [&report["inputs"][0]["shape"], &report["inputs"][1]["shape"]],
        [&json!([1, 2]), &json!([7, 2])]
    );
    assert_eq!([&report["runs"], &report["threads"]], [3, 1]);
    let figures = ["min", "p50", "p90", "p99", "max"]
        .map(|name| report["latency_ms"][name].as_f64().unwrap());
    assert!(
        figures.is_sorted() && report["load_ms"].as_f64() <= report["cold_start_ms"].as_f64(),
        "{report}"
    );
    assert!(report["peak_memory_mib"].as_f64() > Some(0.0));
}

#[test]
fn bench_counts_the_runs_of_all_callers() {
    let scratch = with_calculator();
    let report = scratch.json("bench m --seconds 0.05 --callers 4");
    let (runs, rate) = (report["runs"].as_f64().unwrap(), report["runs_per_second"].as_f64());
    assert!(report["callers"] == 4 && rate > Some(0.0) && rate <= Some(runs / 0.05), "{report}");
    scratch.fails("bench m --callers 4 --shape b=7,3", "the model takes [?,2]");
}

#[test]
fn a_model_that_takes_bytes_is_told_what_to_pass() {
    let scratch = Scratch::new();
    let decode = "node { name: 'image' op: 'DecodeImage' input: 'y' }";
    scratch
        .write("g.pbtxt", shaped_echo("DT_STRING", &[]) + decode)
        .write("cat", crate::media::png());
    for command in ["bench g.pbtxt", "explain g.pbtxt", "compare g.pbtxt --library cat --with cat"]
    {
        scratch.fails(command, "Pass --input x=FILE");
    }
    scratch.fails("run g.pbtxt -i x=", "error: Input is empty. [[{{node image}}]]");
    assert_eq!(scratch.json("bench g.pbtxt --seconds 0 -i x=cat")["runs"], 3);
    let report = scratch.succeeds("bench g.pbtxt --seconds 0 -f y");
    assert!(report.starts_with("Input x: string [] (empty strings; to time real"), "{report}");
}

#[test]
fn a_wrong_shape_is_named() {
    let scratch = with_calculator();
    scratch.write("g.pbtxt", echo("DT_FLOAT"));
    let cases = [
        ("m --shape b=7,3", "the model takes [?,2]"),
        ("m --shape b=7,two", "'two' is not a size"),
        ("m --shape 7,2", "name one of the inputs: a, b"),
        ("m --shape a=1,2 --shape a=2,2", "names 'a' twice"),
        ("m --shape a=9999999999999999999,2", "input 'a'"),
        ("g.pbtxt", "its rank is open"),
    ];
    cases
        .iter()
        .for_each(|(arguments, fragment)| scratch.fails(&format!("bench {arguments}"), fragment));
    assert_eq!(
        scratch.json("bench g.pbtxt --seconds 0 --shape 2x3")["inputs"][0]["shape"],
        json!([2, 3])
    );
}

#[test]
fn explain_lists_the_steps_and_writes_a_trace() {
    let float = ("T", "DT_FLOAT");
    let graph =
        echo("DT_FLOAT") + &node("e", "Exp", &["y"], float) + &node("n", "Neg", &["e"], float);
    let scratch = Scratch::new();
    let report = scratch
        .write("g.pbtxt", graph)
        .json("explain g.pbtxt --seconds 0 --shape 4,8 --trace t.json");
    let step = &report["steps"][0];
    let want = [json!("_Elementwise"), json!(["Exp", "Neg"]), json!([4, 8]), json!(1)];
    assert_eq!(["op", "fused", "shape", "calls"].map(|field| step[field].clone()), want);
    assert_eq!(step["arithmetic"], "float32");
    assert!(
        [&step["gbytes"], &report["peak_gflops"], &report["peak_gbytes"]]
            .iter()
            .all(|rate| rate.as_f64() > Some(0.0))
    );

    let trace: Value =
        serde_json::from_slice(&std::fs::read(scratch.0.path().join("t.json")).unwrap()).unwrap();
    let [event] = &trace["traceEvents"].as_array().unwrap()[..] else { panic!("{trace}") };
    assert_eq!([&event["ph"], &event["name"], &event["args"]["node"]], ["X", "_Elementwise", "n"]);
}
