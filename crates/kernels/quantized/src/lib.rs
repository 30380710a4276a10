//! CPU kernels for quantised numbers.

#![forbid(unsafe_code)]

mod arithmetic;
mod channels;
mod convert;
mod fake;
mod layers;
mod normalize;
mod range;
mod requantize;
mod resize;
mod round_trip;
#[cfg(test)]
mod tests;
mod uniform;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    arithmetic::KERNELS,
    convert::KERNELS,
    fake::KERNELS,
    layers::KERNELS,
    normalize::KERNELS,
    requantize::KERNELS,
    resize::KERNELS,
    round_trip::KERNELS,
    uniform::elementwise::KERNELS,
    uniform::products::KERNELS,
];
