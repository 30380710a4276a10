//! Running graphs.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ff_formats::saved_model::{MemoryModel, variables_prefix};
use ff_graph::{NodeId, Output};
use ff_runtime::{RunRequest, SessionConfig};
use ff_tensor::{Code, Status, require};

use crate::guard::guard;
use crate::{Graph, Options, Result, Tensor};

/// Runs a [`Graph`], and holds the values of its variables. Clones are the same session, and any
/// number of threads may run it at once.
#[derive(Clone)]
pub struct Session(Arc<State>);

struct State {
    engine: ff_runtime::Session,
    graph: Graph,
    threads: usize,
    source: Option<Source>,
}

/// The SavedModel that a session was loaded from.
#[derive(Clone)]
pub(crate) enum Source {
    Directory(PathBuf),
    /// Runs may read its assets.
    Memory(Arc<MemoryModel>),
}

impl Source {
    pub fn dir(&self) -> &Path {
        match self {
            Source::Directory(dir) => dir,
            Source::Memory(files) => files.dir(),
        }
    }
}

impl Session {
    /// A session with the default options.
    pub fn new(graph: &Graph) -> Result<Session> {
        Session::with_options(graph, &Options::new())
    }

    /// A session with the threads and the timeout of `options`.
    pub fn with_options(graph: &Graph, options: &Options) -> Result<Session> {
        guard(|| Ok(Session::open(graph.clone(), &options.session_config())))
    }

    pub(crate) fn open(graph: Graph, config: &SessionConfig) -> Session {
        Session::from_engine(ff_runtime::Session::new(graph.0.clone(), config), graph, config, None)
    }

    pub(crate) fn from_engine(
        engine: ff_runtime::Session,
        graph: Graph,
        config: &SessionConfig,
        source: Option<Source>,
    ) -> Session {
        Session(Arc::new(State { engine, graph, threads: config.thread_pool().threads(), source }))
    }

    /// The graph that it runs.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// How many threads compute, counting the caller's.
    pub fn threads(&self) -> usize {
        self.0.threads
    }

    /// Computes the tensors named by `fetches`, with each of `feeds` in place of the tensor that it
    /// names.
    pub fn run<'a>(
        &self,
        feeds: impl IntoIterator<Item = (&'a str, Tensor)>,
        fetches: &[&str],
    ) -> Result<Vec<Tensor>> {
        let (names, values): (Vec<_>, Vec<_>) = feeds.into_iter().unzip();
        self.callable(&names, fetches, &[])?.call(values)
    }

    /// Looks up the names of a run once, for calling many times. `targets` are nodes to run for
    /// their effects.
    ///
    /// ```
    /// use ferroflow::{DType, Graph, PartialShape, Session, Tensor};
    ///
    /// let graph = Graph::new();
    /// graph
    ///     .node("VarHandleOp", "v")
    ///     .attr("dtype", DType::I32)
    ///     .attr("shape", PartialShape::new(&[]))
    ///     .add()?;
    /// graph.placeholder("value", DType::I32, PartialShape::new(&[]))?;
    /// graph.node("AssignVariableOp", "assign").input("v").input("value").add()?;
    /// graph.node("ReadVariableOp", "read").input("v").attr("dtype", DType::I32).add()?;
    ///
    /// let session = Session::new(&graph)?;
    /// session.callable(&["value"], &[], &["assign"])?.call([Tensor::scalar(7)?])?;
    /// assert_eq!(session.run([], &["read"])?, [Tensor::scalar(7)?]);
    /// # Ok::<(), ferroflow::Error>(())
    /// ```
    pub fn callable(&self, feeds: &[&str], fetches: &[&str], targets: &[&str]) -> Result<Callable> {
        let graph = self.graph();
        guard(|| {
            Ok(Callable {
                session: self.clone(),
                feeds: graph.find_tensors(feeds)?,
                fetches: graph.find_tensors(fetches)?,
                targets: targets
                    .iter()
                    .map(|name| graph.find_node(name))
                    .collect::<Result<_, _>>()?,
            })
        })
    }

    /// Ends the runs in progress, and any later ones, with `Cancelled`.
    pub fn close(&self) -> Result<()> {
        guard(|| {
            self.0.engine.close();
            Ok(())
        })
    }

    /// Makes one run on the engine's session.
    pub(crate) fn compute(
        &self,
        run: impl FnOnce(&ff_runtime::Session) -> Result<Vec<ff_tensor::Tensor>, Status>,
    ) -> Result<Vec<Tensor>> {
        let results = guard(|| run(&self.0.engine).map_err(|error| self.explain(error)))?;
        Ok(results.into_iter().map(Tensor).collect())
    }

    /// A SavedModel copied without its variables loads, and fails only once a run reads one.
    fn explain(&self, error: Status) -> Status {
        match &self.0.source {
            Some(Source::Directory(dir))
                if error.code() == Code::FailedPrecondition
                    && variables_prefix(dir) == Ok(None) =>
            {
                error.context(format_args!(
                    "{} has no checkpoint, so its variables directory may not have been copied",
                    dir.display()
                ))
            }
            _ => error,
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Session")
            .field("graph", self.graph())
            .field("threads", &self.threads())
            .finish_non_exhaustive()
    }
}

/// A run whose names have been looked up, from [`Session::callable`]. It keeps its session alive.
#[derive(Clone, Debug)]
pub struct Callable {
    session: Session,
    feeds: Vec<Output>,
    fetches: Vec<Output>,
    targets: Vec<NodeId>,
}

impl Callable {
    /// Takes a value for each feed, and returns one for each fetch.
    pub fn call(&self, values: impl IntoIterator<Item = Tensor>) -> Result<Vec<Tensor>> {
        let values: Vec<_> = values.into_iter().map(|value| value.0).collect();
        let Callable { session, feeds, fetches, targets } = self;
        session.compute(|engine| {
            require!(
                values.len() == feeds.len(),
                "{} values were given for {} feeds",
                values.len(),
                feeds.len()
            )?;
            let values = values
                .into_iter()
                .map(|value| engine.resolve_feed(value))
                .collect::<Result<_, _>>()?;
            engine.run(&RunRequest { feeds, fetches, targets, ..RunRequest::default() }, values)
        })
    }
}
