//! The state that a context keeps for each thread, and can also reach from any other.

use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use ff_pool::fork::Mutex;

use super::kernel_cache::KernelCache;
use super::{Executor, PlacementPolicy};

/// What a context keeps for one thread.
#[derive(Default)]
pub struct ThreadState {
    /// Copies of the context's entries, so that threads update no reference count in common.
    pub kernels: KernelCache,
    pub executor: Option<Arc<Executor>>,
    pub policy: Option<PlacementPolicy>,
}

/// Aligned so that two threads' locks never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Slot(Mutex<ThreadState>);

struct Entry {
    owner: u64,
    owner_is_alive: Weak<dyn Any>,
    slot: Arc<Slot>,
}

thread_local!(static ENTRIES: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) });

/// A state ends with its thread or with this, whichever is first.
pub struct ThreadStates {
    id: u64,
    slots: Arc<Mutex<Vec<Weak<Slot>>>>,
}

impl ThreadStates {
    pub fn new() -> ThreadStates {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        ThreadStates { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), slots: Arc::default() }
    }

    /// No other has had it.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Locks the calling thread's state. `visit` must not call back into a context.
    #[inline]
    pub fn own<R>(&self, visit: impl FnOnce(&mut ThreadState) -> R) -> R {
        // A thread that is running its destructors has no storage left.
        if ENTRIES.try_with(|_| ()).is_err() {
            return visit(&mut ThreadState::default());
        }
        ENTRIES.with_borrow_mut(|entries| {
            let index = entries
                .iter()
                .position(|entry| entry.owner == self.id)
                .unwrap_or_else(|| self.enrol(entries));
            visit(&mut entries[index].slot.0.lock())
        })
    }

    #[cold]
    fn enrol(&self, entries: &mut Vec<Entry>) -> usize {
        let slot = Arc::<Slot>::default();
        let mut slots = self.slots.lock();
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        entries.retain(|entry| entry.owner_is_alive.strong_count() > 0);
        entries.push(Entry {
            owner: self.id,
            owner_is_alive: Arc::downgrade(&self.slots) as _,
            slot,
        });
        entries.len() - 1
    }

    /// Locks each thread's state in turn.
    pub fn each<R>(&self, visit: impl Fn(&mut ThreadState) -> R) -> Vec<R> {
        let slots: Vec<_> = self.slots.lock().iter().filter_map(Weak::upgrade).collect();
        slots.iter().map(|slot| visit(&mut slot.0.lock())).collect()
    }
}

impl Drop for ThreadStates {
    fn drop(&mut self) {
        self.each(std::mem::take);
    }
}
