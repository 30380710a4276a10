//! CPU kernels for recurrent layers, beam search and CTC.

#![forbid(unsafe_code)]

mod ctc;
mod cudnn;
mod dense;
mod gather_tree;
mod gru;
mod lstm;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    ctc::decode::KERNELS,
    ctc::loss::KERNELS,
    cudnn::forward::KERNELS,
    cudnn::params::KERNELS,
    gather_tree::KERNELS,
    gru::KERNELS,
    lstm::KERNELS,
];
