//! What the plugins' kernels of one run share. A run stays on the thread that started it, so that is where this lives.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use ff_framework::{ResourceManager, plugin};
use ff_graph::GRAPH_DEF_VERSION;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Step>>> = const { RefCell::new(None) };
}

pub struct Step {
    /// Unique in the process.
    pub id: i64,
    pub graph_version: i32,
    /// `None` for a lone eager op, which shares its context's instead.
    pub resources: Option<ResourceManager>,
}

/// Ends a step when it is dropped, and holds the one that was current before.
pub(crate) struct Entered(Option<Arc<Step>>);

impl Step {
    fn new(graph_version: i32, resources: Option<ResourceManager>) -> Arc<Step> {
        static NEXT_ID: AtomicI64 = AtomicI64::new(1);
        Arc::new(Step { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), graph_version, resources })
    }

    /// The run of a session or function that this thread is in, or else a step for one op.
    pub fn current() -> Arc<Step> {
        let running = CURRENT.try_with(|current| current.borrow().clone()).ok().flatten();
        running.unwrap_or_else(|| Step::new(GRAPH_DEF_VERSION, None))
    }

    /// Starts a run, if there is any plugin to notice.
    #[inline]
    pub(crate) fn enter(graph_version: impl FnOnce() -> i32) -> Option<Entered> {
        let step = plugin::is_in_use().then(|| Step::new(graph_version(), Some(ResourceManager::new(""))))?;
        CURRENT.try_with(|current| Entered(current.replace(Some(step)))).ok()
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        CURRENT.replace(self.0.take());
    }
}
