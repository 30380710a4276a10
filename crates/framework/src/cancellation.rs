//! How a long computation learns that it should stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ff_tensor::{Result, status};

/// The default never stops.
#[derive(Clone, Copy, Default)]
pub struct Cancellation<'a> {
    /// Raised by whoever closes the session or cancels the op.
    pub flag: Option<&'a AtomicBool>,
    pub deadline: Option<Instant>,
}

impl Cancellation<'_> {
    /// Loops and waits call this regularly.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.flag.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            return Err(status!(Cancelled, "the run was cancelled"));
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(status!(DeadlineExceeded, "the run timed out"));
        }
        Ok(())
    }
}
