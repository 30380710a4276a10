//! CPU kernels for tf.data.

#![forbid(unsafe_code)]

mod access;
mod ahead;
mod args;
mod checkpoint;
mod consume;
mod cursor;
mod dataset;
mod finalizer;
mod function;
mod graph;
mod iterator;
mod nesting;
mod optional;
mod recipe;
mod rows;
mod signature;
mod source;
mod stats;
mod stored;
#[cfg(test)]
mod tests;
mod transform;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    consume::KERNELS,
    graph::KERNELS,
    iterator::KERNELS,
    optional::KERNELS,
    source::files::KERNELS,
    source::memory::KERNELS,
    stats::HANDLES,
    stats::KERNELS,
    stored::chunks::KERNELS,
    stored::compressed::KERNELS,
    stored::legacy::KERNELS,
    stored::load::KERNELS,
    stored::save::KERNELS,
    stored::shard::KERNELS,
    stored::snapshot::KERNELS,
    transform::assert::KERNELS,
    transform::batch::KERNELS,
    transform::cache::HANDLES,
    transform::cache::KERNELS,
    transform::combine::KERNELS,
    transform::flat_map::KERNELS,
    transform::global_shuffle::KERNELS,
    transform::group::KERNELS,
    transform::interleave::KERNELS,
    transform::map::KERNELS,
    transform::parallel::KERNELS,
    transform::parallel_interleave::KERNELS,
    transform::parse::KERNELS,
    transform::random::KERNELS,
    transform::rebatch::KERNELS,
    transform::seeds::HANDLES,
    transform::select::KERNELS,
    transform::settings::HANDLES,
    transform::settings::KERNELS,
    transform::shuffle::KERNELS,
    transform::window::KERNELS,
];
