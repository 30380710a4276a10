//! Surviving `fork`. The child has only the thread that called it, so a lock that another thread
//! held would never be released. A fork therefore waits until no other thread holds a [`Deferral`],
//! as each of these locks does.
//!
//! They are for work that ends by itself, such as compiling, and not for waiting on a queue or a
//! peer.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::lock_api::{self, GuardNoSend, RawMutex, RawRwLock};

pub type Mutex<T> = lock_api::Mutex<Deferring<parking_lot::RawMutex>, T>;
pub type RwLock<T> = lock_api::RwLock<Deferring<parking_lot::RawRwLock>, T>;
pub type RwLockReadGuard<'a, T> =
    lock_api::RwLockReadGuard<'a, Deferring<parking_lot::RawRwLock>, T>;
pub type RwLockWriteGuard<'a, T> =
    lock_api::RwLockWriteGuard<'a, Deferring<parking_lot::RawRwLock>, T>;

/// A holder may be waiting for the forking thread, as in a plugin's callback. The fork then goes
/// ahead after this long.
const FORK_PATIENCE: Duration = Duration::from_secs(60);
/// A holder may be waiting for a thread that has stood back for the fork, so that one goes ahead
/// after this long.
const ENTRY_PATIENCE: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_micros(100);

/// No fork is under way.
const OPEN: u8 = 0;
/// A fork is waiting for the holders.
const DRAINING: u8 = 1;
/// A fork is counting the holders, or has found none.
const CLOSED: u8 = 2;

static PHASE: AtomicU8 = AtomicU8::new(OPEN);
/// Changes in the child of every `fork`. Never zero.
static GENERATION: AtomicU32 = AtomicU32::new(1);

/// How many threads hold a deferral. The count is spread over cache lines, so that threads do not
/// contend for it.
#[repr(align(128))]
struct Holders(AtomicUsize);

const SHARDS: usize = 64;
static HOLDERS: [Holders; SHARDS] = [const { Holders(AtomicUsize::new(0)) }; SHARDS];

struct Thread {
    /// Its deferrals, of which only the outermost is counted.
    depth: Cell<usize>,
    shard: Cell<Option<&'static Holders>>,
}

thread_local!(static THREAD: Thread = const {
    Thread { depth: Cell::new(0), shard: Cell::new(None) }
});

/// A number that differs in a child forked after this call. Unlike the process id, it costs no
/// system call.
#[inline]
pub fn generation() -> u32 {
    // Not a `Once`, which a fork could leave half done.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Relaxed) && !IS_WATCHING.swap(true, SeqCst) {
        // SAFETY: the child's handler only touches atomics and a plain thread-local.
        unsafe { ff_os::process::at_fork(before_fork, in_parent, in_child) };
    }
    GENERATION.load(Relaxed)
}

extern "C" fn before_fork() {
    while PHASE.compare_exchange(OPEN, CLOSED, SeqCst, SeqCst).is_err() {
        std::thread::sleep(POLL);
    }
    // The others may be waiting for what this thread holds.
    if THREAD.with(|thread| thread.depth.get() > 0) {
        return;
    }
    let start = Instant::now();
    while HOLDERS.iter().any(|holders| holders.0.load(SeqCst) > 0)
        && start.elapsed() < FORK_PATIENCE
    {
        PHASE.store(DRAINING, SeqCst);
        std::thread::sleep(POLL);
        PHASE.store(CLOSED, SeqCst);
    }
}

extern "C" fn in_parent() {
    PHASE.store(OPEN, SeqCst);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    HOLDERS.iter().for_each(|holders| holders.0.store(0, Relaxed));
    if let Some(own) = THREAD.with(|thread| thread.shard.get().filter(|_| thread.depth.get() > 0)) {
        own.0.store(1, Relaxed);
    }
    PHASE.store(OPEN, SeqCst);
}

#[inline]
fn enter() {
    THREAD.with(|thread| {
        if thread.depth.replace(thread.depth.get() + 1) == 0 {
            let holders = thread.shard.get().unwrap_or_else(|| assign_shard(thread));
            // Either the fork sees this count, or this thread sees the fork's phase.
            holders.0.fetch_add(1, SeqCst);
            if PHASE.load(SeqCst) != OPEN {
                stand_back(holders);
            }
        }
    });
}

#[cold]
fn assign_shard(thread: &Thread) -> &'static Holders {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    generation();
    let holders = &HOLDERS[NEXT.fetch_add(1, Relaxed) % SHARDS];
    thread.shard.set(Some(holders));
    holders
}

#[cold]
fn stand_back(holders: &Holders) {
    let start = Instant::now();
    loop {
        holders.0.fetch_sub(1, SeqCst);
        std::thread::sleep(POLL);
        holders.0.fetch_add(1, SeqCst);
        match PHASE.load(SeqCst) {
            OPEN => return,
            DRAINING if start.elapsed() > ENTRY_PATIENCE => return,
            _ => {}
        }
    }
}

#[inline]
fn leave() {
    THREAD.with(|thread| {
        if thread.depth.replace(thread.depth.get() - 1) == 1
            && let Some(holders) = thread.shard.get()
        {
            holders.0.fetch_sub(1, Release);
        }
    });
}

/// While it lives, another thread's `fork` waits.
#[must_use = "forks are deferred only until it is dropped"]
pub struct Deferral(PhantomData<*const ()>);

#[inline]
pub fn defer() -> Deferral {
    enter();
    Deferral(PhantomData)
}

impl Drop for Deferral {
    #[inline]
    fn drop(&mut self) {
        leave();
    }
}

/// A raw lock that defers forks while it is held or waited for.
pub struct Deferring<R>(R);

#[inline]
fn attempt(try_lock: impl FnOnce() -> bool) -> bool {
    enter();
    let is_locked = try_lock();
    if !is_locked {
        leave();
    }
    is_locked
}

// SAFETY: the inner lock does the excluding.
unsafe impl<R: RawMutex> RawMutex for Deferring<R> {
    const INIT: Self = Deferring(R::INIT);
    type GuardMarker = GuardNoSend;

    #[inline]
    fn lock(&self) {
        enter();
        self.0.lock();
    }

    fn try_lock(&self) -> bool {
        attempt(|| self.0.try_lock())
    }

    #[inline]
    unsafe fn unlock(&self) {
        // SAFETY: the caller holds this lock, and so the inner one.
        unsafe { self.0.unlock() };
        leave();
    }
}

// SAFETY: the inner lock does the excluding.
unsafe impl<R: RawRwLock> RawRwLock for Deferring<R> {
    const INIT: Self = Deferring(R::INIT);
    type GuardMarker = GuardNoSend;

    #[inline]
    fn lock_shared(&self) {
        enter();
        self.0.lock_shared();
    }

    fn try_lock_shared(&self) -> bool {
        attempt(|| self.0.try_lock_shared())
    }

    #[inline]
    unsafe fn unlock_shared(&self) {
        // SAFETY: the caller holds a share of this lock, and so of the inner one.
        unsafe { self.0.unlock_shared() };
        leave();
    }

    #[inline]
    fn lock_exclusive(&self) {
        enter();
        self.0.lock_exclusive();
    }

    fn try_lock_exclusive(&self) -> bool {
        attempt(|| self.0.try_lock_exclusive())
    }

    #[inline]
    unsafe fn unlock_exclusive(&self) {
        // SAFETY: the caller holds this lock, and so the inner one.
        unsafe { self.0.unlock_exclusive() };
        leave();
    }
}
