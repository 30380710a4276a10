//! Files and directories, where the standard library's functions differ or fall short.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

use nix::dir::Dir;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;

/// The names in a directory.
pub fn list(dir: &Path) -> io::Result<Vec<OsString>> {
    // The standard library's listing panics if its `close` fails.
    let mut names = Vec::new();
    for entry in Dir::open(dir, OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())? {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(crate::path::from_bytes(name).into()),
        }
    }
    Ok(names)
}

/// Opens anything but a directory, for reading.
pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::from_raw_os_error(libc::EISDIR));
    }
    Ok((file, metadata))
}

/// Opens a file or a directory so that it can be synced.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Reads some bytes from `offset`, or the next ones of a pipe.
pub fn read_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    match file.read_at(buffer, offset) {
        Err(error) if error.kind() == ErrorKind::NotSeekable => file.read(buffer),
        outcome => outcome,
    }
}

/// NFS and quotas may report a failed write only here, and dropping a `File` would ignore that.
pub fn close(file: File) -> io::Result<()> {
    Ok(nix::unistd::close(file)?)
}

pub fn is_device(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() || metadata.file_type().is_block_device()
}

/// The time of the last change, in nanoseconds since 1970.
pub fn modified(metadata: &Metadata) -> i64 {
    metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec())
}

/// Whether the error is that too many files are open.
pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// Writes to standard output or error without Rust's lock of the stream, which a `fork` could leave
/// held. A closed stream is no reason to fail a run.
pub fn emit(stream: impl AsFd, mut text: &[u8]) {
    while !text.is_empty() {
        match nix::unistd::write(&stream, text) {
            Ok(len @ 1..) => text = &text[len..],
            Err(nix::errno::Errno::EINTR) => {}
            _ => return,
        }
    }
}
