//! CPU kernels that move, slice and reshape data.

#![forbid(unsafe_code)]

mod args;
mod blocks;
mod diagonal;
mod fill;
mod fold;
mod gather;
mod identity;
mod index_nd;
mod inspect;
mod join;
mod matrix_diagonals;
mod measure;
mod miscellany;
mod nonzero;
mod one_hot;
mod pad;
mod patches;
mod reshape;
mod reverse;
mod rows;
mod search;
mod shape_math;
mod slice;
mod split;
mod strided_slice;
#[cfg(test)]
mod tests;
mod tile;
mod transpose;
mod unique;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    blocks::KERNELS,
    diagonal::KERNELS,
    fill::KERNELS,
    fold::KERNELS,
    gather::KERNELS,
    identity::KERNELS,
    index_nd::KERNELS,
    inspect::KERNELS,
    join::KERNELS,
    matrix_diagonals::KERNELS,
    measure::KERNELS,
    miscellany::KERNELS,
    nonzero::KERNELS,
    one_hot::KERNELS,
    pad::KERNELS,
    patches::KERNELS,
    reshape::KERNELS,
    reverse::KERNELS,
    rows::KERNELS,
    search::KERNELS,
    shape_math::KERNELS,
    slice::KERNELS,
    split::KERNELS,
    strided_slice::KERNELS,
    tile::KERNELS,
    transpose::KERNELS,
    unique::KERNELS,
];
