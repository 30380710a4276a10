//! Elementary functions in double precision, as code without branches that the compiler vectorises.
//!
//! The polynomials are Taylor series.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use crate::vectorize;

/// Adding this, 1.5 * 2^52, rounds a small value to a whole number, and leaves that in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;
/// ln 2 in two parts; the first has so few bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = 2_977_044_472.0 / 4_294_967_296.0;
const LN_2_LOW: f64 = -4.200_915_072_681_084_6e-11;
/// These add up to pi / 2. All but the last have 33 bits.
const QUARTER_TURN: [f64; 4] =
    [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_711_166_5e-21, 8.478_427_660_368_9e-32];
/// Larger angles have 2^20 quarter turns or nearly so, and go to the C library.
const MAX_ANGLE: f64 = 1.6e6;
/// Values that are looked over at a time for a special case.
const BLOCK: usize = 512;

/// An elementary function of doubles, right to a few ulp and on NaN, infinities and signed zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubleFunction {
    Exp,
    Expm1,
    /// Takes a denormal for zero.
    Log,
    Log1p,
    Tanh,
    Sigmoid,
    Sin,
    Cos,
}

macro_rules! update_each {
    ($values:ident, |$x:ident| $value:expr) => {
        vectorize(
            #[inline(always)]
            || {
                for value in $values.iter_mut() {
                    let $x = *value;
                    *value = $value;
                }
            },
        )
    };
}

impl DoubleFunction {
    pub fn apply(self, values: &mut [f64]) {
        match self {
            DoubleFunction::Exp => update_each!(values, |x| exp(x)),
            DoubleFunction::Expm1 => update_each!(values, |x| expm1(x)),
            DoubleFunction::Log => update_each!(values, |x| log(x)),
            DoubleFunction::Log1p => update_each!(values, |x| log1p(x)),
            DoubleFunction::Tanh => update_each!(values, |x| tanh(x)),
            DoubleFunction::Sigmoid => update_each!(values, |x| 1.0 / (1.0 + exp(-x))),
            DoubleFunction::Sin => sines(values, 0, f64::sin),
            DoubleFunction::Cos => sines(values, 1, f64::cos),
        }
    }
}

/// Raises each base to its exponent, as C's `powf` does, but squares and cubes by multiplying.
///
/// Stops at the end of the shortest slice.
pub fn power(bases: &[f32], exponents: &[f32], out: &mut [f32]) {
    for ((bases, exponents), out) in bases.chunks(BLOCK).zip(exponents.chunks(BLOCK)).zip(out.chunks_mut(BLOCK)) {
        vectorize(
            #[inline(always)]
            || {
                let is_product = |y: f32| (y == 2.0) | (y == 3.0);
                let product = |x: f32, y: f32| x * x * if y == 3.0 { x } else { 1.0 };
                let triples = out.iter_mut().zip(bases).zip(exponents);
                if exponents.iter().fold(true, |all, &y| all & is_product(y)) {
                    return triples.for_each(|((out, &x), &y)| *out = product(x, y));
                }
                for ((out, &x), &y) in triples {
                    let general = pow(x.into(), y.into()) as f32;
                    *out = if is_product(y) { product(x, y) } else { general };
                }
            },
        );
    }
}

/// `1 / first!`, `sign / (first + step)!` and so on, each with the sign of the last times `sign`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let (mut terms, mut factorial, mut k) = ([0.0; N], 1.0, 1);
    while k < first + N * step {
        factorial *= k as f64;
        if k >= first && (k - first).is_multiple_of(step) {
            terms[(k - first) / step] = 1.0 / factorial;
            factorial *= sign;
        }
        k += 1;
    }
    terms
}

/// An even number of coefficients, lowest power first. Taking them in twos halves the chain of dependent operations.
#[inline(always)]
fn series<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 2] + x * coefficients[N - 1];
    for pair in (0..N / 2 - 1).rev() {
        sum = sum * (x * x) + (coefficients[2 * pair] + x * coefficients[2 * pair + 1]);
    }
    sum
}

#[inline(always)]
fn nearest(x: f64) -> f64 {
    x + ROUNDER - ROUNDER
}

/// For a whole exponent of a normal number.
#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << 52)
}

/// `e^x` as `(1 + excess) * low * high`, where the last two are powers of two.
#[inline(always)]
fn exp_factors(x: f64) -> (f64, f64, f64) {
    let n = nearest(x * LOG2_E);
    let (r, half) = (x - n * LN_2_HIGH - n * LN_2_LOW, nearest(0.5 * n));
    let excess = r + r * r * series(r, const { inverse_factorials::<12>(2, 1, 1.0) });
    (excess, power_of_two(half), power_of_two(n - half))
}

#[inline(always)]
fn exp(x: f64) -> f64 {
    let (excess, low, high) = exp_factors(x.clamp(-746.0, 710.0));
    (1.0 + excess) * low * high
}

#[inline(always)]
fn expm1(x: f64) -> f64 {
    let (excess, low, high) = exp_factors(x.clamp(-40.0, 710.0));
    // The reciprocal of a power of two has the opposite exponent.
    let inverse = f64::from_bits(2f64.to_bits().wrapping_add(0.5f64.to_bits()).wrapping_sub(high.to_bits()));
    ((excess * low + (low - inverse)) * high).copysign(x)
}

#[inline(always)]
fn tanh(x: f64) -> f64 {
    let grown = expm1((x + x).abs().clamp(0.0, 40.0));
    (grown / (grown + 2.0)).copysign(x)
}

#[inline(always)]
fn log(x: f64) -> f64 {
    // x = (1 + f) * 2^n, with 1 + f between the square roots of a half and of two.
    let shifted = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let n = f64::from_bits(ROUNDER.to_bits() | shifted >> 52) - (ROUNDER + 1023.0);
    let f = f64::from_bits((shifted & u64::MAX >> 12) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    // The logarithm of 1 + f is 2 atanh(s), and 2 s = f - s f.
    let s = f / (2.0 + f);
    let terms = [2. / 3., 2. / 5., 2. / 7., 2. / 9., 2. / 11., 2. / 13., 2. / 15., 2. / 17., 2. / 19., 2. / 21.];
    let finite = n * LN_2_HIGH + (f - (s * (f - s * s * series(s * s, terms)) - n * LN_2_LOW));
    let not_positive = if x < 0.0 { f64::NAN } else { f64::NEG_INFINITY };
    let below_infinity = if x < f64::MIN_POSITIVE { not_positive } else { finite };
    if x < f64::INFINITY { below_infinity } else { x }
}

#[inline(always)]
fn log1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    let lost = (x - (sum - 1.0)) / sum;
    (log(sum) + if lost.abs() < 1.0 { lost } else { 0.0 }).copysign(x)
}

/// For values that were floats.
#[inline(always)]
fn pow(x: f64, y: f64) -> f64 {
    let size = if (x.abs() == 1.0) & !y.is_nan() { 1.0 } else { exp(y * log(x.abs())) };
    // Every float from 2^24 on is even.
    let exponent = y.abs().clamp(0.0, 16_777_216.0);
    let is_whole = nearest(exponent) == exponent;
    let is_odd = is_whole & (nearest(0.5 * exponent) != 0.5 * exponent);
    let signed = if is_odd { size.copysign(x) } else { size };
    let real = if !is_whole & (x < 0.0) & (x > f64::NEG_INFINITY) { f64::NAN } else { signed };
    if (x == 1.0) | (y == 0.0) { 1.0 } else { real }
}

/// The sine of `x` plus `lead` quarter turns, which is 0 or 1.
#[inline(always)]
fn sine(x: f64, lead: u64) -> f64 {
    let rounded = x.abs() * FRAC_2_PI + ROUNDER;
    let (turns, quadrant) = (rounded - ROUNDER, rounded.to_bits().wrapping_add(lead));
    let [first, second, third, fourth] = QUARTER_TURN;
    let r = x.abs() - turns * first - turns * second - turns * third - turns * fourth;
    let sine = r - r * (r * r) * series(r * r, const { inverse_factorials::<8>(3, 2, -1.0) });
    let cosine = 1.0 - r * r * series(r * r, const { inverse_factorials::<8>(2, 2, -1.0) });
    let negation = quadrant >> 1 << 63 ^ x.to_bits() & (1 - lead) << 63;
    f64::from_bits(if quadrant & 1 == 0 { sine } else { cosine }.to_bits() ^ negation)
}

fn sines(values: &mut [f64], lead: u64, exact: fn(f64) -> f64) {
    for block in values.chunks_mut(BLOCK) {
        // A huge angle stays as it is, which no sine can be mistaken for.
        update_each!(block, |x| {
            let sine = sine(x, lead);
            if x.abs() > MAX_ANGLE { x } else { sine }
        });
        if block.iter().fold(false, |any, x| any | (x.abs() > MAX_ANGLE)) {
            block.iter_mut().filter(|x| x.abs() > MAX_ANGLE).for_each(|x| *x = exact(*x));
        }
    }
}
