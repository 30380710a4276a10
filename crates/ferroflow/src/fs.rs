//! Files, as the engine reads and writes them: a path may be a `file://` or `ram://` URI, and an
//! error names it.
//!
//! ```
//! use ferroflow::fs::{self, StagedFile};
//!
//! let dir = tempfile::tempdir()?;
//! let path = dir.path().join("results/today");
//! fs::write(&path, b"old")?;
//! let staged = StagedFile::new(&path, b"new")?;
//! assert_eq!(fs::read(&path)?, b"old");
//! staged.commit()?;
//! assert_eq!(fs::read(&path)?, b"new");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::path::Path;

use ff_formats::fs;

use crate::Result;
use crate::guard::guard;

/// Reads a whole file.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    guard(|| fs::read(path))
}

/// Writes a whole file in place, creating its directory if need be.
pub fn write(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    guard(|| fs::write(path, bytes))
}

/// Creates a directory, and any of its parents that are missing.
pub fn create_dir_all(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    guard(|| fs::of(path)?.create_dir_all(path))
}

/// New contents for a file, which replace the old ones atomically. Dropping it leaves the file as
/// it was.
#[must_use = "the file does not change until `commit`"]
pub struct StagedFile(fs::StagedFile);

impl StagedFile {
    /// Writes `bytes` beside `path`.
    pub fn new(path: impl AsRef<Path>, bytes: &[u8]) -> Result<StagedFile> {
        let path = path.as_ref();
        guard(|| fs::StagedFile::with_contents(path, bytes)).map(StagedFile)
    }

    /// Puts the new contents in place.
    pub fn commit(self) -> Result<()> {
        guard(|| self.0.commit())
    }
}

impl fmt::Debug for StagedFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("StagedFile").finish_non_exhaustive()
    }
}
