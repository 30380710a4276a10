//! Files and directories.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::windows::fs::{FileExt, MetadataExt};
use std::os::windows::io::IntoRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::{CloseHandle, ERROR_TOO_MANY_OPEN_FILES};

pub fn list(dir: &Path) -> io::Result<Vec<OsString>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
}

pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    // Windows calls this a denied permission.
    let explain = |error| if path.is_dir() { ErrorKind::IsADirectory.into() } else { error };
    let file = File::open(path).map_err(explain)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

/// Only a writer may flush a file. A directory is denied, and NTFS journals its names itself.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    if path.is_dir() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    File::options().write(true).open(path)
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    match file.seek_read(buffer, offset) {
        // This is how a pipe ends.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        outcome => outcome,
    }
}

pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the handle is open, and has no other owner.
    match unsafe { CloseHandle(file.into_raw_handle()) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// No device of Windows gives bytes without end.
pub fn is_device(_: &Metadata) -> bool {
    false
}

pub fn modified(metadata: &Metadata) -> i64 {
    // File times count 100 ns from 1601.
    const UNIX_EPOCH: i64 = 116_444_736_000_000_000;
    (metadata.last_write_time() as i64).saturating_sub(UNIX_EPOCH).saturating_mul(100)
}

pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    error.raw_os_error() == Some(ERROR_TOO_MANY_OPEN_FILES as i32)
}

pub fn emit(mut stream: impl Write, text: &[u8]) {
    let _ = stream.write_all(text).and_then(|()| stream.flush());
}
