//! The wire messages, generated from `proto/` by `tools/protogen`.

#[allow(clippy::all, dead_code, non_camel_case_types, unused_imports)]
pub mod server {
    include!("generated/server.rs");
}

#[allow(clippy::all, dead_code, non_camel_case_types, unused_imports)]
mod rpc {
    include!("generated/rpc.rs");
}

pub use rpc::queue_item::Item;
pub use rpc::*;

/// A method's path is its service's, and then its name.
pub const EAGER: &str = "/tensorflow.eager.EagerService/";
pub const WORKER: &str = "/tensorflow.WorkerService/";
pub const MASTER: &str = "/tensorflow.MasterService/";

/// The id of an op whose outputs come back in the response, instead of staying on the worker.
pub const RETURN_OUTPUTS: i64 = -1;
