//! Writes `src/generated` of each crate that has a `proto` directory, from the files in it.
//!
//! Run it with `cargo run --manifest-path tools/protogen/Cargo.toml`.

#![forbid(unsafe_code)]

use std::error::Error;
use std::fs;
use std::path::Path;

use buffa_build::Config;

#[path = "../../../crates/proto/src/schema_digest.rs"]
mod schema_digest;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates");

    let tensorflow = Config::new()
        .generate_text(true)
        .use_bytes_type_in(&[".tensorflow.TensorProto.tensor_content"])
        .extern_path(".google.protobuf", "crate::any");
    let (object_files, files): (Vec<_>, Vec<_>) =
        schema_digest::schema_files(&crates.join("proto/proto"))?
            .into_iter()
            .partition(|file| file == "objects.proto");
    let convert = "crate::omitted::read(dec, (<Self as ::buffa::MessageName>::FULL_NAME, __name), \
                   &mut self.__buffa_unknown_fields)?";
    generate(&crates, "proto", ("tensorflow", &files), tensorflow, convert)?;
    let objects = Config::new()
        .generate_text(true)
        .preserve_unknown_fields(false)
        .extern_path(".google.protobuf", "crate::any")
        .extern_path(".tensorflow", "crate");
    generate(&crates, "proto", ("objects", &object_files), objects, "crate::omitted::skip(dec)?")?;

    let refuse = "return Err(dec.unknown_field())";
    let (server_files, rpc_files): (Vec<_>, Vec<_>) =
        schema_digest::schema_files(&crates.join("cluster/proto"))?
            .into_iter()
            .partition(|file| file == "server.proto");
    generate(
        &crates,
        "cluster",
        ("server", &server_files),
        Config::new().generate_text(true),
        refuse,
    )?;
    let rpc = Config::new()
        .preserve_unknown_fields(false)
        .use_bytes_type()
        .extern_path(".tensorflow", "::ff_proto")
        .extern_path(".server", "crate::proto::server");
    generate(&crates, "cluster", ("rpc", &rpc_files), rpc, refuse)?;

    let files = schema_digest::schema_files(&crates.join("kernels/forests/proto"))?;
    let forests = Config::new().preserve_unknown_fields(false);
    generate(&crates, "kernels/forests", ("forests", &files), forests, refuse)
}

/// Writes one package of a crate. `on_unknown` is what its text parser does with a field that the
/// schema lacks.
fn generate(
    crates: &Path,
    name: &str,
    (package, files): (&str, &[String]),
    config: Config,
    on_unknown: &str,
) -> Result<()> {
    let schema = crates.join(name).join("proto");
    let scratch = tempfile::tempdir()?;
    let descriptors = scratch.path().join("descriptors.binpb");
    let mut compiler = protox::Compiler::new([&schema, &crates.join("proto/proto")])?;
    fs::write(
        &descriptors,
        compiler.include_imports(true).open_files(files)?.encode_file_descriptor_set(),
    )?;

    config
        .descriptor_set(&descriptors)
        .files(files)
        .out_dir(scratch.path())
        .file_per_package(true)
        .generate_views(false)
        .generate_with_setters(false)
        .idiomatic_enum_aliases(false)
        .map_type(buffa_build::MapRepr::BTreeMap)
        .compile()?;

    let code = fs::read_to_string(scratch.path().join(format!("{package}.rs")))?;
    // buffa skips every unknown name in text, which would read a misspelt field as its default.
    let mut code = code
        .replace("_ => dec.skip_value()?", &format!("_ => {on_unknown}"))
        .replace("_ => __d.skip_value()?", "_ => return Err(__d.unknown_field())");
    assert!(!code.contains("skip_value"), "buffa now skips unknown fields in another way");
    if name == "proto" {
        for decoder in ["dec", "__d"] {
            let lenient = format!("crate::spelling::read_string({decoder})?");
            code = code.replace(&format!("{decoder}.read_string()?.into_owned()"), &lenient);
        }
    }
    let header = schema_digest::header(&schema)?;
    let generated = crates.join(name).join("src/generated");
    fs::create_dir_all(&generated)?;
    fs::write(generated.join(format!("{package}.rs")), format!("{header}\n{code}"))?;
    Ok(())
}
