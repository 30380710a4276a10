//! Opens shared objects. None is ever closed, since what it registered points into it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::PathBuf;
use std::sync::Once;

use ff_os::{library, path};
use ff_tensor::{Result, Status, status};

use crate::ffi::c_bytes;

/// The namespaces of TensorFlow's C++, and of the libraries built into it, as mangled names spell
/// them.
const CXX_NAMESPACES: &[&str] =
    &["10tensorflow", "3tsl", "3xla", "15stream_executor", "4absl", "6google8protobuf", "5Eigen"];

#[derive(Clone, Copy)]
pub struct SharedObject(pub *mut c_void);

/// Why a library does not load.
pub struct Refusal {
    /// Where it was found, if it was searched for.
    pub path: PathBuf,
    pub status: Status,
}

impl SharedObject {
    /// Runs its constructors, unless it is open already.
    pub unsafe fn open(filename: *const c_char) -> Result<SharedObject> {
        // SAFETY: as for this function.
        unsafe { SharedObject::try_open(filename) }?.map_err(|refusal| refusal.status)
    }

    pub unsafe fn try_open(
        filename: *const c_char,
    ) -> Result<std::result::Result<SharedObject, Refusal>> {
        // SAFETY: `filename` is null or zero-terminated.
        let name = unsafe { c_bytes(filename, "library_filename") }?;
        open_framework_library();
        // SAFETY: `filename` is not null, and the caller trusts the library's constructors.
        let error = match unsafe { library::open(CStr::from_ptr(filename)) } {
            Ok(handle) => return Ok(Ok(SharedObject(handle))),
            Err(error) => error,
        };
        let path = match error.split_once(": undefined symbol") {
            Some((found, _)) if !name.contains(&b'/') => found.into(),
            _ => path::from_bytes(name).into(),
        };
        Ok(Err(Refusal { path, status: explain(&String::from_utf8_lossy(name), &error) }))
    }

    pub unsafe fn symbol(self, name: &CStr) -> Result<*mut c_void> {
        // SAFETY: the handle is from `open`.
        unsafe { library::symbol(self.0, name) }.map_err(|error| status!(NotFound, "{error}"))
    }

    /// An entry point. `F` is the type of a pointer to it.
    pub unsafe fn function<F: Copy>(self, name: &CStr) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the plugin interface fixes the type of each entry point.
        unsafe { self.symbol(name).map(|address| std::mem::transmute_copy(&address)) }
    }
}

fn explain(name: &str, error: &str) -> Status {
    let by_musl = || error.strip_suffix(": symbol not found")?.rsplit(' ').next();
    match error.split_once("undefined symbol: ").map(|(_, symbol)| symbol).or_else(by_musl) {
        Some(symbol)
            if symbol.starts_with("_Z")
                && CXX_NAMESPACES.iter().any(|space| symbol.contains(space)) =>
        {
            status!(
                Unimplemented,
                "{name} is built on TensorFlow's C++ API (such as REGISTER_OP and OpKernel), \
                 which ferroflow does not have: it needs {symbol}. Only plugins written against \
                 the C API (ops.h, kernels.h) can load"
            )
        }
        Some(symbol) if symbol.starts_with("TF_") && symbol.contains("PjRt") => {
            status!(
                Unimplemented,
                "{name} needs XLA's PJRT, which ferroflow does not have: it calls {symbol}"
            )
        }
        _ => status!(NotFound, "{error}"),
    }
}

/// Plugins link to `libtensorflow_framework.so.2` and count on its being loaded, as Google's
/// library has it loaded.
fn open_framework_library() {
    static OPENED: Once = Once::new();
    OPENED.call_once(|| {
        let own = library::path_of(open_framework_library as *const () as usize);
        if let Some((own, name)) = own.zip(library::FRAMEWORK)
            && let Ok(beside) = CString::new(path::to_bytes(&own.with_file_name(name)))
        {
            // SAFETY: it has no code. If it is not there, the plugin's own error says so.
            let _ = unsafe { library::open(&beside) };
        }
    });
}
