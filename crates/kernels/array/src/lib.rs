//! CPU kernels that move, slice and reshape data.

#![forbid(unsafe_code)]

mod args;
mod fill;
mod gather;
mod identity;
mod join;
mod measure;
mod moves;
mod nonzero;
mod pad;
mod reshape;
mod slice;
mod split;
mod strided_slice;
mod subscript;
mod tile;
mod transpose;

use ff_framework::KernelDef;

pub use gather::{gather, gather_nd};
pub use join::{concat, stack};
pub use subscript::Subscript;
pub use tile::broadcast_to;
pub use transpose::transpose;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    fill::KERNELS,
    gather::KERNELS,
    identity::KERNELS,
    join::KERNELS,
    measure::KERNELS,
    nonzero::KERNELS,
    pad::KERNELS,
    reshape::KERNELS,
    slice::KERNELS,
    split::KERNELS,
    strided_slice::KERNELS,
    tile::KERNELS,
    transpose::KERNELS,
];
