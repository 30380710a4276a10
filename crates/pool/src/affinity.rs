//! The CPUs that a pool's workers may run on.
//!
//! A new thread inherits those of the thread that starts it. Workers start at the first job,
//! perhaps from a request thread that is pinned to one core, so they are given those of the thread
//! that made the pool instead.

use crate::fork;

const WORDS: usize = size_of::<libc::cpu_set_t>() / size_of::<u64>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Affinity {
    cpus: [u64; WORDS],
    /// A forked child may have been given CPUs of its own.
    generation: u32,
}

impl Affinity {
    /// `None` if the system cannot tell, as with more than 1,024 CPUs.
    pub fn of_this_thread() -> Option<Affinity> {
        let mut cpus = [0; WORDS];
        // SAFETY: the array is as large as the call is told, and as aligned as a `cpu_set_t`.
        let outcome =
            unsafe { libc::sched_getaffinity(0, size_of_val(&cpus), cpus.as_mut_ptr().cast()) };
        (outcome == 0).then(|| Affinity { cpus, generation: fork::generation() })
    }

    pub fn count(&self) -> usize {
        self.cpus.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// A refusal, as when the process has since been confined to other CPUs, leaves the thread
    /// those that it inherited.
    pub fn apply_to_this_thread(&self) {
        if self.generation == fork::generation() {
            // SAFETY: the array is as large as the call is told, as aligned as a `cpu_set_t`, and
            // only read.
            unsafe {
                libc::sched_setaffinity(0, size_of_val(&self.cpus), self.cpus.as_ptr().cast())
            };
        }
    }

    #[cfg(test)]
    pub fn only_first_cpu(mut self) -> Affinity {
        let word = self.cpus.iter().position(|&word| word != 0).unwrap();
        self.cpus[word] &= self.cpus[word].wrapping_neg();
        self.cpus[word + 1..].fill(0);
        self
    }
}
