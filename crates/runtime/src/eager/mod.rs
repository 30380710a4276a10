//! Eager execution: each op runs when it is issued, on handles that a context's devices hold.

mod cancellation;
mod context;
mod custom;
mod dispatch;
mod executor;
mod functions;
mod handle;
mod kernel_cache;
mod op;
mod parallel;
mod per_thread;
mod placement;
mod remote;
mod shortcut;
#[cfg(test)]
mod tests;
mod trace;

pub use cancellation::CancellationManager;
pub use context::{Context, ContextOptions};
pub use custom::{CustomDevice, CustomTensor};
pub use executor::{Executor, Ticket};
pub use handle::{Handle, Handles};
pub use op::{Call, Op};
pub use parallel::ParallelDevice;
pub use placement::PlacementPolicy;
pub use remote::{Cluster, RemoteTensor};

pub use crate::request::RemoteDevice;
