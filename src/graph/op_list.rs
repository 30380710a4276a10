//! The registered ops: their signatures, and the documentation that language bindings attach to
//! them.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use ff_framework::{OpDef, plugin, wire};
use ff_graph::ApiDefMap;
use ff_pool::fork::Mutex;
use ff_proto::OpList;
use ff_tensor::{Result, invalid, status};

use super::{c_string, new_buffer};
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, boxed, bytes, c_str, delete, guard, quiet};
use crate::status::TF_Status;

/// An `ApiDef` for each op of a list.
pub struct TF_ApiDefMap(Mutex<ApiDefMap>);

/// A new buffer with the serialised `OpList` of every op, whether or not it has a kernel.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetAllOpList() -> *mut TF_Buffer {
    quiet(null_mut(), || {
        let op =
            OpDef::all().chain(plugin::ops()).map(wire::op_def_to_proto).collect::<Result<_>>()?;
        new_buffer(&OpList { op, ..OpList::default() })
    })
}

fn number_attr(op: &OpDef, index: c_int) -> Result<*const c_char> {
    static NAMES: Mutex<BTreeMap<&str, CString>> = Mutex::new(BTreeMap::new());
    let arg = usize::try_from(index).ok().and_then(|index| op.inputs.get(index));
    let arg = arg.ok_or_else(|| invalid!("{index} out of range for {}", op.name))?;
    let name = arg
        .number_attr
        .ok_or_else(|| status!(NotFound, "{} does not have number_attr() defined.", op.name))?;
    Ok(NAMES.lock().entry(name).or_insert_with(|| c_string(name)).as_ptr())
}

unsafe fn text<'a>(pointer: *const c_char, len: usize, what: &str) -> Result<&'a str> {
    // SAFETY: `pointer` has `len` bytes that last for `'a`.
    str::from_utf8(unsafe { bytes(pointer.cast(), len, what) }?)
        .map_err(|error| invalid!("{what}: {error}"))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpIsStateful(op_type: *const c_char, status: *mut TF_Status) -> c_int {
    // SAFETY: `op_type` is zero-terminated.
    unsafe { guard(status, 0, || Ok(OpDef::named(c_str(op_type, "op_type")?)?.is_stateful.into())) }
}

/// The name of the attribute that holds the length of a list argument.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GetNumberAttrForOpListInput(
    op_name: *const c_char,
    input_index: c_int,
    status: *mut TF_Status,
) -> *const c_char {
    // SAFETY: `op_name` is zero-terminated.
    unsafe {
        guard(status, null(), || {
            number_attr(OpDef::named(c_str(op_name, "op_name")?)?, input_index)
        })
    }
}

/// Takes a serialised `OpList`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewApiDefMap(
    op_list_buffer: *mut TF_Buffer,
    status: *mut TF_Status,
) -> *mut TF_ApiDefMap {
    // SAFETY: `op_list_buffer` is null or a live buffer with `length` bytes.
    unsafe {
        guard(status, null_mut(), || {
            let ops = ff_proto::decode(borrow(op_list_buffer, "op_list_buffer")?.bytes()?);
            let ops = ops.map_err(|error| invalid!("Unparseable OpList: {error}"))?;
            Ok(boxed(TF_ApiDefMap(Mutex::new(ApiDefMap::new(ops)))))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteApiDefMap(apimap: *mut TF_ApiDefMap) {
    // SAFETY: `apimap` is null or came from `TF_NewApiDefMap`, and C does not use it again.
    unsafe { delete(apimap) }
}

/// Overrides entries with `ApiDefs` in the text format. It must come before any `TF_ApiDefMapGet`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ApiDefMapPut(
    api_def_map: *mut TF_ApiDefMap,
    text: *const c_char,
    text_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `api_def_map` is null or live, and `text` has `text_len` bytes.
    unsafe {
        guard(status, (), || {
            borrow(api_def_map, "api_def_map")?.0.lock().put(self::text(text, text_len, "text")?)
        })
    }
}

/// A new buffer with an op's serialised `ApiDef`, or null if the map has no such op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ApiDefMapGet(
    api_def_map: *mut TF_ApiDefMap,
    name: *const c_char,
    name_len: usize,
    status: *mut TF_Status,
) -> *mut TF_Buffer {
    // SAFETY: `api_def_map` is null or live, and `name` has `name_len` bytes.
    unsafe {
        guard(status, null_mut(), || {
            let def =
                borrow(api_def_map, "api_def_map")?.0.lock().get(text(name, name_len, "name")?);
            def.map_or(Ok(null_mut()), |def| new_buffer(&def))
        })
    }
}
