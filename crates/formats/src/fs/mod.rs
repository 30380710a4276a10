//! The one layer that all file access goes through.
//!
//! A path's scheme (`scheme://...`) picks its [`FileSystem`]. Paths are taken literally: nothing is a pattern. Errors
//! have TensorFlow's codes and name the path.

mod local;
mod schemes;
mod staged;
mod tree;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ff_tensor::{Code, Result, status, try_vec};

pub use local::io_status;
pub use schemes::{of, path_in_system, register, scheme};
pub use staged::StagedFile;
pub use tree::{Leftovers, remove_tree};

/// What a path leads to.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub len: u64,
    pub is_dir: bool,
}

/// A [`Stat`], with the time of the last change in nanoseconds since 1970.
#[derive(Clone, Copy, Debug)]
pub struct DatedStat {
    pub stat: Stat,
    pub modified: i64,
}

/// An open file that several threads may read at once.
pub trait ReadableFile: Send + Sync {
    /// The length in bytes when the file was opened.
    fn size(&self) -> u64;
    /// Fills `buffer` from `offset`. Reaching the end first is OutOfRange.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
}

/// A file being written at its end. Dropping it closes it, with no word of any failure.
pub trait WritableFile: Send {
    fn append(&mut self, bytes: &[u8]) -> Result<()>;
    /// Hands buffered bytes to the file system, so that a failure to store them is seen.
    fn flush(&mut self) -> Result<()>;
    /// Flushes, and waits until the bytes are in lasting storage.
    fn sync(&mut self) -> Result<()>;
    /// Ends the writing. Some file systems store nothing until then.
    fn close(self: Box<Self>) -> Result<()>;
}

/// The operations behind one scheme. Each receives the whole path, scheme included.
pub trait FileSystem: Send + Sync {
    fn stat(&self, path: &Path) -> Result<Stat>;
    fn dated_stat(&self, path: &Path) -> Result<DatedStat>;
    /// The bare names in a directory, in no particular order.
    fn children(&self, dir: &Path) -> Result<Vec<OsString>>;
    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>>;
    /// Creates the file, or empties it.
    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>>;
    /// Creates the file, or keeps what it holds.
    fn append_to(&self, path: &Path) -> Result<Box<dyn WritableFile>>;
    /// Replaces `to`, in one step if the file system can.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    fn remove_file(&self, path: &Path) -> Result<()>;
    /// Creates one directory, whose parent must exist.
    fn create_dir(&self, path: &Path) -> Result<()>;
    /// Creates a directory and its missing parents. It may exist already.
    fn create_dir_all(&self, path: &Path) -> Result<()>;
    /// Removes an empty directory.
    fn remove_dir(&self, path: &Path) -> Result<()>;
    /// Removes a file, or as much of a directory as it can. The error is the first that it met.
    fn remove_all(&self, path: &Path, leftovers: &mut Leftovers) -> Result<()>;
    /// Gives a file a second name, which must be free.
    fn link(&self, _from: &Path, to: &Path) -> Result<()> {
        Err(status!(Unimplemented, "the file system of {} has no links", to.display()))
    }
    /// Waits until a closed file's bytes, or a directory's names, would outlast a power cut.
    fn sync(&self, _path: &Path) -> Result<()> {
        Ok(())
    }
}

/// The path that a string tensor or a C string holds.
pub fn path_from_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// `path` with `suffix` added to its last component.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// What `path` leads to, or None if nothing is there. Any other failure, such as a denied permission, is an error.
pub fn find(path: &Path) -> Result<Option<Stat>> {
    match of(path)?.stat(path) {
        Ok(stat) => Ok(Some(stat)),
        // FailedPrecondition: the path goes through a file.
        Err(error) if matches!(error.code(), Code::NotFound | Code::FailedPrecondition) => Ok(None),
        Err(error) => Err(error),
    }
}

/// A whole file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_start(path, u64::MAX)
}

/// The first `limit` bytes of a file, or all of a shorter one.
pub fn read_start(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = of(path)?.open(path)?;
    let mut bytes = buffer(file.size().min(limit), path)?;
    file.read_at(0, &mut bytes)?;
    Ok(bytes)
}

/// Room for `len` bytes of the file at `path`.
pub(crate) fn buffer(len: u64, path: &Path) -> Result<Vec<u8>> {
    try_vec(0, usize::try_from(len).unwrap_or(usize::MAX)).map_err(|error| error.context(path.display()))
}

/// Writes a whole file in place, creating its directory if need be. [`StagedFile`] replaces one atomically.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let system = of(path)?;
    if let Some(dir) = parent(path)
        && find(dir)?.is_none()
    {
        system.create_dir_all(dir)?;
    }
    let mut file = system.create(path)?;
    file.append(bytes)?;
    file.close()
}

/// The directory that `path` names, if it names one.
pub fn parent(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let root = bytes.len() - path_in_system(path).as_os_str().len();
    let end = bytes[root..].iter().rposition(|&byte| byte == b'/')?;
    Some(path_from_bytes(&bytes[..root + end.max(1)]))
}
