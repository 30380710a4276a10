//! The parallel device, which TensorFlow does not offer to C.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use ff_runtime::eager::ParallelDevice;
use ff_tensor::{Result, require};

use super::context::{TFE_Context, with_context};
use super::handle::{TFE_TensorHandle, with_handle};
use crate::ffi::{c_str, fill_slots, slice, slots};
use crate::status::TF_Status;

/// Adds, under a full name, a custom device that runs each op on all of its components at once. A
/// component is any device of the context, another parallel one included. If an op fails on one, it
/// is cancelled on the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_RegisterParallelDevice(
    context: *mut TFE_Context,
    device_name: *const c_char,
    component_names: *const *const c_char,
    num_components: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, `component_names` has `num_components` elements, and every
    // name is zero-terminated.
    unsafe {
        with_context(context, status, (), |context| {
            let names = slice(component_names, num_components, "component_names")?;
            let names = names
                .iter()
                .map(|&name| c_str(name, "a component's name"))
                .collect::<Result<Vec<_>>>()?;
            ParallelDevice::register(context, c_str(device_name, "device_name")?, &names)
        })
    }
}

/// A handle on the parallel device, from a value for each component. Values are copied to their
/// components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_ParallelPack(
    context: *mut TFE_Context,
    device_name: *const c_char,
    values: *const *mut TFE_TensorHandle,
    num_values: c_int,
    status: *mut TF_Status,
) -> *mut TFE_TensorHandle {
    // SAFETY: `context` is null or live, `device_name` is zero-terminated, and `values` has
    // `num_values` handles, each null or live.
    unsafe {
        with_context(context, status, null_mut(), |context| {
            let values = TFE_TensorHandle::share_all(values, num_values)?;
            ParallelDevice::pack(context, c_str(device_name, "device_name")?, &values)
                .map(TFE_TensorHandle::give)
        })
    }
}

/// Stores a new handle for each component in `values`. `num_values` must be the number of
/// components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_ParallelUnpack(
    handle: *mut TFE_TensorHandle,
    values: *mut *mut TFE_TensorHandle,
    num_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `handle` is null or live, and `values` has room for `num_values` handles.
    unsafe {
        with_handle(handle, status, (), |handle| {
            let parts = ParallelDevice::unpack(handle)?;
            let slots = slots(values, num_values, "values")?;
            require!(
                parts.len() == slots.len(),
                "the handle has {} components, not {num_values}",
                parts.len()
            )?;
            fill_slots(slots, parts.iter().cloned().map(TFE_TensorHandle::give));
            Ok(())
        })
    }
}
