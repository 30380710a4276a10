//! CPU kernels for variables, lists, tensor arrays and checkpoints.

#![forbid(unsafe_code)]

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[];
