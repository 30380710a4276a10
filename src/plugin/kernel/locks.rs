//! The variables that a plugin's kernel has handles to, locked while it may write to their storage.
//!
//! The first use of any locks them all, in the order of their addresses, so two kernels cannot
//! deadlock whatever each asks for.

use std::sync::Arc;

use ff_framework::{Variable, VariableLock};
use ff_tensor::{ColdSort, Result, Tensor, status};
use parking_lot::Mutex;

use super::context::{for_reading, is_within_reach};

pub struct Variables {
    /// Empty, or a lock for each of `handles`, which are dropped later and keep the variables
    /// alive.
    held: Mutex<Vec<Held>>,
    handles: Vec<Tensor>,
}

// SAFETY: a lock of parking_lot may be released by another thread than took it.
unsafe impl Send for Variables {}
// SAFETY: the locks are behind a mutex, any thread may release them, and `handles` never changes.
unsafe impl Sync for Variables {}

struct Held {
    lock: VariableLock<'static>,
    /// Whether the plugin has been given the present storage to write to.
    is_lent: bool,
}

fn address(handle: &Tensor) -> Result<*const Variable> {
    Variable::of(handle).map(std::ptr::from_ref)
}

impl Variables {
    pub fn among(inputs: &[Tensor]) -> Variables {
        let mut handles: Vec<_> =
            inputs.iter().filter(|input| address(input).is_ok()).cloned().collect();
        handles.cold_sort_by_key(|handle| address(handle).ok());
        handles.dedup_by_key(|handle| address(handle).ok());
        Variables { held: Mutex::default(), handles }
    }

    fn with<T>(&self, handle: &Tensor, body: impl FnOnce(&mut Held) -> Result<T>) -> Result<T> {
        let wanted = Some(address(handle)?);
        let position = self.handles.binary_search_by_key(&wanted, |own| address(own).ok());
        let position = position
            .map_err(|_| status!(Internal, "the variable is not among the kernel's inputs"))?;
        let mut held = self.held.lock();
        if held.is_empty() {
            let lock =
                // SAFETY: `handles` keeps each variable where it is for longer than `held` has its
                // lock.
                |handle| Ok(Held { lock: unsafe { &*address(handle)? }.lock()?, is_lent: false });
            *held = self.handles.iter().map(lock).collect::<Result<_>>()?;
        }
        body(&mut held[position])
    }

    /// Fails unless `handle` is that of a variable.
    pub fn lock(&self, handle: &Tensor) -> Result<()> {
        self.with(handle, |_| Ok(()))
    }

    /// Shows the value, or the error for there being none, to `look`.
    pub fn inspect<T>(
        &self,
        handle: &Tensor,
        look: impl FnOnce(Result<&Tensor>) -> Result<T>,
    ) -> Result<T> {
        self.with(handle, |held| look(held.lock.value()))
    }

    /// Gives the variable another value or none, and returns the old one.
    pub fn replace(&self, handle: &Tensor, value: Option<Tensor>) -> Result<Option<Tensor>> {
        self.with(handle, |held| {
            held.is_lent = false;
            Ok(std::mem::replace(held.lock.edit(), value))
        })
    }

    /// The variable's own storage, to be written in place. If anything else holds it, it is first
    /// replaced by a `copy`.
    pub fn lend(
        &self,
        handle: &Tensor,
        copy: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let shared = self.with(handle, |held| {
            let value = held.lock.value()?;
            Ok((!(held.is_lent || value.is_exclusive() && is_within_reach(value)))
                .then(|| value.clone()))
        })?;
        let copy = shared.map(|value| copy(&for_reading(value)?)).transpose()?;
        self.with(handle, |held| {
            if !std::mem::replace(&mut held.is_lent, true) {
                let slot = held.lock.edit();
                *slot = copy.or(slot.take()).map(Tensor::export).transpose()?;
            }
            held.lock.value().cloned()
        })
    }

    /// Whatever the plugin writes from now on does not reach the variables.
    pub fn unlock(&self) {
        drop(std::mem::take(&mut *self.held.lock()));
    }
}

/// A share in the locks that the plugin owns.
pub struct Claim(pub Arc<Variables>);

/// The last claim unlocks the variables early, unless the plugin still has a tensor to write
/// through.
impl Drop for Claim {
    fn drop(&mut self) {
        let is_returned =
            |held: &Held| !held.is_lent || held.lock.value().is_ok_and(Tensor::is_exclusive);
        // The context has the other share.
        if Arc::strong_count(&self.0) <= 2 && self.0.held.lock().iter().all(is_returned) {
            self.0.unlock();
        }
    }
}
