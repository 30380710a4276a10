//! Version strings.

use std::ffi::c_char;

/// The version of TensorFlow whose API this library implements.
#[unsafe(no_mangle)]
pub extern "C" fn TF_Version() -> *const c_char {
    c"2.19.1".as_ptr()
}

/// The version of ferroflow. Google's library has no such function.
#[unsafe(no_mangle)]
pub extern "C" fn FF_Version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
