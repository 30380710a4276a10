//! Recovers a parametric or leaky ReLU, however it is spelt: any ops that give one multiple of x
//! above zero, and another below.

use super::affine::repeating;
use super::constants::number;
use crate::backend::Pattern;
use crate::form::{Function, Fused, Ir, Ramp, Value};
use crate::rewriter::Rewriter;

/// More ops than any spelling has from x to the result.
const MAX_DEPTH: usize = 6;

/// For each channel, the slopes above zero and below.
type Slopes = Vec<[f32; 2]>;

pub fn recover(ir: &mut Rewriter, root: Value) -> Option<Value> {
    use Function::{Add, Maximum, Minimum, Select, Sub};
    let (Add | Sub | Maximum | Minimum | Select, operands) = ir.map(root)? else { return None };
    ir.wants(Pattern::Ramp, root).filter(|()| operands.iter().all(|&each| !ir.is_fixed(each)))?;
    let channels = ir.shape(root).last_dim().filter(|&channels| channels > 0)?;
    let source = |&value: &Value| ir.map(value)?.1.iter().copied().find(|&each| !ir.is_fixed(each));
    let mut sources = std::iter::successors(source(&root), source).take(MAX_DEPTH);
    let (x, slopes) = sources.find_map(|x| {
        let analysis = ir.have_same_shape(x, root).then_some(Analysis { ir, x, channels })?;
        Some((x, analysis.slopes(root, MAX_DEPTH)?))
    })?;
    let sides = [0, 1].map(|side| slopes.iter().map(|own| own[side]).collect::<Vec<_>>());
    // A side that is cut off gives 0 for an infinity, which a slope would make NaN.
    let is_sloped = |side: &Vec<f32>| {
        side.iter().all(|slope| slope.is_finite()) && side.iter().any(|&slope| slope != 0.0)
    };
    if sides[0] == sides[1] || !sides.iter().all(is_sloped) {
        return None;
    }
    let fused = match slopes[0] {
        [1.0, slope] if slopes.iter().all(|own| *own == slopes[0]) => {
            Fused::Activation(Function::LeakyRelu(slope))
        }
        _ => Fused::Ramp(Ramp { slopes: sides, shift: vec![0.0; channels] }),
    };
    Some(ir.add_fused_like(fused, &[x], root))
}

#[derive(Clone, Copy)]
struct Analysis<'a> {
    ir: &'a Ir,
    x: Value,
    channels: usize,
}

impl Analysis<'_> {
    fn slopes(self, value: Value, depth: usize) -> Option<Slopes> {
        use Function::*;
        let Analysis { ir, x, channels } = self;
        if value == x {
            return Some(vec![[1.0; 2]; channels]);
        }
        if number(ir, value) == Some(0.0) {
            return Some(vec![[0.0; 2]; channels]);
        }
        let depth = depth.checked_sub(1)?;
        let of = |operand| self.slopes(operand, depth);
        // Each function is applied to the values at 1 and at -1.
        let both = |a: Slopes, b: Slopes, function: &dyn Fn(f32, f32) -> f32| -> Slopes {
            let each =
                |(a, b): (&[f32; 2], [f32; 2])| [function(a[0], b[0]), -function(-a[1], -b[1])];
            a.iter().zip(b).map(each).collect()
        };
        let one = |a: Value, function: &dyn Fn(f32) -> f32| {
            Some(both(of(a)?, vec![[0.0; 2]; channels], &|a, _| function(a)))
        };
        match ir.map(value)? {
            (Abs, &[a]) => one(a, &f32::abs),
            (Neg, &[a]) => one(a, &|a| -a),
            (Relu, &[a]) => one(a, &|a| a.max(0.0)),
            (Add, &[a, b]) => Some(both(of(a)?, of(b)?, &|a, b| a + b)),
            (Sub, &[a, b]) => Some(both(of(a)?, of(b)?, &|a, b| a - b)),
            (Maximum, &[a, b]) => Some(both(of(a)?, of(b)?, &f32::max)),
            (Minimum, &[a, b]) => Some(both(of(a)?, of(b)?, &f32::min)),
            (Mul, &[a, b]) => {
                let (a, constant) = if ir.is_fixed(a) { (b, a) } else { (a, b) };
                let fits = |len: usize| channels.is_multiple_of(len);
                let factors =
                    ir.constant(constant).filter(|each| !each.is_empty() && fits(each.len()));
                let factors = factors.and_then(|_| repeating(ir, constant, x))?;
                let factors = factors.iter().all(|each| each.is_finite()).then_some(factors)?;
                let scaled = |(own, factor): ([f32; 2], &f32)| own.map(|slope| slope * factor);
                Some(of(a)?.into_iter().zip(factors.iter().cycle()).map(scaled).collect())
            }
            (Select, &[condition, a, b]) => {
                let (comparison, &[left, right]) = ir.map(condition)? else { return None };
                (left == x && number(ir, right) == Some(0.0)).then_some(())?;
                // NaN takes the second choice, and must stay NaN there.
                let otherwise = of(b).filter(|_| !ir.is_fixed(b))?;
                let [above, below] = match comparison {
                    Greater | GreaterEqual => [of(a)?, otherwise],
                    Less | LessEqual => [otherwise, of(a)?],
                    _ => return None,
                };
                Some(above.iter().zip(below).map(|(above, below)| [above[0], below[1]]).collect())
            }
            _ => None,
        }
    }
}
