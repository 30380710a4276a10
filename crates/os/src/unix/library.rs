//! Loading shared libraries. Errors are the loader's own text.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;

/// The file name of the library that plugins link to, where that is not this one.
pub const FRAMEWORK: Option<&str> = Some(if cfg!(target_os = "macos") {
    "libtensorflow_framework.2.dylib"
} else {
    "libtensorflow_framework.so.2"
});

/// # Safety
///
/// It runs the library's constructors, unless it is open already.
pub unsafe fn open(name: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: the caller trusts the constructors.
    or_last_error(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) })
}

/// # Safety
///
/// `library` came from [`open`].
pub unsafe fn symbol(library: *mut c_void, name: &CStr) -> Result<*mut c_void, String> {
    // SAFETY: as for this function.
    or_last_error(unsafe { libc::dlsym(library, name.as_ptr()) })
}

/// The file that holds the code at this address.
pub fn path_of(address: usize) -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills in `info` when it succeeds, with a name that is null or ends with zero.
    unsafe {
        let is_found = libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0;
        let name = is_found.then(|| info.assume_init().dli_fname).filter(|name| !name.is_null())?;
        Some(crate::path::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}

/// Keeps this code mapped after the program unloads it, for the threads that are still in it. Here
/// the way that it is linked sees to that.
pub fn pin() {}

fn or_last_error(address: *mut c_void) -> Result<*mut c_void, String> {
    if !address.is_null() {
        return Ok(address);
    }
    // SAFETY: the text is null or this thread's, and is copied before the next call.
    unsafe {
        let text = libc::dlerror();
        let text = if text.is_null() { c"the symbol is null" } else { CStr::from_ptr(text) };
        Err(text.to_string_lossy().into())
    }
}
