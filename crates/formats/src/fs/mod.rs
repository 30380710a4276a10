//! The one layer that all file access goes through.
//!
//! A path's scheme (`scheme://...`) picks its [`FileSystem`]. Paths are taken literally: nothing is
//! a pattern. Errors have TensorFlow's codes and name the path.

mod local;
mod locks;
mod ram;
mod schemes;
mod staged;
mod tree;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use ff_os::file::emit;
pub use ff_os::path::from_bytes as path_from_bytes;
use ff_os::path::{directory_len, to_bytes};
use ff_tensor::{Code, Result, status, try_vec};
pub use local::io_status;
pub(crate) use locks::Turn;
pub(crate) use ram::put as put_in_ram;
pub use schemes::{of, path_in_system, register, scheme};
pub(crate) use staged::sweep;
pub use staged::{Append, StagedFile, replace};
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
    fn path(&self) -> &Path;
    /// The length in bytes that the file system gave when the file was opened. The file may have
    /// grown since, and the length of a pipe, or of a file in procfs or sysfs, says nothing.
    fn size(&self) -> Result<u64>;
    /// Whether one who wants the whole file should read past its size, to the end. A device may
    /// have no end.
    fn may_exceed_size(&self) -> bool {
        false
    }
    /// Reads some bytes from `offset`, and none only at the end. A pipe must be read in order.
    fn read_some(&self, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// Fills `buffer` from `offset`. Reaching the end first is OutOfRange.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match self.read_up_to(offset, buffer)? {
            len if len == buffer.len() => Ok(()),
            len => Err(status!(
                OutOfRange,
                "{} ends at byte {}",
                self.path().display(),
                offset + len as u64
            )),
        }
    }

    /// Fills `buffer` from `offset`, or as much of it as the file has bytes for.
    fn read_up_to(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read_some(offset.saturating_add(filled as u64), &mut buffer[filled..])? {
                0 => break,
                len => filled += len,
            }
        }
        Ok(filled)
    }
}

/// A file being written at its end. Dropping it closes it, with no word of any failure.
pub trait WritableFile: Send {
    fn append(&mut self, bytes: &[u8]) -> Result<()>;
    /// Hands buffered bytes to the file system, so that a failure to store them is seen.
    fn flush(&mut self) -> Result<()>;
    /// Flushes, and waits until the bytes are in lasting storage.
    fn sync(&mut self) -> Result<()>;
    /// What a save needs before `close`, so that the bytes outlast a power cut. A plugin's `close`
    /// sees to that.
    fn persist(&mut self) -> Result<()> {
        Ok(())
    }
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
    /// Whether the path names a pipe, a device or a symbolic link, which a rename would destroy
    /// instead of fill.
    fn is_special(&self, _path: &Path) -> bool {
        false
    }
    /// Gives a file a second name, which must be free.
    fn link(&self, _from: &Path, to: &Path) -> Result<()> {
        Err(status!(Unimplemented, "the file system of {} has no links", to.display()))
    }
    /// Waits until a closed file's bytes, or a directory's names, would outlast a power cut.
    fn sync(&self, _path: &Path) -> Result<()> {
        Ok(())
    }
}

/// `path` with `suffix` added to its last component.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// What `path` leads to, or None if nothing is there. Any other failure, such as a denied
/// permission, is an error.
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
    let mut bytes = buffer(file.size()?.min(limit), path)?;
    let len = file.read_up_to(0, &mut bytes)?;
    if len < bytes.len() && !file.may_exceed_size() {
        return Err(status!(
            OutOfRange,
            "{} ends at byte {len} of {}",
            path.display(),
            bytes.len()
        ));
    }
    bytes.truncate(len);
    let mut piece = [0; 4096];
    while file.may_exceed_size() && (bytes.len() as u64) < limit {
        let wanted = (limit - bytes.len() as u64).min(piece.len() as u64) as usize;
        let len = file.read_some(bytes.len() as u64, &mut piece[..wanted])?;
        if len == 0 {
            break;
        }
        bytes.try_reserve(len)?;
        bytes.extend_from_slice(&piece[..len]);
    }
    Ok(bytes)
}

/// Room for `len` bytes of the file at `path`.
pub(crate) fn buffer(len: u64, path: &Path) -> Result<Vec<u8>> {
    try_vec(0, usize::try_from(len).unwrap_or(usize::MAX))
        .map_err(|error| error.context(path.display()))
}

/// Writes a whole file in place, creating its directory if need be. [`StagedFile`] replaces one
/// atomically.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let system = of(path)?;
    if let Some(dir) = parent(path) {
        if_supported(
            find(dir).and_then(|stat| stat.map_or_else(|| system.create_dir_all(dir), |_| Ok(()))),
        )?;
    }
    let mut file = system.create(path)?;
    file.append(bytes)?;
    file.close()
}

/// For the making of a directory: a store of objects has none, and needs none.
pub fn if_supported(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.code() == Code::Unimplemented { Ok(()) } else { Err(error) })
}

/// The directory that `path` names, if it names one.
pub fn parent(path: &Path) -> Option<&Path> {
    let bytes = to_bytes(path);
    let root = bytes.len() - path_in_system(path).as_os_str().len();
    let Some(end) = directory_len(&bytes[root..]) else {
        // This scheme has no host: the first name is a file's.
        let name = bytes.strip_prefix(ram::ROOT)?;
        return (!name.is_empty()).then(|| path_from_bytes(ram::ROOT));
    };
    Some(path_from_bytes(&bytes[..root + end]))
}
