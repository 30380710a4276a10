//! Files and directories, on whichever file system a path's scheme picks.

use std::ffi::{CString, OsString, c_char};
use std::path::Path;
use std::ptr::{null, null_mut};

use ff_formats::fs::{self, FileSystem, Leftovers, WritableFile};
use ff_tensor::{Result, invalid, require};

use crate::ffi::{
    borrow_mut, boxed, bytes, c_bytes, delete, guard, malloc_copy, quiet, store, take,
};
use crate::status::TF_Status;

/// What a path leads to.
#[repr(C)]
#[derive(Default)]
pub struct TF_FileStatistics {
    /// In bytes.
    pub length: i64,
    /// The time of the last change, in nanoseconds since 1970.
    pub mtime_nsec: i64,
    pub is_directory: bool,
}

/// A file that is being written, by one thread at a time.
pub struct TF_WritableFileHandle(Box<dyn WritableFile>);

/// Strings to be read one after another.
pub struct TF_StringStream {
    strings: Vec<CString>,
    next: usize,
}

fn stream(strings: impl IntoIterator<Item = OsString>) -> *mut TF_StringStream {
    let strings = strings
        .into_iter()
        .filter_map(|text| CString::new(text.into_encoded_bytes()).ok())
        .collect();
    boxed(TF_StringStream { strings, next: 0 })
}

/// `guard`, for an operation on a path.
unsafe fn at<T: Default>(
    path: *const c_char,
    status: *mut TF_Status,
    operation: impl FnOnce(&dyn FileSystem, &Path) -> Result<T>,
) -> T {
    // SAFETY: `path` is zero-terminated.
    unsafe {
        guard(status, T::default(), || {
            let path = fs::path_from_bytes(c_bytes(path, "the path")?);
            operation(fs::of(path)?, path)
        })
    }
}

/// The first directory that exists, of those that the environment names and the system's own. It
/// ends with a separator.
fn temp_directory() -> Option<OsString> {
    let named = ["TEST_TMPDIR", "TMPDIR", "TMP"].into_iter().filter_map(std::env::var_os);
    let dir =
        named.chain([ff_os::machine::temp_directory()]).find(|dir| Path::new(dir).is_dir())?;
    Some(Path::new(&dir).join("").into())
}

/// Its parent must exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CreateDir(dirname: *const c_char, status: *mut TF_Status) {
    // SAFETY: `dirname` is zero-terminated.
    unsafe { at(dirname, status, |system, path| system.create_dir(path)) }
}

/// It must be empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteDir(dirname: *const c_char, status: *mut TF_Status) {
    // SAFETY: `dirname` is zero-terminated.
    unsafe { at(dirname, status, |system, path| system.remove_dir(path)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteFile(filename: *const c_char, status: *mut TF_Status) {
    // SAFETY: `filename` is zero-terminated.
    unsafe { at(filename, status, |system, path| system.remove_file(path)) }
}

/// Deletes as much as it can, without following links, and counts what is left. Either count may be
/// null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteRecursively(
    dirname: *const c_char,
    undeleted_file_count: *mut i64,
    undeleted_dir_count: *mut i64,
    status: *mut TF_Status,
) {
    let mut left = Leftovers::default();
    // SAFETY: `dirname` is zero-terminated, and the two counts are null or writable.
    unsafe {
        at(dirname, status, |system, path| system.remove_all(path, &mut left));
        store(undeleted_file_count, left.files as i64, "undeleted_file_count").unwrap_or_default();
        store(undeleted_dir_count, left.dirs as i64, "undeleted_dir_count").unwrap_or_default();
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FileStat(
    filename: *const c_char,
    stats: *mut TF_FileStatistics,
    status: *mut TF_Status,
) {
    // SAFETY: `filename` is zero-terminated, and `stats` is null or writable.
    unsafe {
        at(filename, status, |system, path| {
            let fs::DatedStat { stat, modified } = system.dated_stat(path)?;
            let length = stat.len as i64;
            store(
                stats,
                TF_FileStatistics { length, mtime_nsec: modified, is_directory: stat.is_dir },
                "stats",
            )
        })
    }
}

/// The bare names in a directory, in no particular order. After an error the stream is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetChildren(
    filename: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_StringStream {
    // SAFETY: `filename` is zero-terminated.
    stream(unsafe { at(filename, status, |system, path| system.children(path)) })
}

/// Writes the next string, which lives as long as the stream, or else null and returns false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_StringStreamNext(
    list: *mut TF_StringStream,
    result: *mut *const c_char,
) -> bool {
    // SAFETY: only this thread uses `list`, which owns the string that is stored. `result` is null
    // or writable.
    quiet(false, || unsafe {
        store(result, null(), "result")?;
        let list = borrow_mut(list, "list")?;
        let Some(text) = list.strings.get(list.next) else { return Ok(false) };
        list.next += 1;
        store(result, text.as_ptr(), "result").map(|()| true)
    })
}

/// Deletes the stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_StringStreamDone(list: *mut TF_StringStream) {
    // SAFETY: `list` is null or came from `boxed`, and C does not use it again.
    unsafe { delete(list) }
}

/// Creates or empties a file, and writes a handle for `TF_CloseWritableFile`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewWritableFile(
    filename: *const c_char,
    handle: *mut *mut TF_WritableFileHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `filename` is zero-terminated, and `handle` is null or writable.
    unsafe {
        at(filename, status, |system, path| {
            require!(!handle.is_null(), "handle is null")?;
            store(handle, boxed(TF_WritableFileHandle(system.create(path)?)), "handle")
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AppendWritableFile(
    handle: *mut TF_WritableFileHandle,
    data: *const c_char,
    length: usize,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `handle`, and `data` has `length` bytes.
    unsafe {
        guard(status, (), || {
            borrow_mut(handle, "handle")?.0.append(bytes(data.cast(), length, "data")?)
        })
    }
}

/// Hands what has been appended to the file system.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FlushWritableFile(
    handle: *mut TF_WritableFileHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `handle` is null or live, and only this thread uses it.
    unsafe { guard(status, (), || borrow_mut(handle, "handle")?.0.flush()) }
}

/// Flushes, and waits until the bytes are in lasting storage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SyncWritableFile(
    handle: *mut TF_WritableFileHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `handle` is null or live, and only this thread uses it.
    unsafe { guard(status, (), || borrow_mut(handle, "handle")?.0.sync()) }
}

/// Deletes the handle, whatever the outcome.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CloseWritableFile(
    handle: *mut TF_WritableFileHandle,
    status: *mut TF_Status,
) {
    // SAFETY: `handle` is null or came from `TF_NewWritableFile`, and C does not use it again.
    unsafe { guard(status, (), || take(handle, "handle")?.0.close()) }
}

/// The first of `TEST_TMPDIR`, `TMPDIR`, `TMP` and /tmp that is a directory, with a final slash.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetLocalTempDirectories() -> *mut TF_StringStream {
    stream(temp_directory())
}

/// Creates an empty file with a new name in the temporary directory. The caller releases the name
/// with `free`. It is null if no file could be made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetTempFileName(extension: *const c_char) -> *mut c_char {
    quiet(null_mut(), || {
        // SAFETY: `extension` is null or zero-terminated.
        let extension = unsafe { c_bytes(extension, "extension") }.unwrap_or_default();
        let suffix = if extension.is_empty() { Vec::new() } else { [b".", extension].concat() };
        let dir = temp_directory().ok_or_else(|| invalid!("there is no temporary directory"))?;
        let file = tempfile::Builder::new()
            .prefix("tmp_file_tensorflow_")
            .suffix(fs::path_from_bytes(&suffix))
            .tempfile_in(&dir)
            .and_then(|file| Ok(file.keep()?));
        let (_, name) = file.map_err(|error| fs::io_status(Path::new(&dir), &error))?;
        Ok(malloc_copy(ff_os::path::to_bytes(&name))?.cast())
    })
}
