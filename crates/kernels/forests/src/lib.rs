//! CPU kernels for the decision forests of YDF and TensorFlow Decision Forests.
//!
//! `model` reads a model's files and works out what they mean, `engine` lays its trees out and
//! finds the leaves that examples reach, and `ops` holds the kernels.

#![forbid(unsafe_code)]

mod batch;
mod engine;
mod fuzzing;
mod model;
mod ops;
#[cfg(test)]
mod tests;

#[allow(clippy::all, dead_code, non_camel_case_types, unused_imports)]
mod proto {
    include!("generated/forests.rs");
}

use ff_framework::KernelDef;
pub use fuzzing::accepts_forests;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[ops::KERNELS];
