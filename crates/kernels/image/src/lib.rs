//! CPU kernels for images and boxes.

#![forbid(unsafe_code)]

mod colour;
mod crop;
mod decode;
mod draw;
mod encode;
mod floats;
mod glimpse;
mod resize;
mod suppress;
#[cfg(test)]
mod tests;
mod warp;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    colour::KERNELS,
    crop::KERNELS,
    crop::backward::KERNELS,
    decode::KERNELS,
    draw::KERNELS,
    encode::KERNELS,
    glimpse::KERNELS,
    resize::KERNELS,
    resize::backward::KERNELS,
    resize::scale::KERNELS,
    suppress::KERNELS,
    warp::KERNELS,
];
