//! CPU kernels for the ops that TensorFlow's optimiser makes of several others. Each runs those
//! others in turn.

#![forbid(unsafe_code)]

mod elementwise;
mod layers;
mod mirrored;
mod pipeline;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[elementwise::KERNELS, layers::KERNELS, mirrored::KERNELS];
