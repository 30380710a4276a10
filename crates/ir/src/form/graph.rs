//! The list of nodes, and the edits that keep its counts of uses right.

use std::sync::Arc;

use ff_framework::{Effects, Fact};
use ff_tensor::{DType, PartialShape, Result, Tensor};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::node::Output;
use super::{Function, Node, NodeId, Op, Origin, Point, Precedence, Value, Values, Weights};

/// Equal constants up to this size are one node, so that nodes which use them can be seen to be
/// common subexpressions.
const MAX_INTERNED_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct Ir {
    pub(super) nodes: Vec<Node>,
    /// The nodes that execute. Arguments and constants are not among them.
    pub(super) order: Vec<NodeId>,
    pub(crate) precedence: Arc<Precedence>,
    /// Whether its floats, and so its constants, had 16 bits.
    pub(crate) is_widened: bool,
    arg_count: usize,
    results: Vec<Value>,
    /// The effects that come before each result.
    result_points: Vec<Point>,
    interned: HashMap<Interned, NodeId>,
}

type Interned = (DType, ff_tensor::Shape, SmallVec<[u8; 16]>);

impl std::ops::Index<NodeId> for Ir {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Ir {
    /// The arguments are nodes `0..arg_types.len()`.
    pub fn new(arg_types: &[DType]) -> Ir {
        let mut ir = Ir::default();
        arg_types.iter().for_each(|&dtype| ir.push_arg(Fact::unknown(dtype)));
        ir
    }

    pub fn args(&self) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self.arg_count).map(Value::first)
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    pub fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub fn precedence(&self) -> &Precedence {
        &self.precedence
    }

    pub fn result_points(&self) -> &[Point] {
        &self.result_points
    }

    /// An upper bound on node ids.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn outputs(&self, node: NodeId) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self[node].output_count()).map(move |index| Value { node, index })
    }

    pub fn fact(&self, value: Value) -> &Fact {
        &self[value.node].outputs[value.index].fact
    }

    pub fn shape(&self, value: Value) -> &PartialShape {
        &self.fact(value).shape
    }

    pub fn uses(&self, value: Value) -> usize {
        self[value.node].outputs[value.index].uses
    }

    pub fn constant(&self, value: Value) -> Option<&Tensor> {
        if matches!(self[value.node].op, Op::Const) {
            self.fact(value).value.as_ref()
        } else {
            None
        }
    }

    /// A constant, or the value of a large variable that is taken for one.
    pub fn weights(&self, value: Value) -> Option<Weights> {
        match &self[value.node].op {
            Op::Weights(weights) => Some((**weights).clone()),
            _ => self.constant(value).cloned().map(Weights::from),
        }
    }

    /// Whether the value is known before the run.
    pub fn is_fixed(&self, value: Value) -> bool {
        matches!(self[value.node].op, Op::Const | Op::Weights(_))
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.fact(value).dtype
    }

    /// The op and the inputs behind the first output of a free node.
    pub fn definition(&self, value: Value) -> Option<(&Op, &[Value])> {
        let node = &self[value.node];
        (value.index == 0 && node.is_free()).then_some((&node.op, &node.inputs))
    }

    /// The same, if the op is a `Map`.
    pub fn map(&self, value: Value) -> Option<(Function, &[Value])> {
        let (&Op::Map(function), inputs) = self.definition(value)? else { return None };
        Some((function, inputs))
    }

    /// The inputs of the free node that makes `value`, if it does this to a list.
    pub fn list_inputs<const N: usize>(
        &self,
        wanted: super::ListOp,
        value: Value,
    ) -> Option<[Value; N]> {
        let (op, inputs) = self.definition(value)?;
        matches!(op, Op::List(own) if *own == wanted).then(|| inputs.try_into().ok())?
    }

    /// Whether one user alone can tell what the node behind `value` computes.
    pub fn is_private(&self, value: Value) -> bool {
        let node = &self[value.node];
        node.is_free() && node.outputs.iter().map(|slot| slot.uses).sum::<usize>() == 1
    }

    pub fn set_fact(&mut self, value: Value, fact: Fact) {
        let output = self.slot(value);
        output.fact = fact;
        output.sizes = None;
    }

    /// Its inputs must be changed only by [`set_input`](Self::set_input) and
    /// [`add_input`](Self::add_input).
    pub fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node]
    }

    /// Says what a node with a built-in op means, and puts its inputs in that op's order.
    pub fn set_meaning(&mut self, id: NodeId, op: Op) {
        let node = &mut self.nodes[id];
        if node.op.reverses_inputs(node.inputs.len()) != op.reverses_inputs(node.inputs.len()) {
            node.inputs.reverse();
        }
        node.op = op;
    }

    pub fn set_origin(&mut self, node: NodeId, origin: Origin) {
        self.nodes[node].origin = Some(origin.into());
    }

    pub(super) fn slot(&mut self, value: Value) -> &mut Output {
        &mut self.nodes[value.node].outputs[value.index]
    }

    fn push(
        &mut self,
        name: Arc<str>,
        op: Op,
        inputs: Values,
        facts: impl IntoIterator<Item = Fact>,
    ) -> NodeId {
        inputs.iter().for_each(|&input| self.slot(input).uses += 1);
        let outputs = facts
            .into_iter()
            .map(|fact| Output { fact, sizes: None, uses: 0, replacement: None })
            .collect();
        self.nodes.push(Node {
            name,
            op,
            builtin: None,
            inputs,
            effects: Effects::NONE,
            after: Point::START,
            done: Point::START,
            scope: None,
            device: None,
            must_run: false,
            control_inputs: None,
            multiply_adds: 0,
            outputs,
            origin: None,
        });
        self.nodes.len() - 1
    }

    /// Appends a node to the order; during a sweep, that is just before the node being visited.
    pub fn add(
        &mut self,
        name: Arc<str>,
        op: Op,
        inputs: &[Value],
        facts: impl IntoIterator<Item = Fact>,
    ) -> NodeId {
        let id = self.push(name, op, inputs.into(), facts);
        self.order.push(id);
        id
    }

    pub fn add_constant(&mut self, tensor: Tensor) -> Result<Value> {
        let bytes = tensor.bytes().ok().filter(|bytes| bytes.len() <= MAX_INTERNED_BYTES);
        let key: Option<Interned> =
            bytes.map(|bytes| (tensor.dtype(), tensor.shape().into(), bytes.into()));
        let equal = key.as_ref().and_then(|key| self.interned.get(key));
        if let Some(&equal) = equal.filter(|&&id| matches!(self[id].op, Op::Const)) {
            return Ok(Value::first(equal));
        }
        let id =
            self.push(Arc::default(), Op::Const, Values::new(), [Fact::constant(tensor.seal()?)]);
        self.interned.extend(key.map(|key| (key, id)));
        Ok(Value::first(id))
    }

    /// A large variable's value, which unlike a constant may exist only in packed form.
    pub fn add_weights(&mut self, weights: Weights) -> Result<Value> {
        if let Some(tensor) = weights.as_constant() {
            return self.add_constant(tensor.clone());
        }
        let fact = Fact::new(weights.dtype(), weights.shape().into());
        Ok(Value::first(self.push(
            Arc::default(),
            Op::Weights(Box::new(weights)),
            Values::new(),
            [fact],
        )))
    }

    pub fn add_result(&mut self, value: Value, after: Point) {
        self.result_points.push(after);
        self.slot(value).uses += 1;
        self.results.push(value);
    }

    pub fn set_result(&mut self, position: usize, value: Value) {
        self.slot(value).uses += 1;
        let old = std::mem::replace(&mut self.results[position], value);
        self.slot(old).uses -= 1;
    }

    pub fn add_output(&mut self, node: NodeId, fact: Fact) {
        self.nodes[node].outputs.push(Output { fact, sizes: None, uses: 0, replacement: None });
    }

    /// The other nodes get new ids, and forget their symbolic sizes.
    pub fn add_args(&mut self, facts: &[Fact]) {
        let first = self.arg_count;
        let shift = |id: &mut NodeId| *id += if *id < first { 0 } else { facts.len() };
        for node in &mut self.nodes {
            node.inputs.iter_mut().for_each(|input| shift(&mut input.node));
            node.control_inputs.iter_mut().flatten().for_each(shift);
            for output in &mut node.outputs {
                output.sizes = None;
                output.replacement = None;
            }
        }
        self.order.iter_mut().chain(self.interned.values_mut()).for_each(shift);
        self.results.iter_mut().for_each(|result| shift(&mut result.node));
        facts.iter().for_each(|fact| self.push_arg(fact.clone()));
        self.nodes[first..].rotate_right(facts.len());
    }

    fn push_arg(&mut self, fact: Fact) {
        let arg = self.push(Arc::default(), Op::Arg, Values::new(), [fact]);
        self.nodes[arg].must_run = true;
        self.arg_count += 1;
    }

    pub fn add_input(&mut self, node: NodeId, input: Value) {
        self.slot(input).uses += 1;
        self.nodes[node].inputs.push(input);
    }

    pub fn set_input(&mut self, node: NodeId, position: usize, input: Value) {
        self.slot(input).uses += 1;
        let old = std::mem::replace(&mut self.nodes[node].inputs[position], input);
        self.slot(old).uses -= 1;
        self.remove_if_unused(old.node);
    }

    /// Makes every user of `old`, an argument or an output of the node being visited, use `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.slot(new).uses += std::mem::take(&mut self.slot(old).uses);
        self.slot(old).replacement = Some(new);
    }

    /// Removes the node if nothing needs it, and then whatever only it needed.
    pub fn remove_if_unused(&mut self, node: NodeId) {
        self.remove_unused([node], |_, _| {});
    }

    fn remove_unused(
        &mut self,
        nodes: impl IntoIterator<Item = NodeId>,
        mut before_removal: impl FnMut(&Ir, NodeId),
    ) {
        let mut pending: SmallVec<[NodeId; 8]> = nodes.into_iter().collect();
        while let Some(id) = pending.pop() {
            if self[id].is_free() && self[id].outputs.iter().all(|slot| slot.uses == 0) {
                before_removal(self, id);
                pending.extend(self.remove(id).iter().map(|input| input.node));
            }
        }
    }

    /// Returns the inputs that it had.
    fn remove(&mut self, id: NodeId) -> Values {
        let node = &mut self.nodes[id];
        node.op = Op::Removed;
        node.builtin = None;
        node.origin = None;
        node.outputs.iter_mut().for_each(|slot| slot.fact.value = None);
        let inputs = std::mem::take(&mut node.inputs);
        inputs.iter().for_each(|&input| self.slot(input).uses -= 1);
        inputs
    }

    /// Removes what `remove_if_unused` does, and notes that the fused node `heir` does its work.
    pub fn absorb_unused(&mut self, nodes: impl IntoIterator<Item = NodeId>, heir: NodeId) {
        let mut absorbed = Vec::new();
        self.remove_unused(nodes, |ir, id| absorbed.push(Origin::absorbed(ir, id)));
        let origin = self.nodes[heir].origin.get_or_insert_default();
        absorbed.into_iter().rev().for_each(|part| origin.append(part));
    }

    /// Replaces `members`, of which the last is being visited, by `heir`, whose outputs stand for
    /// `outputs`. The other users of those come after the last member.
    pub fn merge(&mut self, members: &[NodeId], heir: NodeId, outputs: &[Value]) {
        let mut origin = Origin::default();
        members.iter().for_each(|&member| origin.append(Origin::absorbed(self, member)));
        let inputs: Vec<_> = members.iter().flat_map(|&member| self.remove(member)).collect();
        outputs.iter().zip(self.outputs(heir)).for_each(|(&old, new)| self.replace(old, new));
        self.absorb_unused(inputs.iter().map(|input| input.node), heir);
        self.nodes[heir]
            .origin
            .get_or_insert_default()
            .append(Origin { constant_bytes: 0, ..origin });
    }

    /// Visits each node in order, with its inputs brought up to date, and then removes it if it is
    /// unused.
    pub fn sweep(&mut self, mut visit: impl FnMut(&mut Ir, NodeId) -> Result<()>) -> Result<()> {
        for id in std::mem::take(&mut self.order) {
            let mut inputs = std::mem::take(&mut self.nodes[id].inputs);
            inputs.iter_mut().for_each(|input| *input = self.current(*input));
            self.nodes[id].inputs = inputs;
            visit(self, id)?;
            self.remove_if_unused(id);
            self.order.push(id);
        }
        self.results = self.results.iter().map(|&result| self.current(result)).collect();
        self.order.retain(|&id| !matches!(self.nodes[id].op, Op::Removed));
        if cfg!(debug_assertions) { self.verify() } else { Ok(()) }
    }

    /// Completes the replacement of arguments, and removes what nothing needs.
    pub fn tidy(&mut self) -> Result<()> {
        (0..self.node_count()).for_each(|id| self.remove_if_unused_constant(id));
        self.sweep(|_, _| Ok(()))
    }

    fn remove_if_unused_constant(&mut self, id: NodeId) {
        if matches!(self[id].op, Op::Const | Op::Weights(_)) {
            self.remove_if_unused(id);
        }
    }

    /// Replaces one value by what `build` adds in its place, outside a sweep.
    pub fn rewrite(
        &mut self,
        old: Value,
        build: impl FnOnce(&mut Ir) -> Option<Value>,
    ) -> Option<()> {
        let mut build = Some(build);
        let mut new = None;
        let visit = |ir: &mut Ir, id| {
            if let Some(build) = build.take_if(|_| id == old.node) {
                new = build(ir).inspect(|&new| ir.replace(old, new));
            }
            Ok(())
        };
        self.sweep(visit).ok().and(new).map(drop)
    }

    fn current(&self, value: Value) -> Value {
        let replacement = |value: &Value| self[value.node].outputs[value.index].replacement;
        std::iter::successors(Some(value), replacement).last().unwrap_or(value)
    }
}
