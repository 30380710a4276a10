//! CPU kernels for strings.

#![forbid(unsafe_code)]

mod as_string;
mod characters;
mod digest;
mod elements;
mod join;
mod ngrams;
mod number;
mod pattern;
mod split;
mod summary;
#[cfg(test)]
mod tests;
mod unicode;

pub use digest::hash64;
use ff_framework::KernelDef;
pub use summary::{format_element, summarize_start};

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    as_string::KERNELS,
    characters::KERNELS,
    digest::KERNELS,
    join::KERNELS,
    ngrams::KERNELS,
    pattern::KERNELS,
    split::KERNELS,
    summary::KERNELS,
    unicode::KERNELS,
];
