//! Threads that make elements before they are asked for, also while no op is running.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use ff_framework::{Cancellation, Device, FunctionSnapshot, RunEnv, Signal, Waiters};
use ff_pool::{FlushDenormals, fork};
use ff_tensor::{Result, Status, status};

use crate::cursor::{Cursor, Outcomes};
use crate::dataset::Next;
use crate::iterator::Serving;

/// How long the end of a pass waits for a worker that cannot be cancelled, such as one that is
/// reading a pipe. That worker then ends by itself.
const PATIENCE: Duration = Duration::from_secs(2);

/// Some cursors, each in a lane with the elements that it has made ahead. A consumer that finds its
/// lane empty and unattended makes the element itself, so nothing depends on there being a thread.
pub struct Ahead(Arc<Shared>);

struct Shared {
    lanes: fork::Mutex<Lanes>,
    capacity: usize,
    max_workers: usize,
    /// Whether an element may wait for another op, so that a `fork` must not wait for it.
    may_wait: bool,
    end: Signal,
    home: Option<Home>,
}

/// What workers run functions with. The device may hold the iterator, and so is not held in turn.
struct Home {
    device: Weak<dyn Device>,
    functions: Arc<dyn FunctionSnapshot>,
    depth: usize,
}

#[derive(Default)]
struct Lanes {
    by_id: BTreeMap<usize, Lane>,
    /// The lanes that may have work, each at most once.
    offered: VecDeque<usize>,
    /// Work begins with a request, and stops for a checkpoint.
    is_started: bool,
    workers: usize,
    idle: Vec<Thread>,
    consumers: Waiters,
    generation: u32,
}

struct Lane {
    /// None while a thread is using it.
    cursor: Option<Cursor>,
    ready: Outcomes,
    is_offered: bool,
}

impl Lane {
    fn has_work(&self, capacity: usize) -> bool {
        let has_more = self.cursor.as_ref().is_some_and(|cursor| !cursor.is_finished());
        has_more && self.ready.len() < capacity
    }
}

impl Lanes {
    fn lane(&mut self, id: usize) -> &mut Lane {
        self.by_id.get_mut(&id).expect("only the consumer removes a lane")
    }

    /// Whether the lane has newly been put in line.
    fn offer(&mut self, id: usize, capacity: usize) -> bool {
        let is_started = self.is_started;
        let Some(lane) = self.by_id.get_mut(&id) else { return false };
        let is_new = is_started && !lane.is_offered && lane.has_work(capacity);
        if is_new {
            lane.is_offered = true;
            self.offered.push_back(id);
        }
        is_new
    }

    fn take_work(&mut self, capacity: usize) -> Option<(usize, Cursor)> {
        while let Some(id) = self.offered.pop_front() {
            let Some(lane) = self.by_id.get_mut(&id) else { continue };
            lane.is_offered = false;
            if self.is_started && lane.has_work(capacity) {
                return lane.cursor.take().map(|cursor| (id, cursor));
            }
        }
        None
    }

    /// A forked child has none of the workers, nor the cursors that they were using.
    fn notice_fork(&mut self) {
        if std::mem::replace(&mut self.generation, fork::generation()) == self.generation {
            return;
        }
        (self.workers, self.idle) = (0, Vec::new());
        for lane in self.by_id.values_mut().filter(|lane| lane.cursor.is_none()) {
            lane.cursor = Some(Cursor::default());
            lane.ready.push_back(Err(status!(
                FailedPrecondition,
                "the process forked while this iterator was waiting: initialise it again"
            )));
        }
    }
}

/// A cursor that the consumer is using. It goes back to its lane even after a panic.
struct Lent<'a> {
    ahead: &'a Ahead,
    id: usize,
    cursor: Cursor,
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        let mut lanes = self.ahead.0.lanes.lock();
        lanes.lane(self.id).cursor = Some(std::mem::take(&mut self.cursor));
        self.ahead.offer(&mut lanes, self.id);
    }
}

impl Ahead {
    /// Each lane holds up to `capacity` elements.
    pub fn new(env: &RunEnv, capacity: usize, max_workers: usize, may_wait: bool) -> Ahead {
        let home = env.device.downgrade().zip(env.functions.snapshot());
        Ahead(Arc::new(Shared {
            lanes: fork::Mutex::new(Lanes { generation: fork::generation(), ..Lanes::default() }),
            capacity,
            max_workers,
            may_wait,
            end: Signal::default(),
            home: home.map(|(device, functions)| Home { device, functions, depth: env.depth }),
        }))
    }

    /// `id` must not be in use.
    pub fn add(&mut self, id: usize, cursor: Cursor, ready: Outcomes) {
        let mut lanes = self.0.lanes.lock();
        let lane = Lane { cursor: Some(cursor), ready, is_offered: false };
        lanes.by_id.insert(id, lane);
        self.offer(&mut lanes, id);
    }

    /// A lane is removed at its end.
    pub fn next(&mut self, id: usize, env: &RunEnv) -> Next {
        let found = env.cancellation.wait(|| {
            let mut lanes = self.0.lanes.lock();
            lanes.notice_fork();
            let lane = lanes.lane(id);
            let found = match lane.ready.pop_front() {
                Some(outcome) => Some(Ok(outcome)),
                None => lane.cursor.take().map(Err),
            };
            if found.is_none() {
                lanes.consumers.add_this_thread();
            }
            if std::mem::replace(&mut lanes.is_started, true) {
                self.offer(&mut lanes, id);
            } else {
                let all: Vec<_> = lanes.by_id.keys().copied().collect();
                all.into_iter().for_each(|id| self.offer(&mut lanes, id));
            }
            Ok(found)
        })?;
        let element = match found {
            Ok(outcome) => Some(outcome?),
            Err(cursor) => Lent { ahead: self, id, cursor }.cursor.next(env)?,
        };
        if element.is_none() {
            self.0.lanes.lock().by_id.remove(&id);
        }
        Ok(element)
    }

    /// Stops all work until the next request, and waits until no worker is in the lane.
    pub fn with_lane(
        &mut self,
        id: usize,
        env: &RunEnv,
        body: impl FnOnce(&mut Cursor, &mut Outcomes) -> Result<()>,
    ) -> Result<()> {
        let (cursor, mut ready) = env.cancellation.wait(|| {
            let mut lanes = self.0.lanes.lock();
            lanes.notice_fork();
            lanes.consumers.add_this_thread();
            lanes.is_started = false;
            let lane = lanes.lane(id);
            Ok(lane.cursor.take().map(|cursor| (cursor, std::mem::take(&mut lane.ready))))
        })?;
        let mut lent = Lent { ahead: self, id, cursor };
        let outcome = body(&mut lent.cursor, &mut ready);
        self.0.lanes.lock().lane(id).ready = ready;
        outcome
    }

    /// Finds a worker for the lane, if it has work.
    fn offer(&self, lanes: &mut Lanes, id: usize) {
        if self.0.home.is_none() || !lanes.offer(id, self.0.capacity) {
            return;
        }
        if let Some(worker) = lanes.idle.pop() {
            worker.unpark();
        } else if lanes.workers < self.0.max_workers {
            let (shared, serving) = (self.0.clone(), Serving::inherited());
            let work = move || serving.during(|| shared.work());
            lanes.workers += usize::from(thread::Builder::new().spawn(work).is_ok());
        }
    }
}

impl Shared {
    fn work(&self) {
        let Some(home) = &self.home else { return };
        let _mode = FlushDenormals::new();
        home.device.upgrade().inspect(|device| device.pool().adopt_this_thread());
        let cancellation = Cancellation::on(&self.end);
        while let Some(device) = home.device.upgrade().filter(|_| !self.end.is_raised()) {
            let env = RunEnv::new(&*device, &*home.functions, &cancellation);
            let has_worked = self.make_one(&RunEnv { depth: home.depth, ..env });
            drop(device);
            if !has_worked {
                thread::park();
            }
        }
    }

    /// If there is nothing to make, the thread is listed as idle.
    fn make_one(&self, env: &RunEnv) -> bool {
        // A child can go on with the pass only if no cursor was in use when it was forked.
        let _deferral = (!self.may_wait).then(fork::defer);
        let mut lanes = self.lanes.lock();
        let this = thread::current();
        lanes.idle.retain(|idle| idle.id() != this.id());
        if self.end.is_raised() {
            return true;
        }
        let Some((id, mut cursor)) = lanes.take_work(self.capacity) else {
            lanes.idle.push(this);
            return false;
        };
        drop(lanes);
        let made = catch_unwind(AssertUnwindSafe(|| cursor.next(env)))
            .unwrap_or_else(|payload| Err(Status::panicked(payload)));
        let mut lanes = self.lanes.lock();
        if let Some(lane) = lanes.by_id.get_mut(&id) {
            lane.ready.extend(made.transpose());
            lane.cursor = Some(cursor);
            lanes.offer(id, self.capacity);
            lanes.consumers.wake_all();
        }
        true
    }
}

/// The cursors are dropped here and now, so that their files and caches are free for the next pass.
impl Drop for Ahead {
    fn drop(&mut self) {
        self.0.end.raise();
        let _ = Cancellation::default().within(Some(PATIENCE)).wait(|| {
            let mut lanes = self.0.lanes.lock();
            lanes.notice_fork();
            lanes.idle.drain(..).for_each(|worker| worker.unpark());
            lanes.consumers.add_this_thread();
            Ok(lanes.by_id.values().all(|lane| lane.cursor.is_some()).then_some(()))
        });
        let _lanes = std::mem::take(&mut self.0.lanes.lock().by_id);
    }
}
