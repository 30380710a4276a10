//! CPU kernels for XLA's ops, which graphs and StableHLO modules share. They mean what StableHLO's
//! specification says.

#![forbid(unsafe_code)]

mod assertion;
mod axes;
mod bounds;
mod broadcast;
mod combine;
mod computation;
mod conv;
mod dequantize;
mod dot;
mod gather;
mod hints;
mod indexing;
mod linalg;
mod locate;
mod map;
mod pad;
mod precision;
mod product;
mod promotion;
mod random;
mod reduce;
mod replicas;
mod scatter;
mod slice;
mod sort;
#[cfg(test)]
mod tests;
mod tiles;
mod walk;
mod window;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    assertion::KERNELS,
    bounds::KERNELS,
    broadcast::KERNELS,
    conv::KERNELS,
    dequantize::KERNELS,
    dot::KERNELS,
    gather::KERNELS,
    hints::KERNELS,
    linalg::KERNELS,
    map::KERNELS,
    pad::KERNELS,
    precision::KERNELS,
    random::KERNELS,
    reduce::KERNELS,
    replicas::KERNELS,
    scatter::KERNELS,
    slice::KERNELS,
    sort::KERNELS,
    tiles::KERNELS,
    window::reduce::KERNELS,
    window::select::KERNELS,
];
