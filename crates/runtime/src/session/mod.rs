//! Runs parts of a graph, and owns the state that they leave.

mod devices;
mod handles;
mod loader;
mod partial;
pub mod signature;
mod tables;
mod workload;

use std::hash::BuildHasher;
use std::sync::Arc;

use ff_framework::{Cancellation, Device, PluginStep, RunEnv, Signal};
use ff_graph::{Graph, NodeId, Output, functionalize};
use ff_ir::Ir;
use ff_ir::tensorflow::{Extent, Source, apply_graph_optimizer, has_graph_optimizer, lower};
use ff_pool::fork::{Mutex, RwLock, RwLockReadGuard};
use ff_pool::{FlushDenormals, ThreadPool};
use ff_tensor::{Result, Tensor, invalid, require, status};
use foldhash::{HashMap, HashSet};

use self::devices::SessionDevices;
pub use self::loader::load_saved_model;
use self::partial::PartialRuns;
use crate::compile::{Compiler, KeyedLock, Program, Settings, WeightStore};
use crate::config::SessionConfig;
use crate::registry::registry;
use crate::request::{Master, RemoteDevice, RunRequest, SharedGraph};

/// A program that makes up new fetches for ever must not grow for ever.
const MAX_CACHED_REQUESTS: usize = 4096;

/// May be run from several threads at once.
pub struct Session {
    graph: SharedGraph,
    config: SessionConfig,
    devices: SessionDevices,
    weights: Arc<WeightStore>,
    /// By the hash of the request, so that finding one allocates nothing.
    prepared: RwLock<HashMap<u64, Arc<Prepared>>>,
    lowering: KeyedLock<u64>,
    partial_runs: Mutex<PartialRuns>,
    closing: Signal,
}

/// A request, lowered.
struct Prepared {
    feeds: Vec<Output>,
    fetches: Vec<Output>,
    targets: Vec<NodeId>,
    edit_count: u64,
    graph_version: i32,
    gpu: Option<usize>,
    compiler: Compiler,
    program: Program,
}

impl Session {
    pub fn new(graph: SharedGraph, config: &SessionConfig) -> Session {
        Session {
            graph,
            config: config.clone(),
            devices: SessionDevices::new(config),
            weights: Arc::default(),
            prepared: RwLock::default(),
            lowering: KeyedLock::default(),
            partial_runs: Mutex::default(),
            closing: Signal::default(),
        }
    }

    /// The CPUs, and then the GPUs.
    pub fn devices(&self) -> Result<Vec<&dyn Device>> {
        let gpus = self.devices.gpus(&self.config)?.iter().map(|gpu| gpu as &dyn Device);
        Ok(self.devices.cpus.iter().map(|cpu| &**cpu).chain(gpus).collect())
    }

    /// The first CPU's, which the GPUs share.
    fn resources(&self) -> &ff_framework::ResourceManager {
        self.devices.cpus[0].resources()
    }

    /// The devices of the cluster, if the session runs in one.
    pub fn remote_devices(&self) -> Result<Option<Vec<RemoteDevice>>> {
        self.master().map(|(master, graph)| master.devices(graph)).transpose()
    }

    #[inline]
    fn master(&self) -> Option<(&dyn Master, &SharedGraph)> {
        self.config.master.as_deref().map(|master| (master, &self.graph))
    }

    /// As `master`, once the request has been checked.
    #[inline]
    fn master_for(&self, request: &RunRequest) -> Result<Option<(&dyn Master, &SharedGraph)>> {
        self.master().map(|found| self.checked_graph(request).map(|_| found)).transpose()
    }

    /// Cancels the runs in progress, and refuses later ones.
    pub fn close(&self) {
        self.closing.raise();
        self.prepared.write().clear();
        self.partial_runs.lock().clear();
        self.config.master.iter().for_each(|master| master.close());
    }

    fn expect_open(&self) -> Result<()> {
        if self.closing.is_raised() {
            return Err(status!(Cancelled, "Session has been closed."));
        }
        Ok(())
    }

    /// The graph, if the session is open and the request suits it.
    fn checked_graph(&self, request: &RunRequest) -> Result<RwLockReadGuard<'_, Graph>> {
        self.expect_open()?;
        let graph = self.graph.read();
        check(&graph, request).map(|()| graph)
    }

    /// Returns the value of each fetch, on the host, given one for each feed.
    pub fn run(&self, request: &RunRequest, values: Vec<Tensor>) -> Result<Vec<Tensor>> {
        self.expect_open()?;
        if let Some((master, graph)) = self.master_for(request)? {
            return master.run(graph, request, values, "");
        }
        self.run_prepared(&*self.prepare(request)?, request, values)
    }

    fn run_prepared(
        &self,
        prepared: &Prepared,
        request: &RunRequest,
        values: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let _mode = FlushDenormals::new();
        if let Some(mismatch) = prepared.program.find_mistyped(&values) {
            return Err(mismatch.context(format_args!("feeding {}", self.feed_names(request))));
        }
        let cancellation =
            &Cancellation::on(&self.closing).within(request.timeout.or(self.config.timeout));
        let step = PluginStep::start(prepared.graph_version);
        let device = self.devices.get(prepared.gpu);
        let env = RunEnv {
            step: step.as_deref(),
            ..RunEnv::new(device, &prepared.compiler, cancellation)
        };
        let outcome = prepared.compiler.run(&prepared.program, &env, values);
        ThreadPool::rest();
        let mut results =
            outcome.map_err(|error| tables::name_initializer(error, &self.graph, request))?;
        prepared.program.detach(&mut results)?;
        if prepared.gpu.is_none() {
            Ok(results)
        } else {
            results.iter().map(Tensor::to_host).collect()
        }
    }

    /// Runs targets that will not be run again, and so are not worth optimising or remembering.
    fn run_once(&self, request: &RunRequest, values: Vec<Tensor>) -> Result<()> {
        if self.config.master.is_some() {
            return self.run(request, values).map(drop);
        }
        let prepared = self.compile(&self.graph.read(), request, false, None)?;
        self.run_prepared(&prepared, request, values).map(drop)
    }

    /// Follows the nodes to the graph that they have been moved to.
    fn moved_to(mut self, graph: SharedGraph) -> Session {
        self.graph = graph;
        self
    }

    /// The plan that a run would follow.
    #[cfg(test)]
    pub(crate) fn plan(
        &self,
        request: &RunRequest,
        values: &[Tensor],
    ) -> Result<Arc<crate::exec::Plan>> {
        let prepared = self.prepare(request)?;
        prepared.program.plan(&|| prepared.compiler.target(self.devices.get(prepared.gpu)), values)
    }

    fn feed_names(&self, request: &RunRequest) -> String {
        let graph = self.graph.read();
        let name = |feed: &Output| format!("'{}:{}'", graph.nodes()[feed.node].name, feed.index);
        request.feeds.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    fn prepare(&self, request: &RunRequest) -> Result<Arc<Prepared>> {
        let key = (request.feeds, request.fetches, request.targets);
        let hash = foldhash::fast::FixedState::default().hash_one(key);
        let graph = self.graph.read();
        let is_current = |prepared: &&Arc<Prepared>| {
            // `memcmp` takes a hundred times as long on the dangling pointer of an empty slice.
            prepared.feeds.iter().eq(request.feeds)
                && prepared.fetches.iter().eq(request.fetches)
                && prepared.targets.iter().eq(request.targets)
                && prepared.edit_count == graph.edit_count()
                && prepared.gpu == self.devices.chosen()
        };
        let known = || self.prepared.read().get(&hash).filter(is_current).cloned();
        let make = || {
            let gpu = self.devices.place(&graph, &self.config)?;
            let prepared = Arc::new(self.compile(&graph, request, self.config.optimizes, gpu)?);
            let mut cache = self.prepared.write();
            let overflow =
                (cache.len() >= MAX_CACHED_REQUESTS).then(|| std::mem::take(&mut *cache));
            let outdated = cache.insert(hash, prepared.clone());
            // Freeing plans takes time, so the lock goes first.
            drop((cache, overflow, outdated));
            Ok(prepared)
        };
        known().map_or_else(|| self.lowering.with(&hash, || known().map_or_else(make, Ok)), Ok)
    }

    fn compile(
        &self,
        graph: &Graph,
        request: &RunRequest,
        optimizes: bool,
        gpu: Option<usize>,
    ) -> Result<Prepared> {
        let (ir, compiler) = self.lower(graph, request, Extent::Request, optimizes)?;
        Ok(Prepared {
            program: Program::new(ir),
            compiler,
            graph_version: graph.versions().producer,
            edit_count: graph.edit_count(),
            gpu,
            feeds: request.feeds.to_vec(),
            fetches: request.fetches.to_vec(),
            targets: request.targets.to_vec(),
        })
    }

    /// The request's IR, and a compiler for the functions that it calls.
    fn lower(
        &self,
        graph: &Graph,
        request: &RunRequest,
        extent: Extent,
        optimizes: bool,
    ) -> Result<(Ir, Compiler)> {
        check(graph, request)?;
        let source = Source {
            nodes: graph.nodes(),
            feeds: request.feeds.to_vec(),
            fetches: request.fetches.to_vec(),
            targets: request.targets.to_vec(),
            extent,
        };
        let rewritten =
            apply_graph_optimizer(&source, graph.library(), registry(), graph.versions().producer)?;
        // A plugin's optimiser would be shown the nodes of the new functions a second time.
        let structure = || {
            functionalize(
                graph.nodes(),
                request.feeds,
                request.fetches,
                request.targets,
                graph.library(),
            )
        };
        let structured = (optimizes && !has_graph_optimizer()).then(structure).flatten();
        let (source, library) = match (&rewritten, &structured) {
            (Some(rewritten), _) => (rewritten.source(), rewritten.graph.library()),
            (None, Some(structured)) => (Source::structured(structured), &structured.library),
            (None, None) => (source, graph.library()),
        };
        let settings = Settings {
            weights: self.weights.clone(),
            optimizes,
            precision: self.config.precision.clone()?,
            devices: self.devices.choices(),
        };
        Ok((
            lower(&source, library, registry())?,
            Compiler::with_settings(library.clone(), settings),
        ))
    }
}

/// Gives the memory that runs kept for reuse back to the program.
impl Drop for Session {
    fn drop(&mut self) {
        self.close();
        self.devices.cpus.iter().for_each(|cpu| cpu.resources().clear());
        ff_tensor::release_cached_memory();
    }
}

fn check(graph: &Graph, request: &RunRequest) -> Result<()> {
    let asks = !request.fetches.is_empty() || !request.targets.is_empty();
    require!(asks, "Must specify at least one target to fetch or execute.")?;
    request.targets.iter().try_for_each(|&target| graph.node(target).map(drop))?;
    request
        .feeds
        .iter()
        .chain(request.fetches)
        .try_for_each(|&output| graph.check_output(output).map(drop))?;
    let mut fed = HashSet::default();
    match request.feeds.iter().find(|&&feed| !fed.insert(feed)) {
        Some(feed) => Err(invalid!(
            "Endpoint \"{}:{}\" fed more than once.",
            graph.node(feed.node)?.name,
            feed.index
        )),
        None => Ok(()),
    }
}
