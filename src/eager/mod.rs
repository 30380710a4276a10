//! The `TFE_` functions.

pub mod attrs;
pub mod cancellation;
pub mod context;
pub mod custom_device;
pub mod dlpack;
pub mod executor;
pub mod functions;
pub mod handle;
pub mod op;
pub mod parallel_device;
pub mod shapes;
