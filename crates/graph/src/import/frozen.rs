//! Nodes that still want a variable where freezing has left a constant.
//!
//! TensorFlow refuses the whole graph. Here such a node is given a variable that holds the constant
//! and cannot be changed, so only a run that writes to it fails.

use ff_framework::{Attrs, Flow, OpDef, Role};
use ff_tensor::{DType, Result};
use foldhash::{HashMap, HashSet};

use crate::{Graph, Node, NodeId, Output, Signature};

/// How many identities, switches and the like may lie between the constant and the node.
const MAX_DETOUR: usize = 64;

/// Adds the variables to `nodes`, whose ids follow the graph's.
pub(super) fn add_variables(graph: &Graph, nodes: &mut Vec<Node>) -> Result<()> {
    let first = graph.nodes.len();
    let node = |id: NodeId| if id < first { &graph.nodes[id] } else { &nodes[id - first] };
    let mut wanted = Vec::new();
    for (position, taker) in nodes.iter().enumerate() {
        for (slot, (&input, port)) in taker.inputs.iter().zip(&taker.input_ports).enumerate() {
            let Some(given) = node(input.node).output_ports.get(input.index) else { continue };
            let op = match port.dtype {
                dtype if port.is_ref && !given.is_ref && dtype == given.dtype => "_FrozenReference",
                DType::Resource if given.dtype != DType::Resource => "_FrozenVariable",
                _ => continue,
            };
            if let Some(constant) = constant_behind(input.node, node) {
                wanted.push((position, slot, op, given.dtype, constant.name.clone()));
            }
        }
    }
    if wanted.is_empty() {
        return Ok(());
    }

    let mut names: HashSet<String> = nodes.iter().map(|node| node.name.clone()).collect();
    let mut suffixes = HashMap::<String, usize>::default();
    let mut added = HashMap::default();
    for (position, slot, op, dtype, constant) in wanted {
        let input = nodes[position].inputs[slot];
        let id = *added.entry((input, op)).or_insert(first + nodes.len());
        nodes[position].inputs[slot] = Output::new(id, 0);
        if id == first + nodes.len() {
            let suffix = suffixes.entry(constant.clone()).or_default();
            let name = loop {
                let name = format!("{constant}/frozen_{suffix}");
                *suffix += 1;
                if graph.find(&name).is_none() && names.insert(name.clone()) {
                    break name;
                }
            };
            let attrs = Attrs::new().with("T", dtype).with("constant", constant.as_str());
            let variable = Node::new(name, Signature::Builtin(OpDef::named(op)?), attrs)?;
            nodes.push(Node { inputs: vec![input], ..variable });
        }
    }
    Ok(())
}

fn constant_behind<'a>(start: NodeId, node: impl Fn(NodeId) -> &'a Node) -> Option<&'a Node> {
    let source = |each: &&'a Node| {
        let hands_on =
            matches!(each.role()?, Role::Identity | Role::Flow(Flow::Switch | Flow::Enter));
        each.inputs.first().filter(|_| hands_on).map(|input| node(input.node))
    };
    let mut chain = std::iter::successors(Some(node(start)), source).take(MAX_DETOUR);
    chain.find(|each| each.op.name() == "Const")
}
