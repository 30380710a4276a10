//! A fork-join thread pool for jobs as short as a few microseconds.

mod affinity;
mod crowd;
mod denormals;
pub mod fork;
mod shared_ptr;
#[cfg(test)]
mod tests;
mod workers;

use std::cell::UnsafeCell;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use affinity::Affinity;
use crowd::Crowd;
pub use denormals::FlushDenormals;
pub use shared_ptr::SharedPtr;
use workers::{MAX_TASKS, Workers};

/// The pool for work that is already inside a task.
pub static INLINE: ThreadPool = ThreadPool::new(1);

/// Larger requests get this many threads.
const MAX_THREADS: usize = 1024;
/// The least work worth a task, in simple operations on one element: a few microseconds.
const MIN_TASK_COST: usize = 1 << 15;
/// Several tasks per thread let the others make up for a slow one.
const TASKS_PER_THREAD: usize = 4;

/// Threads that start on first use, spin between jobs, and then park. The caller is one of them.
pub struct ThreadPool {
    threads: usize,
    /// Without one, the workers have that of the thread which runs the first job.
    affinity: Option<Affinity>,
    /// How many that allows.
    cpus: usize,
    crowd: Crowd,
    /// A lock: the [`fork::generation`] of the thread that is running a job, or zero. A fork
    /// therefore opens it.
    holder: AtomicU32,
    /// The workers, and the [`fork::generation`] that started them.
    workers: UnsafeCell<Option<(Workers, u32)>>,
}

// SAFETY: only the thread that holds `holder` touches `workers`.
unsafe impl Sync for ThreadPool {}
// A job's panic leaves the pool ready for the next.
impl UnwindSafe for ThreadPool {}
impl RefUnwindSafe for ThreadPool {}

impl ThreadPool {
    /// `threads` counts the caller, so with 1 (or 0) no thread ever starts.
    pub const fn new(threads: usize) -> ThreadPool {
        let threads = match threads {
            0 => 1,
            1..MAX_THREADS => threads,
            _ => MAX_THREADS,
        };
        ThreadPool {
            threads,
            affinity: None,
            cpus: usize::MAX,
            crowd: Crowd::new(),
            holder: AtomicU32::new(0),
            workers: UnsafeCell::new(None),
        }
    }

    /// Keeps the workers to the CPUs that this thread may use now.
    #[must_use]
    pub fn on_these_cpus(mut self) -> ThreadPool {
        self.affinity = Affinity::of_this_thread();
        self.cpus = self.affinity.map_or(usize::MAX, |affinity| affinity.count());
        self
    }

    /// Gives the workers' CPUs to a thread that would otherwise keep those of a pinned parent.
    pub fn adopt_this_thread(&self) {
        self.affinity.iter().for_each(Affinity::apply_to_this_thread);
    }

    /// Whether one can stand in for the other.
    pub fn is_like(&self, other: &ThreadPool) -> bool {
        (self.threads, self.affinity) == (other.threads, other.affinity)
    }

    /// Says that a run or an eager op has ended, so that idle workers need not stay awake for its
    /// next job.
    #[inline]
    pub fn rest() {
        workers::rest();
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `task` once with each of `0..tasks`, and returns when all have.
    ///
    /// While the pool is running another job, or there is a caller for each CPU, the calling thread
    /// does them all. A task's panic resumes here.
    #[inline]
    pub fn run(&self, tasks: usize, task: impl Fn(usize) + Sync) {
        self.run_dyn(tasks, &task);
    }

    fn run_dyn(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        struct Unlock<'a>(&'a AtomicU32);
        impl Drop for Unlock<'_> {
            fn drop(&mut self) {
                self.0.store(0, Release);
            }
        }

        if self.threads == 1 || !(2..=MAX_TASKS).contains(&tasks) {
            return (0..tasks).for_each(task);
        }
        let process = fork::generation();
        let place = self.crowd.join(self.cpus);
        if place.as_ref().is_some_and(|place| place.is_crowded)
            || self.holder.swap(process, Acquire) == process
        {
            return (0..tasks).for_each(task);
        }
        let _unlock = Unlock(&self.holder);
        // SAFETY: this thread holds the lock.
        let workers = unsafe { &mut *self.workers.get() };
        abandon_if_inherited(workers);
        let start = || (Workers::start(self.threads, self.affinity), process);
        workers.get_or_insert_with(start).0.run(tasks, task);
    }

    /// [`run`](Self::run) for tasks that can fail. The first error is kept.
    pub fn try_run<E: Send + Sync>(
        &self,
        tasks: usize,
        task: impl Fn(usize) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let failure = OnceLock::new();
        self.run(tasks, |index| _ = task(index).map_err(|error| failure.set(error)));
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Runs `count` jobs that could each use a pool: side by side if there are enough, and
    /// otherwise in turn.
    pub fn for_each_job<E: Send + Sync>(
        &self,
        count: usize,
        cost_per_job: usize,
        job: &(dyn Fn(usize, &ThreadPool) -> Result<(), E> + Sync),
    ) -> Result<(), E> {
        let shares_evenly =
            count.is_multiple_of(self.threads) || count >= self.threads * TASKS_PER_THREAD;
        if !shares_evenly && self.tasks_for(cost_per_job) >= self.threads {
            return (0..count).try_for_each(|index| job(index, self));
        }
        let tasks = self.tasks_for(count.saturating_mul(cost_per_job)).min(count);
        self.try_run(tasks, |task| {
            share(count, tasks, task).try_for_each(|index| job(index, &INLINE))
        })
    }

    /// How many tasks to cut a job into, given its cost in simple operations on one element. 1 for
    /// a small job.
    #[inline]
    pub fn tasks_for(&self, cost: usize) -> usize {
        let tasks = (cost / MIN_TASK_COST).clamp(1, self.threads * TASKS_PER_THREAD);
        match self.threads {
            1 => 1,
            threads if tasks > threads => tasks - tasks % threads,
            _ => tasks,
        }
    }

    /// Calls `task(chunk_index, chunk)` on each of `out.chunks_mut(chunk_len)`.
    #[inline]
    pub fn for_each_chunk<T: Send>(
        &self,
        out: &mut [T],
        chunk_len: usize,
        task: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let len = out.len();
        let chunk_len = chunk_len.max(1);
        let base = SharedPtr(out.as_mut_ptr());
        self.run(len.div_ceil(chunk_len), |index| {
            let start = index * chunk_len;
            // SAFETY: each index comes once, so the chunks are disjoint, and they lie inside `out`.
            task(index, unsafe {
                std::slice::from_raw_parts_mut(base.get().add(start), chunk_len.min(len - start))
            });
        });
    }

    /// Calls `task(first_row, rows)` on runs of whole rows that cover `out`: just one, on this
    /// thread, for small work.
    ///
    /// `cost_per_row` counts simple operations on one element: `row_len` for an addition, ten times
    /// that for `exp`.
    #[inline]
    pub fn for_rows<T: Send>(
        &self,
        out: &mut [T],
        row_len: usize,
        cost_per_row: usize,
        task: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let rows_per_task = self.rows_per_task(out.len(), row_len, cost_per_row);
        self.for_each_chunk(out, rows_per_task * row_len, |index, rows| {
            task(index * rows_per_task, rows)
        });
    }

    /// [`for_each_chunk`](Self::for_each_chunk) for tasks that can fail. All of them run, and one
    /// error is kept.
    #[inline]
    pub fn try_for_each_chunk<T: Send, E: Send + Sync>(
        &self,
        out: &mut [T],
        chunk_len: usize,
        task: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let failure = OnceLock::new();
        self.for_each_chunk(out, chunk_len, |index, chunk| {
            _ = task(index, chunk).map_err(|error| failure.set(error))
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// [`for_rows`](Self::for_rows) for tasks that can fail. All of them run, and one error is
    /// kept.
    #[inline]
    pub fn try_for_rows<T: Send, E: Send + Sync>(
        &self,
        out: &mut [T],
        row_len: usize,
        cost_per_row: usize,
        task: impl Fn(usize, &mut [T]) -> Result<(), E> + Sync,
    ) -> Result<(), E> {
        let rows_per_task = self.rows_per_task(out.len(), row_len, cost_per_row);
        self.try_for_each_chunk(out, rows_per_task * row_len, |index, rows| {
            task(index * rows_per_task, rows)
        })
    }

    fn rows_per_task(&self, len: usize, row_len: usize, cost_per_row: usize) -> usize {
        let rows = len.div_ceil(row_len.max(1));
        rows.div_ceil(self.tasks_for(rows.saturating_mul(cost_per_row)))
    }
}

/// Part `index` of `0..len` cut into `parts` nearly equal parts.
#[inline]
pub fn share(len: usize, parts: usize, index: usize) -> Range<usize> {
    let each = len / parts;
    let longer = len % parts;
    index * each + index.min(longer)..(index + 1) * each + (index + 1).min(longer)
}

/// Leaks workers that a fork left without their threads: joining them would never return.
fn abandon_if_inherited(workers: &mut Option<(Workers, u32)>) {
    std::mem::forget(workers.take_if(|(_, process)| *process != fork::generation()));
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        abandon_if_inherited(self.workers.get_mut());
    }
}

impl std::fmt::Debug for ThreadPool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "ThreadPool({})", self.threads)
    }
}
