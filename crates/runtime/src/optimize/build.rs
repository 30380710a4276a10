//! Adds nodes on behalf of a rule. They take the name of `root`, the value being rewritten.

use std::sync::Arc;

use ff_framework::{Attrs, Fact, OpDef};
use ff_tensor::{DType, Tensor};

use super::fold;
use crate::ir::{Ir, Op, Value};

/// A fused op that computes `root`.
pub fn fused(ir: &mut Ir, root: Value, op: Op, inputs: &[Value]) -> Value {
    let fact = ir.fact(root).clone();
    with_fact(ir, root, op, inputs, fact)
}

pub fn with_fact(ir: &mut Ir, root: Value, op: Op, inputs: &[Value], fact: Fact) -> Value {
    Value::first(ir.add(ir[root.node].name.clone(), op, inputs, [fact]))
}

/// A built-in op without list arguments. Type attributes follow from the inputs.
pub fn builtin(ir: &mut Ir, root: Value, op: &str, mut attrs: Attrs, inputs: &[Value]) -> Option<Value> {
    let def = OpDef::find(op)?;
    def.inputs.iter().zip(inputs).for_each(|(arg, &input)| arg.infer_attrs(&[ir.fact(input).dtype], &mut attrs));
    def.complete_attrs(&mut attrs).ok()?;
    let facts = def.output_ports(&attrs).ok()?.into_iter().map(|port| Fact::unknown(port.dtype));
    let id = ir.add(ir[root.node].name.clone(), Op::Builtin(def, Arc::new(attrs)), inputs, facts);
    fold::infer(ir, id);
    Some(Value::first(id))
}

fn indices(ir: &mut Ir, values: &[usize]) -> Option<Value> {
    let values: Vec<_> = values.iter().map(|&value| value as i64).collect();
    ir.add_constant(Tensor::from_indices(DType::I64, &[values.len()], &values).ok()?).ok()
}

/// `value` itself, if it has that shape.
pub fn reshape(ir: &mut Ir, root: Value, value: Value, shape: &[usize]) -> Option<Value> {
    if ir.shape(value).known().as_deref() == Some(shape) {
        return Some(value);
    }
    let shape = indices(ir, shape)?;
    builtin(ir, root, "Reshape", Attrs::new(), &[value, shape])
}

/// `value` itself, if the permutation changes nothing.
pub fn transpose(ir: &mut Ir, root: Value, value: Value, permutation: &[usize]) -> Option<Value> {
    if permutation.is_sorted() {
        return Some(value);
    }
    let permutation = indices(ir, permutation)?;
    builtin(ir, root, "Transpose", Attrs::new(), &[value, permutation])
}
