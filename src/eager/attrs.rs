//! The attributes of a `TFE_Op`. Values are copied, and an attribute keeps the first one that it is
//! given.

use std::ffi::{c_char, c_int, c_uchar, c_void};
use std::ptr::null_mut;

use ff_framework::{AttrValue, FuncRef, wire};
use ff_runtime::eager::Call;
use ff_tensor::{Result, invalid, require};

use super::context::{TFE_Context, with_context};
use super::op::{TFE_Op, change_op, read_op};
use crate::attr_values::{list, sized_list, string};
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, borrow_mut, bytes, c_str, guard, quiet, store};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::{TF_AttrType, TF_DataType, attr_type, data_type, partial_shape};

/// How deep functions may nest in the attributes of functions.
const MAX_FUNCTION_NESTING: usize = 32;

/// The name and attributes of an op, which they belong to.
pub struct TFE_OpAttrs(());

/// Sets an attribute. Without a status to take an error, the op reports it when it is executed.
#[inline]
unsafe fn set(
    op: *mut TFE_Op,
    name: *const c_char,
    status: *mut TF_Status,
    make: impl FnOnce() -> Result<AttrValue>,
) {
    // SAFETY: only this thread uses `op`, and `name` is zero-terminated. The op is borrowed after
    // `make`, which may read it.
    unsafe {
        guard(status, (), || {
            let attr = c_str(name, "attr_name").and_then(|name| {
                Ok((name, make().map_err(|error| error.context(format_args!("attr '{name}'")))?))
            });
            let op = &mut borrow_mut(op, "op")?.op;
            match attr {
                Ok((name, value)) => op.set_attr(name, value),
                Err(mistake) if status.is_null() => op.defer(mistake),
                Err(error) => return Err(error),
            }
            Ok(())
        })
    }
}

unsafe fn function(op: *const TFE_Op) -> Result<AttrValue> {
    fn nesting(function: &FuncRef) -> usize {
        let items = function.attrs.iter().flat_map(|(_, value)| value.items());
        1 + items
            .map(|item| if let AttrValue::Func(inner) = item { nesting(inner) } else { 0 })
            .max()
            .unwrap_or(0)
    }
    // SAFETY: `op` is null or live, and nothing is changing it.
    let function = unsafe { borrow(op, "value") }?.op.call().describe()?;
    require!(
        nesting(&function) <= MAX_FUNCTION_NESTING,
        "functions nest more than {MAX_FUNCTION_NESTING} deep"
    )?;
    Ok(function.into())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrString(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    value: *const c_void,
    length: usize,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `value` has `length`
    // bytes.
    unsafe { set(op, attr_name, null_mut(), || string(value, length)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrInt(op: *mut TFE_Op, attr_name: *const c_char, value: i64) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated.
    unsafe { set(op, attr_name, null_mut(), || Ok(value.into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrFloat(op: *mut TFE_Op, attr_name: *const c_char, value: f32) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated.
    unsafe { set(op, attr_name, null_mut(), || Ok(value.into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrBool(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    value: c_uchar,
) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated.
    unsafe { set(op, attr_name, null_mut(), || Ok((value != 0).into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrType(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    value: TF_DataType,
) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated.
    unsafe { set(op, attr_name, null_mut(), || Ok(data_type(value)?.into())) }
}

/// A negative `num_dims` is an unknown rank, and a size of -1 is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrShape(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    dims: *const i64,
    num_dims: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `dims` has `num_dims`
    // sizes unless that is negative.
    unsafe { set(op, attr_name, status, || Ok(partial_shape(dims, num_dims)?.into())) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrTensor(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    tensor: *mut TF_Tensor,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `tensor` is null or
    // live.
    unsafe {
        set(op, attr_name, status, || Ok(borrow(tensor, "tensor")?.value().clone().seal()?.into()))
    }
}

/// Refers to the function that `value` calls, with the attributes of `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrFunction(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    value: *const TFE_Op,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `value` is null or
    // live. `value` may be `op`, which is borrowed only afterwards.
    unsafe { set(op, attr_name, null_mut(), || function(value)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrFunctionName(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    data: *const c_char,
    length: usize,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `data` has `length`
    // bytes.
    unsafe {
        set(op, attr_name, null_mut(), || {
            let name = str::from_utf8(bytes(data.cast(), length, "data")?)
                .map_err(|_| invalid!("the name is not UTF-8"))?;
            Ok(FuncRef { name: name.into(), ..FuncRef::default() }.into())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrStringList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *const *const c_void,
    lengths: *const usize,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated. Both arrays have
    // `num_values` elements, and each string is as long as its entry in `lengths`.
    unsafe {
        set(op, attr_name, null_mut(), || {
            sized_list(values, lengths, num_values, |value, length| string(value, length))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrIntList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *const i64,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `values` has
    // `num_values` elements.
    unsafe { set(op, attr_name, null_mut(), || list(values, num_values, Ok)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrFloatList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *const f32,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `values` has
    // `num_values` elements.
    unsafe { set(op, attr_name, null_mut(), || list(values, num_values, Ok)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrBoolList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *const c_uchar,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `values` has
    // `num_values` elements.
    unsafe { set(op, attr_name, null_mut(), || list(values, num_values, |value| Ok(value != 0))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrTypeList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *const TF_DataType,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `values` has
    // `num_values` elements.
    unsafe { set(op, attr_name, null_mut(), || list(values, num_values, data_type)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrShapeList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    dims: *mut *const i64,
    num_dims: *const c_int,
    num_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, and `attr_name` is zero-terminated. Both arrays have
    // `num_values` elements, and each shape has as many sizes as its entry in `num_dims`.
    unsafe {
        set(op, attr_name, status, || {
            sized_list(dims, num_dims, num_values, |dims, rank| partial_shape(dims, rank))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrFunctionList(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    values: *mut *const TFE_Op,
    num_values: c_int,
) {
    // SAFETY: only this thread uses `op`, `attr_name` is zero-terminated, and `values` has
    // `num_values` ops, each null or live.
    unsafe { set(op, attr_name, null_mut(), || list(values, num_values, |value| function(value))) }
}

/// Takes a serialised AttrValue. The op is changed, despite the `const` that upstream gives it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpSetAttrValueProto(
    op: *const TFE_Op,
    attr_name: *const c_char,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `op`, which is writable despite its `const`; `attr_name` is
    // zero-terminated, and `proto` has `proto_len` bytes.
    unsafe {
        set(op.cast_mut(), attr_name, status, || {
            wire::attr_from_proto(&wire::decode(bytes(proto, proto_len, "proto")?, "AttrValue")?)
        })
    }
}

unsafe fn describe_attr(
    call: &Call,
    name: *const c_char,
    is_list: *mut c_uchar,
) -> Result<TF_AttrType> {
    // SAFETY: `name` is zero-terminated, and `is_list` is null or writable.
    unsafe {
        let (kind, list) = call.attr_kind(c_str(name, "attr_name")?)?;
        store(is_list, list.into(), "is_list")?;
        Ok(attr_type(kind))
    }
}

/// The type that the op's signature gives an attribute.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpGetAttrType(
    op: *mut TFE_Op,
    attr_name: *const c_char,
    is_list: *mut c_uchar,
    status: *mut TF_Status,
) -> TF_AttrType {
    // SAFETY: `op` is null or live, `attr_name` is zero-terminated, and `is_list` is writable.
    unsafe { read_op(op, status, 0, |op| describe_attr(op.op.call(), attr_name, is_list)) }
}

/// `TFE_OpGetAttrType` without an op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpNameGetAttrType(
    context: *mut TFE_Context,
    op_or_function_name: *const c_char,
    attr_name: *const c_char,
    is_list: *mut c_uchar,
    status: *mut TF_Status,
) -> TF_AttrType {
    // SAFETY: `context` is null or live, both names are zero-terminated, and `is_list` is writable.
    unsafe {
        with_context(context, status, 0, |context| {
            describe_attr(
                context.new_op(c_str(op_or_function_name, "the op's name")?)?.call(),
                attr_name,
                is_list,
            )
        })
    }
}

/// The op's attributes, which live as long as it does.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetAttrs(op: *const TFE_Op) -> *const TFE_OpAttrs {
    // A pointer that came from a reference would not survive the next change of the op.
    op.cast()
}

/// `attrs` is null, or came from `TFE_OpGetAttrs` for an op that is live.
unsafe fn call_of<'a>(attrs: *const TFE_OpAttrs) -> Result<&'a Call> {
    // SAFETY: so it is that op's own pointer.
    unsafe { borrow(attrs.cast::<TFE_Op>(), "attrs") }.map(|op| op.op.call())
}

/// Sets those of `attrs` that the op has no value for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpAddAttrs(op: *mut TFE_Op, attrs: *const TFE_OpAttrs) {
    // SAFETY: only this thread uses `op`, and `attrs` is that of a live op, from
    // `TFE_OpGetAttrs`. The attributes are copied first, because they may be the op's own.
    unsafe {
        let attrs = quiet(None, || Ok(Some(call_of(attrs)?.attrs().clone())));
        change_op(op, null_mut(), |op| {
            attrs
                .iter()
                .flat_map(|attrs| attrs.iter())
                .for_each(|(name, value)| op.op.set_attr(name, value.clone()));
            Ok(())
        })
    }
}

/// Fills `buf` with a serialised NameAttrList: the op's name and its attributes, defaults included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpAttrsSerialize(
    attrs: *const TFE_OpAttrs,
    buf: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `attrs` is that of a live op, and only this thread uses `buf`.
    unsafe {
        guard(status, (), || {
            let message = wire::func_to_proto(&call_of(attrs)?.describe()?)?;
            borrow_mut(buf, "buf")?.fill(&wire::encode(&message, "NameAttrList")?)
        })
    }
}
