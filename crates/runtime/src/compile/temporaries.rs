//! The names of temporary variables, which TensorFlow keeps in one table for each run.

use ff_ir::{Ir, Node};
use ff_tensor::{Result, status};
use foldhash::HashSet;

fn name_in<'a>(node: &'a Node, op: &str) -> Option<&'a str> {
    let builtin = node.builtin.as_ref().filter(|builtin| builtin.def.name == op)?;
    builtin.attrs.get("var_name").ok().filter(|name: &&str| !name.is_empty())
}

/// Refuses a name that two nodes are sure to take, and that none gives up.
pub fn check_names(ir: &Ir) -> Result<()> {
    let order = ir.order();
    let nodes = || order.iter().map(|&id| &ir[id]);
    let freed: HashSet<_> =
        nodes().filter_map(|node| name_in(node, "DestroyTemporaryVariable")).collect();
    let mut taken = HashSet::default();
    for node in nodes().filter(|node| !node.is_conditional()) {
        if let Some(name) = name_in(node, "TemporaryVariable")
            && !freed.contains(name)
            && !taken.insert((&node.scope, name))
        {
            return Err(status!(AlreadyExists, "two temporary variables are named '{name}'"));
        }
    }
    Ok(())
}
