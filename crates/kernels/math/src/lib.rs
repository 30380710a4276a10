//! CPU kernels for element-wise maths, casts and reductions.

#![forbid(unsafe_code)]

mod activations;
mod arithmetic;
mod bias;
mod bins;
mod bitwise;
mod cast;
mod comparison;
mod complex;
mod cross;
mod division;
mod dtypes;
mod elementary;
mod elementwise;
mod gradients;
mod neighbors;
mod parallel;
mod reduction;
mod segment;
mod select;
mod sequence;
mod special;
#[cfg(test)]
mod tests;
mod xla;

pub use elementwise::{fusion, reduced};
use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    activations::KERNELS,
    arithmetic::KERNELS,
    bias::KERNELS,
    bins::KERNELS,
    bitwise::KERNELS,
    cast::KERNELS,
    comparison::KERNELS,
    complex::KERNELS,
    cross::KERNELS,
    division::KERNELS,
    elementary::KERNELS,
    gradients::KERNELS,
    neighbors::KERNELS,
    reduction::KERNELS,
    reduction::arg::KERNELS,
    reduction::scan::KERNELS,
    segment::KERNELS,
    segment::sparse::KERNELS,
    select::KERNELS,
    sequence::KERNELS,
    special::KERNELS,
    xla::KERNELS,
];
