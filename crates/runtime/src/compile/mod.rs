//! From IR to plans: the optimiser's backends, code generation, and the caches of what they make.

mod cache;
mod compiler;
mod cpu;
mod gpu;
mod items;
mod kernels;
mod keyed_lock;
mod layout;
mod program;
mod routine;
mod segments;
mod slots;
mod store;
mod target;
mod temporaries;

#[cfg(test)]
pub use cache::MAX_SPECIALISED_PLANS;
pub use compiler::{Compiler, MAX_CALL_DEPTH};
pub use keyed_lock::KeyedLock;
pub use layout::{Stages, build_stages};
pub use program::Program;
pub use routine::Routine;
pub use store::WeightStore;
pub use target::Settings;
