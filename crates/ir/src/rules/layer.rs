//! Makes a layer of a product with constant weights, and fuses into it what follows: batch norm,
//! bias, residual and activation.

use ff_framework::Fact;

use super::activation::function_of;
use super::affine::Affine;
use super::convolution::unpadded;
use super::simplify::reshaped;
use crate::backend::Pattern;
use crate::form::{Function, Fused, Ir, Layer, Op, Padding, Product, Ramp, Value, Weights};
use crate::rewriter::Rewriter;

pub fn take_weights(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (op @ (Op::Dot { .. } | Op::Conv { .. }), &[mut x, weights]) = ir.definition(root)? else {
        return None;
    };
    ir.wants(Pattern::Layer, root)?;
    let (weights, is_narrow) = stored_weights(ir, weights)?;
    let (product, channels) = match (op, weights.shape()) {
        (&Op::Dot { transposed: [false, is_transposed] }, &[rows, columns]) => {
            (Product::Dense { is_transposed }, if is_transposed { rows } else { columns })
        }
        (&Op::Conv { mut window, is_depthwise }, &[_, _, inputs, outputs]) => {
            if window.padding == Padding::NONE && ir.shape(x).rank() != Some(3) {
                (x, window.padding) = unpadded(ir, x, [[0; 2]; 2])?;
            }
            if is_depthwise {
                (Product::Depthwise(window), inputs * outputs)
            } else {
                (Product::Conv(window), outputs)
            }
        }
        _ => return None,
    };
    let layer = Layer { is_narrow, ..Layer::new(product, weights, channels) };
    Some(ir.add_fused_like(Fused::Layer(layer), &[x], root))
}

/// The weights that `value` is, in the type that the model keeps them in, unless they are empty;
/// and whether it also computes in that type, if that is narrow.
pub fn stored_weights(ir: &Rewriter, value: Value) -> Option<(Weights, bool)> {
    let (stored, is_narrow) = match ir.map(value) {
        Some((Function::Widen, &[source])) => (source, true),
        Some((Function::Cast, &[source])) if ir.wants(Pattern::Widening, source).is_some() => {
            (source, false)
        }
        _ => (value, false),
    };
    Some((ir.weights(stored).filter(|weights| !weights.is_empty())?, is_narrow))
}

pub fn take_byte_weights(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (&Op::ByteDot { transposed: [false, is_transposed] }, &[x, weights]) =
        ir.definition(root)?
    else {
        return None;
    };
    ir.wants(Pattern::ByteProduct, root)?;
    let weights = ir.weights(weights).filter(|weights| !weights.is_empty())?;
    let &[rows, columns] = weights.shape() else { return None };
    let channels = if is_transposed { rows } else { columns };
    let layer = Layer::new(Product::Dense { is_transposed }, weights, channels);
    Some(ir.add_fused_like(Fused::ByteProduct(layer), &[x], root))
}

/// The value that `value` is a reshape of, or itself, if nothing else sees either.
pub fn private_source(ir: &Ir, value: Value) -> Option<Value> {
    let source = reshaped(ir, value).unwrap_or(value);
    (ir.is_private(value) && ir.is_private(source)).then_some(source)
}

pub fn absorb_affine(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let can_absorb = |source: Value| {
        matches!(
            ir[source.node].op.fused(),
            Some(Fused::Layer(_) | Fused::LayerNorm(_) | Fused::Ramp(_))
        )
    };
    ir[root.node]
        .inputs
        .iter()
        .take(2)
        .find(|&&input| private_source(ir, input).is_some_and(can_absorb))?;
    let (x, affine) = Affine::of(ir, root)?;
    let source = private_source(ir, x)?;
    let has_residual = ir[source.node].inputs.len() > 1;
    let has_ramps = ir.wants(Pattern::Ramp, root).is_some();
    match ir.fused_mut(source)? {
        Fused::Layer(layer) if !affine.fits(layer.channels) => return None,
        Fused::Layer(layer) if layer.is_linear() && (affine.is_shift() || !has_residual) => {
            let zeros = vec![0.0; layer.channels];
            layer.bias = Some(affine.folded_bias(layer.bias.as_ref().unwrap_or(&zeros))?);
            if !affine.is_shift() {
                affine.apply_to_scale(layer.scale.get_or_insert_with(|| vec![1.0; layer.channels]));
            }
        }
        Fused::Layer(layer) if has_ramps => {
            let ramp = layer.ramp.clone().unwrap_or_else(|| Ramp::identity(layer.channels));
            layer.ramp = Some(affine.after(ramp)?);
        }
        Fused::Ramp(ramp) if affine.fits(ramp.shift.len()) => *ramp = affine.after(ramp.clone())?,
        Fused::LayerNorm(norm) if affine.fits(norm.scale.len()) => {
            norm.offset = affine.folded_bias(&norm.offset)?;
            affine.apply_to_scale(&mut norm.scale);
        }
        _ => return None,
    }
    Some(x)
}

/// The product moves to where the sum is, since the other term may be computed after it.
pub fn absorb_residual(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Function::Add, &[a, b]) = ir.map(root)? else { return None };
    let (product, layer, term, residual) =
        [(b, a), (a, b)].into_iter().find_map(|(term, residual)| {
            let product = private_source(ir, term).filter(|_| ir.have_same_shape(a, b))?;
            let node = &ir[product.node];
            let Fused::Layer(layer) = node.op.fused()? else { return None };
            (layer.is_linear() && node.inputs.len() == 1)
                .then(|| (product, layer.clone(), term, residual))
        })?;
    let x = ir[product.node].inputs[0];
    if product == term {
        return Some(ir.add_fused_like(Fused::Layer(layer), &[x, residual], root));
    }
    let [inner, outer] = [product, root].map(|value| ir.shape(value).known());
    let residual = reshaped(ir, residual).unwrap_or(residual);
    let residual = ir.reshape(residual, &inner?)?;
    let sum = ir.add_fused_like(Fused::Layer(layer), &[x, residual], product);
    ir.reshape(sum, &outer?)
}

pub fn absorb_activation(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let activation = function_of(&ir[root.node]).filter(|function| function.is_activation())?;
    let x = ir[root.node].inputs[0];
    let source = private_source(ir, x)?;
    match ir.fused_mut(source)? {
        Fused::Layer(layer) if layer.is_linear() => layer.activation = Some(activation),
        _ => return None,
    }
    Some(x)
}

pub fn absorb_ramp(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Op::Fused(fused), &[x]) = ir.definition(root)? else { return None };
    let Fused::Ramp(ramp) = &**fused else { return None };
    let ramp = ramp.clone();
    let source = private_source(ir, x)?;
    match ir.fused_mut(source)? {
        Fused::Layer(layer) if layer.ramp.is_none() && layer.channels == ramp.shift.len() => {
            layer.ramp = Some(ramp)
        }
        _ => return None,
    }
    Some(x)
}

/// A dense layer takes any rank, so its input need not be flattened. The reshape that this adds
/// cancels the one that usually follows.
pub fn absorb_flattening(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (op, inputs) = ir.definition(root)?;
    let layer @ Fused::Layer(Layer { product: Product::Dense { .. }, .. }) = op.fused()? else {
        return None;
    };
    let layer = layer.clone();
    let x = reshaped(ir, inputs[0])?;
    let residual = inputs.get(1).map(|&residual| reshaped(ir, residual).unwrap_or(residual));
    let old = ir.shape(root).known()?;
    let mut shape = ir.shape(x).known().filter(|shape| shape.len() > old.len())?;
    (shape.pop() == ir.shape(inputs[0]).last_dim()).then_some(())?;
    shape.extend(old.last().copied());
    let mut inputs = vec![x];
    inputs.extend(residual.map_or(Some(None), |each| ir.reshape(each, &shape).map(Some))?);
    let result = ir.add_fused(layer, &inputs, Fact::new(ir.dtype(root), shape[..].into()));
    ir.reshape(result, &old)
}
