//! CPU kernels for matrix products, convolution, pooling, normalisation and losses, forwards and backwards.

#![forbid(unsafe_code)]

mod backward;
mod batch_norm;
mod conv;
mod einsum;
pub mod fused;
mod layout;
mod loss;
mod matmul;
mod number;
mod pool;
mod softmax;
#[cfg(test)]
mod tests;
mod top_k;
mod window;

use ff_framework::KernelDef;
use ff_simd::OutOfMemory;
use ff_tensor::{Status, status};

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    backward::batch_norm::KERNELS,
    backward::conv::KERNELS,
    backward::pool::KERNELS,
    batch_norm::KERNELS,
    conv::KERNELS,
    einsum::KERNELS,
    loss::KERNELS,
    matmul::KERNELS,
    pool::KERNELS,
    softmax::KERNELS,
    top_k::KERNELS,
];

fn exhausted(error: OutOfMemory) -> Status {
    status!(ResourceExhausted, "{error}")
}
