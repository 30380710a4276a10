//! Adds the nodes and functions of a `GraphDef` to a graph: all of them, or none.

mod frozen;
mod links;
mod rename;

use std::collections::BTreeMap;

use ff_framework::{AttrValue, Fact, Role, plugin};
use ff_proto::GraphDef;
use ff_tensor::{Result, invalid, require};

use self::links::Linker;
pub(crate) use self::rename::Renamer;
use crate::inference::Inference;
use crate::node::in_node;
use crate::{FunctionLibrary, Graph, Node, NodeId, Output, TensorName, order, versions};

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Imported nodes are named `prefix/name`.
    pub prefix: String,
    /// A name that is taken gains a suffix, instead of failing the import.
    pub uniquify_names: bool,
    pub uniquify_prefix: bool,
    /// For nodes that name no device.
    pub default_device: String,
    /// Existing tensors that stand in for imported ones. A control output maps to a node, whatever
    /// the index.
    pub input_map: BTreeMap<TensorName, Output>,
    /// Existing nodes that every imported node runs after.
    pub control_dependencies: Vec<NodeId>,
    pub return_outputs: Vec<TensorName>,
    pub return_nodes: Vec<String>,
    /// Lets a node be colocated with one that the `GraphDef` lacks.
    pub allow_unknown_colocation: bool,
    /// Lets inputs name nodes that are already in the graph.
    pub extends_graph: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ImportResults {
    /// One for each of `return_outputs`, after `input_map`.
    pub outputs: Vec<Output>,
    pub nodes: Vec<NodeId>,
    /// The keys of `input_map` that name nothing in the `GraphDef`.
    pub missing_mappings: Vec<TensorName>,
}

impl Graph {
    pub fn import(&mut self, mut def: GraphDef, options: &ImportOptions) -> Result<ImportResults> {
        versions::check_readable(&def.versions)?;
        let producer = def.versions.producer;
        let mut library = self.library.clone();
        library.add_all(def.library.take().unwrap_or_default())?;

        let first = self.nodes.len();
        self.update_scopes();
        let linker = Linker::new(self, &def.node, options)?;
        let links = def.node.iter().map(|node| linker.link(node)).collect::<Result<Vec<_>>>()?;
        let requests = linker.requests()?;
        let renamer = Renamer::new(self, &def.node, options)?;

        let mut nodes = Vec::with_capacity(links.len());
        for (mut def, (inputs, control_inputs)) in def.node.into_iter().zip(links) {
            let signature = library.signature(&def.op).map_err(in_node(&def.name))?;
            renamer.rename(&mut def);
            require!(
                self.find(&def.name).is_none(),
                "Duplicate node name in graph: '{}'",
                def.name
            )?;
            if def.device.is_empty() {
                def.device.clone_from(&options.default_device);
            }
            let mut node = Node { inputs, control_inputs, ..Node::from_def(def, signature)? };
            // Scripts that retrain or freeze a graph give it their own version, and leave its ops.
            if plugin::op(signature.name()).is_some() {
                versions::check_not_removed(&node, producer)?;
            }
            versions::modernise(signature.name(), &mut node.attrs, producer);
            nodes.push(node);
        }
        frozen::add_variables(self, &mut nodes)?;
        let node = |id: NodeId| if id < first { &self.nodes[id] } else { &nodes[id - first] };
        nodes.iter().try_for_each(|each| each.check_inputs(node))?;
        let mut results = requests.answer(|id| node(id).output_ports.len())?;

        let renumber = self.add_nodes(nodes, &library)?;
        results.outputs.iter_mut().for_each(|output| output.node = renumber(output.node));
        results.nodes.iter_mut().for_each(|node| *node = renumber(*node));
        self.library = library;
        versions::merge(&mut self.versions, &def.versions);
        Ok(results)
    }

    /// Adds nodes whose edges have been checked. They may be reordered, so it returns what gives
    /// each one's new id.
    pub(crate) fn add_nodes(
        &mut self,
        mut nodes: Vec<Node>,
        library: &FunctionLibrary,
    ) -> Result<impl Fn(NodeId) -> NodeId + use<>> {
        let renumber = order::sort(&mut nodes, self.nodes.len())?;
        let facts = self.infer_all(&mut nodes, library)?;
        self.append(nodes, facts);
        Ok(renumber)
    }

    /// Facts for sorted nodes that are about to be appended.
    fn infer_all(&self, nodes: &mut [Node], library: &FunctionLibrary) -> Result<Vec<Vec<Fact>>> {
        let mut inference = Inference::new(self.registry, library);
        let mut facts: Vec<Vec<Fact>> = Vec::with_capacity(nodes.len());
        for node in nodes {
            let recorded = node.attrs.remove("_output_shapes");
            let mut outputs = if recorded.is_some() && node.role() == Some(Role::Call) {
                // This spares a large model the instantiation of its functions.
                node.output_ports.iter().map(|port| Fact::unknown(port.dtype)).collect()
            } else {
                inference.outputs(node, |input| match input.node.checked_sub(self.nodes.len()) {
                    None => Some(self.fact(input)),
                    Some(new) => facts.get(new).map(|outputs| &outputs[input.index]),
                })?
            };
            if let Some(AttrValue::List(shapes)) = recorded {
                refine(&node.name, &mut outputs, &shapes)?;
            }
            facts.push(outputs);
        }
        Ok(facts)
    }
}

/// Adds the shapes that the writer of the graph recorded.
fn refine(name: &str, outputs: &mut [Fact], shapes: &[AttrValue]) -> Result<()> {
    let count = outputs.len();
    let given = shapes.len();
    require!(
        given >= count,
        "Node '{name}' has {count} outputs but the _output_shapes attribute specifies shapes for \
         {given} outputs"
    )?;
    for (index, (fact, shape)) in outputs.iter_mut().zip(shapes).enumerate() {
        if let AttrValue::Shape(shape) = shape {
            fact.shape = fact.shape.merge(shape).map_err(|error| {
                invalid!(
                    "Node '{name}' has an _output_shapes attribute inconsistent with the GraphDef \
                     for output #{index}: {error}"
                )
            })?;
        }
    }
    Ok(())
}
