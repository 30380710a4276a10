//! Makes a session from a SavedModel.

use std::path::Path;

use ff_formats::{keras, saved_model};
use ff_graph::ImportOptions;
use ff_proto::MetaGraphDef;
use ff_tensor::{Result, TString, Tensor, require};

use super::Session;
use crate::config::SessionConfig;
use crate::request::{RunRequest, SharedGraph};

/// Imports the model into `graph`, which must be empty, restores its variables and runs its init
/// op.
///
/// The returned message has its GraphDef only with `keep_graph_def`, which costs a copy. After a
/// failure, `graph` is still empty.
pub fn load_saved_model(
    graph: &SharedGraph,
    dir: &Path,
    tags: &[&str],
    config: &SessionConfig,
    keep_graph_def: bool,
) -> Result<(Session, MetaGraphDef)> {
    let expect_empty =
        |graph: &ff_graph::Graph| require!(graph.nodes().is_empty(), "Graph is non-empty.");
    expect_empty(&graph.read())?;
    let mut meta_graph = saved_model::read_meta_graph(dir, tags)?;
    let graph_def = if keep_graph_def {
        meta_graph.graph_def.clone()
    } else {
        std::mem::take(&mut meta_graph.graph_def)
    };

    let mut graph_def = graph_def.into_option().unwrap_or_default();
    keras::join_variables(&mut graph_def, &meta_graph.saver_def.restore_op_name);

    let mut loaded = ff_graph::Graph::new(crate::registry());
    let in_model =
        |error: ff_tensor::Status| error.context(format_args!("loading {}", dir.display()));
    loaded.import(graph_def, &ImportOptions::default()).map_err(in_model)?;
    let staging = SharedGraph::new(loaded.into());
    let session = Session::new(staging.clone(), config);
    initialize(&session, &staging, dir, &meta_graph).map_err(in_model)?;

    let mut destination = graph.write();
    expect_empty(&destination)?;
    std::mem::swap(&mut *destination, &mut *staging.write());
    Ok((session.moved_to(graph.clone()), meta_graph))
}

fn initialize(
    session: &Session,
    graph: &SharedGraph,
    dir: &Path,
    meta_graph: &MetaGraphDef,
) -> Result<()> {
    let assets = saved_model::asset_feeds(dir, meta_graph)?;
    let run = |target: &str, checkpoint: Option<(&str, &Path)>| {
        let mut feeds = Vec::new();
        let mut values = Vec::new();
        for (name, path) in
            assets.iter().map(|(name, path)| (name.as_str(), path.as_path())).chain(checkpoint)
        {
            feeds.push(graph.read().find_output(name)?);
            values.push(Tensor::scalar(TString::new(path.as_os_str().as_encoded_bytes())?)?);
        }
        let node_name = target.split_once(':').map_or(target, |(node, _)| node);
        let target = graph
            .read()
            .find(node_name)
            .ok_or_else(|| ff_tensor::status!(NotFound, "no node '{target}'"))?;
        session.run_once(
            &RunRequest { feeds: &feeds, targets: &[target], ..RunRequest::default() },
            values,
        )
    };
    if let (Some(saver), Some(prefix)) =
        (meta_graph.saver_def.as_option(), saved_model::variables_prefix(dir)?)
    {
        run(&saver.restore_op_name, Some((&saver.filename_tensor_name, &prefix)))?;
    }
    saved_model::init_op(meta_graph)?.map_or(Ok(()), |init_op| run(init_op, None))
}
