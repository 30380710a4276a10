//! Runs the command on tiny models, written here in the text format.

mod archives;
mod arrays;
mod classes;
#[cfg(target_os = "linux")]
mod doctor;
mod inputs;
mod inspect;
mod location;
mod media;
mod run;
mod serve;
mod timing;

use std::fs;
use std::io::{Cursor, Write};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A working directory for the command.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Scratch {
        Scratch(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Scratch {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Arguments are separated by spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ferroflow"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    #[track_caller]
    fn succeeds(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(
            status.success() && stderr.is_empty(),
            "{arguments}: {}",
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json"))).unwrap()
    }

    /// The shape and the values of the first output.
    #[track_caller]
    fn output(&self, arguments: &str) -> (Value, Value) {
        let mut output = self.json(arguments)["outputs"][0].take();
        (output["shape"].take(), output["values"].take())
    }

    /// Asserts status 1 and a single line, on standard error, that holds `fragment`.
    #[track_caller]
    fn fails(&self, arguments: &str, fragment: &str) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let message = String::from_utf8(stderr).unwrap();
        assert_eq!(
            (status.code(), stdout.len(), message.lines().count()),
            (Some(1), 0, 1),
            "{arguments}: {message}"
        );
        assert!(message.contains(fragment), "{arguments}: {message} lacks {fragment}");
    }
}

fn npy_with_order(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn npy(type_code: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with_order(&format!("'{type_code}'"), "False", shape, data)
}

fn floats(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("<f4", shape, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

/// A node with one type attribute.
fn node(name: &str, op: &str, inputs: &[&str], (attr, dtype): (&str, &str)) -> String {
    format!(
        "node {{ name: '{name}' op: '{op}' input: {inputs:?} attr {{ key: '{attr}' value {{ type: \
         {dtype} }} }} }}\n"
    )
}

/// A frozen graph that passes `x` through to `y`.
fn echo(dtype: &str) -> String {
    node("x", "Placeholder", &[], ("dtype", dtype)) + &node("y", "Identity", &["x"], ("T", dtype))
}

/// As `echo`, with a shape in which -1 is an open size.
fn shaped_echo(dtype: &str, shape: &[i64]) -> String {
    let dims: String = shape.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let attr = format!("attr {{ key: 'shape' value {{ shape {{ {dims} }} }} }} op:");
    // In the oldest graphs, no dimensions mean an open rank.
    echo(dtype).replacen("op:", &attr, 1) + "versions { producer: 2000 }"
}

/// The ways in which editors and shells save `text`.
fn spellings(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        format!("{text}\n").into(),
        format!("{text}\n \n").replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// A signature of float tensors of shape [?,2], each given as its name and its tensor.
fn signature(name: &str, inputs: &[(&str, &str)], outputs: &[(&str, &str)]) -> String {
    let ports = |field: &str, ports: &[(&str, &str)]| {
        let info = "dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 2 } }";
        let port = |(key, tensor): &(&str, &str)| {
            format!("{field} {{ key: '{key}' value {{ name: '{tensor}' {info} }} }} ")
        };
        ports.iter().map(port).collect::<String>()
    };
    format!(
        "signature_def {{ key: '{name}' value {{ {}{} }} }}\n",
        ports("inputs", inputs),
        ports("outputs", outputs)
    )
}

fn meta_graph(tag: &str, graph: &str, rest: &str) -> String {
    format!("meta_graphs {{ meta_info_def {{ tags: '{tag}' }} graph_def {{ {graph} }} {rest} }}\n")
}

/// `serving_default` adds `a` and `b`, and `negate` negates `a`.
fn calculator(tag: &str) -> String {
    let graph = [
        node("in_a", "Placeholder", &[], ("dtype", "DT_FLOAT")),
        node("in_b", "Placeholder", &[], ("dtype", "DT_FLOAT")),
        node("add", "AddV2", &["in_a", "in_b"], ("T", "DT_FLOAT")),
        node("neg", "Neg", &["in_a"], ("T", "DT_FLOAT")),
    ];
    let signatures =
        signature("serving_default", &[("a", "in_a:0"), ("b", "in_b:0")], &[("sum", "add:0")])
            + &signature("negate", &[("a", "in_a:0")], &[("negated", "neg:0")]);
    meta_graph(tag, &graph.concat(), &signatures)
}

#[test]
fn help_has_examples() {
    for command in [
        "",
        "inspect",
        "run",
        "bench",
        "explain",
        "compare",
        "doctor",
        "where",
        "completions",
        "manual",
    ] {
        assert!(
            Scratch::new()
                .succeeds(&format!("{command} --help"))
                .contains("Examples:\n  ferroflow")
        );
    }
}

#[test]
fn completions_and_manual_pages_cover_the_options() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            scratch.succeeds(&format!("completions {shell}")).contains("output-dir"),
            "{shell}"
        );
    }
    scratch.succeeds("manual man1");
    for (page, fragment) in [("ferroflow.1", "doctor"), ("ferroflow-compare.1", r"\-\-with")] {
        assert!(
            fs::read_to_string(scratch.0.path().join("man1").join(page))
                .unwrap()
                .contains(fragment),
            "{page}"
        );
    }
}

#[test]
#[cfg(not(target_os = "linux"))]
fn doctor_says_where_it_works() {
    Scratch::new().fails("doctor program", "only on Linux");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch
        .write("g.pbtxt", echo("DT_FLOAT"))
        .command("inspect g.pbtxt")
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn names_from_the_model_stay_text() {
    let names = [
        "../../escape",
        "/etc/x",
        r"\033[2J\nforged\302\233\342\200\256",
        "",
        "A",
        "a",
        &"long".repeat(100),
    ];
    let outputs: Vec<_> = names.iter().map(|&name| (name, "y:0")).collect();
    let scratch = Scratch::new();
    let model = meta_graph("serve", &echo("DT_FLOAT"), &signature("s", &[("x", "x:0")], &outputs));
    scratch.write("m/saved_model.pbtxt", model).write("x.npy", floats("(1, 2)", &[1., 2.]));

    for arguments in [
        "inspect m",
        "inspect m --json",
        "run m -i x.npy",
        "run m -i x.npy --json",
        "run m -i x.npy -o out",
        "bench m --seconds 0",
    ] {
        let printed = scratch.succeeds(arguments);
        assert!(
            !printed.contains(['\x1b', '\u{9b}', '\u{202e}']) && !printed.contains("\nforged"),
            "{printed:?}"
        );
    }
    scratch.fails("run m -i x.npy -f absent", "\u{fffd}[2J forged\u{fffd}\u{fffd}");
    assert_eq!(
        scratch.json("run m -i x.npy")["outputs"][1]["name"],
        "\x1b[2J\nforged\u{9b}\u{202e}"
    );

    let entries = fs::read_dir(scratch.0.path().join("out")).unwrap();
    let mut files: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    files.sort();
    let long = format!("{}lo.npy", "long".repeat(12));
    assert_eq!(
        files,
        [
            "A.npy",
            "_._.._escape.npy",
            "__2J_forged__.npy",
            "_etc_x.npy",
            "a_5.npy",
            &long,
            "output.npy"
        ]
    );
}
