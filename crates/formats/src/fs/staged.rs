//! Replacing a file in one step.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use ff_tensor::Result;

use super::{FileSystem, WritableFile};

/// A file written under a temporary name beside its target. Dropping it before [`commit`](Self::commit) removes it and
/// leaves the target as it was.
pub struct StagedFile {
    system: &'static dyn FileSystem,
    file: Option<Box<dyn WritableFile>>,
    temporary: PathBuf,
    target: PathBuf,
}

impl StagedFile {
    pub fn create(target: &Path) -> Result<Self> {
        let system = super::of(target)?;
        // A forked child inherits the hasher's keys, so the process id goes in too.
        let unique = RandomState::new().hash_one(std::process::id());
        let temporary = super::with_suffix(target, &format!(".tempstate{unique:016x}"));
        Ok(Self { system, file: Some(system.create(&temporary)?), temporary, target: target.into() })
    }

    /// A staged file that holds `bytes`, all stored.
    pub fn with_contents(target: &Path, bytes: &[u8]) -> Result<Self> {
        let mut staged = Self::create(target)?;
        staged.append(bytes)?;
        staged.close()?;
        Ok(staged)
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.as_mut().expect("a staged file is not written after it is closed").append(bytes)
    }

    /// Ends the writing, so that only the rename is left to fail.
    pub(crate) fn close(&mut self) -> Result<()> {
        self.file.take().map_or(Ok(()), |file| file.close())
    }

    /// Where the file is until it is committed.
    pub(crate) fn path(&self) -> &Path {
        &self.temporary
    }

    /// Puts the file in its target's place.
    pub fn commit(mut self) -> Result<()> {
        self.close()?;
        self.system.rename(&self.temporary, &self.target)?;
        self.temporary.clear();
        Ok(())
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        self.file = None;
        if !self.temporary.as_os_str().is_empty() {
            // The error that led here is the one worth reporting.
            let _ = self.system.remove_file(&self.temporary);
        }
    }
}
