//! Locks on files, between processes.
//!
//! They are POSIX record locks. Unlike those of `flock`, a forked child does not inherit them, so
//! one ends with the process that took it. But they do not part threads, and closing any descriptor
//! of a file gives up its locks.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

/// Opens a file that exists only to be locked, creating it if need be.
pub fn open(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// Whether the lock was taken. An error means that the file system has no locks.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match fcntl(file, FcntlArg::F_SETLK(&exclusive())) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES | Errno::EINTR | Errno::ESTALE) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether another process has the lock. This one must not have it.
pub fn is_locked(file: File) -> io::Result<bool> {
    let mut lock = exclusive();
    fcntl(&file, FcntlArg::F_GETLK(&mut lock))?;
    Ok(lock.l_type != libc::F_UNLCK as libc::c_short)
}

/// Whether `path` still leads to the open file.
pub fn is_at(file: &File, path: &Path) -> bool {
    matches!(
        (file.metadata(), std::fs::metadata(path)),
        (Ok(open), Ok(named)) if open.ino() == named.ino()
    )
}

fn exclusive() -> libc::flock {
    libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: crate::LOCKED_BYTE as libc::off_t,
        l_len: 1,
        l_pid: 0,
    }
}
