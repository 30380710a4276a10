//! What a session is asked to run, and the master that it may hand that to.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use ff_framework::Location;
use ff_graph::{Graph, NodeId, Output};
use ff_pool::fork::RwLock;
use ff_tensor::{Result, Tensor};

/// A graph that may grow while sessions run it.
pub type SharedGraph = Arc<RwLock<Graph>>;

#[derive(Clone, Copy, Default)]
pub struct RunRequest<'a> {
    pub feeds: &'a [Output],
    pub fetches: &'a [Output],
    /// Nodes that are run for their effects.
    pub targets: &'a [NodeId],
    /// In place of the session's own.
    pub timeout: Option<Duration>,
}

/// A session's counterpart in a cluster, which is sent the graph as it grows.
pub trait Master: Debug + Send + Sync {
    fn devices(&self, graph: &SharedGraph) -> Result<Vec<RemoteDevice>>;

    /// A whole run, or a stage of the partial run with this handle.
    fn run(
        &self,
        graph: &SharedGraph,
        request: &RunRequest,
        values: Vec<Tensor>,
        partial: &str,
    ) -> Result<Vec<Tensor>>;

    fn start_partial_run(&self, graph: &SharedGraph, request: &RunRequest) -> Result<String>;

    /// Cancels the runs in progress.
    fn close(&self);

    /// Closes all sessions of the master, and drops the cluster's variables in these containers.
    fn reset(&self, containers: &[&str]) -> Result<()>;
}

/// A device of another task.
#[derive(Clone, Copy)]
pub struct RemoteDevice {
    pub location: Location,
    pub memory_limit: i64,
    /// Changes when the task restarts.
    pub incarnation: u64,
}
