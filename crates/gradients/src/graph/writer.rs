//! The builder that adds nodes to a graph.

use std::cell::RefCell;

use ff_framework::{Attrs, Fact, OpDef};
use ff_graph::{Graph, NodeSpec, Output};
use ff_tensor::{Result, Tensor};
use foldhash::HashMap;

use crate::builder::{Builder, arguments};

/// Names nodes as TensorFlow does: `prefix/Op`, `prefix/Op_1` and so on.
pub struct Writer<'a> {
    pub graph: RefCell<&'a mut Graph>,
    prefix: &'a str,
    counts: RefCell<HashMap<&'static str, usize>>,
}

impl<'a> Writer<'a> {
    pub fn new(graph: &'a mut Graph, prefix: &'a str) -> Writer<'a> {
        Writer { graph: graph.into(), prefix, counts: RefCell::default() }
    }
}

impl Builder for Writer<'_> {
    fn apply(&self, op: &'static OpDef, inputs: &[Output], attrs: Attrs) -> Result<Vec<Output>> {
        let number = *self.counts.borrow_mut().entry(op.name).and_modify(|count| *count += 1).or_default();
        let suffix = if number == 0 { String::new() } else { format!("_{number}") };
        let spec = NodeSpec::new(op.name, format!("{}/{}{suffix}", self.prefix, op.name));
        let spec = attrs.iter().fold(spec, |spec, (name, value)| spec.attr(name.clone(), value.clone()));
        let spec = arguments(op, inputs)
            .fold(spec, |spec, (arg, given)| if arg.is_list() { spec.input_list(given) } else { spec.input(given[0]) });
        let mut graph = self.graph.borrow_mut();
        let node = graph.add_node(spec)?;
        Ok((0..graph.nodes()[node].output_ports.len()).map(|index| Output::new(node, index)).collect())
    }

    fn constant(&self, value: Tensor) -> Result<Output> {
        let attrs = Attrs::new().with("dtype", value.dtype()).with("value", value);
        Ok(self.apply(OpDef::named("Const")?, &[], attrs)?[0])
    }

    fn fact(&self, tensor: Output) -> Fact {
        self.graph.borrow().fact(tensor).clone()
    }
}
