//! Runs functions, branches and loops op by op, so that a tape sees what is inside them.

use std::sync::Arc;

use ff_framework::{FuncRef, OpDef};
use ff_graph::{FunctionBody, Node};
use ff_runtime::eager::{Context, Handle, Handles};
use ff_runtime::{branch_functions, is_true};
use ff_tensor::{Result, require};

use super::run;
use crate::MAX_NESTING;

/// The outputs of `call`, or `None` if it is to be run as one op.
pub fn step_into(context: &Context, call: &FuncRef, inputs: &[Arc<Handle>], depth: usize) -> Result<Option<Handles>> {
    require!(depth <= MAX_NESTING, "a tape follows calls {MAX_NESTING} deep, and '{}' is deeper", call.name)?;
    let (attrs, caller) = (&call.attrs, Caller { context, depth });
    let outputs = match call.name.as_str() {
        "PartitionedCall" | "StatefulPartitionedCall" => caller.call(attrs.get("f")?, inputs),
        "If" | "StatelessIf" | "Case" | "StatelessCase" => {
            let (selector, branches) = branch_functions(attrs)?;
            require!(!branches.is_empty(), "{} needs at least one branch", call.name)?;
            caller.call(branches[selector.choose(&inputs[0].resolve()?, branches.len())?], &inputs[1..])
        }
        "While" | "StatelessWhile" => caller.repeat(attrs.get("cond")?, attrs.get("body")?, inputs),
        name if OpDef::find(name).is_some() => return Ok(None),
        _ => {
            let body = context.library().instantiate(call)?;
            if body.nodes.iter().any(is_dataflow_control) {
                return Ok(None);
            }
            caller.interpret(&call.name, &body, inputs)
        }
    };
    outputs.map(Some)
}

/// Such a node means nothing outside its graph.
fn is_dataflow_control(node: &Node) -> bool {
    let op = node.op.name();
    matches!(op.strip_prefix("Ref").unwrap_or(op), "Enter" | "Merge" | "Switch")
}

struct Caller<'a> {
    context: &'a Context,
    depth: usize,
}

impl Caller<'_> {
    fn call(&self, function: &FuncRef, args: &[Arc<Handle>]) -> Result<Handles> {
        require!(OpDef::find(&function.name).is_none(), "'{}' is an op, not a function", function.name)?;
        run(self.context, &function.name, args, &function.attrs, self.depth)
    }

    fn repeat(&self, cond: &FuncRef, body: &FuncRef, inputs: &[Arc<Handle>]) -> Result<Handles> {
        let mut state: Handles = inputs.iter().cloned().collect();
        loop {
            let verdict = self.call(cond, &state)?;
            require!(verdict.len() == 1, "a loop's condition must have one result, not {}", verdict.len())?;
            if !is_true(&verdict[0].resolve()?)? {
                return Ok(state);
            }
            state = self.call(body, &state)?;
        }
    }

    fn interpret(&self, name: &str, body: &FunctionBody, args: &[Arc<Handle>]) -> Result<Handles> {
        let expected = body.nodes[..body.arg_count].iter().map(|arg| arg.output_ports[0].dtype);
        require!(args.iter().map(|arg| arg.dtype()).eq(expected), "the inputs do not suit the function '{name}'")?;
        let mut is_needed = vec![false; body.nodes.len()];
        body.returns
            .iter()
            .map(|result| result.node)
            .chain(body.control_returns.clone())
            .for_each(|id| is_needed[id] = true);
        for (id, node) in body.nodes.iter().enumerate().rev() {
            is_needed[id] |= OpDef::find(node.op.name()).is_some_and(|op| op.is_stateful);
            if is_needed[id] {
                let sources = node.inputs.iter().map(|input| input.node).chain(node.control_inputs.iter().copied());
                sources.for_each(|source| is_needed[source] = true);
            }
        }

        let mut values: Vec<Handles> = args.iter().map(|arg| [arg.clone()].into_iter().collect()).collect();
        for (node, is_needed) in body.nodes.iter().zip(is_needed).skip(body.arg_count) {
            let outputs = is_needed.then(|| {
                let inputs: Handles = node.inputs.iter().map(|input| values[input.node][input.index].clone()).collect();
                run(self.context, node.op.name(), &inputs, &node.attrs, self.depth + 1)
            });
            values.push(outputs.transpose()?.unwrap_or_default());
        }
        Ok(body.returns.iter().map(|result| values[result.node][result.index].clone()).collect())
    }
}
