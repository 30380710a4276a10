//! Mends a Keras 3 model that `tf.saved_model.save` has written.
//!
//! Each weight is then two variables: the one that the signatures read, and a copy, which is
//! initialised from it and is the only one that is saved and restored. Giving both one name makes
//! them one variable.

use std::collections::{HashMap, HashSet};

use ff_proto::{GraphDef, NodeDef};

const NAME: &str = "shared_name";

/// `restore_op` is the name of the node that restores the checkpoint.
pub fn join_variables(graph: &mut GraphDef, restore_op: &str) {
    let names: Vec<_> = pairs(graph, restore_op)
        .into_iter()
        .filter_map(|(weight, copy)| Some((weight, graph.node[copy].attr.get(NAME)?.clone())))
        .collect();
    for (weight, name) in names {
        graph.node[weight].attr.insert(NAME.into(), name);
    }
}

/// The positions of each weight that is not restored, and of a copy of it that is.
fn pairs(graph: &GraphDef, restore_op: &str) -> Vec<(usize, usize)> {
    // In TensorFlow 1's models, a variable may start from another and then go its own way. Only
    // later ones restore by a call.
    let is_restore =
        |node: &&NodeDef| node.name == restore_op && node.op == "StatefulPartitionedCall";
    let Some(restore) = graph.node.iter().find(is_restore) else { return Vec::new() };
    let restored: HashSet<_> = restore.input.iter().collect();
    let positions: HashMap<_, _> = graph.node.iter().map(|node| &node.name).zip(0..).collect();
    let find = |name: &String, op: &str| -> Option<usize> {
        positions.get(name).copied().filter(|&at: &usize| graph.node[at].op == op)
    };
    let pair = |assign: &NodeDef| {
        let [copy, read] = &assign.input[..] else { return None };
        (assign.op == "AssignVariableOp" && restored.contains(copy)).then_some(())?;
        let [weight] = &graph.node[find(read, "ReadVariableOp")?].input[..] else { return None };
        let weight = find(weight, "VarHandleOp").filter(|_| !restored.contains(weight))?;
        Some((weight, find(copy, "VarHandleOp")?))
    };
    graph.node.iter().filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shared name of `weight`, if `restore` has this op and these inputs.
    fn joined(op: &str, inputs: &str) -> String {
        let variable = |name| {
            format!(
                r#"node {{ name: "{name}" op: "VarHandleOp"
                           attr {{ key: "shared_name" value {{ s: "{name}" }} }} }}"#
            )
        };
        let rest = format!(
            r#"node {{ name: "read" op: "ReadVariableOp" input: "weight" }}
               node {{ name: "assign" op: "AssignVariableOp" input: ["copy", "read"] }}
               node {{ name: "restore" op: "{op}" input: [{inputs}] }}"#
        );
        let text = variable("weight") + &variable("copy") + &rest;
        let mut graph: GraphDef = ff_proto::parse_text(&text).unwrap();
        join_variables(&mut graph, "restore");
        ff_proto::to_text(&graph.node[0].attr[NAME])
    }

    #[test]
    fn only_a_weight_that_would_be_left_empty_is_joined_to_its_copy() {
        let cases = [
            ("StatefulPartitionedCall", r#""copy""#, "copy"),
            ("StatefulPartitionedCall", r#""copy", "weight""#, "weight"),
            ("StatefulPartitionedCall", r#""other""#, "weight"),
            ("NoOp", r#""copy""#, "weight"),
        ];
        for (op, inputs, name) in cases {
            assert!(joined(op, inputs).contains(name), "{op} {inputs}");
        }
    }
}
