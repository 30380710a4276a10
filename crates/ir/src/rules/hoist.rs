//! Moves work out of loops.
//!
//! A recurrent layer multiplies each item of its input by the same weights. One product over all
//! items reads those weights once, and leaves the cache to the recurrent ones.

use ff_framework::Fact;
use ff_tensor::{DType, Tensor};

use super::counting::{Counters, row_read};
use super::simplify::dot;
use crate::form::{Function, Ir, ListOp, Loop, NodeId, Op, Point, Value, Weights};
use crate::rewriter::Rewriter;

/// The products of all items are held at once. They may be this many times the size of the items,
/// as for the four gates of an LSTM with twice as many units as inputs, or else this large.
const MAX_GROWTH: usize = 8;
const MAX_EXTRA_BYTES: usize = 32 << 20;

/// Where the body multiplies the items of the list that is loop variable `position`, gives it a
/// list of products. The variable is invariant, and neither the condition nor anything after the
/// loop sees it.
pub fn item_product(
    outer: &mut Rewriter,
    id: NodeId,
    body: &mut Ir,
    position: usize,
) -> Option<()> {
    let [stacked, _] = outer.list_inputs(ListOp::FromTensor, outer[id].inputs[position])?;
    outer.wants_layer(stacked)?;
    let [steps, rows, Some(depth)] = *outer.shape(stacked).dims()? else { return None };
    // One use returns the list to the next iteration.
    let list = body.args().nth(position).filter(|&list| body.uses(list) == 2)?;
    let (product, index, weights) = body.order().iter().find_map(|&node| {
        let product = Value::first(node);
        let [(item, false), (weights, false)] = dot(body, product)? else { return None };
        let [source, index, _] = body.list_inputs(ListOp::Get, item)?;
        Some((
            product,
            index,
            body.weights(weights).filter(|_| source == list && body.is_private(item))?,
        ))
    })?;
    let [inputs, columns] = *weights.shape() else { return None };
    let dtype = weights.dtype();
    let count = steps.zip(rows).map(|(steps, rows)| steps.saturating_mul(rows));
    if inputs != depth || !is_affordable(count, &weights) || dtype != outer.dtype(stacked) {
        return None;
    }
    let item_shape = Tensor::from_indices(
        DType::I32,
        &[2],
        &[rows.map_or(-1, |rows| rows as i64), columns as i64],
    )
    .ok()?;
    let (product, bias) =
        biased(body, product, columns).map_or((product, None), |(sum, bias)| (sum, Some(bias)));

    let weights = outer.add_weights(weights).ok()?;
    let mut products = outer.add_op(Op::Dot { transposed: [false; 2] }, &[stacked, weights])?;
    if let Some(bias) = bias {
        let bias = outer.add_constant(bias).ok()?;
        products = outer.add_op(Op::Map(Function::Add), &[products, bias])?;
    }
    let shape = outer.add_constant(item_shape.clone()).ok()?;
    let products =
        outer.add_op_giving(DType::Variant, Op::List(ListOp::FromTensor), &[products, shape])?;

    // Into a copy, so that giving up leaves the loop as it was.
    let mut rewritten = body.clone();
    rewritten.set_fact(list, outer.fact(products).clone());
    let shape = rewritten.add_constant(item_shape).ok()?;
    rewritten.rewrite(product, |ir| {
        Rewriter::at(ir, product.node, outer.backend).add_op_giving(
            dtype,
            Op::List(ListOp::Get),
            &[list, index, shape],
        )
    })?;
    *body = rewritten;
    outer.set_input(id, position, products);
    Some(())
}

/// Of the products of so many vectors.
fn is_affordable(count: Option<usize>, weights: &Weights) -> bool {
    let [depth, columns] = *weights.shape() else { return false };
    let bytes = count.map(|count| count.saturating_mul(columns * weights.dtype().width()));
    columns <= MAX_GROWTH * depth || bytes.is_some_and(|bytes| bytes <= MAX_EXTRA_BYTES)
}

/// The same for a loop that takes the rows of a tensor, as a scan in JAX does. Each tensor of
/// products is a new invariant, after the other variables.
pub fn row_products(outer: &mut Rewriter, id: NodeId, each: &mut Loop, is_invariant: &[bool]) {
    let counters = Counters { outer, initial: &outer[id].inputs, body: &each.body };
    let Some(steps) = counters.trip_count(&each.cond) else { return };
    while row_product(outer, id, each, is_invariant, steps).is_some() {}
}

fn row_product(
    outer: &mut Rewriter,
    id: NodeId,
    Loop { cond, body, .. }: &mut Loop,
    is_invariant: &[bool],
    steps: usize,
) -> Option<()> {
    let find = |body: &Ir| {
        body.order().iter().find_map(|&node| {
            let product = Value::first(node);
            let [(item, false), (weights, false)] = dot(body, product)? else { return None };
            let [rows, starts] = row_read(body, item)?;
            let [length, batch, _] = body.shape(rows).known()?[..] else { return None };
            let weights = body.weights(weights).filter(|weights| {
                is_invariant.get(rows.node) == Some(&true)
                    && length <= steps
                    && is_affordable(Some(length * batch), weights)
            })?;
            Some((product, rows.node, starts, weights))
        })
    };
    let (product, position, _, weights) = find(body)?;
    let rows = outer[id].inputs[position];
    outer.wants_layer(rows)?;
    let columns = weights.shape()[1];
    let weights = outer.add_weights(weights).ok()?;
    let mut products = outer.add_op(Op::Dot { transposed: [false; 2] }, &[rows, weights])?;
    if let Some((_, bias)) = biased(body, product, columns) {
        let bias = outer.add_constant(bias).ok()?;
        products = outer.add_op(Op::Map(Function::Add), &[products, bias])?;
    }
    let fact = Fact::new(outer.dtype(products), outer.shape(products).clone());

    // Into a copy, so that giving up leaves the loop as it was.
    let mut rewritten = body.clone();
    let arg = Value::first(rewritten.args().len());
    rewritten.add_args(std::slice::from_ref(&fact));
    rewritten.add_result(arg, Point::START);
    let (product, _, starts, _) = find(&rewritten)?;
    let shape = rewritten.shape(product).known()?;
    let sizes = [1, shape[0] as i64, columns as i64];
    let sizes = Tensor::from_indices(rewritten.dtype(starts), &[3], &sizes).ok()?;
    let old = biased(&rewritten, product, columns).map_or(product, |(sum, _)| sum);
    rewritten.rewrite(old, |ir| {
        let ir = &mut Rewriter::at(ir, old.node, outer.backend);
        let sizes = ir.add_constant(sizes).ok()?;
        let row = ir.add_op(Op::DynamicSlice, &[arg, starts, sizes])?;
        ir.reshape(row, &shape)
    })?;
    *body = rewritten;
    cond.add_args(std::slice::from_ref(&fact));
    outer.add_input(id, products);
    outer.add_output(id, fact);
    Some(())
}

/// The sum of `product` and a constant vector, if that is all it is used for, and the vector.
pub fn biased(body: &Ir, product: Value, columns: usize) -> Option<(Value, Tensor)> {
    body.order().iter().map(|&node| Value::first(node)).find_map(|sum| {
        let (Function::Add, &[x, bias]) = body.map(sum)? else { return None };
        let is_vector = |bias: &&Tensor| matches!(*bias.shape(), [n] | [1, n] if n == columns);
        let bias = body.constant(bias).filter(|_| x == product && body.is_private(x));
        Some((sum, bias.filter(is_vector)?.clone().reshape(&[columns]).ok()?))
    })
}
