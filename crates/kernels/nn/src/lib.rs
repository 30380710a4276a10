//! CPU kernels for matrix products, convolution, pooling and normalisation.

#![forbid(unsafe_code)]

mod backward;
mod batch_norm;
mod conv;
pub mod fused;
mod layout;
mod loss;
mod matmul;
mod number;
mod pool;
mod softmax;
#[cfg(test)]
mod tests;
mod window;

use ff_framework::KernelDef;
use ff_simd::OutOfMemory;
use ff_tensor::{Status, status};

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    backward::batch_norm::KERNELS,
    backward::conv::KERNELS,
    backward::pool::KERNELS,
    loss::KERNELS,
    batch_norm::KERNELS,
    conv::KERNELS,
    matmul::KERNELS,
    pool::KERNELS,
    softmax::KERNELS,
];

fn exhausted(error: OutOfMemory) -> Status {
    status!(ResourceExhausted, "{error}")
}
