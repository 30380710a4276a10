//! Code generation, the executor, sessions and eager dispatch. A module uses only those declared
//! before it.

#![forbid(unsafe_code)]

pub mod trace;

mod exchange;
mod exec;

mod kernels;

mod registry;

mod request;

mod config;

mod compile;

pub mod eager;
mod session;

#[cfg(test)]
mod tests;

pub use compile::{Compiler, MAX_CALL_DEPTH, Routine};
pub use config::{Precision, SessionConfig, timeout_from_millis};
pub use exchange::{
    Collective, Exchange, Mailbox, Network, Pattern, Reduction, Shares, flat_slice, join_flat,
};
pub use ff_ir::stablehlo::unsupported as unsupported_in_module;
pub use kernels::control::{choose_branch, is_true, set_differentiator};
pub use registry::{has_kernel, registry};
pub use request::{Master, RunRequest, SharedGraph};
pub use session::{Session, load_saved_model, signature};
