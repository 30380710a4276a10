//! A session whose target is `grpc://`.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use buffa::Message;
use ff_framework::{Cancellation, Signal, wire};
use ff_graph::{Graph, Output};
use ff_proto::{ConfigProto, FunctionDef, FunctionDefLibrary, GraphDef, NodeDef, RunOptions};
use ff_runtime::eager::RemoteDevice;
use ff_runtime::{Master, RunRequest, SharedGraph, timeout_from_millis};
use ff_tensor::{Result, Status, Tensor, status};
use parking_lot::Mutex;

use crate::Settings;
use crate::proto::{
    CreateSessionRequest, CreateSessionResponse, Empty, ExtendSessionRequest,
    ExtendSessionResponse, ListDevicesResponse, MASTER, Named, PartialRunSetupRequest,
    ResetRequest, RunStepRequest, RunStepResponse,
};
use crate::roster::Address;
use crate::transport::{Job, Peer, random_id};
use crate::values::{Customs, detached, embedded_status, read_device};

/// How long the master has to acknowledge that the session is closed.
const FAREWELL: Duration = Duration::from_secs(1);

/// It contacts the master when it is first used.
pub struct RemoteSession {
    master: Arc<Peer>,
    config: ConfigProto,
    customs: Customs,
    sent: Mutex<Sent>,
    closing: Signal,
}

/// What the master has of the graph.
#[derive(Default)]
struct Sent {
    handle: Option<String>,
    version: i64,
    /// A digest of each node.
    nodes: Vec<u64>,
    function_count: usize,
    edit_count: u64,
}

impl fmt::Debug for RemoteSession {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "RemoteSession({})", self.master.address)
    }
}

impl RemoteSession {
    pub fn new(target: &str, config: ConfigProto, settings: &Settings) -> Result<RemoteSession> {
        let master = Peer::new("the master", Address::parse(target)?, settings);
        Ok(RemoteSession {
            master,
            config,
            customs: Customs::default(),
            sent: Mutex::default(),
            closing: Signal::default(),
        })
    }

    fn limit(&self, timeout: Option<Duration>) -> Cancellation<'_> {
        let timeout = timeout.or(timeout_from_millis(self.config.operation_timeout_in_ms));
        Cancellation::on(&self.closing).within(timeout)
    }

    /// A first call waits for the master to start.
    fn call<R: Message + 'static>(
        &self,
        method: &'static str,
        request: impl Message + 'static,
        is_first: bool,
        limit: Cancellation,
    ) -> Result<R> {
        limit.check()?;
        let master = self.master.clone();
        let call = Job::spawn(async move {
            if is_first {
                master.reach(master.settings.patience()).await?;
            }
            master.call(MASTER, method, request).await
        });
        let waiting = |error: Status| {
            error.context(format_args!("waiting for the master at {}", self.master.address))
        };
        limit.block_on(call).map_err(waiting)?
    }

    /// Sends what is new of the graph, and returns the session's handle.
    fn synchronise(&self, graph: &SharedGraph, limit: Cancellation) -> Result<String> {
        let mut sent = self.sent.lock();
        let graph = graph.read();
        if sent.edit_count != graph.edit_count() {
            expect_unchanged(&graph, &sent.nodes)?;
            sent.edit_count = graph.edit_count();
        }
        let library = graph.library();
        let new = sent.nodes.len()..graph.nodes().len();
        if let Some(handle) =
            sent.handle.as_ref().filter(|_| new.is_empty() && sent.function_count == library.len())
        {
            return Ok(handle.clone());
        }
        let function = library.functions().map(|def| FunctionDef::clone(def)).collect();
        let function_count = library.len();
        let def = GraphDef {
            node: new.map(|id| graph.node_def(id)).collect::<Result<_>>()?,
            library: FunctionDefLibrary { function, ..FunctionDefLibrary::default() }.into(),
            versions: graph.versions().into(),
            ..GraphDef::default()
        };
        drop(graph);
        let digests = def.node.iter().map(digest).collect::<Result<Vec<_>>>()?;
        let graph_def = wire::encode(&def, "GraphDef")?.into();
        let (handle, version) = match sent.handle.clone() {
            Some(handle) => {
                let request = ExtendSessionRequest {
                    session_handle: handle.clone(),
                    graph_def,
                    current_graph_version: sent.version,
                };
                (
                    handle,
                    self.call::<ExtendSessionResponse>("ExtendSession", request, false, limit)?
                        .new_graph_version,
                )
            }
            None => {
                let config = wire::encode(&self.config, "ConfigProto")?.into();
                let target = format!("grpc://{}", self.master.address);
                let created: CreateSessionResponse = self.call(
                    "CreateSession",
                    CreateSessionRequest { graph_def, config, target },
                    true,
                    limit,
                )?;
                (created.session_handle, created.graph_version)
            }
        };
        sent.nodes.extend(digests);
        (sent.handle, sent.version, sent.function_count) =
            (Some(handle.clone()), version, function_count);
        Ok(handle)
    }
}

fn digest(node: &NodeDef) -> Result<u64> {
    Ok(foldhash::quality::FixedState::default().hash_one(wire::encode(node, "NodeDef")?))
}

/// The protocol can only add nodes.
fn expect_unchanged(graph: &Graph, digests: &[u64]) -> Result<()> {
    for (id, &sent) in digests.iter().enumerate() {
        let node = graph.node_def(id)?;
        if digest(&node)? != sent {
            let name = node.name;
            return Err(status!(
                FailedPrecondition,
                "Operation '{name}' was changed after it was sent to the master"
            ));
        }
    }
    Ok(())
}

/// Of the feeds, the fetches and the targets.
fn names(graph: &SharedGraph, request: &RunRequest) -> Result<[Vec<String>; 3]> {
    let graph = graph.read();
    let tensor =
        |output: &Output| Ok(format!("{}:{}", graph.node(output.node)?.name, output.index));
    Ok([
        request.feeds.iter().map(tensor).collect::<Result<_>>()?,
        request.fetches.iter().map(tensor).collect::<Result<_>>()?,
        request
            .targets
            .iter()
            .map(|&target| Ok(graph.node(target)?.name.clone()))
            .collect::<Result<_>>()?,
    ])
}

impl Master for RemoteSession {
    fn reset(&self, containers: &[&str]) -> Result<()> {
        let container = containers.iter().map(ToString::to_string).collect();
        self.call::<Empty>("Reset", ResetRequest { container }, true, self.limit(None)).map(drop)
    }

    fn devices(&self, graph: &SharedGraph) -> Result<Vec<RemoteDevice>> {
        let limit = self.limit(None);
        let request = Named { handle: self.synchronise(graph, limit)? };
        let list: ListDevicesResponse = self.call("ListDevices", request, false, limit)?;
        list.local_device.iter().chain(&list.remote_device).map(read_device).collect()
    }

    fn run(
        &self,
        graph: &SharedGraph,
        request: &RunRequest,
        values: Vec<Tensor>,
        partial: &str,
    ) -> Result<Vec<Tensor>> {
        let limit = self.limit(request.timeout);
        let [feeds, fetches, target] = names(graph, request)?;
        let timeout_in_ms =
            request.timeout.map_or(0, |timeout| i64::try_from(timeout.as_millis()).unwrap_or(0));
        // The master is asked for each tensor once.
        let fetch = fetches
            .iter()
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        let request = RunStepRequest {
            session_handle: self.synchronise(graph, limit)?,
            feed: feeds
                .into_iter()
                .zip(&values)
                .map(|(name, value)| self.customs.export_named(name, &detached(value.clone())?))
                .collect::<Result<_>>()?,
            fetch,
            target,
            options: wire::encode(
                &RunOptions { timeout_in_ms, ..RunOptions::default() },
                "RunOptions",
            )?
            .into(),
            partial_run_handle: partial.into(),
            store_errors_in_response_body: true,
            request_id: random_id().cast_signed(),
        };
        let response: RunStepResponse = self.call("RunStep", request, false, limit)?;
        embedded_status(response.status_code, &response.status_error_message)?;
        self.customs.import_named(&fetches, &response.tensor)
    }

    fn start_partial_run(&self, graph: &SharedGraph, request: &RunRequest) -> Result<String> {
        let limit = self.limit(None);
        let [feed, fetch, target] = names(graph, request)?;
        let session_handle = self.synchronise(graph, limit)?;
        let request = PartialRunSetupRequest {
            session_handle,
            feed,
            fetch,
            target,
            request_id: random_id().cast_signed(),
        };
        Ok(self.call::<Named>("PartialRunSetup", request, false, limit)?.handle)
    }

    fn close(&self) {
        self.closing.raise();
        if let Some(handle) = self.sent.lock().handle.take() {
            // A master that does not answer has nothing to be told.
            let _ = self.master.notify((MASTER, "CloseSession"), Named { handle }, FAREWELL).wait();
        }
    }
}
