//! Temporary folders that are removed even if the command is interrupted.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{env, fs, process, thread};

use ferroflow::{Error, Result};
use tempfile::TempDir;

use crate::system::Interrupts;

/// Every folder that has been made. Locked while one is removed or gains an entry.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn folders() -> MutexGuard<'static, Vec<PathBuf>> {
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove_when_interrupted() -> std::io::Result<()> {
    let interrupts = Interrupts::hold()?;
    let watch = move || {
        if let Ok(status) = interrupts.wait() {
            let folders = folders();
            folders.iter().for_each(|folder| drop(fs::remove_dir_all(folder)));
            process::exit(status);
        }
    };
    thread::Builder::new().spawn(watch).map(drop)
}

pub struct TempFolder(Option<TempDir>);

impl TempFolder {
    /// The first must be made before the process starts a thread.
    pub fn new() -> Result<TempFolder> {
        let failed = |error| Error::io(env::temp_dir(), &error);
        let mut folders = folders();
        if folders.is_empty() {
            remove_when_interrupted().map_err(failed)?;
        }
        let mut builder = tempfile::Builder::new();
        let dir = crate::system::private(builder.prefix("ferroflow-")).tempdir().map_err(failed)?;
        folders.push(dir.path().into());
        Ok(TempFolder(Some(dir)))
    }

    pub fn path(&self) -> &Path {
        self.0.as_ref().expect("only `drop` takes it").path()
    }

    /// Runs `create`, which adds entries, while the folder cannot be removed.
    pub fn add<T>(&self, create: impl FnOnce(&Path) -> T) -> T {
        let _held = folders();
        create(self.path())
    }
}

impl Drop for TempFolder {
    fn drop(&mut self) {
        let _held = folders();
        self.0 = None;
    }
}
