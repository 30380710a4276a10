use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::{Random, check_everywhere};
use crate::{Activation, Function, Level, layer_norm, log_softmax, softmax};

// SAFETY: these are the C library's signatures.
unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
}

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
        Activation::GeluTanh => x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0,
    }
}

#[test]
fn functions_are_right_to_a_few_ulp() {
    let specials = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN, 1e-42];
    let inputs: Vec<f32> = (0..u32::MAX).step_by(10_007).map(f32::from_bits).chain(specials).collect();
    type Exact = fn(f64) -> f64;
    let cases: [(Function, Exact, f64); 6] = [
        (Function::Exp, f64::exp, 1.5),
        (Function::Log, f64::ln, 1.5),
        (Function::Tanh, f64::tanh, 2.0),
        (Function::Sigmoid, sigmoid, 2.0),
        (Function::Erf, |x| erf(x), 2.0),
        (Function::Erfc, |x| erfc(x), 6.0),
    ];
    for (function, exact, ulp) in cases {
        for level in Level::available() {
            let (mut mapped, mut in_place) = (vec![0.0; inputs.len()], inputs.clone());
            level.scope(|| (function.map(&inputs, &mut mapped), function.apply(&mut in_place)));
            for ((&x, &got), &again) in inputs.iter().zip(&mapped).zip(&in_place) {
                let want = exact(x.into());
                let right = match want as f32 {
                    rounded if rounded.is_nan() => got.is_nan(),
                    rounded if rounded.is_infinite() || x == 0.0 => got.to_bits() == rounded.to_bits(),
                    rounded if !rounded.is_normal() => got.abs() <= f32::MIN_POSITIVE,
                    _ => (f64::from(got) / want - 1.0).abs() <= ulp * f64::from(f32::EPSILON),
                };
                assert!(
                    right && got.to_bits() == again.to_bits(),
                    "{function:?}({x:e}) at {level:?}: {got:e}, not {want:e}"
                );
            }
        }
    }
}

#[test]
fn activations() {
    use Activation::*;
    let inputs: Vec<f32> =
        Random(7).values(4000).iter().map(|x| x * 15.0).chain([0.0, -200.0, 100.0, -1e30, f32::NAN]).collect();
    for activation in [None, Relu, Relu6, LeakyRelu(0.25), Sigmoid, Tanh, Swish, HardSwish, Gelu, GeluTanh] {
        let want: Vec<_> = inputs.iter().map(|&x| activate(activation, x.into())).collect();
        check_everywhere(&format!("{activation:?}"), &want, 2e-6, |out, _| activation.map(&inputs, out));
    }
}

/// Checks `compute` on three rows of several lengths, against `exact(row, index)`.
fn check_rows(name: &str, shift: f32, exact: impl Fn(&[f64], usize) -> f64, compute: impl Fn(&mut [f32], usize)) {
    for len in [1, 3, 8, 16, 37, 128, 4200] {
        let input: Vec<f32> = Random(8).values(3 * len).iter().map(|x| x * 4.0 + shift).collect();
        let wide: Vec<f64> = input.iter().map(|&x| x.into()).collect();
        let want: Vec<_> = wide.chunks(len).flat_map(|row| (0..len).map(|i| exact(row, i))).collect();
        check_everywhere(&format!("{name} of {len}"), &want, 1e-5, |out, _| {
            out.copy_from_slice(&input);
            compute(out, len);
        });
    }
}

#[test]
fn softmaxes_do_not_overflow() {
    let log_share = |row: &[f64], i: usize| -row.iter().map(|x| (x - row[i]).exp()).sum::<f64>().ln();
    check_rows("softmax", 500.0, |row, i| log_share(row, i).exp(), softmax);
    check_rows("log_softmax", -500.0, log_share, log_softmax);
}

#[test]
fn softmax_of_infinities_and_nan() {
    let (low, nan) = (f32::NEG_INFINITY, f64::NAN);
    check_everywhere("softmax", &[0.0, 1.0, nan, nan, nan, nan, nan, nan], 0.0, |out, _| {
        out.copy_from_slice(&[low, 3.0, low, low, f32::NAN, 1.0, f32::INFINITY, 1.0]);
        softmax(out, 2);
    });
}

#[test]
fn layer_norms() {
    let (scale, offset) = (Random(9).values(4200), Random(10).values(4200));
    let exact = |row: &[f64], i: usize| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
        (row[i] - mean) / (variance + 0.25).sqrt() * f64::from(scale[i]) + f64::from(offset[i])
    };
    check_rows("layer_norm", 10.0, exact, |values, len| layer_norm(values, &scale[..len], &offset[..len], 0.25));
}
