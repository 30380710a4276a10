//! CPU kernels for files and checkpoints.

#![forbid(unsafe_code)]

mod checkpoint;
mod checkpoint_v1;
mod file;
mod print;
mod reader;
mod record_input;
mod remap;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    checkpoint::KERNELS,
    checkpoint_v1::KERNELS,
    file::KERNELS,
    print::KERNELS,
    reader::KERNELS,
    record_input::KERNELS,
    remap::KERNELS,
];
