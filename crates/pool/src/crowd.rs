//! Tells when callers fill the CPUs by themselves, as those of a busy server do. Workers would
//! then only wait for a CPU, and keep the caller waiting for them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::fork;

/// A crowd is taken to last for so many jobs, since its callers are often between two.
const LINGERING_JOBS: u32 = 8;

thread_local!(static IS_IN_JOB: Cell<bool> = const { Cell::new(false) });

/// Says that this thread only ever runs tasks.
pub fn become_worker() {
    IS_IN_JOB.set(true);
}

#[repr(align(128))]
pub struct Crowd {
    /// The callers that are in a job, under the [`fork::generation`] that counted them.
    callers: AtomicU64,
    jobs_left: AtomicU32,
}

/// A caller's place in the count.
pub struct Place<'a> {
    crowd: &'a Crowd,
    pub is_crowded: bool,
}

impl Crowd {
    pub const fn new() -> Crowd {
        Crowd { callers: AtomicU64::new(0), jobs_left: AtomicU32::new(0) }
    }

    /// `None` for a job inside another, which brings no thread of its own.
    pub fn join(&self, cpus: usize) -> Option<Place<'_>> {
        if IS_IN_JOB.replace(true) {
            return None;
        }
        let process = u64::from(fork::generation());
        let joined = |word: u64| if word >> 32 == process { word + 1 } else { process << 32 | 1 };
        let (Ok(before) | Err(before)) =
            self.callers.fetch_update(Relaxed, Relaxed, |word| Some(joined(word)));
        let is_crowded = if joined(before) as u32 as usize >= cpus.max(2) {
            self.jobs_left.store(LINGERING_JOBS, Relaxed);
            true
        } else {
            self.jobs_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
        };
        Some(Place { crowd: self, is_crowded })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.crowd.callers.fetch_sub(1, Relaxed);
        IS_IN_JOB.set(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_is_as_many_callers_as_cpus_and_soon_forgotten() {
        let crowd = Crowd::new();
        let is_crowded = |cpus| crowd.join(cpus).map(|place| place.is_crowded);
        let elsewhere = |cpus| std::thread::scope(|s| s.spawn(|| is_crowded(cpus)).join().unwrap());
        let first = crowd.join(2).unwrap();
        assert!(!first.is_crowded);
        assert_eq!([is_crowded(2), elsewhere(3), elsewhere(2)], [None, Some(false), Some(true)]);
        drop(first);
        let later = (0..100).take_while(|_| is_crowded(2) == Some(true));
        assert_eq!(later.count(), LINGERING_JOBS as usize);
    }
}
