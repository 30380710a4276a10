//! CPU kernels for strings.

#![forbid(unsafe_code)]

mod as_string;
mod characters;
mod digest;
mod elements;
mod join;
mod ngrams;
mod pattern;
mod split;
mod summary;
#[cfg(test)]
mod tests;
#[cfg(feature = "tokenizers")]
pub mod tokenizers;
mod unicode;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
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
