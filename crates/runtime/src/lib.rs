//! Eager dispatch, the optimiser, the executor, sessions and model loading.

#![forbid(unsafe_code)]

mod collective;
mod compiler;
mod config;
mod control;
pub mod eager;
mod gpu;
mod ir;
mod loader;
mod optimize;
mod partial;
mod plan;
mod program;
mod recurrence;
mod registry;
mod session;
pub mod signature;
#[cfg(test)]
mod tests;
pub mod trace;

pub use compiler::{Compiler, MAX_CALL_DEPTH};
pub use config::{SessionConfig, timeout_from_millis};
pub use control::functional::{branch_functions, is_true};
pub use control::symbolic::set_differentiator;
pub use loader::load_saved_model;
pub use registry::{has_kernel, registry};
pub use session::{RunRequest, Session, SharedGraph};
