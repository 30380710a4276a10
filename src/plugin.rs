//! Libraries of custom ops and devices. None can be loaded, but language bindings need these names in order to start.

use std::ffi::c_char;
use std::ptr::null_mut;

use ff_tensor::status;

use crate::buffer::TF_Buffer;
use crate::ffi::{c_str, guard};
use crate::status::TF_Status;

pub struct TF_Library;

unsafe fn refuse(kind: &str, filename: *const c_char, status: *mut TF_Status) -> *mut TF_Library {
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, null_mut(), || {
            let filename = c_str(filename, "library_filename")?;
            Err(status!(Unimplemented, "ferroflow cannot load libraries of {kind}, such as '{filename}'"))
        })
    }
}

/// Gives `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadLibrary(library_filename: *const c_char, status: *mut TF_Status) -> *mut TF_Library {
    // SAFETY: the caller's contract.
    unsafe { refuse("custom ops", library_filename, status) }
}

/// Gives `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadPluggableDeviceLibrary(
    library_filename: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Library {
    // SAFETY: the caller's contract.
    unsafe { refuse("pluggable devices", library_filename, status) }
}

/// An empty `OpList`, since the only handle that a load gives is null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpList(_lib_handle: *mut TF_Library) -> TF_Buffer {
    TF_Buffer::EMPTY
}

/// Has nothing to release.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteLibraryHandle(_lib_handle: *mut TF_Library) {}

/// Has nothing to release.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeletePluggableDeviceLibraryHandle(_lib_handle: *mut TF_Library) {}
