//! CPU kernels for element-wise maths, casts and reductions.

#![forbid(unsafe_code)]

mod activations;
mod arithmetic;
mod bias;
mod bitwise;
mod cast;
mod comparison;
mod complex;
mod division;
mod dtypes;
mod elementary;
mod elementwise;
mod gradients;
mod number;
mod parallel;
mod reduction;
mod select;
mod sequence;
#[cfg(test)]
mod tests;
mod widening;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    activations::KERNELS,
    arithmetic::KERNELS,
    bias::KERNELS,
    bitwise::KERNELS,
    cast::KERNELS,
    comparison::KERNELS,
    complex::KERNELS,
    division::KERNELS,
    elementary::KERNELS,
    gradients::KERNELS,
    reduction::KERNELS,
    reduction::arg::KERNELS,
    reduction::scan::KERNELS,
    select::KERNELS,
    sequence::KERNELS,
];
