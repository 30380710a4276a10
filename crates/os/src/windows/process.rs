//! The C library's functions that are not the same everywhere.

use std::ffi::{CStr, c_int};

/// # Safety
///
/// Windows has no `fork`, so none of these is called.
pub unsafe fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

pub fn describe_errno(errno: c_int) -> Vec<u8> {
    // SAFETY: the UCRT gives a string for any number, in a buffer of this thread's.
    unsafe { CStr::from_ptr(libc::strerror(errno)) }.to_bytes().into()
}

#[inline]
pub fn lgamma(x: f64) -> f64 {
    // SAFETY: this is the UCRT's signature. The function takes any value, and has no `signgam`.
    unsafe extern "C" {
        safe fn lgamma(x: f64) -> f64;
    }
    lgamma(x)
}
