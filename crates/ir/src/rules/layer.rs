//! Makes a layer of a product with constant weights, and fuses into it what follows: batch norm,
//! bias, residual and activation.

use ff_framework::Fact;

use super::activation::function_of;
use super::constants::floats;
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

/// Folding `scale * (product + bias - mean) + shift` multiplies the product and the rest
/// separately, and loses the digits in which they cancel. Up to this size of the rest, that is
/// 2e-5.
const MAX_CANCELLED: f32 = 256.0;

/// `scale * (x - mean) + shift`, where each repeats along the flattened elements of x.
struct Affine {
    mean: Vec<f32>,
    scale: Vec<f32>,
    shift: Vec<f32>,
}

impl Affine {
    fn of(ir: &Ir, root: Value) -> Option<(Value, Affine)> {
        let per_channel = |constant, x| {
            let is_vector = |tensor: &&ff_tensor::Tensor| {
                tensor.rank() == 1 && Some(tensor.len()) == ir.shape(x).last_dim()
            };
            ir.constant(constant).filter(is_vector).and_then(|_| repeating(ir, constant, x))
        };
        let scaling = |scale| Affine { mean: vec![0.0], scale, shift: vec![0.0] };
        let shifting = |shift| Affine { mean: vec![0.0], scale: vec![1.0], shift };
        let mapped =
            |values: Vec<f32>, function: fn(f32) -> f32| values.into_iter().map(function).collect();
        let (x, affine) = match ir.definition(root)? {
            (&Op::Map(function @ (Function::Add | Function::Mul)), &[a, b]) => {
                let (x, constant) = if ir.constant(a).is_some() { (b, a) } else { (a, b) };
                (
                    x,
                    if function == Function::Mul { scaling } else { shifting }(repeating(
                        ir, constant, x,
                    )?),
                )
            }
            (Op::Map(Function::Sub), &[x, constant]) => {
                (x, shifting(mapped(repeating(ir, constant, x)?, |value| -value)))
            }
            (Op::Map(Function::Div), &[x, constant]) => {
                (x, scaling(mapped(repeating(ir, constant, x)?, f32::recip)))
            }
            (
                &Op::BatchNorm { epsilon, channel_axis: 3, is_training: false },
                &[x, gamma, beta, mean, variance],
            ) => {
                let [gamma, beta, mean, variance] =
                    [gamma, beta, mean, variance].map(|each| per_channel(each, x));
                let scale: Vec<_> =
                    gamma?.iter().zip(variance?).map(|(g, v)| g / (v + epsilon).sqrt()).collect();
                (x, Affine { mean: mean?, scale, shift: beta? })
            }
            _ => return None,
        };
        let is_finite = affine
            .mean
            .iter()
            .chain(&affine.scale)
            .chain(&affine.shift)
            .all(|value| value.is_finite());
        is_finite.then_some((x, affine))
    }

    fn fits(&self, channels: usize) -> bool {
        [&self.mean, &self.scale, &self.shift]
            .iter()
            .all(|each| channels.is_multiple_of(each.len()))
    }

    fn is_shift(&self) -> bool {
        self.scale == [1.0]
    }

    fn apply_to_scale(&self, scale: &mut [f32]) {
        scale
            .iter_mut()
            .zip(self.scale.iter().cycle())
            .for_each(|(scale, factor)| *scale *= factor);
    }

    /// The two as one, unless results would lose digits.
    fn after(&self, mut ramp: Ramp) -> Option<Ramp> {
        ramp.shift = self.folded_bias(&ramp.shift)?;
        ramp.slopes.iter_mut().for_each(|slopes| self.apply_to_scale(slopes));
        Some(ramp)
    }

    /// What takes the place of `bias`, unless results would lose digits.
    fn folded_bias(&self, bias: &[f32]) -> Option<Vec<f32>> {
        let mut rest: Vec<_> =
            bias.iter().zip(self.mean.iter().cycle()).map(|(bias, mean)| bias - mean).collect();
        self.apply_to_scale(&mut rest);
        let shifted = rest.iter().zip(self.shift.iter().cycle()).map(|(rest, shift)| rest + shift);
        rest.iter().all(|rest| rest.abs() <= MAX_CANCELLED).then(|| shifted.collect())
    }
}

/// The elements of a constant that broadcasts to the shape of `x` by being repeated whole.
pub fn repeating(ir: &Ir, constant: Value, x: Value) -> Option<Vec<f32>> {
    let tensor = ir.constant(constant).filter(|tensor| !tensor.is_empty())?;
    let dims = ir.shape(x).dims()?;
    let pattern = tensor
        .shape()
        .iter()
        .skip_while(|&&size| size == 1)
        .map(|&size| Some(size))
        .collect::<Vec<_>>();
    (tensor.rank() <= dims.len() && dims.ends_with(&pattern)).then(|| floats(tensor))?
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
