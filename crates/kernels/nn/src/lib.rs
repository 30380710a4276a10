//! CPU kernels for matrix products, convolution, pooling, normalisation and losses, forwards and
//! backwards.

#![forbid(unsafe_code)]

mod backward;
mod batch_norm;
mod conv;
mod conv_nd;
mod data_format;
mod dilation;
mod einsum;
pub mod fused;
mod global_norm;
mod isotonic;
mod layout;
mod local_norm;
mod loss;
mod matmul;
mod pool;
mod rank;
mod regions;
mod sliding;
mod softmax;
#[cfg(test)]
mod tests;
mod top_k;
mod window;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    backward::batch_norm::KERNELS,
    backward::conv::KERNELS,
    backward::pool::KERNELS,
    batch_norm::KERNELS,
    conv::KERNELS,
    conv_nd::KERNELS,
    data_format::KERNELS,
    dilation::KERNELS,
    einsum::KERNELS,
    global_norm::KERNELS,
    isotonic::KERNELS,
    local_norm::KERNELS,
    loss::KERNELS,
    matmul::KERNELS,
    pool::KERNELS,
    rank::KERNELS,
    regions::fixed::KERNELS,
    regions::fractional::KERNELS,
    softmax::KERNELS,
    top_k::KERNELS,
];
