use std::fs;
use std::path::Path;

use ff_framework::AttrValue;
use ff_framework::testing::{OpTester, assert_close, scalar, strings, tensor, vector};
use ff_tensor::{Code, Result, TString, Tensor};
use tempfile::TempDir;

use crate::accepts_forests;
use crate::batch::Widths;
use crate::fuzzing::{examples, unpack};
use crate::model::{Model, Options};

#[path = "../../../proto/src/schema_digest.rs"]
mod schema_digest;

const NODES: &str = "nodes-00000-of-00001";
const BOOSTED: &str = "gradient_boosted_trees_header.pb";
const KINDS: [&str; 3] = [BOOSTED, "random_forest_header.pb", "isolation_forest_header.pb"];

fn packed(name: &str) -> Vec<u8> {
    fs::read(format!("{}/testdata/{name}.forest", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The columns of each line of `expected.txt`.
fn cases() -> impl Iterator<Item = [&'static str; 4]> {
    let lines = include_str!("../testdata/expected.txt").lines();
    lines
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split(" | ").collect::<Vec<_>>().try_into().unwrap())
}

/// A model's files on disk.
struct Saved {
    directory: TempDir,
    widths: Widths,
    tester: OpTester,
}

impl Saved {
    fn new(name: &str) -> Saved {
        let directory = tempfile::tempdir().unwrap();
        let bytes = packed(name);
        let [header, spec, kind, nodes] = unpack(&bytes).unwrap();
        let files = [("header.pb", header), ("data_spec.pb", spec), (NODES, nodes)];
        for (name, bytes) in files.into_iter().chain(KINDS.map(|name| (name, kind))) {
            fs::write(directory.path().join(name), bytes).unwrap();
        }
        let read = |name: &str| ff_formats::fs::read(&directory.path().join(name));
        let widths = Model::load(&read, Options::default()).unwrap().widths();
        Saved { directory, widths, tester: OpTester::new(crate::KERNELS) }
    }

    fn edit(&self, name: &str, edit: impl FnOnce(&mut Vec<u8>)) {
        let path = self.directory.path().join(name);
        let mut bytes = fs::read(&path).unwrap();
        edit(&mut bytes);
        fs::write(path, bytes).unwrap();
    }

    fn path(&self) -> Tensor {
        strings([], [self.directory.path().to_str().unwrap()])
    }

    fn create(&self) -> Tensor {
        self.tester.op("SimpleMLCreateModelResource").run([]).unwrap()
    }

    fn load(&self, prefix: &str, outputs: &[&str], allows_slow: bool) -> Result<Tensor> {
        let handle = self.create();
        self.tester
            .op("SimpleMLLoadModelFromPathWithHandle")
            .attr("file_prefix", prefix)
            .attr(
                "output_types",
                AttrValue::List(outputs.iter().map(|&output| output.into()).collect()),
            )
            .attr("allow_slow_inference", allows_slow)
            .run_all([handle.clone(), self.path()])?;
        Ok(handle)
    }

    fn inputs(&self, handle: &Tensor, len: usize) -> Vec<Tensor> {
        let mut inputs = examples(self.widths, len).unwrap();
        inputs.push(handle.clone());
        inputs
    }

    fn predict(&self, inputs: Vec<Tensor>, width: usize) -> Result<Vec<Tensor>> {
        let op = self.tester.op("SimpleMLInferenceOpWithHandle");
        op.attr("dense_output_dim", width as i64).run_all(inputs)
    }

    fn leaves(&self, inputs: Vec<Tensor>) -> Result<Tensor> {
        self.tester.op("SimpleMLInferenceLeafIndexOpWithHandle").run(inputs)
    }
}

fn last_column<T: ff_tensor::Element + Copy>(matrix: &Tensor, rows: usize) -> Tensor {
    let all = matrix.data::<T>().unwrap().chunks(matrix.shape()[1]);
    vector(all.take(rows).map(|row| row[row.len() - 1]).collect::<Vec<_>>())
}

fn numbers<T: ff_tensor::Element + std::str::FromStr>(text: &str, count: usize) -> Tensor {
    vector(text.split(' ').take(count).flat_map(str::parse).collect::<Vec<T>>())
}

#[test]
fn each_kind_of_model_agrees_with_tensorflow() {
    for [name, labels, predictions, leaves] in cases() {
        let saved = Saved::new(name);
        let labels: Vec<_> = labels.split(',').collect();
        let plain = saved.load("", &[], true).unwrap();
        let with_leaves = saved.load("", &["LEAVES"], true).unwrap();
        // None, one by one, part of a block, and several tasks.
        for len in [0, 1, 11, 12, 3000] {
            let known = len.min(12);
            let got = saved.predict(saved.inputs(&plain, len), labels.len()).unwrap();
            assert_eq!(got[0].shape(), [len, labels.len()], "{name}");
            assert_close(
                &last_column::<f32>(&got[0], known),
                &numbers::<f32>(predictions, known),
                1e-6,
            );
            assert_eq!(got[1], strings([labels.len()], &labels), "{name}");
            let got = saved.leaves(saved.inputs(&with_leaves, len)).unwrap();
            assert_eq!(last_column::<i32>(&got, known), numbers::<i32>(leaves, known), "{name}");
        }
    }
}

#[test]
fn an_example_scores_the_same_wherever_it_is_in_a_batch() {
    // After so many examples, every bank of `examples` repeats.
    const PERIOD: usize = 11 * 4 * 13 * 5;
    for [name, labels, ..] in cases() {
        let (saved, width) = (Saved::new(name), labels.split(',').count());
        let handle = saved.load("", &[], true).unwrap();
        let got = saved.predict(saved.inputs(&handle, PERIOD + 1500), width).unwrap();
        let got = got[0].data::<f32>().unwrap();
        assert_eq!(got[..1500 * width], got[PERIOD * width..], "{name}");
    }
}

#[test]
fn a_model_can_go_by_name() {
    let saved = Saved::new("binary");
    let op = |name| saved.tester.op(name).attr("model_identifier", "m");
    let predict = || {
        op("SimpleMLInferenceOp")
            .attr("dense_output_dim", 2)
            .run(examples(saved.widths, 3).unwrap())
    };
    assert_eq!(predict().unwrap_err().code(), Code::NotFound);
    op("SimpleMLLoadModelFromPath").run_all([saved.path()]).unwrap();
    // The name is taken, so this does not look at the path.
    op("SimpleMLLoadModelFromPath").run_all([strings([], ["absent"])]).unwrap();
    let handle = saved.load("", &[], true).unwrap();
    assert_eq!(predict().unwrap(), saved.predict(saved.inputs(&handle, 3), 2).unwrap()[0]);
}

#[test]
fn shards_prefixes_and_multitaskers() {
    let saved = Saved::new("binary");
    let predict =
        |prefix, outputs| saved.predict(saved.inputs(&saved.load(prefix, outputs, true)?, 20), 2);
    let (fast, slow) = (predict("", &[]).unwrap(), predict("", &["LEAVES"]).unwrap());
    let file = |name: &str| saved.directory.path().join(name);

    // In a protocol buffer, a field that comes again replaces the first.
    saved.edit(BOOSTED, |header| header.extend(b"\x08\x03"));
    let nodes = fs::read(file(NODES)).unwrap();
    let (header, records) = nodes.split_at(8);
    let (first, rest) = records.split_at(4 + usize::from(records[0]));
    for (shard, records) in [first, &[], rest].into_iter().enumerate() {
        let name = format!("p_0nodes-0000{shard}-of-00003");
        fs::write(file(&name), [header, records].concat()).unwrap();
    }
    for name in ["header.pb", "data_spec.pb", BOOSTED] {
        for prefix in ["p", "p_0"] {
            fs::copy(file(name), file(&format!("{prefix}{name}"))).unwrap();
        }
    }
    saved.edit("pheader.pb", |header| header.extend(b"\x0a\x0bMULTITASKER"));
    assert_eq!(predict("p_0", &[]).unwrap(), fast);
    assert_eq!(predict("p", &[]).unwrap(), slow);
    assert_eq!(predict("p", &["LEAVES"]).unwrap_err().code(), Code::InvalidArgument);
    assert_eq!(predict("q", &[]).unwrap_err().code(), Code::NotFound);
}

#[test]
fn damaged_files_are_refused() {
    type Edit = fn(&mut Vec<u8>);
    let cases: [(&str, &str, Edit, Code); 8] = [
        ("junk", "header.pb", |bytes| bytes.fill(0xff), Code::InvalidArgument),
        ("unknown kind", "header.pb", |bytes| bytes.extend(b"\x0a\x01X"), Code::InvalidArgument),
        ("no columns", "data_spec.pb", Vec::clear, Code::InvalidArgument),
        ("too few trees", BOOSTED, |bytes| bytes.extend(b"\x10\x7f"), Code::InvalidArgument),
        ("format", BOOSTED, |bytes| bytes.extend(b"\x3a\x0cTFE_RECORDIO"), Code::InvalidArgument),
        ("empty", NODES, Vec::clear, Code::InvalidArgument),
        ("magic number", NODES, |bytes| bytes[0] = b'X', Code::InvalidArgument),
        ("cut short", NODES, |bytes| bytes.truncate(15), Code::OutOfRange),
    ];
    for (name, file, edit, want) in cases {
        let saved = Saved::new("binary");
        saved.edit(file, edit);
        assert_eq!(saved.load("", &[], true).unwrap_err().code(), want, "{name}");
    }
}

#[test]
fn bad_calls_are_refused() {
    let saved = Saved::new("binary");
    let handle = saved.load("", &[], false).unwrap();
    let cases = [
        ("too few columns", 0, tensor([2, 1], [0f32; 2]), Code::InvalidArgument),
        ("another batch size", 1, tensor([3, 1], [0f32; 3]), Code::InvalidArgument),
        ("no rows", 1, tensor([0, 1], [0f32; 0]), Code::InvalidArgument),
        ("not a matrix", 2, scalar(0), Code::InvalidArgument),
        ("too few sets", 4, vector([0i64, 2]), Code::Internal),
        ("sets past the end", 4, vector([0i64, 2, 5]), Code::InvalidArgument),
        ("sets that descend", 4, vector([0i64, 3, 2]), Code::InvalidArgument),
        ("two sets each", 5, vector([0i64, 2, 4]), Code::Internal),
        ("nothing loaded", 6, saved.create(), Code::InvalidArgument),
    ];
    for (name, input, value, want) in cases {
        let mut inputs = saved.inputs(&handle, 2);
        inputs[input] = value;
        assert_eq!(saved.predict(inputs, 2).unwrap_err().code(), want, "{name}");
    }
    let no_path = Tensor::vector::<TString>(&[]).unwrap();
    let errors = [
        saved.predict(saved.inputs(&handle, 2), 3).unwrap_err(),
        saved.leaves(saved.inputs(&handle, 2)).unwrap_err(),
        saved.load("", &["ROOTS"], true).unwrap_err(),
        saved.tester.op("SimpleMLLoadModelFromPathWithHandle").run([handle, no_path]).unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.code()), [Code::InvalidArgument; 4]);
    let slow = Saved::new("local_imputation").load("", &[], false);
    assert_eq!(slow.unwrap_err().code(), Code::Unknown);
}

#[test]
fn mutated_models_never_panic() {
    let mut state = 1u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let mut outcomes = [0; 2];
    for [name, ..] in cases() {
        let bytes = packed(name);
        assert!(accepts_forests(&bytes), "{name}");
        for _ in 0..300 {
            let mut bytes = bytes.clone();
            for _ in 0..=below(3) {
                let at = below(bytes.len());
                bytes[at] = [below(12), below(256)][below(2)] as u8;
            }
            outcomes[usize::from(accepts_forests(&bytes))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
}

#[test]
fn the_generated_code_is_current() {
    let header = schema_digest::header(&Path::new(env!("CARGO_MANIFEST_DIR")).join("proto"));
    assert_eq!(
        include_str!("generated/forests.rs").lines().next().unwrap(),
        header.unwrap(),
        "run `cargo run --manifest-path tools/protogen/Cargo.toml`"
    );
}
