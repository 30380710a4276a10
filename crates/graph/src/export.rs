//! Writes nodes and graphs as messages.

use ff_framework::wire;
use ff_proto::{GraphDef, NodeDef};
use ff_tensor::Result;

use crate::{Graph, Node, NodeId, Output};

impl Node {
    /// Everything but the inputs, whose spelling differs between graphs and functions.
    pub(crate) fn to_def(&self) -> Result<NodeDef> {
        let metadata = self.metadata.as_deref().cloned().unwrap_or_default();
        Ok(NodeDef {
            name: self.name.clone(),
            op: self.op.name().into(),
            device: self.device.clone(),
            attr: wire::attrs_to_proto(&self.attrs)?,
            experimental_debug_info: metadata.debug_info.into(),
            experimental_type: metadata.full_type.into(),
            ..NodeDef::default()
        })
    }
}

impl Graph {
    pub fn node_def(&self, id: NodeId) -> Result<NodeDef> {
        let node = self.node(id)?;
        let data = node.inputs.iter().map(|&Output { node, index }| match index {
            0 => self.nodes[node].name.clone(),
            _ => format!("{}:{index}", self.nodes[node].name),
        });
        let control = node.control_inputs.iter().map(|&node| format!("^{}", self.nodes[node].name));
        Ok(NodeDef { input: data.chain(control).collect(), ..node.to_def()? })
    }

    /// The nodes in the order of their creation, each with its control inputs sorted by name.
    pub fn to_graph_def(&self) -> Result<GraphDef> {
        let node_def = |id: NodeId| {
            let mut def = self.node_def(id)?;
            def.input[self.nodes[id].inputs.len()..].sort();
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
