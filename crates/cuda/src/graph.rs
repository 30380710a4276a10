//! Work that is captured from the stream as a CUDA graph, and launched with one call.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ff_tensor::Result;

use crate::api::{Driver, Owned};
use crate::card::{CAPTURE_MODE_RELAXED, Card, Stream};
use crate::pool::Block;
use crate::settings::SETTINGS;

/// It is dropped while its card is locked.
pub struct Graph {
    executable: Owned<Driver>,
    scratch: Scratch,
}

/// The memory of the tensors that came and went during a capture.
struct Scratch(&'static Card, Vec<Block>);

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Ok(stream) = self.0.lock() {
            self.1.drain(..).for_each(|block| stream.pool.borrow_mut().give_back(block));
        }
    }
}

impl Graph {
    pub fn scratch_bytes(&self) -> usize {
        self.scratch.1.iter().map(|block| block.size).sum()
    }

    /// # Safety
    /// The tensors that the captured work used, and did not free, are still alive.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        stream.expect_live("replay")?;
        // SAFETY: the graph owns its executable and scratch memory, and the caller keeps the other
        // tensors alive.
        Ok(unsafe { stream.driver.cuGraphLaunch(self.executable.raw, stream.raw) }?)
    }
}

impl Stream<'_> {
    /// During a capture, any thread's wait for the whole card fails. So by default there is none
    /// on a card that the program uses too.
    pub fn may_capture(&self) -> bool {
        SETTINGS.captures.unwrap_or(!self.is_shared.get())
    }

    /// Captures what `work` queues, in place of running it.
    pub fn capture<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(Graph, T)> {
        self.expect_live("record")?;
        let driver = self.driver;
        // SAFETY: the stream is ours and is not capturing.
        unsafe { driver.cuStreamBeginCapture_v2(self.raw, CAPTURE_MODE_RELAXED) }?;
        self.is_recording.set(true);
        self.pool.borrow_mut().begin_private();
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let scratch = Scratch(self.card, self.pool.borrow_mut().end_private());
        self.is_recording.set(false);
        // SAFETY: the stream is capturing, and each object is paired with its destructor.
        unsafe {
            let end = |out| driver.cuStreamEndCapture(self.raw, out);
            let graph = Owned::new(driver, end, Driver::cuGraphDestroy);
            let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
            let graph = graph?;
            let instantiate = |out| driver.cuGraphInstantiateWithFlags(out, graph.raw, 0);
            let executable = Owned::new(driver, instantiate, Driver::cuGraphExecDestroy)?;
            Ok((Graph { executable, scratch }, value))
        }
    }
}
