//! Makes the dataset that a graph describes, by running its nodes one at a time.

use std::collections::HashMap;

use ff_framework::{OpDef, RunEnv, wire};
use ff_kernels_common::Compose;
use ff_proto::{GraphDef, NodeDef};
use ff_tensor::{DType, Result, Tensor, invalid, require};

use crate::dataset::Dataset;

/// A node's name, and the index of its output unless the input only orders the two.
fn source(input: &str) -> (&str, Option<usize>) {
    match (input.strip_prefix('^'), input.rsplit_once(':')) {
        (Some(name), _) => (name, None),
        (None, Some((name, index))) => (name, Some(index.parse().unwrap_or(usize::MAX))),
        (None, None) => (input, Some(0)),
    }
}

pub fn read(env: &RunEnv, graph: &[u8]) -> Result<Dataset> {
    let mut graph: GraphDef = wire::decode(graph, "GraphDef")?;
    let functions = graph.library.take().unwrap_or_default().function;
    let functions = (!functions.is_empty()).then(|| env.functions.for_library(functions));
    let functions = functions.transpose()?;
    let env = &RunEnv { functions: functions.as_deref().map_or(env.functions, |own| own), ..*env };

    let nodes: HashMap<_, _> = graph.node.iter().map(|node| (&*node.name, node)).collect();
    let result = graph.node.iter().rfind(|node| node.op == "_Retval");
    let result = result.ok_or_else(|| invalid!("the graph of a dataset has no _Retval node"))?;
    // None while the node's inputs are being run.
    let mut values = HashMap::<&str, Option<Vec<Tensor>>>::from([(&*result.name, None)]);
    let mut pending = vec![(result, result.input.iter())];
    while let Some((node, unvisited)) = pending.last_mut() {
        env.cancellation.check()?;
        let node = *node;
        if let Some((name, _)) = unvisited.next().map(|input| source(input)) {
            let next =
                *nodes.get(name).ok_or_else(|| invalid!("the graph has no node '{name}'"))?;
            if !values.contains_key(name) {
                values.insert(name, None);
                pending.push((next, next.input.iter()));
            }
            continue;
        }
        let mut inputs = Vec::new();
        for (name, index) in node.input.iter().map(|input| source(input)) {
            let outputs =
                values[name].as_ref().ok_or_else(|| invalid!("'{name}' is in a cycle"))?;
            let output = |index| {
                outputs
                    .get::<usize>(index)
                    .ok_or_else(|| invalid!("'{name}' has no output {index}"))
            };
            inputs.extend(index.map(output).transpose()?.cloned());
        }
        let outputs = run(node, inputs, env).map_err(|error| error.context(&node.name))?;
        values.insert(&node.name, Some(outputs));
        pending.pop();
    }
    let outputs = values[&*result.name].as_deref().unwrap_or_default();
    require!(outputs.len() == 1, "the graph must return one dataset, not {outputs:?}")?;
    Dataset::of(&outputs[0]).cloned()
}

fn run(node: &NodeDef, mut inputs: Vec<Tensor>, env: &RunEnv) -> Result<Vec<Tensor>> {
    if node.op == "_Retval" {
        return Ok(inputs);
    }
    let op = OpDef::named(&node.op)?;
    let mut attrs = wire::attrs_from_proto(&node.attr)?;
    // TensorFlow writes the handle of a cache or a seed generator, which no other process finds.
    if op.name == "Const" && attrs.get::<DType>("dtype")? == DType::Resource {
        return env.call_all("DummySeedGenerator", Default::default(), &mut []);
    }
    op.complete_attrs(&mut attrs)?;
    let ports = op.input_ports(&attrs)?;
    let fits = ports.iter().map(|port| port.dtype).eq(inputs.iter().map(Tensor::dtype));
    require!(fits && !ports.iter().any(|port| port.is_ref), "{} cannot take {inputs:?}", op.name)?;
    env.call_all(op.name, attrs, &mut inputs)
}
