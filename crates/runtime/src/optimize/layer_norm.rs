//! Recovers layer normalisation over the last axis.

use ff_framework::Fact;
use ff_kernels_nn::fused::LayerNorm;
use ff_tensor::DType;

use super::build;
use super::polynomial::{ONE, combine, expand, is_close, operands, row_mean_input};
use crate::ir::{Ir, Op, Value};

/// Finds `scale * (x - mean) / sqrt(variance + epsilon) + offset`.
pub fn from_moments(ir: &mut Ir, root: Value) -> Option<Value> {
    let width = ir.shape(root).last_dim().filter(|&width| width > 0 && ir.fact(root).dtype == DType::F32)?;
    let operands = operands(ir, root);
    let (x, norm) = operands.iter().skip(1).find_map(|&deviation| {
        let (op @ ("Rsqrt" | "Sqrt"), _, &[argument]) = ir.builtin(deviation)? else { return None };
        let power = if op == "Rsqrt" { 1 } else { -1 };
        operands.iter().filter_map(|&mean| row_mean_input(ir, mean)).find_map(|x| {
            let mut variance = expand(ir, argument, x, deviation)?;
            let [epsilon] = variance.take(ONE)[..] else { return None };
            let mut result = expand(ir, root, x, deviation).filter(|_| variance.is_variance())?;
            let (scale, mean_scale, offset) =
                (result.take([1, power, 0, 0]), result.take([0, power, 1, 0]), result.take(ONE));
            let is_centred = !combine(&scale, &mean_scale, |a, b| is_close(a, -b).into()).contains(&0.0);
            let spread = |values: Vec<f64>| values.iter().cycle().take(width).map(|&value| value as f32).collect();
            let norm = LayerNorm { epsilon: epsilon as f32, scale: spread(scale), offset: spread(offset) };
            (is_centred && result.is(&[]) && ir.shape(x) == ir.shape(root)).then_some((x, norm))
        })
    })?;
    Some(build::fused(ir, root, Op::LayerNorm(Box::new(norm)), &[x]))
}

/// Keras 2 presents each row as a channel of a batch normalisation in training mode.
pub fn from_batch_norm(ir: &mut Ir, root: Value) -> Option<Value> {
    let ("FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3", attrs, &[x, scale, offset, ..]) =
        ir.builtin(root)?
    else {
        return None;
    };
    let shape = ir.shape(x).known().filter(|shape| !shape.contains(&0) && ir.fact(x).dtype == DType::F32)?;
    let [1, rows, height, width] = shape[..] else { return None };
    let is_all = |value, wanted| {
        ir.constant(value).is_some_and(|each| {
            each.shape() == [rows] && each.data().is_ok_and(|data: &[f32]| data.iter().all(|&v| v == wanted))
        })
    };
    let is_training = attrs.get("is_training") == Ok(true) && attrs.get("data_format") == Ok("NCHW");
    if !is_training || !is_all(scale, 1.0) || !is_all(offset, 0.0) {
        return None;
    }
    let width = height * width;
    let norm = LayerNorm { epsilon: attrs.get("epsilon").ok()?, scale: vec![1.0; width], offset: vec![0.0; width] };
    let matrix = build::reshape(ir, root, x, &[rows, width])?;
    let fact = Fact::new(DType::F32, ir.shape(matrix).clone());
    let normalised = build::with_fact(ir, root, Op::LayerNorm(Box::new(norm)), &[matrix], fact);
    build::reshape(ir, root, normalised, &shape)
}
