//! The engine's signatures, and one guessed for a frozen graph.

use std::collections::HashSet;

use ff_framework::OpDef;
use ff_graph::Graph;
use ff_proto::{GraphDef, NodeDef};
pub use ff_runtime::signature::{DEFAULT_SIGNATURE, DEFAULT_TAG, Port, Signature};

use crate::model::node_of;

/// Takes a frozen graph's placeholders for its inputs, and the nodes that nothing reads for its outputs.
/// Types and shapes come from `imported`, if the graph could be imported.
pub fn guess_signature(def: &GraphDef, imported: Option<&Graph>) -> Signature {
    let ports = |node: &NodeDef| {
        let Some((graph, id)) = imported.and_then(|graph| Some((graph, graph.find(&node.name)?))) else {
            return vec![Port::untyped(node.name.clone(), &format!("{}:0", node.name))];
        };
        let name = |index| if index == 0 { node.name.clone() } else { format!("{}:{index}", node.name) };
        (0..graph.nodes()[id].output_ports.len()).flat_map(|index| Port::in_graph(graph, &name(index))).collect()
    };
    let read: HashSet<&str> = def.node.iter().flat_map(|node| &node.input).map(|input| node_of(input)).collect();
    let is_input = |node: &&NodeDef| matches!(&*node.op, "Placeholder" | "PlaceholderV2" | "PlaceholderWithDefault");
    let is_output = |node: &&NodeDef| !read.contains(&*node.name) && gives_result(node);
    Signature {
        inputs: def.node.iter().filter(is_input).flat_map(ports).collect(),
        outputs: def.node.iter().filter(is_output).flat_map(ports).collect(),
        ..Signature::default()
    }
}

/// False of constants, of what TF1 loops and conditions leave unread, and of ops that are run for their effect.
fn gives_result(node: &NodeDef) -> bool {
    let is_leftover = node.op == "Exit" || node.name.ends_with("/switch_t") || node.name.ends_with("/switch_f");
    let gives_value = OpDef::find(&node.op).is_none_or(|op| op.outputs.iter().any(|output| !output.is_ref));
    !node.input.is_empty() && !is_leftover && gives_value
}
