//! Lets a plugin rewrite what a request or a function needs, before it is lowered.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use ff_framework::CPU_DEVICE_NAME;
use ff_graph::{FunctionLibrary, Graph, ImportOptions, NodeId, NodeOp, Output, TensorName};
use ff_proto::{FunctionDefLibrary, GraphDef, VersionDef};
use ff_tensor::{DType, Result, invalid, require, status};

use crate::ir::Source;

/// A graph, and what is asked of it.
#[derive(Clone)]
pub struct GraphItem {
    pub graph: GraphDef,
    pub feeds: Vec<(TensorName, DType)>,
    /// Tensors, and then without an index the nodes that run for their effects.
    pub fetches: Vec<TensorName>,
}

/// `None` leaves the graph as it is.
pub type GraphOptimizer = dyn Fn(&GraphItem) -> Option<GraphDef> + Send + Sync;

static OPTIMIZER: OnceLock<Box<GraphOptimizer>> = OnceLock::new();

/// It sees whatever is compiled from now on. A process has at most one.
pub fn register_graph_optimizer(optimizer: Box<GraphOptimizer>) -> Result<()> {
    OPTIMIZER.set(optimizer).map_err(|_| status!(AlreadyExists, "a graph optimizer is already registered for CPU"))
}

/// The plugin's graph, and where it has what was asked of the original.
pub struct Rewritten {
    pub graph: Graph,
    feeds: Vec<Output>,
    fetches: Vec<Output>,
    targets: Vec<NodeId>,
}

impl Rewritten {
    pub fn source(&self) -> Source<'_> {
        let Rewritten { graph, feeds, fetches, targets } = self;
        Source { nodes: graph.nodes(), feeds: feeds.clone(), fetches, targets: targets.clone() }
    }
}

/// `None` if there is no optimiser, or it changes nothing. `producer` is the version that the nodes were written for.
pub fn rewrite(source: &Source, library: &FunctionLibrary, producer: i32) -> Result<Option<Rewritten>> {
    let Some(optimize) = OPTIMIZER.get() else { return Ok(None) };
    let name =
        |&Output { node, index }: &Output| TensorName { node: source.nodes[node].name.clone(), index: Some(index) };
    let target = |&node: &NodeId| TensorName { node: source.nodes[node].name.clone(), index: None };
    let item = GraphItem {
        graph: needed_part(source, library, producer)?,
        feeds: source.feeds.iter().map(|feed| (name(feed), dtype(source.nodes, feed))).collect(),
        fetches: source.fetches.iter().map(name).chain(source.targets.iter().map(target)).collect(),
    };
    let changed = optimize(&item).filter(|graph| *graph != item.graph);
    let adopted = changed.map(|graph| adopt(graph, source)).transpose();
    adopted.map_err(|error| error.context("the graph from the optimizer plugin"))
}

fn dtype(nodes: &[ff_graph::Node], output: &Output) -> DType {
    nodes[output.node].output_ports[output.index].dtype
}

/// The nodes that lead to any end of `source`, and the functions that they can call.
fn needed_part(source: &Source, library: &FunctionLibrary, producer: i32) -> Result<GraphDef> {
    let ends = source.feeds.iter().chain(source.fetches).map(|output| output.node);
    let mut pending: Vec<_> = ends.chain(source.targets.iter().copied()).collect();
    let (mut needed, mut callees) = (BTreeSet::new(), Vec::new());
    while let Some(id) = pending.pop() {
        let node = &source.nodes[id];
        if needed.insert(id) {
            pending.extend(node.inputs.iter().map(|input| input.node).chain(node.control_inputs.iter().copied()));
            callees.extend(node.attrs.functions().map(|function| function.name.clone()));
            callees.extend(matches!(node.op, NodeOp::Function(_)).then(|| node.op.name().to_owned()));
        }
    }
    let placed = |id: NodeId| {
        let mut def = source.nodes[id].to_linked_def(source.nodes)?;
        if def.device.is_empty() {
            def.device = CPU_DEVICE_NAME.into();
        }
        Ok(def)
    };
    Ok(GraphDef {
        node: needed.into_iter().map(placed).collect::<Result<_>>()?,
        library: reachable(library, callees)?.into(),
        versions: VersionDef { producer, ..VersionDef::default() }.into(),
        ..GraphDef::default()
    })
}

fn reachable(library: &FunctionLibrary, mut pending: Vec<String>) -> Result<FunctionDefLibrary> {
    let (mut seen, mut part) = (BTreeSet::new(), FunctionDefLibrary::default());
    while let Some(name) = pending.pop() {
        let Some(function) = library.get(&name).filter(|_| seen.insert(name)) else { continue };
        for node in &function.node_def {
            let attrs = ff_framework::wire::attrs_from_proto(&node.attr)?;
            pending.extend(attrs.functions().map(|callee| callee.name.clone()).chain([node.op.clone()]));
        }
        part.function.push((**function).clone());
    }
    Ok(part)
}

fn adopt(def: GraphDef, original: &Source) -> Result<Rewritten> {
    let mut graph = Graph::new(crate::registry());
    graph.import(def, &ImportOptions { allow_unknown_colocation: true, ..ImportOptions::default() })?;
    let node = |&id: &NodeId| {
        let name = &original.nodes[id].name;
        graph.find(name).ok_or_else(|| invalid!("it lacks the node '{name}', which had to be preserved"))
    };
    let output = |old: &Output| {
        let new = graph.check_output(Output::new(node(&old.node)?, old.index))?;
        let (name, was, is) = (&original.nodes[old.node].name, dtype(original.nodes, old), dtype(graph.nodes(), &new));
        require!(was == is, "'{name}:{}' has changed from {was} to {is}", old.index).map(|()| new)
    };
    let feeds = original.feeds.iter().map(output).collect::<Result<_>>()?;
    let fetches = original.fetches.iter().map(output).collect::<Result<_>>()?;
    let targets = original.targets.iter().map(node).collect::<Result<_>>()?;
    Ok(Rewritten { graph, feeds, fetches, targets })
}
