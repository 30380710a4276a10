//! CPU kernels for decision forests.

#![forbid(unsafe_code)]

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[];
