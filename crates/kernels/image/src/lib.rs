//! CPU kernels for images and boxes.

#![forbid(unsafe_code)]

mod crop;
mod decode;
mod floats;
mod resize;
mod suppress;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[crop::KERNELS, decode::KERNELS, resize::KERNELS, suppress::KERNELS];
