//! What a model declares and what it needs, found without running any of it.
//!
//! ```
//! use ferroflow::{ModelPath, inspect};
//!
//! let graphs = inspect::graphs(&ModelPath::of("testdata/linear")?)?;
//! assert_eq!(graphs[0].signatures[0].name(), "serving_default");
//! assert!(graphs[0].missing_ops.is_empty() && graphs[0].import_error.is_none());
//! # Ok::<(), ferroflow::Error>(())
//! ```

mod coverage;

use ff_formats::saved_model::init_op;
use ff_formats::{read_graph_def, read_saved_model};
use ff_framework::{OpDef, addons};
use ff_proto::{GraphDef, MetaGraphDef};
use ff_tensor::Status;

use self::coverage::Coverage;
use crate::graph::import;
use crate::guard::guard;
use crate::{Error, ModelPath, Result, Signature, TensorSpec};

/// One graph of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphReport {
    /// `None` for a frozen graph.
    pub tags: Option<Vec<String>>,
    /// In the order of their names.
    pub signatures: Vec<Signature>,
    /// The ops for which this build has no kernel, in the order of their names.
    pub missing_ops: Vec<MissingOp>,
    /// Why the graph cannot be imported, if it cannot.
    pub import_error: Option<Error>,
}

/// An op without a kernel, and what needs it. All of a called function counts, as do both branches
/// of a condition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingOp {
    /// Its name.
    pub op: String,
    /// How many nodes have it, in the graph and in its functions.
    pub nodes: usize,
    /// Whether it is not one of TensorFlow's own ops.
    pub is_custom: bool,
    /// The package that it comes from, if that is a known one and not TensorFlow itself.
    pub package: Option<&'static str>,
    /// Whether restoring or initialising the model reaches it.
    pub needed_to_load: bool,
    /// The names of the signatures that reach it.
    pub needed_by: Vec<String>,
}

/// Describes each graph of a model, even one that cannot be loaded.
pub fn graphs(model: &ModelPath) -> Result<Vec<GraphReport>> {
    guard(|| match model {
        ModelPath::SavedModel(dir) => {
            read_saved_model(dir)?.meta_graphs.iter().map(report_meta_graph).collect()
        }
        ModelPath::Frozen(file) => Ok(vec![report_frozen(&read_graph_def(file)?)]),
    })
}

fn report_meta_graph(meta_graph: &MetaGraphDef) -> Result<GraphReport, Status> {
    let signatures = Signature::declared(meta_graph);
    let load_targets: Vec<&str> =
        init_op(meta_graph)?.into_iter().chain([&*meta_graph.saver_def.restore_op_name]).collect();
    Ok(GraphReport {
        tags: Some(meta_graph.meta_info_def.tags.clone()),
        missing_ops: missing_ops(&meta_graph.graph_def, &signatures, &load_targets),
        signatures,
        import_error: import((*meta_graph.graph_def).clone()).err().map(Error),
    })
}

fn report_frozen(def: &GraphDef) -> GraphReport {
    let graph = import(def.clone());
    let signatures = vec![Signature::guess(def, graph.as_ref().ok())];
    let import_error = graph.err().map(Error);
    GraphReport {
        tags: None,
        missing_ops: missing_ops(def, &signatures, &[]),
        signatures,
        import_error,
    }
}

fn missing_ops(
    graph: &GraphDef,
    signatures: &[Signature],
    load_targets: &[&str],
) -> Vec<MissingOp> {
    fn tensors(specs: &[TensorSpec]) -> impl Iterator<Item = &str> {
        specs.iter().map(|spec| &*spec.tensor)
    }
    let coverage = Coverage::of(graph);
    let to_load = coverage.needed(load_targets.iter().copied(), []);
    let needs = |signature: &Signature| {
        coverage.needed(tensors(signature.outputs()), tensors(signature.inputs()))
    };
    let needs: Vec<_> = signatures.iter().map(|each| (each.name(), needs(each))).collect();
    let describe = |(op, &nodes): (&String, &usize)| MissingOp {
        op: op.into(),
        nodes,
        // What a module lacks is described in several words.
        is_custom: OpDef::find(op).is_none() && !op.contains(' ') || addons::find(op).is_some(),
        package: addons::package_of(op),
        needed_to_load: to_load.contains(op),
        needed_by: needs
            .iter()
            .filter(|(_, ops)| ops.contains(op))
            .map(|&(name, _)| name.into())
            .collect(),
    };
    coverage.missing.iter().map(describe).collect()
}
