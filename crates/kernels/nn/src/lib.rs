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

/// Those of convolutions are always there, since transposed convolutions are among them.
const HAS_GRADIENTS: bool = cfg!(any(test, feature = "gradients"));

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    if HAS_GRADIENTS { backward::batch_norm::KERNELS } else { &[] },
    backward::conv::KERNELS,
    if HAS_GRADIENTS { backward::pool::KERNELS } else { &[] },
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
