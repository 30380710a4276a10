use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, SQRT_2};

use half::f16;

use super::{Random, check_everywhere};
use crate::c_library::{atanh, erf, erfc};
use crate::{
    Activation, DoubleFunction, Function, Level, atan2, layer_norm, log_softmax, narrow_to_halves,
    power, softmax, widen_halves,
};

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn activate(activation: Activation, x: f64) -> f64 {
    match activation {
        Activation::None => x,
        Activation::Relu => x.clamp(0.0, f64::INFINITY),
        Activation::Relu6 => x.clamp(0.0, 6.0),
        Activation::LeakyRelu(slope) => x * if x > 0.0 { 1.0 } else { slope.into() },
        Activation::Sigmoid => sigmoid(x),
        Activation::Tanh => x.tanh(),
        Activation::Swish => x * sigmoid(x),
        Activation::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Activation::Gelu => x * erfc(-x / SQRT_2) / 2.0,
        Activation::GeluTanh => {
            x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0
        }
    }
}

type Exact = fn(f64) -> f64;

const SPECIALS: [f32; 17] = {
    let infinity = f32::INFINITY;
    let most = f32::MAX;
    [
        0.0,
        -0.0,
        0.5,
        -0.5,
        1.0,
        -1.0,
        2.0,
        -2.0,
        3.0,
        -3.0,
        5.0,
        infinity,
        -infinity,
        f32::NAN,
        most,
        -most,
        1e-42,
    ]
};

/// By Newton's method on the logarithm of `erfc`, from above.
fn erfinv(x: f64) -> f64 {
    let step =
        |y: f64, _| y + (erfc(y) / (1.0 - x.abs())).ln() * erfc(y) * (y * y).exp() / FRAC_2_SQRT_PI;
    match x.abs() {
        ..1e-5 => x / FRAC_2_SQRT_PI,
        ..1.0 => (0..12).fold(4.0, step).copysign(x),
        1.0 => x * f64::INFINITY,
        _ => f64::NAN,
    }
}

/// Whether `got` is within `ulp` times the precision of a float of `want`. Zeros and infinities
/// must be exact.
fn is_near(got: f32, want: f64, ulp: f64) -> bool {
    match want as f32 {
        rounded if rounded.is_nan() => got.is_nan(),
        rounded if rounded.is_infinite() || want == 0.0 => got.to_bits() == rounded.to_bits(),
        rounded if !rounded.is_normal() => got.abs() <= f32::MIN_POSITIVE,
        _ => (f64::from(got) / want - 1.0).abs() <= ulp * f64::from(f32::EPSILON),
    }
}

/// Angles as near as they can be to a multiple of pi / 2, where reducing them cancels the most.
fn quarter_turns(step: usize) -> impl Iterator<Item = f64> {
    (1..70_000).map(move |turns| (turns * step) as f64 * FRAC_PI_2)
}

#[test]
fn functions_are_right_to_a_few_ulp() {
    let spread = (0..u32::MAX).step_by(10_007).map(f32::from_bits);
    let near_one = (0..2000).map(|steps| f32::from_bits(1f32.to_bits() - 1000 + steps));
    let inputs: Vec<f32> =
        spread.chain(near_one).chain(quarter_turns(1).map(|x| x as f32)).chain(SPECIALS).collect();
    let cases: [(Function, Exact, f64); _] = [
        (Function::Exp, f64::exp, 1.5),
        (Function::Log, f64::ln, 1.5),
        (Function::Tanh, f64::tanh, 2.0),
        (Function::Sigmoid, sigmoid, 2.0),
        (Function::Erf, |x| erf(x), 2.0),
        (Function::Erfc, |x| erfc(x), 6.0),
        (Function::Erfinv, erfinv, 3.0),
        (Function::Rsqrt, |x| x.sqrt().recip(), 1.0),
        (Function::Expm1, f64::exp_m1, 1.5),
        (Function::Log1p, f64::ln_1p, 1.5),
        (Function::Sin, f64::sin, 2.0),
        (Function::Cos, f64::cos, 2.0),
        (Function::Tan, f64::tan, 3.0),
        (Function::Asin, f64::asin, 2.5),
        (Function::Acos, f64::acos, 2.0),
        (Function::Atan, f64::atan, 2.0),
        (Function::Sinh, f64::sinh, 2.0),
        (Function::Cosh, f64::cosh, 2.0),
        (Function::Asinh, f64::asinh, 2.0),
        (Function::Acosh, f64::acosh, 2.0),
        (Function::Atanh, |x| atanh(x), 2.0),
    ];
    for (function, exact, ulp) in cases {
        let wanted: Vec<f64> = inputs.iter().map(|&x| exact(x.into())).collect();
        for level in Level::available() {
            // Starting one later moves each value to another lane, which must not change its
            // result.
            let mut mapped = vec![0.0; inputs.len()];
            let mut in_place = inputs.clone();
            level.scope(|| {
                function.map(&inputs, &mut mapped);
                function.apply(&mut in_place[..1]);
                function.apply(&mut in_place[1..]);
            });
            for (((&x, &want), &got), &again) in
                inputs.iter().zip(&wanted).zip(&mapped).zip(&in_place)
            {
                let is_same = got.to_bits() == again.to_bits() || got.is_nan() && again.is_nan();
                let right = is_near(got, want, if x == 0.0 { 0.5 } else { ulp });
                assert!(
                    right && is_same,
                    "{function:?}({x:e}) at {level:?}: {got:e}, not {want:e}"
                );
            }
        }
    }
}

/// Programs compare this one with a tolerance of less than an ulp.
#[test]
fn e_to_the_tenth_is_the_nearest_float() {
    for level in Level::available() {
        let mut value = [10.0];
        level.scope(|| Function::Exp.apply(&mut value));
        assert_eq!(value, [10f64.exp() as f32], "{level:?}");
    }
}

#[test]
fn functions_of_two_floats() {
    let moderate = Random(11).values(200).into_iter().map(|x| x * 30.0);
    let values: Vec<f32> = (0..u32::MAX)
        .step_by(30_000_001)
        .map(f32::from_bits)
        .chain(moderate)
        .chain(SPECIALS)
        .collect();
    let pairs = values.iter().flat_map(|&y| values.iter().map(move |&x| (x, y)));
    // A long run of small whole exponents takes another path.
    let (xs, ys): (Vec<f32>, Vec<f32>) =
        (0..1200).map(|i| (values[i % 300], (2 + i % 2) as f32)).chain(pairs).unzip();
    type Binary = fn(&[f32], &[f32], &mut [f32]);
    let check = |name: &str, function: Binary, exact: fn(f64, f64) -> f64, ulp| {
        for level in Level::available() {
            let mut out = vec![0.0; xs.len()];
            level.scope(|| function(&xs, &ys, &mut out));
            for ((&x, &y), got) in xs.iter().zip(&ys).zip(out) {
                let want = exact(x.into(), y.into());
                assert!(
                    is_near(got, want, ulp),
                    "{name}({x:e}, {y:e}) at {level:?}: {got:e}, not {want:e}"
                );
            }
        }
    };
    check("atan2", atan2, f64::atan2, 2.0);
    check("power", power, f64::powf, 1.0);
}

#[test]
fn sines_of_doubles_equal_the_c_librarys() {
    let spread = (0..40_000u64).map(|i| f64::from_bits(i.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let moderate =
        Random(12).values(60_000).into_iter().zip([1.1, 41.0, 751.0].into_iter().cycle());
    let moderate = moderate.map(|(x, scale)| f64::from(x) * scale / 0.999_999_9);
    let edges = SPECIALS.map(f64::from).into_iter().chain([f64::MAX, f64::MIN]);
    let inputs: Vec<f64> = spread
        .chain(moderate)
        .chain(quarter_turns(17))
        .chain((1..1000).map(f64::from))
        .chain(edges)
        .collect();
    let cases: [(DoubleFunction, Exact); _] =
        [(DoubleFunction::Sin, f64::sin), (DoubleFunction::Cos, f64::cos)];
    for ((function, exact), level) in
        cases.into_iter().flat_map(|case| Level::available().map(move |at| (case, at)))
    {
        let mut results = inputs.clone();
        level.scope(|| function.apply(&mut results));
        for (&x, got) in inputs.iter().zip(results) {
            let right = match exact(x) {
                want if want.is_nan() => got.is_nan(),
                want => got.to_bits() == want.to_bits(),
            };
            assert!(right, "{function:?}({x:e}) at {level:?}: {got:e}, not {:e}", exact(x));
        }
    }
}

#[test]
fn halves_convert_as_they_do_one_at_a_time() {
    let halves: Vec<f16> = (3..=u16::MAX).map(f16::from_bits).collect();
    let floats: Vec<f32> = (0..u32::MAX).step_by(0x7800).skip(1).map(f32::from_bits).collect();
    for level in Level::available() {
        let mut wide = vec![0.0; halves.len()];
        let mut narrow = vec![f16::ZERO; floats.len()];
        level.scope(|| (widen_halves(&halves, &mut wide), narrow_to_halves(&floats, &mut narrow)));
        assert!(
            wide.iter().zip(&halves).all(|(got, x)| got.to_bits() == x.to_f32_const().to_bits()),
            "{level:?}"
        );
        assert!(
            narrow
                .iter()
                .zip(&floats)
                .all(|(got, &x)| got.to_bits() == f16::from_f32_const(x).to_bits())
        );
    }
}

#[test]
fn activations() {
    use Activation::*;
    let inputs: Vec<f32> = Random(7)
        .values(4000)
        .iter()
        .map(|x| x * 15.0)
        .chain([0.0, -200.0, 100.0, -1e30, f32::NAN])
        .collect();
    for activation in
        [None, Relu, Relu6, LeakyRelu(0.25), Sigmoid, Tanh, Swish, HardSwish, Gelu, GeluTanh]
    {
        let want: Vec<_> = inputs.iter().map(|&x| activate(activation, x.into())).collect();
        check_everywhere(&format!("{activation:?}"), &want, 2e-6, |out, _| {
            activation.map(&inputs, out)
        });
    }
}

/// Checks `compute` on some rows of several lengths, against `exact(row, index)`.
fn check_rows(
    name: &str,
    shift: f32,
    exact: impl Fn(&[f64], usize) -> f64,
    compute: impl Fn(&mut [f32], usize),
) {
    for len in [1, 3, 8, 16, 37, 128, 4200] {
        let input: Vec<f32> = Random(8)
            .values(if len < 16 { 37 } else { 3 } * len)
            .iter()
            .map(|x| x * 4.0 + shift)
            .collect();
        let wide: Vec<f64> = input.iter().map(|&x| x.into()).collect();
        let want: Vec<_> =
            wide.chunks(len).flat_map(|row| (0..len).map(|i| exact(row, i))).collect();
        check_everywhere(&format!("{name} of {len}"), &want, 1e-5, |out, _| {
            out.copy_from_slice(&input);
            compute(out, len);
        });
    }
}

#[test]
fn softmaxes_do_not_overflow() {
    let log_share =
        |row: &[f64], i: usize| -row.iter().map(|x| (x - row[i]).exp()).sum::<f64>().ln();
    check_rows("softmax", 500.0, |row, i| log_share(row, i).exp(), softmax);
    check_rows("log_softmax", -500.0, log_share, log_softmax);
}

#[test]
fn softmax_of_infinities_and_nan() {
    let low = f32::NEG_INFINITY;
    let nan = f64::NAN;
    check_everywhere("softmax", &[0.0, 1.0, nan, nan, nan, nan, nan, nan], 0.0, |out, _| {
        out.copy_from_slice(&[low, 3.0, low, low, f32::NAN, 1.0, f32::INFINITY, 1.0]);
        softmax(out, 2);
    });
}

#[test]
fn a_short_row_has_the_same_softmax_alone_as_in_a_batch() {
    for (level, len) in Level::available().flat_map(|level| (1..12).map(move |len| (level, len))) {
        let mut batch = Random(len as u64).values(4 * len);
        (batch[len], batch[2 * len], batch[3 * len]) = (f32::NEG_INFINITY, f32::NAN, f32::INFINITY);
        let mut alone = batch.clone();
        level.scope(|| {
            softmax(&mut batch, len);
            alone.chunks_mut(len).for_each(|row| softmax(row, len));
        });
        assert_eq!(format!("{alone:?}"), format!("{batch:?}"), "{level:?}");
    }
}

#[test]
fn layer_norms() {
    let scale = Random(9).values(4200);
    let offset = Random(10).values(4200);
    let exact = |row: &[f64], i: usize| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
        (row[i] - mean) / (variance + 0.25).sqrt() * f64::from(scale[i]) + f64::from(offset[i])
    };
    check_rows("layer_norm", 10.0, exact, |values, len| {
        layer_norm(values, &scale[..len], &offset[..len], 0.25)
    });
}
