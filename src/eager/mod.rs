//! The `TFE_` functions.

pub mod attrs;
pub mod cancellation;
pub mod context;
pub mod executor;
pub mod handle;
pub mod op;
pub mod shapes;
