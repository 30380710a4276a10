//! `TF_OpKernelConstruction`: the node that a plugin's kernel is being made for.

use std::ffi::{c_char, c_int, c_uchar, c_void};
use std::ptr::null_mut;

use ff_framework::{Attrs, FromAttr, FuncRef, wire};
use ff_proto::NodeDef;
use ff_tensor::{DType, PartialShape, Result, Status, Tensor, invalid, require, status};

use super::TF_StringView;
use super::instance::Node;
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, c_str, fill_slots, guard, slots, store};
use crate::graph::get_attrs::{
    Bytes, export, first, hand_over, total_size, write_string, write_strings,
};
use crate::graph::new_buffer;
use crate::graph::operation::write_some;
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::TF_DataType;

/// Valid until the kernel's `create_func` returns.
pub struct TF_OpKernelConstruction<'a> {
    pub(super) node: &'a Node,
    pub(super) failure: Option<Status>,
}

pub(crate) fn read_attr<'a, T: FromAttr<'a>>(attrs: &'a Attrs, name: &str) -> Result<T> {
    let value =
        attrs.value(name).ok_or_else(|| status!(NotFound, "No attr named '{name}' in NodeDef"))?;
    T::from_attr(value).ok_or_else(|| {
        invalid!("Attr '{name}' has the type {}, not the one asked for", value.type_name())
    })
}

/// Reads an attribute as a `T`, and lets `write` hand it over.
unsafe fn get<T: for<'a> FromAttr<'a>>(
    ctx: *mut TF_OpKernelConstruction,
    name: *const c_char,
    status: *mut TF_Status,
    write: impl FnOnce(T) -> Result<()>,
) {
    // SAFETY: `ctx` is null or live, and `name` is zero-terminated.
    unsafe {
        guard(status, (), || {
            write(read_attr(&borrow(ctx, "ctx")?.node.attrs, c_str(name, "attr_name")?)?)
        })
    }
}

/// Writes the first `max` items of a list, each as `convert` gives it.
unsafe fn get_list<T: for<'a> FromAttr<'a>, C: Copy>(
    ctx: *mut TF_OpKernelConstruction,
    name: *const c_char,
    (values, max): (*mut C, c_int),
    status: *mut TF_Status,
    convert: fn(T) -> Result<C>,
) {
    // SAFETY: `ctx` is null or live, `name` is zero-terminated, and `values` has room for `max`
    // items.
    unsafe {
        get(ctx, name, status, |all: Vec<T>| {
            write_some(
                all.into_iter().map(convert).collect::<Result<Vec<_>>>()?.into_iter(),
                values,
                max,
            )
            .map(drop)
        })
    }
}

fn narrow(value: i64) -> Result<i32> {
    value.try_into().map_err(|_| invalid!("Attr has value {value} out of range for an int32"))
}

/// Makes the kernel fail with `status`, unless that is `TF_OK`. The first failure stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_Failure(
    ctx: *mut TF_OpKernelConstruction,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` and `status` are null or live, and only this thread uses `ctx`.
    if let (Some(ctx), Some(status)) = unsafe { (ctx.as_mut(), status.as_ref()) } {
        ctx.failure = ctx.failure.take().or(status.error());
    }
}

/// The node's name, or the op's if it runs eagerly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetName(
    ctx: *mut TF_OpKernelConstruction,
) -> TF_StringView {
    // SAFETY: `ctx` is null or live, and its node owns the returned text.
    TF_StringView::of(unsafe { ctx.as_ref() }.map(|ctx| &*ctx.node.name))
}

/// A new buffer with a serialised `NodeDef`, which has no control inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetNodeDef(
    ctx: *mut TF_OpKernelConstruction,
    status: *mut TF_Status,
) -> *mut TF_Buffer {
    let describe = |node: &Node| {
        new_buffer(&NodeDef {
            name: node.name.to_string_lossy().into(),
            op: node.op.name.into(),
            input: node
                .requested_inputs
                .iter()
                .map(|input| input.to_string_lossy().into())
                .collect(),
            device: node.device.to_string_lossy().into(),
            attr: wire::attrs_to_proto(&node.attrs)?,
            ..NodeDef::default()
        })
    };
    // SAFETY: `ctx` is null or live.
    unsafe { guard(status, null_mut(), || describe(borrow(ctx, "ctx")?.node)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_HasAttr(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    status: *mut TF_Status,
) -> bool {
    // SAFETY: `ctx` is null or live, and `attr_name` is zero-terminated.
    unsafe {
        guard(status, false, || {
            Ok(borrow(ctx, "ctx")?.node.attrs.contains(c_str(attr_name, "attr_name")?))
        })
    }
}

/// Writes the two sizes that `TF_AttrMetadata` has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrSize(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    list_size: *mut i32,
    total_size: *mut i32,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and both sizes are writable.
    unsafe {
        guard(status, (), || {
            let node = borrow(ctx, "ctx")?.node;
            let name = c_str(attr_name, "attr_name")?;
            let missing = || {
                invalid!("Operation '{}' has no attr named '{name}'.", node.name.to_string_lossy())
            };
            let value = node.attrs.value(name).ok_or_else(missing)?;
            store(
                list_size,
                if value.is_list() { narrow(value.items().len() as i64)? } else { -1 },
                "list_size",
            )?;
            store(total_size, narrow(self::total_size(value))?, "total_size")
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrType(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut TF_DataType,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe { get(ctx, attr_name, status, |read: DType| store(val, read as TF_DataType, "val")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTypeList(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut TF_DataType,
    max_vals: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_vals` values.
    unsafe {
        get_list(ctx, attr_name, (vals, max_vals), status, |item: DType| Ok(item as TF_DataType))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt32(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut i32,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe { get(ctx, attr_name, status, |read: i64| store(val, narrow(read)?, "val")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt32List(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut i32,
    max_vals: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_vals` values.
    unsafe { get_list(ctx, attr_name, (vals, max_vals), status, narrow) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt64(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut i64,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe { get(ctx, attr_name, status, |read: i64| store(val, read, "val")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrInt64List(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut i64,
    max_vals: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_vals` values.
    unsafe { get_list(ctx, attr_name, (vals, max_vals), status, Ok) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrFloat(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut f32,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe { get(ctx, attr_name, status, |read: f32| store(val, read, "val")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrFloatList(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut f32,
    max_vals: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_vals` values.
    unsafe { get_list(ctx, attr_name, (vals, max_vals), status, Ok) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrBool(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut c_uchar,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe { get(ctx, attr_name, status, |read: bool| store(val, read.into(), "val")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrBoolList(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut c_uchar,
    max_vals: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_vals` values.
    unsafe { get_list(ctx, attr_name, (vals, max_vals), status, |item: bool| Ok(item.into())) }
}

/// Copies up to `max_length` bytes, with no terminating zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrString(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut c_char,
    max_length: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` has room for
    // `max_length` bytes.
    unsafe { get(ctx, attr_name, status, |text| write_string(text, val.cast(), max_length)) }
}

/// Copies up to `max_values` strings into `storage`, and points `values` at them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrStringList(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    values: *mut *mut c_char,
    lengths: *mut usize,
    max_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, and `attr_name` is zero-terminated. `values` and `lengths`
    // have room for `max_values` elements, and `storage` for `storage_size` bytes.
    unsafe {
        get(ctx, attr_name, status, |all: Vec<Bytes>| {
            write_strings(first(all, max_values), values.cast(), lengths, storage, storage_size)
        })
    }
}

/// Writes a new tensor, which the caller deletes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTensor(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    val: *mut *mut TF_Tensor,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `val` is writable.
    unsafe {
        get(ctx, attr_name, status, |tensor: Tensor| hand_over([export(tensor)].into_iter(), val))
    }
}

/// Writes up to `max_values` new tensors, which the caller deletes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTensorList(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    vals: *mut *mut TF_Tensor,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `vals` has room for
    // `max_values` pointers.
    unsafe {
        get(ctx, attr_name, status, |all| {
            hand_over(first(all, max_values).into_iter().map(export), vals)
        })
    }
}

/// The shape must be fully known, and of the rank `num_dims`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrTensorShape(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    dims: *mut i64,
    num_dims: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `ctx` is null or live, `attr_name` is zero-terminated, and `dims` has room for
    // `num_dims` sizes.
    unsafe {
        get(ctx, attr_name, status, |shape: PartialShape| {
            let sizes = shape
                .known()
                .and(shape.to_signed())
                .ok_or_else(|| invalid!("Shape {shape} is not fully defined"))?;
            require!(
                sizes.len() == num_dims,
                "Expected rank is {num_dims} but actual rank is {}",
                sizes.len()
            )?;
            slots(dims, num_dims, "dims").map(|dims| fill_slots(dims, sizes))
        })
    }
}

/// A new buffer with a serialised `NameAttrList`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OpKernelConstruction_GetAttrFunction(
    ctx: *mut TF_OpKernelConstruction,
    attr_name: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Buffer {
    // SAFETY: `ctx` is null or live, and `attr_name` is zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            let function: &FuncRef =
                read_attr(&borrow(ctx, "ctx")?.node.attrs, c_str(attr_name, "attr_name")?)?;
            new_buffer(&wire::func_to_proto(function)?)
        })
    }
}
