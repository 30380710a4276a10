//! CPU kernels for sparse and ragged tensors.

#![forbid(unsafe_code)]

mod coordinates;
mod count;
mod cross;
mod csr;
mod edit_distance;
mod elementwise;
mod fill_rows;
mod numbers;
mod product;
mod ragged;
mod rearrange;
mod reduce;
mod rows;
mod serialize;
mod sets;
mod slice;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    count::KERNELS,
    cross::KERNELS,
    csr::KERNELS,
    csr::cholesky::KERNELS,
    csr::product::KERNELS,
    edit_distance::KERNELS,
    elementwise::KERNELS,
    fill_rows::KERNELS,
    product::KERNELS,
    ragged::dense::KERNELS,
    ragged::gather::KERNELS,
    ragged::range::KERNELS,
    ragged::variant::KERNELS,
    rearrange::KERNELS,
    reduce::KERNELS,
    serialize::KERNELS,
    sets::KERNELS,
    slice::KERNELS,
];
