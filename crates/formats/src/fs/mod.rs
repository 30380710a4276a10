//! The one layer that all file access goes through.
//!
//! A path's scheme (`scheme://...`) picks its [`FileSystem`]. Paths are taken literally: nothing is a pattern. Errors
//! have TensorFlow's codes and name the path.

mod local;
mod staged;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ff_tensor::{Code, Result, status, try_vec};

pub use local::io_status;
pub use staged::StagedFile;

/// What a path leads to.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub len: u64,
    pub is_dir: bool,
}

/// An open file that several threads may read at once.
pub trait ReadableFile: Send + Sync {
    /// The length in bytes when the file was opened.
    fn size(&self) -> u64;
    /// Fills `buffer` from `offset`. Reaching the end first is OutOfRange.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
}

/// A file being written from its start.
pub trait WritableFile: Send {
    fn append(&mut self, bytes: &[u8]) -> Result<()>;
    /// Hands buffered bytes to the file system, so that a failure to store them is seen.
    fn flush(&mut self) -> Result<()>;
}

/// The operations behind one scheme. Each receives the whole path, scheme included.
pub trait FileSystem: Send + Sync {
    fn stat(&self, path: &Path) -> Result<Stat>;
    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>>;
    /// Creates the file, or empties it.
    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>>;
    /// Replaces `to` in one step.
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    fn remove_file(&self, path: &Path) -> Result<()>;
    /// Creates one directory, whose parent must exist.
    fn create_dir(&self, path: &Path) -> Result<()>;
    /// Creates a directory and its missing parents. It may exist already.
    fn create_dir_all(&self, path: &Path) -> Result<()>;
    /// Removes an empty directory.
    fn remove_dir(&self, path: &Path) -> Result<()>;
    /// Gives a file a second name, which must be free.
    fn link(&self, _from: &Path, to: &Path) -> Result<()> {
        Err(status!(Unimplemented, "the file system of {} has no links", to.display()))
    }
    /// Waits until a closed file's bytes, or a directory's names, would outlast a power cut.
    fn sync(&self, _path: &Path) -> Result<()> {
        Ok(())
    }
}

/// The file system that serves `path`.
pub fn of(path: &Path) -> Result<&'static dyn FileSystem> {
    match split_scheme(path) {
        #[cfg(test)]
        Some(("faulty", _)) => Ok(&crate::tests::faulty::Faulty),
        None | Some(("file", _)) => Ok(&local::LocalFileSystem),
        Some((scheme, _)) => {
            Err(status!(Unimplemented, "File system scheme '{scheme}' not implemented (file: '{}')", path.display()))
        }
    }
}

/// The scheme, and what follows its `://`.
fn split_scheme(path: &Path) -> Option<(&str, &[u8])> {
    let bytes = path.as_os_str().as_bytes();
    let (scheme, rest) = bytes.split_at(bytes.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'.')?);
    let rest = rest.strip_prefix(b"://").filter(|_| scheme.first().is_some_and(u8::is_ascii_alphabetic))?;
    Some((str::from_utf8(scheme).ok()?, rest))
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
    file.flush()
}

/// The directory that `path` names, if it names one.
pub fn parent(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let end = bytes.iter().rposition(|&byte| byte == b'/')?;
    Some(path_from_bytes(&bytes[..end.max(1)]))
}
