//! CPU kernels for files and checkpoints.

#![forbid(unsafe_code)]

mod checkpoint;
mod file;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[checkpoint::KERNELS, file::KERNELS];
