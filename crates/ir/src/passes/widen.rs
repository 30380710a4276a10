//! Computes a model of 16-bit floats in `float32` from layer to layer, so that it is fused like any
//! other. Weights keep their type, and results are rounded where they leave.
//!
//! A graph without such a layer is left alone, and so rounds after each op.

use ff_framework::{AttrValue, Fact};
use ff_tensor::{DType, Result};
use foldhash::{HashMap, HashSet};

use crate::backend::{Backend, Pattern};
use crate::form::{Builtin, Function, Ir, NodeId, Op, Value, Values};
use crate::infer::infer;
use crate::rewriter::Rewriter;
use crate::tensorflow::spell;

/// Whether it changed anything.
pub fn widen(ir: &mut Ir, backend: &dyn Backend) -> Result<bool> {
    let is_narrow_layer = |&id: &NodeId| {
        weights_of(ir, id)
            .is_some_and(|weights| backend.accepts(Pattern::Widening, ir.dtype(weights)))
    };
    if !ir.order().iter().any(is_narrow_layer) {
        return Ok(false);
    }
    ir.is_widened = true;
    let mut widener = Widener::default();
    ir.sweep(|ir, id| {
        widener.visit(&mut Rewriter::at(ir, id, backend), id);
        Ok(())
    })?;
    Ok(true)
}

fn weights_of(ir: &Ir, id: NodeId) -> Option<Value> {
    let is_product = matches!(ir[id].op, Op::Dot { .. } | Op::Conv { .. } | Op::ConvTranspose(_));
    ir[id].inputs.get(1).copied().filter(|&weights| is_product && ir.is_fixed(weights))
}

#[derive(Default)]
struct Widener {
    /// The cast of each narrow value that has needed one.
    wide: HashMap<Value, Value>,
    /// The casts that round a widened node's results for any that still want them narrow.
    roundings: HashSet<Value>,
}

impl Widener {
    fn visit(&mut self, ir: &mut Rewriter, id: NodeId) -> Option<()> {
        let is_narrow = |ir: &Rewriter, value| ir.wants(Pattern::Widening, value).is_some();
        let node = &ir[id];
        let first = *node.inputs.first().filter(|_| node.is_free() && node.effects.is_empty())?;
        let suits = match &node.op {
            // The model's own cast follows a rounding, unless it makes a pair with another of its
            // own.
            Op::Map(Function::Cast) => self.roundings.contains(&first),
            Op::Map(Function::Bitcast | Function::NextAfter | Function::TotalOrder)
            | Op::Map(Function::SaturatingCast | Function::Widen) => false,
            Op::Map(_) | Op::Reduce { .. } | Op::Softmax | Op::BatchNorm { .. } | Op::Pool(_) => {
                true
            }
            Op::Dot { .. } | Op::Einsum(_) | Op::Conv { .. } | Op::ConvTranspose(_) => true,
            Op::Reshape
            | Op::Transpose(_)
            | Op::Reverse(_)
            | Op::Broadcast
            | Op::Slice(_)
            | Op::Concat { .. }
            | Op::Split { .. }
            | Op::Pad(_)
            | Op::SpaceToBatch(_)
            | Op::BatchToSpace(_) => node.inputs.iter().any(|&input| source(ir, input).is_some()),
            _ => false,
        };
        if !suits || !node.inputs.iter().any(|&input| is_narrow(ir, input)) {
            return None;
        }
        let keeps_outputs = matches!(node.op, Op::Map(Function::Cast));
        let builtin = match keeps_outputs {
            true => spell(&node.op, &[DType::F32], ir.dtype(Value::first(id)))?.0,
            false => widened(ir, node.builtin.as_ref()?),
        };
        let name = node.name.clone();
        let weights = weights_of(ir, id);
        let mut inputs: Values = node.kernel_inputs();
        for input in &mut inputs {
            if is_narrow(ir, *input) {
                *input = self.wide_value(ir, *input, Some(*input) == weights)?;
            }
        }
        let is_widened = |ir: &Rewriter, output| !keeps_outputs && is_narrow(ir, output);
        let fact =
            |old| Fact::unknown(if is_widened(ir, old) { DType::F32 } else { ir.dtype(old) });
        let facts: Vec<_> = ir.outputs(id).map(fact).collect();
        let heir = ir.add(name, Op::Opaque, &inputs, facts);
        ir.node_mut(heir).builtin = Some(builtin);
        let registry = ir.backend.registry();
        infer(ir, heir, registry);
        for (old, mut new) in ir.outputs(id).zip(ir.outputs(heir)) {
            if ir.uses(old) > 0 && is_widened(ir, old) {
                let dtype = ir.dtype(old);
                new = cast(ir, Function::Cast, new, dtype)?;
                self.roundings.insert(new);
            }
            if ir.uses(old) > 0 {
                ir.replace(old, new);
            }
        }
        Some(())
    }

    /// The cast of weights is not folded, so that a layer can take them as they are.
    fn wide_value(&mut self, ir: &mut Rewriter, value: Value, is_weights: bool) -> Option<Value> {
        let known = self.wide.get(&value).filter(|wide| !matches!(ir[wide.node].op, Op::Removed));
        if let Some(wide) = source(ir, value).or(known.copied()) {
            return Some(wide);
        }
        let wide = match is_weights {
            true => cast(ir, Function::Widen, value, DType::F32),
            false => ir.add_op_giving(DType::F32, Op::Map(Function::Cast), &[value]),
        }?;
        self.wide.insert(value, wide);
        Some(wide)
    }
}

/// The `float32` value that a narrow one is rounded from.
fn source(ir: &Rewriter, value: Value) -> Option<Value> {
    let (Function::Cast, &[source]) = ir.map(value)? else { return None };
    ir.wants(Pattern::Widening, value).filter(|()| ir.dtype(source) == DType::F32).map(|()| source)
}

fn cast(ir: &mut Rewriter, function: Function, value: Value, dtype: DType) -> Option<Value> {
    let (builtin, _) = spell(&Op::Map(Function::Cast), &[ir.dtype(value)], dtype)?;
    let fact = Fact::new(dtype, ir.shape(value).clone());
    let name = ir[value.node].name.clone();
    let id = ir.add(name, Op::Map(function), &[value], [fact]);
    ir.node_mut(id).builtin = Some(builtin);
    ir.share_sizes(Value::first(id), value);
    Some(Value::first(id))
}

/// With `float32` for each narrow type.
fn widened(ir: &Rewriter, Builtin { def, attrs }: &Builtin) -> Builtin {
    let mut wide = (**attrs).clone();
    for (name, value) in attrs.iter() {
        if matches!(value, &AttrValue::Type(dtype) if ir.backend.accepts(Pattern::Widening, dtype))
        {
            wide.set(name.clone(), DType::F32);
        }
    }
    Builtin::new(def, wide)
}
