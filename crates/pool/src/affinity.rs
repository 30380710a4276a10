//! The CPUs that a pool's workers may run on.
//!
//! A new thread inherits those of the thread that starts it. Workers start at the first job,
//! perhaps from a request thread that is pinned to one core, so they are given those of the thread
//! that made the pool instead.

use ff_os::CpuSet;

use crate::fork;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Affinity {
    cpus: CpuSet,
    /// A forked child may have been given CPUs of its own.
    generation: u32,
}

impl Affinity {
    pub fn of_this_thread() -> Option<Affinity> {
        CpuSet::of_this_thread().map(|cpus| Affinity { cpus, generation: fork::generation() })
    }

    pub fn count(&self) -> usize {
        self.cpus.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn apply_to_this_thread(&self) {
        if self.generation == fork::generation() {
            self.cpus.apply_to_this_thread();
        }
    }

    #[cfg(all(test, target_os = "linux"))]
    pub fn only_first_cpu(mut self) -> Affinity {
        let words = &mut self.cpus.0;
        let first = words.iter().position(|&word| word != 0).unwrap();
        words[first] &= words[first].wrapping_neg();
        words[first + 1..].fill(0);
        self
    }
}
