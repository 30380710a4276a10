//! What a rule works with: the IR, the device's wishes, and ways to add nodes.

use std::ops::{Deref, DerefMut};

use ff_framework::Fact;
use ff_tensor::{DType, Tensor};

use crate::backend::{Backend, Pattern};
use crate::fold;
use crate::form::{Builtin, Fused, Ir, NodeId, Op, Value, Values};
use crate::infer::infer;
use crate::tensorflow::spell;

/// A rule's result is offered to the rules again, so many times.
const MAX_ROUNDS: usize = 4;

/// Given the value being rewritten, it returns one that can stand for it. It may add nodes and then
/// give up, but may change an existing node only if it succeeds.
pub type Rule = fn(&mut Rewriter, Value) -> Option<Value>;

/// New nodes take the name of `root`, the node being visited, and go just before it.
pub struct Rewriter<'a> {
    ir: &'a mut Ir,
    pub backend: &'a dyn Backend,
    root: NodeId,
}

impl Deref for Rewriter<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}

impl DerefMut for Rewriter<'_> {
    fn deref_mut(&mut self) -> &mut Ir {
        self.ir
    }
}

impl<'a> Rewriter<'a> {
    pub fn at(ir: &'a mut Ir, root: NodeId, backend: &'a dyn Backend) -> Rewriter<'a> {
        Rewriter { ir, backend, root }
    }

    /// Applies the first of `rules` that fits, and again to the node that this adds. Of a node's
    /// outputs, only the first may be in use.
    pub fn apply(&mut self, rules: &[Rule]) {
        let mut id = self.root;
        for _ in 0..MAX_ROUNDS {
            let first_new = self.node_count();
            match self.apply_once(id, rules) {
                Some(replacement) if replacement.node >= first_new => id = replacement.node,
                _ => break,
            }
        }
    }

    fn apply_once(&mut self, id: NodeId, rules: &[Rule]) -> Option<Value> {
        let root = Value::first(id);
        let node = &self[id];
        let is_rewritable = node.is_free()
            && node.output_count() > 0
            && !matches!(node.op, Op::Opaque | Op::Removed | Op::Const | Op::Weights(_))
            && self.outputs(id).all(|output| (self.uses(output) > 0) == (output == root));
        if !is_rewritable {
            return None;
        }
        let first_new = self.node_count();
        let replacement = rules.iter().find_map(|rule| rule(self, root));
        if let Some(replacement) = replacement {
            self.replace(root, replacement);
            match fused_source(self, replacement) {
                Some(heir) => self.absorb_unused([id], heir),
                None => self.remove_if_unused(id),
            }
        }
        // What a rule added before it gave up would make other values look shared.
        (first_new..self.node_count()).rev().for_each(|id| self.remove_if_unused(id));
        replacement
    }

    /// `Some` if the device wants the pattern for the type of `value`.
    pub fn wants(&self, pattern: Pattern, value: Value) -> Option<()> {
        self.backend.accepts(pattern, self.dtype(value)).then_some(())
    }

    /// `Some` if a product of the type of `value` can become a layer, perhaps once it is widened.
    pub fn wants_layer(&self, value: Value) -> Option<()> {
        self.wants(Pattern::Layer, value).or(self.wants(Pattern::Widening, value))
    }

    /// A fused op with this result.
    pub fn add_fused(&mut self, fused: Fused, inputs: &[Value], fact: Fact) -> Value {
        let name = self[self.root].name.clone();
        Value::first(self.add(name, fused.into(), inputs, [fact]))
    }

    /// A fused op whose result has the type and the shape of `like`.
    pub fn add_fused_like(&mut self, fused: Fused, inputs: &[Value], like: Value) -> Value {
        let fact = Fact::new(self.dtype(like), self.shape(like).clone());
        let value = self.add_fused(fused, inputs, fact);
        self.share_sizes(value, like);
        value
    }

    /// A canonical op whose result has the type of its first input. The inputs are in the order of
    /// its kernel.
    pub fn add_op(&mut self, op: Op, inputs: &[Value]) -> Option<Value> {
        self.add_op_giving(self.dtype(inputs[0]), op, inputs)
    }

    pub fn add_op_giving(&mut self, dtype: DType, op: Op, inputs: &[Value]) -> Option<Value> {
        let operands: Vec<_> = inputs.iter().map(|&input| self.dtype(input)).collect();
        let (builtin, constant) = spell(&op, &operands, dtype)?;
        let mut inputs = Values::from(inputs);
        inputs.extend(constant.map(|constant| self.add_constant(constant)).transpose().ok()?);
        self.add_builtin(builtin, &inputs, dtype)
    }

    /// The op that makes `like`, on other inputs.
    pub fn add_like(&mut self, like: Value, inputs: &[Value]) -> Option<Value> {
        self.add_builtin(self[like.node].builtin.clone()?, inputs, self.dtype(like))
    }

    /// Its result, or the constant that this is.
    fn add_builtin(&mut self, builtin: Builtin, inputs: &[Value], dtype: DType) -> Option<Value> {
        let name = self[self.root].name.clone();
        let id = self.add(name, Op::Opaque, inputs, [Fact::unknown(dtype)]);
        self.node_mut(id).builtin = Some(builtin);
        infer(self.ir, id, self.backend.registry());
        match fold::outputs(self.ir, id, self.backend).and_then(|mut outputs| outputs.pop()) {
            Some(constant) => self.add_weights(constant).ok(),
            None => Some(Value::first(id)),
        }
    }

    pub fn sizes_constant(&mut self, shape: &[usize]) -> Option<Value> {
        let sizes: Vec<_> = shape.iter().map(|&size| size as i64).collect();
        self.add_constant(Tensor::vector(&sizes).ok()?).ok()
    }

    /// `value` itself, if it has that shape.
    pub fn broadcast(&mut self, value: Value, shape: &[usize]) -> Option<Value> {
        if self.shape(value).known().as_deref() == Some(shape) {
            return Some(value);
        }
        let shape = self.sizes_constant(shape)?;
        self.add_op(Op::Broadcast, &[value, shape])
    }

    /// `value` itself, if it has that shape.
    pub fn reshape(&mut self, value: Value, shape: &[usize]) -> Option<Value> {
        if self.shape(value).known().as_deref() == Some(shape) {
            return Some(value);
        }
        let shape = self.sizes_constant(shape)?;
        self.add_op(Op::Reshape, &[value, shape])
    }

    /// `value` itself, if the permutation changes nothing.
    pub fn transpose(&mut self, value: Value, axes: &[usize]) -> Option<Value> {
        if axes.is_sorted() {
            Some(value)
        } else {
            self.add_op(Op::Transpose(axes.into()), &[value])
        }
    }

    /// The description of a fused node, to be changed.
    pub fn fused_mut(&mut self, value: Value) -> Option<&mut Fused> {
        let Op::Fused(fused) = &mut self.node_mut(value.node).op else { return None };
        Some(std::sync::Arc::make_mut(fused))
    }
}

/// The fused node whose output `value` is, perhaps in another shape or order.
fn fused_source(ir: &Ir, value: Value) -> Option<NodeId> {
    const MAX_REARRANGEMENTS: usize = 3;
    let rearranged = |&value: &Value| match ir.definition(value)? {
        (Op::Reshape | Op::Transpose(_), inputs) => Some(inputs[0]),
        _ => None,
    };
    let mut sources = std::iter::successors(Some(value), rearranged).take(1 + MAX_REARRANGEMENTS);
    sources.find(|source| ir[source.node].op.is_fused()).map(|source| source.node)
}
