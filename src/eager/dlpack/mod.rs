//! Exchange of tensors with other libraries, without a copy, through DLPack's `DLManagedTensor`.

/// cbindgen:ignore
mod description;
pub mod versioned;

use std::ffi::c_void;
use std::ptr::null_mut;

use ff_runtime::eager::Handle;

use self::description::{Description, Exported};
use super::context::{TFE_Context, with_context};
use super::handle::{TFE_TensorHandle, with_handle};
use crate::ffi::{borrow, boxed, delete};
use crate::status::TF_Status;

/// `DLManagedTensor`.
#[repr(C)]
struct ManagedTensor {
    description: Description,
    manager_ctx: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut ManagedTensor)>,
}

/// A `DLManagedTensor` that shares the handle's memory and keeps it alive, until its deleter is
/// called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_HandleToDLPack(
    handle: *mut TFE_TensorHandle,
    status: *mut TF_Status,
) -> *mut c_void {
    unsafe extern "C" fn release(managed: *mut ManagedTensor) {
        // SAFETY: both were boxed for export, and the consumer calls this once.
        unsafe {
            delete((*managed).manager_ctx.cast::<Exported>());
            delete(managed);
        }
    }
    // SAFETY: `handle` is null or live.
    unsafe {
        with_handle(handle, status, null_mut(), |handle| {
            let (description, owner) = Description::export(handle, Handle::exported)?;
            let manager_ctx = boxed(owner).cast();
            Ok(boxed(ManagedTensor { description, manager_ctx, deleter: Some(release) }).cast())
        })
    }
}

/// A handle over the memory of a row-major `DLManagedTensor` on a CPU or GPU. On success the
/// library calls its deleter, when it has done with the memory; on failure the tensor stays the
/// caller's. A `DLManagedTensorVersioned` has another layout, and must not be passed here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_HandleFromDLPack(
    dlm: *mut c_void,
    status: *mut TF_Status,
    context: *mut TFE_Context,
) -> *mut TFE_TensorHandle {
    unsafe extern "C" fn release(_data: *mut c_void, _len: usize, dlm: *mut c_void) {
        // SAFETY: `dlm` is the imported tensor, which the library owns and releases only here.
        unsafe { TFE_CallDLManagedTensorDeleter(dlm) }
    }
    // SAFETY: `context` is null or live. So is `dlm`, with `ndim` sizes and strides, and data that
    // lasts until its deleter runs.
    unsafe {
        with_context(context, status, null_mut(), |context| {
            let description =
                borrow(dlm.cast::<ManagedTensor>(), "the DLManagedTensor")?.description;
            let (tensor, location) = description.import(context, release, dlm)?;
            Ok(TFE_TensorHandle::give(Handle::new(tensor, location)))
        })
    }
}

/// Calls the deleter of a `DLManagedTensor`, if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_CallDLManagedTensorDeleter(dlm: *mut c_void) {
    let managed = dlm.cast::<ManagedTensor>();
    // SAFETY: `dlm` is null or a live `DLManagedTensor`, which nothing uses after its deleter.
    unsafe {
        if let Some(deleter) = managed.as_ref().and_then(|managed| managed.deleter) {
            deleter(managed);
        }
    }
}

/// The same functions under the names that programs built with upstream's C++ header import.
///
/// cbindgen:ignore
mod mangled {
    use super::*;

    #[unsafe(export_name = "_ZN10tensorflow18TFE_HandleToDLPackEP16TFE_TensorHandleP10TSL_Status")]
    unsafe extern "C" fn to_dlpack(
        handle: *mut TFE_TensorHandle,
        status: *mut TF_Status,
    ) -> *mut c_void {
        // SAFETY: `handle` is null or live.
        unsafe { TFE_HandleToDLPack(handle, status) }
    }

    #[unsafe(export_name = "_ZN10tensorflow20TFE_HandleFromDLPackEPvP10TSL_StatusP11TFE_Context")]
    unsafe extern "C" fn from_dlpack(
        dlm: *mut c_void,
        status: *mut TF_Status,
        context: *mut TFE_Context,
    ) -> *mut TFE_TensorHandle {
        // SAFETY: `context` is null or live, and `dlm` is null or a `DLManagedTensor` that stays
        // valid, with its data, until its deleter runs.
        unsafe { TFE_HandleFromDLPack(dlm, status, context) }
    }

    #[unsafe(export_name = "_ZN10tensorflow30TFE_CallDLManagedTensorDeleterEPv")]
    unsafe extern "C" fn call_deleter(dlm: *mut c_void) {
        // SAFETY: `dlm` is null or a live `DLManagedTensor`, which nothing uses after its deleter.
        unsafe { TFE_CallDLManagedTensorDeleter(dlm) }
    }
}
