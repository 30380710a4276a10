//! `DLManagedTensorVersioned`, the form of DLPack 1.0 and later, which can mark memory read-only.

use std::ffi::c_void;
use std::ptr::null_mut;

use ff_runtime::eager::Handle;
use ff_tensor::{Result, Tensor, require};

use super::description::{Description, Exported};
use crate::eager::context::{TFE_Context, with_context};
use crate::eager::handle::{TFE_TensorHandle, with_handle};
use crate::ffi::{borrow, boxed, delete};
use crate::status::TF_Status;

const MAJOR_VERSION: u32 = 1;
/// The first that has 8-bit floats.
const MINOR_VERSION: u32 = 1;
const READ_ONLY: u64 = 1;

/// The fields that every major version has.
#[repr(C)]
struct Preamble {
    major: u32,
    minor: u32,
    manager_ctx: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Preamble)>,
}

#[repr(C)]
struct VersionedTensor {
    preamble: Preamble,
    flags: u64,
    description: Description,
}

/// Even a variable's storage can be shared with a reader, since an update copies what others hold.
fn shared_storage(handle: &Handle) -> Result<Tensor> {
    let tensor = handle.tensor()?;
    tensor.device_memory().map_or(Ok(()), |memory| memory.wait())?;
    Ok(tensor.clone())
}

/// A `DLManagedTensorVersioned` that shares the handle's memory and keeps it alive, until its
/// deleter is called. It is flagged read-only, and is never a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_HandleToDLPackVersioned(
    handle: *mut TFE_TensorHandle,
    status: *mut TF_Status,
) -> *mut c_void {
    unsafe extern "C" fn release(managed: *mut Preamble) {
        // SAFETY: both were boxed for export, and the consumer calls this once.
        unsafe {
            delete((*managed).manager_ctx.cast::<Exported>());
            delete(managed.cast::<VersionedTensor>());
        }
    }
    // SAFETY: `handle` is null or live.
    unsafe {
        with_handle(handle, status, null_mut(), |handle| {
            let (description, owner) = Description::export(handle, shared_storage)?;
            let preamble = Preamble {
                major: MAJOR_VERSION,
                minor: MINOR_VERSION,
                manager_ctx: boxed(owner).cast(),
                deleter: Some(release),
            };
            Ok(boxed(VersionedTensor { preamble, flags: READ_ONLY, description }).cast())
        })
    }
}

/// `TFE_HandleFromDLPack` for a `DLManagedTensorVersioned` of major version 1. It may be flagged
/// read-only, since no op writes to imported memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_HandleFromDLPackVersioned(
    dlm: *mut c_void,
    status: *mut TF_Status,
    context: *mut TFE_Context,
) -> *mut TFE_TensorHandle {
    unsafe extern "C" fn release(_data: *mut c_void, _len: usize, dlm: *mut c_void) {
        // SAFETY: `dlm` is the imported tensor, which the library owns and releases only here.
        unsafe { FF_CallDLManagedTensorVersionedDeleter(dlm) }
    }
    // SAFETY: `context` is null or live. So is `dlm`, which is a whole `VersionedTensor` if it has
    // our major version, with `ndim` sizes and strides, and data that lasts until its deleter runs.
    unsafe {
        with_context(context, status, null_mut(), |context| {
            let &Preamble { major, minor, .. } =
                borrow(dlm.cast::<Preamble>(), "the DLManagedTensorVersioned")?;
            require!(
                major == MAJOR_VERSION,
                "Unsupported DLPack version {major}.{minor}: the major one must be {MAJOR_VERSION}"
            )?;
            let description = (*dlm.cast::<VersionedTensor>()).description;
            let (tensor, location) = description.import(context, release, dlm)?;
            Ok(TFE_TensorHandle::give(Handle::new(tensor, location)))
        })
    }
}

/// Calls the deleter of a `DLManagedTensorVersioned` of any version, if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_CallDLManagedTensorVersionedDeleter(dlm: *mut c_void) {
    let managed = dlm.cast::<Preamble>();
    // SAFETY: `dlm` is null or a live `DLManagedTensorVersioned`, which nothing uses after its
    // deleter.
    unsafe {
        if let Some(deleter) = managed.as_ref().and_then(|managed| managed.deleter) {
            deleter(managed);
        }
    }
}
