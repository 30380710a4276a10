//! `--labels` and `--top`.

use serde_json::json;

use crate::{Scratch, echo, spellings};

fn classifier() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("g.pbtxt", echo("DT_FLOAT")).write("ids.pbtxt", echo("DT_INT64"));
    scratch.write("labels", "cat\ndog\nhen\n");
    scratch
}

#[test]
fn labels_are_read_however_they_are_saved() {
    let scratch = classifier();
    let texts = [
        "cat\nsea dog \némeu",
        "background\ncat\nsea dog\némeu",
        "[\"cat\", \"sea dog\",\n\"émeu\"]",
        r#"{"2": ["n3", "émeu"], "0": ["n1", "cat"], "1": ["n2", "sea dog"]}"#,
        r#"{"layers": 2, "id2label": {"0": "cat", "1": "sea dog", "2": "émeu"}}"#,
    ];
    for file in texts.into_iter().flat_map(spellings) {
        assert_eq!(
            scratch
                .write("labels", file)
                .succeeds("run g.pbtxt -i [[0.25,0.5,0.1]] --labels labels"),
            "y: float32 [1,3]\n  0.5   sea dog (1)\n  0.25  cat (0)\n  0.1   émeu (2)\n"
        );
    }
}

#[test]
fn each_row_is_ranked() {
    let scratch = classifier();
    let arguments = "run g.pbtxt -i [[NaN,-1,Infinity],[3,1,3]] --top 2";
    let want = "y: float32 [2,3]
  [0]  inf   class 2
       -1.0  class 1
  [1]  3.0   class 0
       3.0   class 2
";
    assert_eq!(scratch.succeeds(arguments), want);
    assert_eq!(
        scratch.json(&format!("{arguments} --labels labels"))["outputs"][0]["top"][0],
        json!([
            { "index": 2, "label": "hen", "score": "Infinity" },
            { "index": 1, "label": "dog", "score": -1. }
        ])
    );
}

#[test]
fn indices_are_named() {
    let printed = classifier().succeeds("run ids.pbtxt -i [2,0,1] --labels labels");
    assert_eq!(printed, "y: int64 [3]\n  [0]    hen (2)\n  [1]    cat (0)\n  [2]    dog (1)\n");
}

#[test]
fn labels_that_do_not_fit_are_refused() {
    let scratch = classifier();
    scratch
        .write("gap.json", r#"{"0": "a", "2": "b"}"#)
        .write("cut.json", "[\"a\",")
        .write("none", "");
    let cases = [
        (
            "g.pbtxt -i 1,2 --labels labels",
            "has 3 labels, and no output has rows of so many scores: y [2]",
        ),
        ("g.pbtxt -i 1,2,3,4 --labels labels -o out", "y [4]"),
        ("ids.pbtxt -i 3 --labels labels", "has 3 labels"),
        ("g.pbtxt -i 1 --top 1", "--top needs an output with a row of scores"),
        ("g.pbtxt -i 1,2 --labels gap.json", "gap.json: it has no label 1"),
        ("g.pbtxt -i 1,2 --labels cut.json", "not JSON"),
        ("g.pbtxt -i 1,2 --labels none", "no labels"),
        ("g.pbtxt -i 1,2 --labels absent", "absent"),
    ];
    for (arguments, fragment) in cases {
        scratch.fails(&format!("run {arguments}"), fragment);
    }
    assert!(!scratch.0.path().join("out").exists());
}
