//! Eager dispatch, the optimiser, the executor, sessions and model loading.

#![forbid(unsafe_code)]

mod registry;

pub use registry::registry;
