//! CPU kernels for strings.

#![forbid(unsafe_code)]

mod elements;
mod join;
mod number;
mod pattern;
mod summary;

use ff_framework::KernelDef;
pub use summary::summarize_start;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[join::KERNELS, pattern::KERNELS];
