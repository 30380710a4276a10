//! CPU kernels for summaries and debugging.

#![forbid(unsafe_code)]

mod debug;
mod event_file;
mod histogram;
mod media;
mod serialized;
#[cfg(test)]
mod tests;
mod value;
mod writer;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[debug::KERNELS, serialized::KERNELS, writer::KERNELS];
