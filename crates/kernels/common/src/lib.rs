//! What the families of CPU kernels share. Every family waits for this crate to build, so it holds
//! helpers and no ops.
//!
//! No family depends on another. One calls another's op by name, through [`Compose`] or a
//! [`Delegate`].

#![forbid(unsafe_code)]

pub mod args;
mod compose;
mod delegate;
pub mod dims;
pub mod double_array;
pub mod flatbuffer;
mod grow;
pub mod hash;
pub mod histogram;
mod monitor;
pub mod moves;
pub mod number;
pub mod optional;
pub mod permutation;
pub mod philox;
pub mod ragged;
pub mod serialize;
#[cfg(test)]
mod tests;
pub mod text;
mod turn;
pub mod unstable;
pub mod widening;

pub use compose::Compose;
pub use delegate::Delegate;
use ff_simd::OutOfMemory;
use ff_tensor::{Status, status};
pub use grow::Grow;
pub use monitor::Monitor;
pub use turn::{Turn, Turns};

/// The status for a failure of `ff_simd` to allocate.
pub fn exhausted(error: OutOfMemory) -> Status {
    status!(ResourceExhausted, "{error}")
}
