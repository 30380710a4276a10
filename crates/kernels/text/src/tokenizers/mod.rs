//! The ops of TensorFlow Text that need no vocabulary.

mod boise;
mod bytes;
mod code_table;
mod constrained;
mod ngrams;
mod normalize;
mod regex_split;
mod repertoire;
mod rouge;
mod round_robin;
mod rows;
mod runs;
mod sentences;
mod spanning_tree;
mod split_merge;
#[cfg(test)]
mod tests;
mod whitespace;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    boise::KERNELS,
    bytes::KERNELS,
    constrained::KERNELS,
    ngrams::KERNELS,
    normalize::KERNELS,
    regex_split::KERNELS,
    rouge::KERNELS,
    round_robin::KERNELS,
    runs::KERNELS,
    sentences::KERNELS,
    spanning_tree::KERNELS,
    split_merge::KERNELS,
    whitespace::KERNELS,
];
