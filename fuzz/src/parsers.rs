//! The targets for files and text that users supply.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use ff_formats::checkpoint::{Reader, SliceSpec, index_path, masked, v1};
use ff_framework::testing::{bools, scalar, strings, vector};
use ff_framework::{AttrValue, DeviceSpec};
use ff_graph::{Graph, ImportOptions};
use ff_proto::{GraphDef, varint};
use ff_stablehlo::Module;
use ff_tensor::{DType, PartialShape, TString, Tensor};
use tempfile::TempDir;

use crate::call::TESTER;
use crate::spec;

/// Each line is the spec of an attribute, or of an argument that may use the attributes above it.
pub fn attribute_specs(bytes: &[u8]) -> bool {
    let mut attrs = Vec::new();
    let mut is_spec = |line: &str| {
        spec::parse_arg(line, &mut attrs).is_ok()
            || spec::parse_attr(line).map(|attr| attrs.push(attr)).is_ok()
    };
    String::from_utf8_lossy(bytes).lines().filter(|line| !is_spec(line)).count() == 0
}

pub fn device_names(bytes: &[u8]) -> bool {
    let Ok(spec) = DeviceSpec::parse(&String::from_utf8_lossy(bytes)) else { return false };
    // A number without a type is not printed, so only the second printing must equal the first.
    let printed = spec.to_string();
    assert_eq!(DeviceSpec::parse(&printed).expect("a printed name parses").to_string(), printed);
    true
}

/// The bytes are tried as a whole index, and as the pairs of a block with a valid checksum.
pub fn checkpoint_tables(bytes: &[u8]) -> bool {
    static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| {
        let directory = TempDir::new().expect("a directory");
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/formats/fixtures/0.1");
        for file in fs::read_dir(fixture).expect("the fixture").flatten() {
            fs::copy(file.path(), directory.path().join(file.file_name())).expect("a copy");
        }
        directory
    });
    let prefix = DIRECTORY.path().join("ckpt");
    let index = index_path(&prefix);
    let is_read = |table: &[u8]| {
        // Replacing a file costs less than truncating it.
        fs::remove_file(&index).and_then(|()| fs::write(&index, table)).expect("a write");
        if let Ok(old) = v1::Reader::open(index.as_os_str().as_encoded_bytes()) {
            drop(old.read(b"a", DType::F32, None));
        }
        let Ok(reader) = Reader::open(&prefix) else { return false };
        reader.names().filter(|name| reader.read(name).is_err()).count() == 0
    };
    SliceSpec::parse(bytes).is_ok() | is_read(bytes) | is_read(&table_around(bytes))
}

fn table_around(pairs: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut append_block = |pairs: &[u8]| {
        // No restart points, and no compression.
        let block = [pairs, &[0; 5]].concat();
        let mut handle = Vec::new();
        varint::put(&mut handle, file.len() as u64);
        varint::put(&mut handle, block.len() as u64 - 1);
        let checksum = masked(crc32c::crc32c(&block));
        file.extend(block.into_iter().chain(checksum.to_le_bytes()));
        handle
    };
    let data = append_block(pairs);
    let mut footer = append_block(&[&[0, 0, data.len() as u8], &data[..]].concat()).repeat(2);
    footer.resize(40, 0);
    [&file, &footer, &0xdb47_7524_8b80_fb57_u64.to_le_bytes()[..]].concat()
}

pub fn media_files(bytes: &[u8]) -> bool {
    let decodes = |op| TESTER.op(op).run_unchecked(vec![scalar(TString::from(bytes))]).is_ok();
    decodes("DecodeImage") || decodes("DecodeWav")
}

/// A `GraphDef`, binary or text. Whatever imports must export, and then import again.
pub fn graph_import(bytes: &[u8]) -> bool {
    let def = ff_proto::parse_text_bytes::<GraphDef>(bytes).or_else(|_| ff_proto::decode(bytes));
    let mut graph = Graph::new(ff_runtime::registry());
    if !def.is_ok_and(|def| graph.import(def, &ImportOptions::default()).is_ok()) {
        assert!(graph.nodes().is_empty(), "a failed import leaves no node");
        return false;
    }
    let exported = graph.to_graph_def().expect("an export");
    let options = ImportOptions { uniquify_names: true, ..ImportOptions::default() };
    drop(graph.import(exported, &options));
    true
}

/// An `Example` or a `SequenceExample`, binary or JSON, whose features `f`, `i` and `s` are read in
/// every way.
pub fn example_records(bytes: &[u8]) -> bool {
    let record = || vector([TString::from(bytes)]);
    let keys = || strings([3], ["f", "i", "s"]);
    let no_keys = || strings([0], []);
    let types = [DType::F32, DType::I64, DType::String];
    let shapes = |sizes: &[i64]| -> AttrValue {
        std::iter::repeat_n(PartialShape::from_signed(sizes).expect("a shape"), types.len())
            .collect()
    };
    let defaults =
        |shape: &[usize]| types.map(|dtype| Tensor::zeros(dtype, shape).expect("a small tensor"));

    let example = |dense: &[i64], default: &[usize]| {
        let op = TESTER.op("ParseExampleV2").attr("dense_shapes", shapes(dense));
        let op = op.attr("num_sparse", 0).attr("sparse_types", AttrValue::List(vec![]));
        let op = op.attr("ragged_value_types", AttrValue::List(vec![]));
        let inputs = [record(), no_keys(), no_keys(), keys(), no_keys()]
            .into_iter()
            .chain(defaults(default));
        op.attr("ragged_split_types", AttrValue::List(vec![]))
            .run_unchecked(inputs.collect())
            .is_ok()
    };
    let sequence = TESTER
        .op("ParseSequenceExampleV2")
        .attr("Ncontext_sparse", 1)
        .attr("context_sparse_types", [DType::F32])
        .attr("context_ragged_value_types", [DType::I64])
        .attr("context_ragged_split_types", [DType::I32])
        .attr("Nfeature_list_sparse", 1)
        .attr("feature_list_sparse_types", [DType::String])
        .attr("Nfeature_list_dense", 1)
        .attr("feature_list_dense_types", [DType::F32])
        .attr("feature_list_dense_shapes", [PartialShape::from_signed(&[2]).expect("a shape")])
        .attr("feature_list_ragged_value_types", [DType::I64])
        .attr("feature_list_ragged_split_types", [DType::I64]);
    let [f, i, s] = ["f", "i", "s"].map(|key| strings([1], [key]));
    let inputs =
        vec![record(), no_keys(), f.clone(), no_keys(), i.clone(), s, f, i, bools([1], [true])];
    let is_json = TESTER.op("DecodeJSONExample").run([scalar(TString::from(bytes))]).is_ok();
    is_json | example(&[2], &[2]) | example(&[-1], &[]) | sequence.run_unchecked(inputs).is_ok()
}

/// What the reader accepts must keep the promises on which the lowering relies.
pub fn stablehlo_modules(bytes: &[u8]) -> bool {
    let Ok(module) = Module::parse(bytes) else { return false };
    for (id, region) in module.regions().iter().enumerate() {
        assert!(region.operations.last().is_some_and(|op| op.name.ends_with("return")));
        assert!(region.args.clone().all(|arg| module.definition(arg).is_none()));
        for op in &region.operations {
            assert!(op.results.clone().all(|result| module.definition(result).is_some()));
            assert!(op.operands.iter().all(|&operand| operand < op.results.start));
            assert!(op.regions.iter().all(|&inner| id < inner && inner < module.regions().len()));
            op.results.clone().for_each(|result| _ = module.type_of(result));
            op.attributes.iter().for_each(|(_, value)| drop(value.as_ints()));
        }
    }
    true
}
