//! The registered kernels, as `KernelList`s.

use std::ffi::c_char;
use std::ptr::null_mut;

use ff_framework::plugin::{self, PluginKernel};
use ff_framework::{KernelDef, wire};
use ff_proto::KernelList;
use ff_proto::kernel_def::AttrConstraint;
use ff_runtime::registry;
use ff_tensor::{ColdSort, DTypeSet, Result};

use crate::buffer::TF_Buffer;
use crate::ffi::{c_str, guard};
use crate::graph::new_buffer;
use crate::status::TF_Status;

fn describe(def: &KernelDef) -> Result<ff_proto::KernelDef> {
    let constraint = |&(name, allowed): &(&str, DTypeSet)| {
        let allowed_values = Some(wire::attr_to_proto(&allowed.iter().collect())?).into();
        Ok(AttrConstraint { name: name.into(), allowed_values, ..Default::default() })
    };
    let constraint = def.constraints.iter().map(constraint).collect::<Result<_>>()?;
    Ok(ff_proto::KernelDef {
        op: def.op.into(),
        device_type: "CPU".into(),
        constraint,
        ..Default::default()
    })
}

fn list(
    defs: impl IntoIterator<Item = &'static KernelDef>,
    added: Vec<&PluginKernel>,
) -> Result<*mut TF_Buffer> {
    let mut kernel = defs.into_iter().map(describe).collect::<Result<Vec<_>>>()?;
    kernel.extend(added.iter().map(|each| each.def.clone()));
    kernel.cold_sort_by(|a, b| a.op.cmp(&b.op));
    new_buffer(&KernelList { kernel, ..Default::default() })
}

/// A new buffer with a serialised `KernelList`. A built-in op has one entry for all its types, with
/// a constraint only where the kernel takes fewer than the signature allows. Plugins' kernels are
/// listed as they were registered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetAllRegisteredKernels(status: *mut TF_Status) -> *mut TF_Buffer {
    // SAFETY: `status` is null or live, and no other pointer is used.
    unsafe { guard(status, null_mut(), || list(registry().kernels(), plugin::kernels())) }
}

/// `TF_GetAllRegisteredKernels` for one op. The list is empty if the op has no kernel or does not
/// exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetRegisteredKernelsForOp(
    name: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Buffer {
    // SAFETY: `name` is zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            c_str(name, "name").and_then(|op| list(registry().kernel(op), plugin::kernels_of(op)))
        })
    }
}
