//! Forks, and the C library's functions that are not the same everywhere.

use std::ffi::{CStr, c_char, c_int};

/// Has every `fork` call these.
///
/// # Safety
///
/// `in_child` does only what is sound in the child of a process with threads.
pub unsafe fn at_fork(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) {
    // SAFETY: as for this function, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// What `strerror` gives, without its buffer that all threads share.
pub fn describe_errno(errno: c_int) -> Vec<u8> {
    let mut text = [0 as c_char; 256];
    // SAFETY: `text` is as large as the call is told, and keeps its last zero.
    unsafe {
        libc::strerror_r(errno, text.as_mut_ptr(), text.len() - 1);
        CStr::from_ptr(text.as_ptr()).to_bytes().into()
    }
}

/// Unlike C's function of this name, it leaves the global `signgam` alone.
#[inline]
pub fn lgamma(x: f64) -> f64 {
    // SAFETY: this is the C library's signature, and the function takes any value.
    unsafe extern "C" {
        safe fn lgamma_r(x: f64, sign: &mut c_int) -> f64;
    }
    lgamma_r(x, &mut 0)
}
