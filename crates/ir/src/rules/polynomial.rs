//! Expands real arithmetic into a polynomial, so that a rule knows a formula however it is spelt.

use super::constants::floats;
use super::decomposed::row_reduction;
use crate::form::{Function, Ir, Reduction, Value};

/// The powers of the unknowns in one term: x, a function of x, the row mean of x, and the row mean
/// of x².
pub type Powers = [i8; 4];

pub const ONE: Powers = [0, 0, 0, 0];
pub const MEAN_SQUARED: Powers = [0, 0, 2, 0];
pub const MEAN_OF_SQUARES: Powers = [0, 0, 0, 1];

/// These bound the work for one node, and are far above what a layer's formula needs.
const MAX_EXPANDED_NODES: usize = 64;
const MAX_TERMS: usize = 8;
const MAX_POWER: i8 = 4;
const MAX_SEARCH_DEPTH: usize = 6;
/// Constants are typed with seven digits or so, and multiplied in f32.
const TOLERANCE: f64 = 2e-6;
/// The same for a product of two constants that were rounded to bfloat16.
const NARROW_TOLERANCE: f64 = 1.0 / 128.0;

/// One number, or one for each position along the last axis.
pub type Coefficient = Vec<f64>;

/// No two terms have the same powers, and none is zero.
#[derive(Clone, Default)]
pub struct Polynomial(Vec<(Powers, Coefficient)>);

impl Polynomial {
    fn term(powers: Powers, coefficient: Coefficient) -> Polynomial {
        let mut polynomial = Polynomial::default();
        polynomial.add_term(powers, coefficient);
        polynomial
    }

    /// Removes a term, and returns its coefficient, which is 0 if there is none.
    pub fn take(&mut self, powers: Powers) -> Coefficient {
        self.0
            .iter()
            .position(|term| term.0 == powers)
            .map_or(vec![0.0], |index| self.0.swap_remove(index).1)
    }

    /// Whether it has just these terms.
    pub fn is(&self, terms: &[(Powers, f64)]) -> bool {
        self.is_within(TOLERANCE, terms)
    }

    /// The same, but as nearly as the constants of `ir` can say it.
    pub fn spells(&self, ir: &Ir, terms: &[(Powers, f64)]) -> bool {
        self.is_within(if ir.is_widened { NARROW_TOLERANCE } else { TOLERANCE }, terms)
    }

    fn is_within(&self, tolerance: f64, terms: &[(Powers, f64)]) -> bool {
        let has = |&(powers, wanted): &(Powers, f64)| {
            let is_near = |c: &f64| (c - wanted).abs() <= tolerance * wanted.abs();
            self.0
                .iter()
                .any(|(own, coefficient)| *own == powers && coefficient.iter().all(is_near))
        };
        self.0.len() == terms.len() && terms.iter().all(has)
    }

    fn add_term(&mut self, powers: Powers, coefficient: Coefficient) {
        let sum = combine(&self.take(powers), &coefficient, |a, b| a + b);
        if sum.iter().any(|&c| c != 0.0) {
            self.0.push((powers, sum));
        }
    }

    fn plus(mut self, other: Polynomial, sign: f64) -> Option<Polynomial> {
        other.0.into_iter().for_each(|(powers, c)| {
            self.add_term(powers, combine(&c, &[sign], |c, sign| c * sign))
        });
        (self.0.len() <= MAX_TERMS).then_some(self)
    }

    fn times(&self, other: &Polynomial) -> Option<Polynomial> {
        let mut product = Polynomial::default();
        for ((a_powers, a), (b_powers, b)) in
            self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)))
        {
            product.add_term(
                std::array::from_fn(|i| a_powers[i] + b_powers[i]),
                combine(a, b, |a, b| a * b),
            );
        }
        let is_small =
            product.0.iter().all(|(powers, _)| powers.iter().all(|power| power.abs() <= MAX_POWER));
        (is_small && product.0.len() <= MAX_TERMS).then_some(product)
    }

    /// Only the function of x may divide, since x / x is not 1 at 0.
    fn reciprocal(&self) -> Option<Polynomial> {
        let [([0, power, 0, 0], coefficient)] = &self.0[..] else { return None };
        Some(Polynomial::term([0, -power, 0, 0], coefficient.iter().map(|c| c.recip()).collect()))
    }

    /// The mean along the last axis, over which both means are constant.
    fn row_mean(self) -> Option<Polynomial> {
        let mut result = Polynomial::default();
        for (powers, coefficient) in self.0 {
            let averaged = match (powers, coefficient.len()) {
                ([x @ 0..=1, 0, mean, squares], 1) => [0, 0, mean + x, squares],
                ([2, 0, mean, squares], 1) => [0, 0, mean, squares + 1],
                _ => return None,
            };
            result.add_term(averaged, coefficient);
        }
        Some(result)
    }

    pub fn is_variance(&self) -> bool {
        self.is(&[(MEAN_OF_SQUARES, 1.0), (MEAN_SQUARED, -1.0)])
    }
}

pub fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= TOLERANCE * b.abs()
}

/// Element by element; the lengths are equal, or one is 1.
pub fn combine(a: &[f64], b: &[f64], operation: impl Fn(f64, f64) -> f64) -> Coefficient {
    a.iter()
        .cycle()
        .zip(b.iter().cycle())
        .take(a.len().max(b.len()))
        .map(|(&a, &b)| operation(a, b))
        .collect()
}

fn is_arithmetic(function: Function) -> bool {
    use Function::*;
    matches!(function, Add | Sub | Mul | Div | Neg | Square | SquaredDifference | Pow)
}

/// The values that `root` is made from by a few steps of arithmetic, nearest first, `root`
/// included.
pub fn operands(ir: &Ir, root: Value) -> Vec<Value> {
    let mut found = vec![root];
    let mut level_start = 0;
    for _ in 0..MAX_SEARCH_DEPTH {
        for index in std::mem::replace(&mut level_start, found.len())..level_start {
            let inputs = ir
                .map(found[index])
                .filter(|&(function, _)| is_arithmetic(function))
                .map_or(&[][..], |node| node.1);
            for &input in inputs {
                if !ir.is_fixed(input) && !found.contains(&input) {
                    found.push(input);
                }
            }
        }
    }
    found
}

/// The input of a mean or a sum along the last axis that keeps that axis, and how many times the
/// mean it is.
fn row_mean_input(ir: &Ir, value: Value) -> Option<(Value, f64)> {
    match row_reduction(ir, value, true)? {
        (input, Reduction::Mean) => Some((input, 1.0)),
        (input, Reduction::Sum) => Some((input, ir.shape(input).last_dim()? as f64)),
        _ => None,
    }
}

/// `value` in terms of `x`, its row means, and `function`, unless it depends on anything else.
/// Its constants cannot stretch the shape of `x`.
pub fn expand(ir: &Ir, value: Value, x: Value, function: Value) -> Option<Polynomial> {
    Expansion { ir, x, function, budget: MAX_EXPANDED_NODES }.of(value)
}

struct Expansion<'a> {
    ir: &'a Ir,
    x: Value,
    function: Value,
    budget: usize,
}

impl Expansion<'_> {
    fn of(&mut self, value: Value) -> Option<Polynomial> {
        self.budget = self.budget.checked_sub(1)?;
        if value == self.x || value == self.function {
            return Some(Polynomial::term(
                [(value == self.x).into(), (value != self.x).into(), 0, 0],
                vec![1.0],
            ));
        }
        let ir = self.ir;
        if ir.constant(value).is_some() {
            return Some(Polynomial::term(ONE, self.coefficient(value)?));
        }
        let square = |base: Polynomial| base.times(&base);
        if let Some((input, factor)) = row_mean_input(ir, value) {
            // Rows of one element would be stretched to those of x.
            (ir.shape(input).last_dim() == ir.shape(self.x).last_dim()).then_some(())?;
            return Polynomial::default().plus(self.of(input)?.row_mean()?, factor);
        }
        match ir.map(value)? {
            (Function::Add, &[a, b]) => self.of(a)?.plus(self.of(b)?, 1.0),
            (Function::Sub, &[a, b]) => self.of(a)?.plus(self.of(b)?, -1.0),
            (Function::Neg, &[a]) => Polynomial::default().plus(self.of(a)?, -1.0),
            (Function::Mul, &[a, b]) => self.of(a)?.times(&self.of(b)?),
            (Function::Div, &[a, b]) => self.of(a)?.times(&self.of(b)?.reciprocal()?),
            (Function::Square, &[a]) => square(self.of(a)?),
            (Function::SquaredDifference, &[a, b]) => square(self.of(a)?.plus(self.of(b)?, -1.0)?),
            (Function::Pow, &[a, exponent]) => {
                match (self.of(a)?, &self.coefficient(exponent)?[..]) {
                    (base, [2.0]) => square(base),
                    (base, [3.0]) => base.times(&square(base.clone())?),
                    _ => None,
                }
            }
            // Keras and Flax clamp the variance, which only rounding can make negative.
            (Function::Relu, &[a]) => self.of(a).filter(Polynomial::is_variance),
            _ => None,
        }
    }

    fn coefficient(&self, constant: Value) -> Option<Coefficient> {
        let tensor = self.ir.constant(constant)?;
        let shape = self.ir.shape(self.x);
        let is_per_channel =
            tensor.shape().last() == Some(&tensor.len()) && shape.last_dim() == Some(tensor.len());
        let fits = tensor.rank() <= shape.rank().unwrap_or(0)
            && !tensor.is_empty()
            && (tensor.len() == 1 || is_per_channel);
        let values = fits
            .then(|| floats(tensor))?
            .filter(|values| values.iter().all(|value| value.is_finite()))?;
        Some(values.iter().map(|&value| value.into()).collect())
    }
}
