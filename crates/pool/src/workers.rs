//! The worker threads of a pool, and how tasks reach them.
//!
//! A job's tasks are dealt in contiguous ranges, one per thread and always in the same order, so a
//! thread meets the rows that it wrote in the layer before. A thread takes from the front of its
//! own range and then from the back of the others', so the caller never waits for a worker that has
//! not started.

use std::any::Any;
use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Affinity;
use crate::FlushDenormals;

/// How long an idle thread stays awake: longer than the gaps between a model's parallel layers.
const SPIN_TIME: Duration = Duration::from_millis(2);
/// The same once a run has ended: longer than a busy caller takes to start the next.
const SPIN_TIME_AT_REST: Duration = Duration::from_micros(50);
/// Polls between two offers of the core to another thread; some tens of microseconds.
const POLLS_PER_YIELD: u32 = 1024;
/// How often a caller that has stopped spinning looks whether the last task has ended.
const NAP: Duration = Duration::from_micros(50);

/// Set by each job, and cleared by [`rest`]. If runs overlap, the end of one only costs the other a
/// wake-up.
static IS_MID_RUN: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn rest() {
    // A run that had no job writes to no shared cache line.
    if IS_MID_RUN.load(Relaxed) {
        IS_MID_RUN.store(false, Relaxed);
    }
}

/// The most tasks in a job: a range's two ends share a word.
pub const MAX_TASKS: usize = u32::MAX as usize;

type Job<'a> = dyn Fn(usize) + Sync + 'a;

/// One thread's share of the job, on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct TaskRange {
    /// The unclaimed tasks: the first in the low half, one past the last in the high half.
    unclaimed: AtomicU64,
    /// Written only between jobs, and read only by a thread that has claimed a task.
    job: UnsafeCell<Option<&'static Job<'static>>>,
    parked: AtomicBool,
}

// SAFETY: `unclaimed` and `Shared::unfinished` order every access to `job`, as its comment says.
unsafe impl Sync for TaskRange {}

impl TaskRange {
    fn has_tasks(&self) -> bool {
        let word = self.unclaimed.load(SeqCst);
        (word as u32) < (word >> 32) as u32
    }

    fn claim(&self, from_front: bool) -> Option<usize> {
        let shrink = |word: u64| {
            ((word as u32) < (word >> 32) as u32)
                .then(|| if from_front { word + 1 } else { word - (1 << 32) })
        };
        let word = self.unclaimed.fetch_update(Acquire, Relaxed, shrink).ok()?;
        Some(if from_front { word as u32 as usize } else { (word >> 32) as usize - 1 })
    }
}

#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

/// What the threads share.
struct Shared {
    ranges: Box<[TaskRange]>,
    unfinished: Counter,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    panicked: AtomicBool,
    closing: AtomicBool,
}

impl Shared {
    /// Runs tasks until none is unclaimed.
    fn drain(&self, me: usize) {
        let mut finished = 0;
        for owner in (me..self.ranges.len()).chain(0..me) {
            let range = &self.ranges[owner];
            while let Some(task) = range.claim(owner == me) {
                // SAFETY: the job was written before its tasks, and stays alive until this one is
                // counted below.
                let job = unsafe { *range.job.get() };
                if let Err(payload) = catch_unwind(AssertUnwindSafe(|| job.map(|job| job(task)))) {
                    self.panic
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .get_or_insert(payload);
                    self.panicked.store(true, Relaxed);
                }
                finished += 1;
            }
        }
        if finished > 0 {
            self.unfinished.0.fetch_sub(finished, Release);
        }
    }

    fn serve(&self, me: usize) {
        let _mode = FlushDenormals::new();
        crate::crowd::become_worker();
        let range = &self.ranges[me];
        let wanted = || range.has_tasks() || self.closing.load(SeqCst);
        while !self.closing.load(SeqCst) {
            if spin_until(wanted) {
                self.drain(me);
                continue;
            }
            range.parked.store(true, SeqCst);
            if !wanted() {
                thread::park();
            }
            range.parked.store(false, SeqCst);
        }
    }
}

/// Whether `ready` came true within the time for spinning.
fn spin_until(ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    let mut rest_began = None;
    loop {
        for _ in 0..POLLS_PER_YIELD {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        let now = Instant::now();
        let is_mid_run = IS_MID_RUN.load(Relaxed);
        rest_began = rest_began.or(Some(now)).filter(|_| !is_mid_run);
        let has_rested = rest_began.is_some_and(|began| now - began > SPIN_TIME_AT_REST);
        if has_rested || now - *start.get_or_insert(now) > SPIN_TIME {
            return false;
        }
        thread::yield_now();
    }
}

pub struct Workers {
    shared: Arc<Shared>,
    /// The owners of ranges 1 and up. Ranges whose thread could not start are emptied by stealing.
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    pub fn start(threads: usize, affinity: Option<Affinity>) -> Workers {
        let shared = Arc::new(Shared {
            ranges: (0..threads).map(|_| TaskRange::default()).collect(),
            unfinished: Counter::default(),
            panic: Mutex::new(None),
            panicked: AtomicBool::new(false),
            closing: AtomicBool::new(false),
        });
        let spawn = |me| {
            let shared = Arc::clone(&shared);
            let work = move || {
                affinity.inspect(Affinity::apply_to_this_thread);
                shared.serve(me);
            };
            thread::Builder::new().name(format!("ferroflow-{me}")).spawn(work).ok()
        };
        let threads = (1..threads).map_while(spawn).collect();
        Workers { shared, threads }
    }

    /// Runs `job(0..tasks)`, and returns when every task has. `tasks` is at most [`MAX_TASKS`].
    pub fn run(&mut self, tasks: usize, job: &Job) {
        let shared = &*self.shared;
        // SAFETY: only the lifetime changes, and this function outlasts every call of the job.
        let job = unsafe { std::mem::transmute::<&Job, &'static Job<'static>>(job) };
        shared.unfinished.0.store(tasks, Relaxed);
        if !IS_MID_RUN.load(Relaxed) {
            IS_MID_RUN.store(true, Relaxed);
        }
        let shares = shared.ranges.len().min(tasks);
        let boundary = |share: usize| (share as u64 * tasks as u64).div_ceil(shares as u64);
        // The caller's run comes last, so that an early worker cannot steal it.
        for owner in (0..shares).rev() {
            let range = &shared.ranges[owner];
            // SAFETY: the last job has ended and the run is empty, so nobody is reading.
            unsafe { *range.job.get() = Some(job) };
            range.unclaimed.store(boundary(owner) | boundary(owner + 1) << 32, SeqCst);
            if range.parked.load(SeqCst) {
                self.threads[owner - 1].thread().unpark();
            }
        }
        shared.drain(0);
        let finished = || shared.unfinished.0.load(Acquire) == 0;
        if !spin_until(finished) {
            while !finished() {
                thread::sleep(NAP);
            }
        }
        if shared.panicked.load(Relaxed) {
            shared.panicked.store(false, Relaxed);
            let payload = shared.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(payload) = payload {
                resume_unwind(payload);
            }
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.shared.closing.store(true, SeqCst);
        self.threads.iter().for_each(|worker| worker.thread().unpark());
        for worker in self.threads.drain(..) {
            // Workers catch their tasks' panics, so there is nothing to report.
            let _ = worker.join();
        }
    }
}
