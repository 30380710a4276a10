//! CPU kernels for random numbers. Given seeds, they make the numbers that TensorFlow makes.

#![forbid(unsafe_code)]

mod clustering;
mod distribution;
mod philox;
mod stateful;
mod stateless;
#[cfg(test)]
mod tests;

use ff_framework::{KernelDef, ShapeCtx};
use ff_tensor::{Dims, Result, Shape, Tensor, require, shape_from_signed};

pub use stateful::random_words;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[clustering::KERNELS, stateful::KERNELS, stateless::KERNELS];

/// The first input of every op spells the shape of its output.
fn infer_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input_as_shape(0))
}

fn output_shape(sizes: &Tensor) -> Result<Shape> {
    require!(sizes.rank() == 1, "shape must be a vector of {{int32,int64}}, got shape {}", Dims(sizes.shape()))?;
    shape_from_signed(&sizes.to_indices()?)
}
