//! Locks between the threads and processes that write to one path.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use ff_os::lock::{self, is_at};
use ff_pool::fork;

use super::local::native;
use super::staged::MARK;
use super::with_suffix;

const FIRST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// The locks between threads, chosen by a path's last component, which does not depend on how the
/// path is spelt. Each holds zero, or the fork generation of its holder, so a fork opens them all.
static THREAD_LOCKS: [AtomicU32; 64] = [const { AtomicU32::new(0) }; 64];

/// The sole right to put files in place at some paths. A thread has one turn at a time.
///
/// On a plugin's file system, or one without locks, it excludes only the threads of this process.
#[derive(Default)]
pub struct Turn {
    thread_locks: Vec<&'static AtomicU32>,
    lock_files: Vec<(PathBuf, File)>,
}

impl Turn {
    /// It waits with nothing held, so two that want the same paths in another order cannot
    /// deadlock.
    pub fn take(paths: &[&Path]) -> Turn {
        let mut pause = FIRST_PAUSE;
        loop {
            let mut turn = Turn::default();
            if paths.iter().all(|path| turn.exclude_threads(path) && turn.exclude_processes(path)) {
                return turn;
            }
            drop(turn);
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn exclude_threads(&mut self, path: &Path) -> bool {
        let name = ff_os::path::last_name(path);
        let lock = &THREAD_LOCKS[crc32c::crc32c(name) as usize % THREAD_LOCKS.len()];
        if self.thread_locks.iter().any(|&held| std::ptr::eq(held, lock)) {
            return true;
        }
        let own = fork::generation();
        let is_taken =
            lock.fetch_update(Acquire, Relaxed, |holder| (holder != own).then_some(own)).is_ok();
        self.thread_locks.extend(is_taken.then_some(lock));
        is_taken
    }

    fn exclude_processes(&mut self, path: &Path) -> bool {
        let Ok(path) = native(&with_suffix(path, MARK)).map(PathBuf::from) else { return true };
        // The same path may be given twice, under two spellings.
        let mut held = self.lock_files.iter().filter_map(|(other, _)| other.canonicalize().ok());
        if held.any(|other| path.canonicalize().is_ok_and(|own| own == other)) {
            return true;
        }
        // If the lock file cannot be made, then nor can the files that matter, whose errors say
        // more.
        let Ok(file) = lock::open(&path) else { return true };
        if let Ok(false) = lock::try_lock(&file) {
            return false;
        }
        // The last holder may have removed the file since it was opened here.
        let is_current = is_at(&file, &path);
        self.lock_files.extend(is_current.then_some((path, file)));
        is_current
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        for (path, file) in self.lock_files.drain(..) {
            // Without locks, another process's file may have the name by now.
            if is_at(&file, &path) {
                // A lock file that stays behind is used again.
                let _ = std::fs::remove_file(path);
            }
        }
        self.thread_locks.iter().for_each(|lock| lock.store(0, Release));
    }
}

/// Shows other processes that this one is writing a file, until it closes any descriptor of that
/// file.
pub(super) fn claim(path: &Path) -> Option<File> {
    let file = File::options().write(true).open(native(path).ok()?).ok()?;
    lock::try_lock(&file).ok()?.then_some(file)
}

/// Whether another process has claimed the file, if that can be told. This one must not have.
pub(super) fn is_claimed(path: &Path) -> Option<bool> {
    lock::is_locked(File::open(native(path).ok()?).ok()?).ok()
}
