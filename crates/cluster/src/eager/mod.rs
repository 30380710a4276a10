//! Eager execution between tasks.

mod execute;
mod function;
mod hosted;
mod join;
mod link;
mod membership;
mod service;
mod value;

pub use hosted::Hosted;
pub use join::JoinOptions;
pub use membership::Membership;
pub use service::{enqueue, keep_alive, serve};
