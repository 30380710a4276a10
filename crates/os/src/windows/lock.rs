//! Locks on files, between processes. One belongs to a handle, and ends when that is closed.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, GetFileInformationByHandle, LockFile,
};

use crate::LOCKED_BYTE;

pub fn open(path: &Path) -> io::Result<File> {
    // A file that its last holder has deleted is denied until every process has closed it.
    const RETRIES: usize = 50;
    let open = || File::options().write(true).create(true).truncate(false).open(path);
    for _ in 0..RETRIES {
        match open() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            outcome => return outcome,
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    open()
}

pub fn try_lock(file: &File) -> io::Result<bool> {
    let (low, high) = (LOCKED_BYTE as u32, (LOCKED_BYTE >> 32) as u32);
    // SAFETY: the handle is open.
    if unsafe { LockFile(file.as_raw_handle(), low, high, 1, 0) } != 0 {
        return Ok(true);
    }
    match io::Error::last_os_error() {
        error if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        error => Err(error),
    }
}

pub fn is_locked(file: File) -> io::Result<bool> {
    try_lock(&file).map(|is_taken| !is_taken)
}

pub fn is_at(file: &File, path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|named| identity(file).is_some_and(|it| Some(it) == identity(&named)))
}

fn identity(file: &File) -> Option<[u32; 3]> {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `facts` is writable.
    let is_known = unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut facts) } != 0;
    is_known.then_some([facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow])
}
