//! Loading DLLs.

use std::ffi::{CStr, c_void};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetProcAddress, LOAD_WITH_ALTERED_SEARCH_PATH, LoadLibraryExW,
};

use crate::path;

pub const FRAMEWORK: Option<&str> = None;

/// # Safety
///
/// It runs the library's constructors, unless it is open already.
pub unsafe fn open(name: &CStr) -> Result<*mut c_void, String> {
    let given = path::from_bytes(name.to_bytes());
    let failure = |error| format!("{}: {error}", given.display());
    // A library with a path finds those that it needs beside it. That takes a full path.
    let (full, flags) = if name.to_bytes().iter().any(path::is_separator) {
        (std::path::absolute(given).map_err(failure)?, LOAD_WITH_ALTERED_SEARCH_PATH)
    } else {
        (given.into(), 0)
    };
    let wide: Vec<u16> = full.as_os_str().encode_wide().chain([0]).collect();
    // SAFETY: `wide` ends with a zero, and the caller trusts the constructors.
    let library = unsafe { LoadLibraryExW(wide.as_ptr(), null_mut(), flags) };
    if library.is_null() { Err(failure(io::Error::last_os_error())) } else { Ok(library) }
}

/// # Safety
///
/// `library` came from [`open`].
pub unsafe fn symbol(library: *mut c_void, name: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: as for this function.
    let address = unsafe { GetProcAddress(library, name.as_ptr().cast()) };
    address
        .map(|address| address as *mut c_void)
        .ok_or_else(|| format!("undefined symbol: {}", name.to_string_lossy()))
}

/// It is wanted only to find [`FRAMEWORK`], and the GPU's libraries.
pub fn path_of(_address: usize) -> Option<PathBuf> {
    None
}

pub fn pin() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is any address in the module, and is not read.
    unsafe { GetModuleHandleExW(flags, pin as *const u16, &mut null_mut()) };
}
