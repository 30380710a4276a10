//! The functions of NVIDIA's libraries that the device calls, looked up at run time.

mod failure;
mod search;
mod tables;

use std::ffi::c_void;

pub use failure::Failure;
pub use search::{is_privileged, load_blas, load_compiler, load_dnn, load_driver};
pub use tables::{Algorithm, Cublas, Cudnn, Driver, Heuristic, Nvrtc};

pub type Outcome<T = ()> = Result<T, Failure>;

/// Any of the libraries' opaque objects.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Handle(*mut c_void);

/// The value that a C function returns through a pointer.
pub fn fetch<T: Default>(call: impl FnOnce(*mut T) -> Outcome) -> Outcome<T> {
    let mut value = T::default();
    call(&raw mut value).map(|()| value)
}

/// An object of the library `L`, destroyed when this is dropped.
pub struct Owned<L: 'static> {
    pub raw: Handle,
    library: &'static L,
    destroy: unsafe fn(&L, Handle) -> Outcome,
}

impl<L> Owned<L> {
    /// # Safety
    /// `destroy` suits what `create` makes.
    pub unsafe fn new(
        library: &'static L,
        create: impl FnOnce(*mut Handle) -> Outcome,
        destroy: unsafe fn(&L, Handle) -> Outcome,
    ) -> Outcome<Self> {
        Ok(Owned { raw: fetch(create)?, library, destroy })
    }
}

impl<L> Drop for Owned<L> {
    fn drop(&mut self) {
        // SAFETY: `destroy` suits `raw`, which `new` made and which is destroyed only here.
        let _ = unsafe { (self.destroy)(self.library, self.raw) };
    }
}
