//! The files of a SavedModel directory.

mod memory;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use ff_proto::collection_def::Kind;
use ff_proto::tensor_info::Encoding as TensorEncoding;
use ff_proto::{AssetFileDef, MetaGraphDef, SavedModel, TensorInfo};
use ff_tensor::{Code, Result, Status};

pub use self::memory::MemoryModel;
use crate::model_file::{Encoding, read_message};
use crate::{checkpoint, diagnosis, fs};

/// The key in `signature_def` that names the init op, and is not a signature to call.
pub const INIT_OP_SIGNATURE: &str = "__saved_model_init_op";

/// The names that a SavedModel's main file may have, in order of preference.
pub const FILE_NAMES: [&str; 2] = ["saved_model.pb", "saved_model.pbtxt"];

/// Reads `saved_model.pb`, or else `saved_model.pbtxt`, from `dir`. The result has at least one
/// meta graph.
pub fn read_saved_model(dir: &Path) -> Result<SavedModel> {
    for (name, encoding) in FILE_NAMES.into_iter().zip([Encoding::Binary, Encoding::Text]) {
        let path = dir.join(name);
        if fs::find(&path)?.is_some() {
            let model: SavedModel = read_message(&path, encoding, "SavedModel")
                .map_err(|error| frozen_graph_in_place_of_model(&path).unwrap_or(error))?;
            if model.meta_graphs.is_empty() {
                return Err(frozen_graph_in_place_of_model(&path)
                    .unwrap_or_else(|| no_meta_graph(&diagnosis::explain(&path, "holds none"))));
            }
            return Ok(model);
        }
    }
    let cause = match fs::find(dir)? {
        None => "The directory does not exist".to_owned(),
        Some(stat) if stat.is_dir => {
            "The directory has neither saved_model.pb nor saved_model.pbtxt".to_owned()
        }
        Some(_) => {
            diagnosis::explain(dir, "is a file: give the directory that holds saved_model.pb")
        }
    };
    Err(Status::new(
        Code::NotFound,
        format!(
            "Could not find SavedModel .pb or .pbtxt at supplied export directory path: {}. \
             {cause}.",
            dir.display()
        ),
    ))
}

fn frozen_graph_in_place_of_model(path: &Path) -> Option<Status> {
    crate::read_graph_def(path).ok()?;
    Some(no_meta_graph(&format!(
        "{} is a frozen GraphDef, not a SavedModel: import it as a graph",
        path.display()
    )))
}

fn no_meta_graph(cause: &str) -> Status {
    Status::new(
        Code::NotFound,
        format!("Could not find meta graph def matching supplied tags: {cause}."),
    )
}

/// Reads the meta graph whose set of tags is exactly `tags`.
pub fn read_meta_graph(dir: &Path, tags: &[&str]) -> Result<MetaGraphDef> {
    fn tags_of(meta_graph: &MetaGraphDef) -> BTreeSet<&str> {
        meta_graph.meta_info_def.tags.iter().map(String::as_str).collect()
    }
    let show = |tags: BTreeSet<&str>| {
        format!("{{ {}}}", tags.iter().flat_map(|tag| [tag, " "]).collect::<String>())
    };

    let mut meta_graphs = read_saved_model(dir)?.meta_graphs;
    let wanted: BTreeSet<&str> = tags.iter().copied().collect();
    match meta_graphs.iter().position(|meta_graph| tags_of(meta_graph) == wanted) {
        Some(index) => Ok(meta_graphs.swap_remove(index)),
        None => {
            let available: Vec<String> = meta_graphs.iter().map(tags_of).map(show).collect();
            Err(no_meta_graph(&format!(
                "{}. {} has the tags {}",
                show(wanted),
                dir.display(),
                available.join(" or ")
            )))
        }
    }
}

/// The prefix of the model's checkpoint, or None for a model saved without one.
///
/// A data file without its index is an error, because the copy is certainly incomplete.
pub fn variables_prefix(dir: &Path) -> Result<Option<PathBuf>> {
    let prefix = dir.join("variables/variables");
    let index = checkpoint::index_path(&prefix);
    if fs::find(&index)?.is_some() {
        return Ok(Some(prefix));
    }
    if fs::find(&checkpoint::data_path(&prefix, 0, 1))?.is_some() {
        let message =
            format!("{} is missing: copy the model's whole variables directory", index.display());
        return Err(Status::new(Code::NotFound, message));
    }
    Ok(None)
}

/// The name of a dense tensor, or None for a sparse or composite one.
pub fn tensor_name(info: &TensorInfo) -> Option<&str> {
    match &info.encoding {
        Some(TensorEncoding::Name(name)) => Some(name),
        _ => None,
    }
}

/// The node to run once the variables are restored, if the model has one.
pub fn init_op(meta_graph: &MetaGraphDef) -> Result<Option<&str>> {
    let malformed =
        |problem| Status::new(Code::FailedPrecondition, format!("The SavedModel's {problem}"));
    if let Some(signature) = meta_graph.signature_def.get(INIT_OP_SIGNATURE) {
        let name = signature.outputs.get(INIT_OP_SIGNATURE).and_then(tensor_name);
        let name = name.ok_or_else(|| {
            malformed(format!("signature {INIT_OP_SIGNATURE} has no output of that name"))
        })?;
        return Ok(Some(name).filter(|name| !name.is_empty()));
    }
    let keys = ["saved_model_main_op", "legacy_init_op"];
    let Some((key, collection)) =
        keys.iter().find_map(|key| meta_graph.collection_def.get_key_value(*key))
    else {
        return Ok(None);
    };
    match &collection.kind {
        Some(Kind::NodeList(nodes)) if nodes.value.len() == 1 => Ok(Some(&nodes.value[0])),
        _ => Err(malformed(format!("collection {key} must name exactly one main op"))),
    }
}

/// For each asset, the tensor to feed while restoring and initialising, and the path to feed it.
pub fn asset_feeds(dir: &Path, meta_graph: &MetaGraphDef) -> Result<Vec<(String, PathBuf)>> {
    let feed = |asset: &AssetFileDef| {
        // Joining an absolute name would discard the directory.
        let relative: PathBuf =
            Path::new(&asset.filename).components().filter(|c| *c != Component::RootDir).collect();
        (
            tensor_name(&asset.tensor_info).unwrap_or_default().to_owned(),
            dir.join("assets").join(relative),
        )
    };
    let collection =
        meta_graph.collection_def.get("saved_model_assets").and_then(|assets| assets.kind.as_ref());
    match collection {
        Some(Kind::AnyList(packed)) if meta_graph.asset_file_def.is_empty() => {
            packed.value.iter().map(|any| Ok(feed(&unpack_asset(any)?))).collect()
        }
        _ => Ok(meta_graph.asset_file_def.iter().map(feed).collect()),
    }
}

fn unpack_asset(ff_proto::Any(packed): &ff_proto::Any) -> Result<AssetFileDef> {
    let asset = ff_proto::decode(&packed.value)
        .ok()
        .filter(|_| packed.type_url.ends_with("/tensorflow.AssetFileDef"));
    asset.ok_or_else(|| {
        let message = format!(
            "The SavedModel's asset of type '{}' is not a valid AssetFileDef",
            packed.type_url
        );
        Status::new(Code::FailedPrecondition, message)
    })
}
