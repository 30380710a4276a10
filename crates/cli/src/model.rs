//! Telling the kinds of model apart.

use std::path::Path;

use ff_formats::{fs, saved_model};
use ff_graph::{Graph, ImportOptions};
use ff_proto::GraphDef;
use ff_tensor::{Result, status};

pub enum ModelPath<'a> {
    /// The directory.
    SavedModel(&'a Path),
    Frozen(&'a Path),
}

impl ModelPath<'_> {
    pub fn of(path: &Path) -> Result<ModelPath<'_>> {
        let stat = fs::find(path)?.ok_or_else(|| status!(NotFound, "the model {} does not exist", path.display()))?;
        Ok(if stat.is_dir {
            ModelPath::SavedModel(path)
        } else if saved_model::FILE_NAMES.iter().any(|name| path.ends_with(name)) {
            ModelPath::SavedModel(fs::parent(path).unwrap_or(Path::new(".")))
        } else {
            ModelPath::Frozen(path)
        })
    }
}

pub fn import(def: GraphDef) -> Result<Graph> {
    let mut graph = Graph::new(ff_runtime::registry());
    graph.import(def, &ImportOptions { allow_unknown_colocation: true, ..Default::default() })?;
    Ok(graph)
}

/// The node that `node`, `node:1` or `^node` names.
pub fn node_of(tensor: &str) -> &str {
    tensor.trim_start_matches('^').split(':').next().unwrap_or_default()
}
