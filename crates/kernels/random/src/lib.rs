//! CPU kernels for random numbers. Given seeds, they make the numbers that TensorFlow makes.

#![forbid(unsafe_code)]

mod candidates;
mod clustering;
mod crop;
mod distribution;
mod generator;
mod multinomial;
mod parameterized;
mod rounding;
mod shuffle;
mod source;
mod stateful;
mod stateless;
mod stream;
#[cfg(test)]
mod tests;

use ff_framework::{KernelDef, ShapeCtx};
use ff_tensor::{Dims, Result, Shape, Tensor, require, shape_from_signed};

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    candidates::KERNELS,
    clustering::KERNELS,
    crop::KERNELS,
    generator::KERNELS,
    multinomial::KERNELS,
    parameterized::KERNELS,
    rounding::KERNELS,
    shuffle::KERNELS,
    stateful::KERNELS,
    stateless::KERNELS,
];

/// For an op whose first input spells the shape of its output.
fn infer_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input_as_shape(0))
}

fn output_shape(sizes: &Tensor) -> Result<Shape> {
    require!(
        sizes.rank() == 1,
        "shape must be a vector of {{int32,int64}}, got shape {}",
        Dims(sizes.shape())
    )?;
    shape_from_signed(&sizes.to_indices()?)
}
