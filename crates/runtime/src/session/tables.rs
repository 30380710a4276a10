//! Says which node would have filled a table that a run found uninitialised.

use ff_graph::{Graph, Node, NodeId, needed};
use ff_tensor::{Code, Status};

use crate::request::{RunRequest, SharedGraph};

const MAX_NAMED: usize = 3;

/// Any other error is returned as it is.
#[cold]
pub(super) fn name_initializer(error: Status, graph: &SharedGraph, request: &RunRequest) -> Status {
    let is_about_table = matches!(error.code(), Code::FailedPrecondition | Code::Aborted)
        && ["Table not initialized", "HashTable is not initialized"]
            .iter()
            .any(|text| error.message().contains(text));
    if !is_about_table {
        return error;
    }
    let graph = &*graph.read();
    let nodes = graph.nodes();
    // A node within a function is not in the graph, and then any table of the run may be meant.
    let failed = failed_node(&error).and_then(|name| graph.find(name));
    let table = failed.and_then(|id| nodes[id].inputs.first()).map(|input| input.node);
    let asked = request.fetches.iter().map(|fetch| fetch.node).chain(request.targets.to_vec());
    let roots = table.map_or_else(|| asked.collect(), |table| vec![table]);
    let used = needed(nodes, roots, |output| request.feeds.contains(&output));

    let fills_used_table = |&id: &NodeId| {
        let is_used = |source: NodeId| is_table(&nodes[source]) && used.contains(source);
        nodes[id].inputs.iter().any(|input| is_used(input.node)) && fills_table(graph, &nodes[id])
    };
    let initializers: Vec<_> = (0..nodes.len()).filter(fills_used_table).collect();
    let is_group = |node: &&Node| {
        let is_member = |id: &NodeId| initializers.binary_search(id).is_ok();
        node.op.name() == "NoOp" && node.control_inputs.iter().any(is_member)
    };
    let groups = nodes.iter().filter(is_group).take(MAX_NAMED);
    let own = initializers.iter().take(MAX_NAMED).map(|&id| &nodes[id]);
    let names: Vec<_> = groups.chain(own).map(|node| format!("'{}'", node.name)).collect();
    let advice = match &names[..] {
        [] => "The graph has no node that initializes the table".to_owned(),
        _ => format!("Run the table's initializer first: {}", names.join(" or ")),
    };
    Status::new(error.code(), format!("{error}\n{advice}."))
}

fn failed_node(error: &Status) -> Option<&str> {
    Some(error.message().split_once("{{node ")?.1.split_once("}}")?.0)
}

fn is_table(node: &Node) -> bool {
    node.op.name().contains("HashTable")
}

fn fills_table(graph: &Graph, node: &Node) -> bool {
    let fills = |op: &str| op.starts_with("InitializeTable") || op.starts_with("LookupTableImport");
    let mut callees = node.functions().filter_map(|callee| graph.library().get(&callee.name));
    fills(node.op.name()) || callees.any(|def| def.node_def.iter().any(|inner| fills(&inner.op)))
}
