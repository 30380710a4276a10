//! Writes nodes and graphs as messages.

use ff_framework::wire;
use ff_proto::{GraphDef, NodeDef};
use ff_tensor::{ColdSort, Result};

use crate::{Graph, Node, NodeId, Output};

impl Node {
    /// Everything but the inputs, whose spelling differs between graphs and functions.
    pub(crate) fn to_def(&self) -> Result<NodeDef> {
        let metadata = self.metadata.as_deref().cloned().unwrap_or_default();
        Ok(NodeDef {
            name: self.name.clone(),
            op: self.op.name().into(),
            device: self.device.clone(),
            attr: wire::node_attrs_to_proto(self.op.name(), &self.attrs)?,
            experimental_debug_info: metadata.debug_info.into(),
            experimental_type: metadata.full_type.into(),
            ..NodeDef::default()
        })
    }

    /// The data inputs as a graph spells them. `nodes` are those of its graph or function body.
    pub fn data_input_names<'a>(&'a self, nodes: &'a [Node]) -> impl Iterator<Item = String> + 'a {
        self.inputs.iter().map(|&Output { node, index }| match index {
            0 => nodes[node].name.clone(),
            _ => format!("{}:{index}", nodes[node].name),
        })
    }

    /// The whole message, with inputs as a graph spells them.
    pub fn to_linked_def(&self, nodes: &[Node]) -> Result<NodeDef> {
        let control = self.control_inputs.iter().map(|&node| format!("^{}", nodes[node].name));
        Ok(NodeDef {
            input: self.data_input_names(nodes).chain(control).collect(),
            ..self.to_def()?
        })
    }
}

impl Graph {
    pub fn node_def(&self, id: NodeId) -> Result<NodeDef> {
        self.node(id)?.to_linked_def(&self.nodes)
    }

    /// The nodes in the order of their creation, each with its control inputs sorted by name.
    pub fn to_graph_def(&self) -> Result<GraphDef> {
        let node_def = |id: NodeId| {
            let mut def = self.node_def(id)?;
            def.input[self.nodes[id].inputs.len()..].cold_sort();
            Ok(def)
        };
        Ok(GraphDef {
            node: (0..self.nodes.len()).map(node_def).collect::<Result<_>>()?,
            library: self.library.to_proto().into(),
            versions: self.versions().into(),
            ..GraphDef::default()
        })
    }
}
