//! Reads a scale, a shift or a batch normalisation by constants, for rules that fold it.

use super::constants::floats;
use crate::form::{Function, Ir, Op, Ramp, Value};

/// Folding `scale * (product + bias - mean) + shift` multiplies the product and the rest
/// separately, and loses the digits in which they cancel. Up to this size of the rest, that is
/// 2e-5.
const MAX_CANCELLED: f32 = 256.0;

/// `scale * (x - mean) + shift`, where each repeats along the flattened elements of x.
pub struct Affine {
    mean: Vec<f32>,
    scale: Vec<f32>,
    shift: Vec<f32>,
}

impl Affine {
    pub fn of(ir: &Ir, root: Value) -> Option<(Value, Affine)> {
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

    pub fn fits(&self, channels: usize) -> bool {
        [&self.mean, &self.scale, &self.shift]
            .iter()
            .all(|each| channels.is_multiple_of(each.len()))
    }

    pub fn is_shift(&self) -> bool {
        self.scale == [1.0]
    }

    pub fn apply_to_scale(&self, scale: &mut [f32]) {
        scale
            .iter_mut()
            .zip(self.scale.iter().cycle())
            .for_each(|(scale, factor)| *scale *= factor);
    }

    /// The two as one, unless results would lose digits.
    pub fn after(&self, mut ramp: Ramp) -> Option<Ramp> {
        ramp.shift = self.folded_bias(&ramp.shift)?;
        ramp.slopes.iter_mut().for_each(|slopes| self.apply_to_scale(slopes));
        Some(ramp)
    }

    /// What takes the place of `bias`, unless results would lose digits.
    pub fn folded_bias(&self, bias: &[f32]) -> Option<Vec<f32>> {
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
