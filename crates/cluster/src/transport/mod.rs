//! gRPC: the thread that owns the sockets, and the work that is handed to it or from it.

mod bind;
mod codec;
mod deadline;
mod listener;
mod peer;
mod socket;
mod tls;

use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use ff_framework::Cancellation;
use ff_pool::fork;
use ff_runtime::eager::CancellationManager;
use ff_tensor::{ColdSort, Result, Status, status};
use futures_util::StreamExt;
use futures_util::future::Either;
use futures_util::stream::FuturesUnordered;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;

pub use self::codec::{Outgoing, decode, outgoing};
pub use self::listener::Listener;
pub use self::peer::{Failure, Peer};
use self::socket::{Socket, Tcp};
pub use self::tls::Tls;
#[cfg(test)]
pub use self::{
    codec::{Frames, from_grpc},
    peer::Channel,
};

/// Ops that wait for each other each hold a thread, so the bound must be far above what a program
/// needs.
const MAX_COMPUTING_THREADS: usize = 4096;
/// Functions call each other recursively, so these threads get the stack of a main thread.
const COMPUTING_STACK: usize = 8 << 20;

/// HTTP/2's defaults would stop a tensor every 64 KiB, and cut it into pieces of 16.
const STREAM_WINDOW: u32 = 16 << 20;
const CONNECTION_WINDOW: u32 = 1 << 30;
const MAX_FRAME: u32 = 256 << 10;

/// A child lacks the network's thread and shares its sockets with the parent, so its calls would
/// never be answered.
pub fn refuse_after_fork() -> Result<()> {
    /// The generation that used a cluster first, or zero.
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let own = fork::generation();
    if OWNER.load(Relaxed) != own
        && OWNER.compare_exchange(0, own, Relaxed, Relaxed).is_err_and(|first| first != own)
    {
        return Err(status!(
            FailedPrecondition,
            "a cluster cannot be used after fork, since the parent had used one"
        ));
    }
    Ok(())
}

fn runtime() -> Result<&'static Handle> {
    static RUNTIME: LazyLock<std::io::Result<Handle>> = LazyLock::new(|| {
        let mut builder = Builder::new_current_thread();
        builder.enable_all().max_blocking_threads(MAX_COMPUTING_THREADS);
        let runtime =
            builder.thread_name("ff-worker").thread_stack_size(COMPUTING_STACK).build()?;
        let handle = runtime.handle().clone();
        let thread =
            std::thread::Builder::new().name("ff-network".into()).stack_size(COMPUTING_STACK);
        thread.spawn(move || runtime.block_on(std::future::pending::<()>())).map(|_| handle)
    });
    refuse_after_fork()?;
    RUNTIME
        .as_ref()
        .map_err(|error| status!(ResourceExhausted, "cannot start the network's thread: {error}"))
}

/// Work in progress, whose result any thread may await. Dropping it cancels the work.
#[must_use]
pub struct Job<T> {
    work: Result<JoinHandle<Result<T>>>,
    cancellation: Option<Arc<CancellationManager>>,
}

impl<T: Send + 'static> Job<T> {
    /// On the network's thread.
    pub fn spawn(work: impl Future<Output = Result<T>> + Send + 'static) -> Job<T> {
        Job::spawn_boxed(Box::pin(work))
    }

    fn spawn_boxed(work: Pin<Box<dyn Future<Output = Result<T>> + Send>>) -> Job<T> {
        Job { work: runtime().map(|runtime| runtime.spawn(work)), cancellation: None }
    }

    /// On a thread that may compute and block.
    pub fn compute(
        work: impl FnOnce(&Arc<CancellationManager>) -> Result<T> + Send + 'static,
    ) -> Job<T> {
        let cancellation = Arc::<CancellationManager>::default();
        let shared = cancellation.clone();
        let work: Box<dyn FnOnce() -> Result<T> + Send> = Box::new(move || work(&shared));
        Job {
            work: runtime().map(|runtime| runtime.spawn_blocking(work)),
            cancellation: Some(cancellation),
        }
    }

    /// Lets the work go on unwatched.
    pub fn detach(mut self) {
        (self.work, self.cancellation) = (Err(status!(Cancelled, "detached")), None);
    }

    /// Blocks, so it is not for the network's thread.
    pub fn wait(self) -> Result<T> {
        Cancellation::default().block_on(self)?
    }
}

impl<T> Future for Job<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<T>> {
        let work = self.work.as_mut().map_err(|error| error.clone())?;
        Pin::new(work).poll(cx).map(|outcome| {
            outcome.unwrap_or_else(|error| {
                Err(error.try_into_panic().map_or_else(
                    |_| status!(Cancelled, "the call was cancelled"),
                    Status::panicked,
                ))
            })
        })
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        self.work.iter().for_each(JoinHandle::abort);
        self.cancellation.iter().for_each(|cancellation| cancellation.cancel());
    }
}

/// The results in order, or the first failure, which cancels the rest.
pub async fn all<T>(jobs: Vec<Job<T>>) -> Result<Vec<T>> {
    let numbered =
        |(index, job): (usize, Job<T>)| async move { job.await.map(|result| (index, result)) };
    let mut running = jobs.into_iter().enumerate().map(numbered).collect::<FuturesUnordered<_>>();
    let mut results = vec![];
    while let Some(result) = running.next().await {
        results.push(result?);
    }
    results.cold_sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Waits for every job to end, however it does.
pub fn settle<T: Send + 'static>(jobs: Vec<Job<T>>) {
    jobs.into_iter().for_each(|job| drop(job.wait()));
}

/// Fails with `DeadlineExceeded`, saying that `who` did not answer. A call without a limit lasts
/// while its peer lives.
pub async fn within<T>(
    limit: Option<Duration>,
    who: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(limit) = limit else { return work.await };
    let outcome = tokio::time::timeout(limit, work).await;
    outcome
        .unwrap_or_else(|_| Err(status!(DeadlineExceeded, "{who} did not answer within {limit:?}")))
}

/// The result of whichever ends first.
pub async fn race<T>(a: impl Future<Output = T>, b: impl Future<Output = T>) -> T {
    match futures_util::future::select(std::pin::pin!(a), std::pin::pin!(b)).await {
        Either::Left((result, _)) | Either::Right((result, _)) => result,
    }
}

/// For contexts, steps, requests and incarnations, which must differ between processes. It is
/// positive as an `i64` too.
pub fn random_id() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::process::id()) >> 1 | 1
}
