use std::path::Path;

use ff_proto::{GraphDef, MetaGraphDef, SavedModel, encode, parse_text};
use ff_tensor::Code;
use tempfile::TempDir;

use super::{LFS_POINTER, assert_fails};
use crate::saved_model::{asset_feeds, init_op, variables_prefix};
use crate::{fs, read_graph_def, read_meta_graph};

const MODEL: &str = "saved_model_schema_version: 1
    meta_graphs { meta_info_def { tags: 'serve' } graph_def { node { name: 'first' op: 'NoOp' } } }
    meta_graphs { meta_info_def { tags: ['serve', 'gpu'] } graph_def { node { name: 'second' op: \
                     'NoOp' } } }";

const GRAPH: &str = "node { name: 'only' op: 'NoOp' }\n";

fn binary_model() -> Vec<u8> {
    encode(&parse_text::<SavedModel>(MODEL).unwrap()).unwrap()
}

fn binary_graph() -> Vec<u8> {
    encode(&parse_text::<GraphDef>(GRAPH).unwrap()).unwrap()
}

fn directory_with(name: &str, contents: &[u8]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::write(&dir.path().join(name), contents).unwrap();
    dir
}

#[test]
fn the_meta_graph_is_picked_by_its_exact_set_of_tags() {
    let from_windows = format!("\u{feff}{}", MODEL.replace('\n', "\r\n"));
    for (name, contents) in
        [("saved_model.pb", binary_model()), ("saved_model.pbtxt", from_windows.into_bytes())]
    {
        let dir = directory_with(name, &contents);
        let first_node = |tags| {
            read_meta_graph(dir.path(), tags).map(|meta| meta.graph_def.node[0].name.clone())
        };
        assert_eq!(first_node(&["serve"]).unwrap(), "first");
        assert_eq!(first_node(&["gpu", "serve", "gpu"]).unwrap(), "second");
        assert_fails(
            first_node(&["gpu"]),
            Code::NotFound,
            &["tags: { gpu }", "{ serve } or { gpu serve }"],
        );
        assert_fails(first_node(&[]), Code::NotFound, &["tags: { }"]);
    }
}

#[test]
fn a_damaged_model_is_named_with_the_likely_cause() {
    let cases: [(&str, &[u8], Code, &str); 7] = [
        ("saved_model.pb", b"", Code::NotFound, "is empty"),
        ("saved_model.pb", &binary_model()[..20], Code::OutOfRange, "cut short"),
        ("saved_model.pb", LFS_POINTER, Code::DataLoss, "git lfs pull"),
        ("saved_model.pb", &binary_graph(), Code::NotFound, "frozen GraphDef"),
        ("saved_model.pbtxt", b"meta_graphs {", Code::OutOfRange, "cut short"),
        ("saved_model.pbtxt", b"\nsaved_model_schema_version: x", Code::DataLoss, "line 2"),
        ("saved_model.pbtxt", b"\xff\xfe\n\0m\0", Code::DataLoss, "line 2"),
    ];
    for (name, contents, code, fragment) in cases {
        assert_fails(
            read_meta_graph(directory_with(name, contents).path(), &["serve"]),
            code,
            &[name, fragment],
        );
    }
}

#[test]
fn other_formats_are_recognised() {
    let cases: [(&str, &[u8], &str); 8] = [
        ("renamed.pb", &binary_model(), "saved_model.pb"),
        ("model.keras", b"PK\x03\x04", "Keras"),
        ("model.h5", b"\x89HDF\r\n\x1a\n", "Keras"),
        ("model.tflite", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("model.onnx", b"\x08\x08\x3a\x00", "ONNX"),
        ("model.tar.gz", b"\x1f\x8b\x08", "unpack"),
        ("model.pb", b"<!DOCTYPE html>", "web page"),
        ("model.pb", LFS_POINTER, "Git LFS"),
    ];
    for (name, contents, fragment) in cases {
        let dir = directory_with(name, contents);
        let path = dir.path().join(name);
        assert_fails(read_meta_graph(&path, &["serve"]), Code::NotFound, &[name, fragment]);
        assert!(read_graph_def(&path).unwrap_err().message().contains(fragment), "{name}");
        assert_fails(
            read_meta_graph(dir.path(), &["serve"]),
            Code::NotFound,
            &["neither saved_model.pb"],
        );
        assert_fails(
            read_meta_graph(&dir.path().join("absent"), &["serve"]),
            Code::NotFound,
            &["does not exist"],
        );
    }
}

#[test]
fn a_frozen_graph_may_be_binary_or_text() {
    for contents in [binary_graph(), GRAPH.into(), format!("\u{feff}# é\r\n{GRAPH}").into()] {
        let dir = directory_with("graph", &contents);
        assert_eq!(read_graph_def(&dir.path().join("graph")).unwrap().node[0].name, "only");
    }
}

#[test]
fn variables_are_optional_but_not_half_copied() {
    let dir = directory_with("saved_model.pb", b"");
    assert_eq!(variables_prefix(dir.path()).unwrap(), None);
    fs::write(&dir.path().join("variables/variables.data-00000-of-00001"), b"").unwrap();
    assert_fails(variables_prefix(dir.path()), Code::NotFound, &["variables.index"]);
    fs::write(&dir.path().join("variables/variables.index"), b"").unwrap();
    assert_eq!(variables_prefix(dir.path()).unwrap(), Some(dir.path().join("variables/variables")));
}

#[test]
fn the_init_op_comes_from_the_newest_convention_present() {
    let signature = "signature_def { key: '__saved_model_init_op'
        value { outputs { key: '__saved_model_init_op' value { name: 'new' } } } }";
    let main =
        "collection_def { key: 'saved_model_main_op' value { node_list { value: 'main' } } }";
    let legacy = "collection_def { key: 'legacy_init_op' value { node_list { value: 'legacy' } } }";
    let cases = [
        (format!("{legacy} {main} {signature}"), Ok(Some("new"))),
        (format!("{legacy} {main}"), Ok(Some("main"))),
        (legacy.into(), Ok(Some("legacy"))),
        (String::new(), Ok(None)),
        (legacy.replace("'legacy'", "['a', 'b']"), Err(Code::FailedPrecondition)),
        ("signature_def { key: '__saved_model_init_op' }".into(), Err(Code::FailedPrecondition)),
    ];
    for (text, want) in cases {
        assert_eq!(
            init_op(&parse_text(&text).unwrap()).map_err(|error| error.code()),
            want,
            "{text}"
        );
    }
}

#[test]
fn assets_come_from_the_field_or_the_collection() {
    let asset = "{ tensor_info { name: 'path:0' } filename: '/words.txt' }";
    let packed = format!("value {{ [type.googleapis.com/tensorflow.AssetFileDef] {asset} }}");
    let collection = format!(
        "collection_def {{ key: 'saved_model_assets' value {{ any_list {{ {packed} }} }} }}"
    );
    for text in [
        format!("asset_file_def {asset}"),
        format!("asset_file_def {asset} {collection}"),
        collection,
    ] {
        let feeds =
            asset_feeds(Path::new("model"), &parse_text::<MetaGraphDef>(&text).unwrap()).unwrap();
        assert_eq!(feeds, [("path:0".into(), "model/assets/words.txt".into())]);
    }
}
