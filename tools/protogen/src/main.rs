//! Writes `crates/proto/src/generated/tensorflow.rs` from the files in `crates/proto/proto`.
//!
//! Run it with `cargo run --manifest-path tools/protogen/Cargo.toml`.

#![forbid(unsafe_code)]

use std::error::Error;
use std::fs;
use std::path::Path;

#[path = "../../../crates/proto/src/schema_digest.rs"]
mod schema_digest;

fn main() -> Result<(), Box<dyn Error>> {
    let krate = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/proto");
    let schema = krate.join("proto");
    let files = schema_digest::schema_files(&schema)?;

    let scratch = tempfile::tempdir()?;
    let descriptors = scratch.path().join("descriptors.binpb");
    let mut compiler = protox::Compiler::new([&schema])?;
    fs::write(&descriptors, compiler.include_imports(true).open_files(&files)?.encode_file_descriptor_set())?;

    buffa_build::Config::new()
        .descriptor_set(&descriptors)
        .files(&files)
        .out_dir(scratch.path())
        .file_per_package(true)
        .generate_views(false)
        .generate_text(true)
        .generate_with_setters(false)
        .idiomatic_enum_aliases(false)
        .map_type(buffa_build::MapRepr::BTreeMap)
        .use_bytes_type_in(&[".tensorflow.TensorProto.tensor_content"])
        .extern_path(".google.protobuf", "crate::any")
        .compile()?;

    let code = fs::read_to_string(scratch.path().join("tensorflow.rs"))?;
    // buffa skips every unknown name in text, which would read a misspelt field as its default.
    let code = code
        .replace("_ => dec.skip_value()?", "_ => crate::codec::skip_omitted(dec, __name)?")
        .replace("_ => __d.skip_value()?", "_ => return Err(__d.unknown_field())");
    assert!(!code.contains("skip_value"), "buffa now skips unknown fields in another way");
    let header = schema_digest::header(&schema)?;
    fs::write(krate.join("src/generated/tensorflow.rs"), format!("{header}\n{code}"))?;
    Ok(())
}
