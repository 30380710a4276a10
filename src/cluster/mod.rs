//! Clusters: servers, and eager contexts that span tasks. docs/cluster.md describes both.

pub mod context;
pub mod coordination;
pub mod server;
