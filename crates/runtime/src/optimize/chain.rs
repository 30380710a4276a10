//! Joins convolutions whose images would otherwise travel through memory from one to the next.

use ff_kernels_nn::fused;

use super::build;
use crate::ir::{Ir, Linear, Op, Value};

/// An image of fewer values stays in the second-level caches anyway.
const MIN_IMAGE_LEN: usize = 1 << 18;
const MAX_LAYERS: usize = 8;

fn convolutions(op: &Op) -> Option<&[Linear]> {
    match op {
        Op::Linear(linear) if !matches!(linear.kind, fused::Linear::Dense { .. }) => Some(std::slice::from_ref(linear)),
        Op::Chain(layers) => Some(layers),
        _ => None,
    }
}

/// Only a depthwise convolution does so little per value that it, or its neighbour, waits for memory.
pub fn join(ir: &mut Ir, root: Value) -> Option<Value> {
    let (later, between) = (convolutions(&ir[root.node].op)?, ir[root.node].inputs[0]);
    let (earlier, &[x]) = (convolutions(&ir[between.node].op)?, &ir[between.node].inputs[..]) else { return None };
    let image_len = ir.shape(between).dims()?.iter().skip(1).try_fold(1usize, |len, &dim| len.checked_mul(dim?))?;
    let has_depthwise =
        [earlier.last()?, later.first()?].iter().any(|layer| matches!(layer.kind, fused::Linear::Depthwise(_)));
    if !(ir.is_private(between) && has_depthwise && image_len >= MIN_IMAGE_LEN && earlier.len() < MAX_LAYERS) {
        return None;
    }
    let (layers, mut inputs) = ([earlier, later].concat(), ir[root.node].inputs.clone());
    inputs[0] = x;
    Some(build::fused(ir, root, Op::Chain(layers), &inputs))
}
