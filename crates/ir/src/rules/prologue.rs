//! Folds into a pointwise convolution what is done to each channel just before it.

use super::activation::function_of;
use super::affine::Affine;
use crate::backend::Pattern;
use crate::form::{Function, Fused, Layer, Padding, Product, Prologue, Ramp, Value};
use crate::rewriter::Rewriter;

/// A batch normalisation is spelt in at most so many ops.
const MAX_AFFINE_OPS: usize = 4;

/// The layer that `root` is, its input, which nothing else sees, and its residual if it has one.
fn pointwise(ir: &Rewriter, root: Value) -> Option<(Layer, Value, Vec<Value>)> {
    let (op, &[x, ref residual @ ..]) = ir.definition(root)? else { return None };
    let Fused::Layer(layer @ Layer { product: Product::Conv(window), .. }) = op.fused()? else {
        return None;
    };
    ir.wants(Pattern::Prologue, root)?;
    let suits = layer.weights.shape() == [1, 1, ir.shape(x).last_dim()?, layer.channels]
        && window.strides == [1, 1]
        && matches!(window.padding, Padding::Same | Padding::NONE)
        && ir.is_private(x);
    suits.then(|| (layer.clone(), x, residual.to_vec()))
}

/// Squeeze-and-excite scales each channel of each image.
pub fn absorb_gate(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (layer, product, residual) = pointwise(ir, root)?;
    let (Function::Mul, &[a, b]) = ir.map(product)? else { return None };
    let &[batch, height, width, depth] = &ir.shape(product).known()?[..] else { return None };
    let (x, gate) = [(a, b), (b, a)].into_iter().find(|&(x, gate)| {
        let is_gate = ir.shape(gate).known().is_some_and(|own| own[..] == [batch, 1, 1, depth]);
        is_gate && ir.have_same_shape(x, product) && height * width > 1
    })?;
    Some(ir.add_fused_like(Fused::GatedConv(layer), &[vec![x, gate], residual].concat(), root))
}

/// A network that normalises and activates before its layers, and not after them.
pub fn absorb_norm(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (layer, input, residual) = pointwise(ir, root)?;
    let channels = layer.weights.shape()[2];
    let activation = function_of(&ir[input.node]).filter(|function| function.is_activation());
    let mut x = if activation.is_some() { ir[input.node].inputs[0] } else { input };
    let mut outermost_first = Vec::new();
    while outermost_first.len() < MAX_AFFINE_OPS
        && ir.is_private(x)
        && let Some((source, affine)) = Affine::of(ir, x).filter(|each| each.1.fits(channels))
    {
        outermost_first.push(affine);
        x = source;
    }
    let mut steps = outermost_first.iter().rev();
    let Ramp { slopes: [scale, _], shift } =
        steps.try_fold(Ramp::identity(channels), |ramp, affine| affine.after(ramp))?;
    let fused = Fused::PreparedConv(Prologue { scale, shift, activation }, layer);
    (x != input).then(|| ir.add_fused_like(fused, &[vec![x], residual].concat(), root))
}
