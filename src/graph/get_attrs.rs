//! Reads the attributes of a `TF_Operation`.

use std::ffi::{c_char, c_int, c_uchar, c_void};

use ff_framework::{AttrKind, AttrValue, FromAttr, wire};
use ff_tensor::{Code, DType, PartialShape, Result, Status, Tensor, invalid, require, status};

use super::fill;
use super::operation::{TF_Operation, View, view, write_some};
use crate::buffer::TF_Buffer;
use crate::ffi::{boxed, c_str, fill_slots, guard, quiet, slots, store};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::{TF_ATTR_PLACEHOLDER, TF_AttrType, TF_DataType, attr_type};

/// Describes an attribute's value, so that the caller can make room for it.
#[repr(C)]
pub struct TF_AttrMetadata {
    pub is_list: c_uchar,
    /// -1 for a single value.
    pub list_size: i64,
    /// Of the value, or of the list's items.
    pub r#type: TF_AttrType,
    /// The bytes of all strings, or the dimensions of all shapes. Otherwise, and for an unknown
    /// rank, -1.
    pub total_size: i64,
}

/// Which code a missing attribute has differs between TensorFlow's functions.
fn find<'a>(view: &View<'a>, name: &str, if_missing: Code) -> Result<&'a AttrValue> {
    let missing = || {
        Status::new(
            if_missing,
            format!("Operation '{}' has no attr named '{name}'.", view.node.name),
        )
    };
    view.node.attrs.value(name).ok_or_else(missing)
}

/// Reads an attribute as a `T`, and lets `write` hand it over.
unsafe fn get<T: for<'a> FromAttr<'a>>(
    oper: *mut TF_Operation,
    name: *const c_char,
    if_missing: Code,
    status: *mut TF_Status,
    write: impl FnOnce(T) -> Result<()>,
) {
    // SAFETY: `oper` is null or live, and `name` is zero-terminated.
    unsafe {
        let read = |view: &View| {
            let name = c_str(name, "attr_name")?;
            let value = find(view, name, if_missing)?;
            let wrong_kind = || {
                invalid!(
                    "Attribute '{name}' has the type {}, not the one asked for",
                    value.type_name()
                )
            };
            T::from_attr(value).ok_or_else(wrong_kind)
        };
        guard(status, (), || write(view(oper, read)?))
    }
}

/// A copy of a string, which need not be UTF-8.
pub(crate) struct Bytes(pub Vec<u8>);

impl FromAttr<'_> for Bytes {
    fn from_attr(value: &AttrValue) -> Option<Bytes> {
        <&[u8]>::from_attr(value).map(|bytes| Bytes(bytes.to_vec()))
    }
}

pub(crate) fn first<T>(mut items: Vec<T>, count: c_int) -> Vec<T> {
    items.truncate(usize::try_from(count).unwrap_or(0));
    items
}

/// Copies `parts` into `storage`, one after another, and says where each starts.
unsafe fn pack<T: Copy>(
    parts: &[Vec<T>],
    storage: *mut T,
    capacity: usize,
    starts: *mut *mut T,
) -> Result<()> {
    let all = parts.concat();
    require!(
        all.len() <= capacity,
        "Not enough storage to hold the requested list: it needs {}",
        all.len()
    )?;
    // SAFETY: `storage` has room for `capacity` values, which `all` does not exceed. `starts` is a
    // separate array with room for a pointer to each part.
    let (space, starts) =
        unsafe { (slots(storage, all.len(), "storage")?, slots(starts, parts.len(), "values")?) };
    fill_slots(space, all);
    let mut next = storage;
    for (start, part) in starts.iter_mut().zip(parts) {
        start.write(next);
        next = next.wrapping_add(part.len());
    }
    Ok(())
}

/// Copies up to `max_length` bytes, with no terminating zero.
pub(crate) unsafe fn write_string(
    Bytes(text): Bytes,
    value: *mut c_void,
    max_length: usize,
) -> Result<()> {
    let len = text.len().min(max_length);
    // SAFETY: `value` has room for `max_length` bytes, which `len` does not exceed.
    unsafe { slots(value.cast(), len, "value") }.map(|space| fill_slots(space, text))
}

/// Copies the strings into `storage`, and writes where each starts and how long it is.
pub(crate) unsafe fn write_strings(
    strings: Vec<Bytes>,
    values: *mut *mut c_void,
    lengths: *mut usize,
    storage: *mut c_void,
    storage_size: usize,
) -> Result<()> {
    let strings: Vec<_> = strings.into_iter().map(|text| text.0).collect();
    // SAFETY: `storage` has room for `storage_size` bytes, and `values` and `lengths` for an item
    // for each string. The three do not overlap.
    unsafe {
        pack(&strings, storage.cast(), storage_size, values.cast())?;
        write_some(strings.iter().map(Vec::len), lengths, c_int::MAX).map(drop)
    }
}

/// Gives C ownership of every object, or of none.
pub(crate) unsafe fn hand_over<T>(
    objects: impl Iterator<Item = Result<T>>,
    array: *mut *mut T,
) -> Result<()> {
    let objects = objects.collect::<Result<Vec<_>>>()?;
    // SAFETY: `array` has room for a pointer to each object.
    let slots = unsafe { slots(array, objects.len(), "values") }?;
    fill_slots(slots, objects.into_iter().map(boxed));
    Ok(())
}

pub(crate) fn export(tensor: Tensor) -> Result<TF_Tensor> {
    tensor.export().map(TF_Tensor::new)
}

/// As in `TF_AttrMetadata`.
pub(crate) fn total_size(value: &AttrValue) -> i64 {
    let sizes = value.items().iter().filter_map(|item| match item {
        AttrValue::String(bytes) => Some(bytes.len() as i64),
        AttrValue::Shape(shape) => {
            shape.rank().map(|rank| rank as i64).or(value.is_list().then_some(0))
        }
        _ => None,
    });
    sizes.reduce(|a, b| a + b).unwrap_or(-1)
}

fn metadata(view: &View, name: &str) -> Result<TF_AttrMetadata> {
    use AttrKind::*;
    let value = find(view, name, Code::InvalidArgument)?;
    let kind = value.kind().or_else(|| {
        let declared = view.signature().ok()?.attr_type(name)?;
        let mut kinds = [String, Int, Float, Bool, Type, Shape, Tensor, Func].into_iter();
        kinds.find(|kind| value.is_list() && kind.spelling(true) == declared)
    });
    Ok(TF_AttrMetadata {
        is_list: value.is_list().into(),
        list_size: if value.is_list() { value.items().len() as i64 } else { -1 },
        r#type: kind.map_or(
            if value.is_list() { attr_type(String) } else { TF_ATTR_PLACEHOLDER },
            attr_type,
        ),
        total_size: total_size(value),
    })
}

fn name_at<'a>(view: &View<'a>, index: c_int) -> Result<&'a str> {
    let attrs = &view.node.attrs;
    let found = usize::try_from(index).ok().and_then(|index| attrs.iter().nth(index));
    found
        .map(|(name, _)| &**name)
        .ok_or_else(|| status!(OutOfRange, "Operation only has {} attributes", attrs.len()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrMetadata(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    status: *mut TF_Status,
) -> TF_AttrMetadata {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated.
    unsafe {
        let none = TF_AttrMetadata { is_list: 0, list_size: -1, r#type: 0, total_size: -1 };
        guard(status, none, || view(oper, |view| metadata(view, c_str(attr_name, "attr_name")?)))
    }
}

/// Copies up to `max_length` bytes, with no terminating zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrString(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut c_void,
    max_length: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `value` has room for
    // `max_length` bytes.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |text| {
            write_string(text, value, max_length)
        })
    }
}

/// Copies up to `max_values` strings into `storage`, and points `values` at them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrStringList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut *mut c_void,
    lengths: *mut usize,
    max_values: c_int,
    storage: *mut c_void,
    storage_size: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` and `lengths`
    // have room for `max_values` items, and a separate `storage` for `storage_size` bytes.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<Bytes>| {
            write_strings(first(all, max_values), values, lengths, storage, storage_size)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrInt(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut i64,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or
    // writable.
    unsafe { get(oper, attr_name, Code::NotFound, status, |read: i64| store(value, read, "value")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrIntList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut i64,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` elements.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<i64>| {
            write_some(all.into_iter(), values, max_values).map(drop)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrFloat(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut f32,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or
    // writable.
    unsafe { get(oper, attr_name, Code::NotFound, status, |read: f32| store(value, read, "value")) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrFloatList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut f32,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` elements.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<f32>| {
            write_some(all.into_iter(), values, max_values).map(drop)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrBool(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut c_uchar,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or
    // writable.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |read: bool| {
            store(value, read.into(), "value")
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrBoolList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut c_uchar,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` elements.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<bool>| {
            write_some(all.into_iter().map(c_uchar::from), values, max_values).map(drop)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrType(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut TF_DataType,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or
    // writable.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |read: DType| {
            store(value, read as TF_DataType, "value")
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTypeList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut TF_DataType,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` elements.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<DType>| {
            write_some(all.into_iter().map(|dtype| dtype as TF_DataType), values, max_values)
                .map(drop)
        })
    }
}

/// Writes up to `num_dims` sizes, with -1 for an unknown one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrShape(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut i64,
    num_dims: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `value` has room for
    // `num_dims` sizes.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |shape: PartialShape| {
            write_some(shape.to_signed().into_iter().flatten(), value, num_dims).map(drop)
        })
    }
}

/// Copies up to `num_shapes` shapes into `storage`, and points `dims` at them. An unknown rank is
/// -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrShapeList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    dims: *mut *mut i64,
    num_dims: *mut c_int,
    num_shapes: c_int,
    storage: *mut i64,
    storage_size: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `dims` and `num_dims`
    // have room for `num_shapes` items, and a separate `storage` for `storage_size` sizes.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |all: Vec<PartialShape>| {
            let shapes = first(all, num_shapes);
            let sizes: Vec<_> =
                shapes.iter().map(|shape| shape.to_signed().unwrap_or_default()).collect();
            pack(&sizes, storage, storage_size.try_into().unwrap_or(0), dims)?;
            let ranks = shapes.iter().map(|shape| shape.rank().map_or(-1, |rank| rank as c_int));
            write_some(ranks, num_dims, num_shapes).map(drop)
        })
    }
}

/// Writes a serialised `TensorShapeProto`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensorShapeProto(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or a
    // buffer that only this call uses.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |shape| {
            fill(value, &wire::shape_to_proto(&shape))
        })
    }
}

/// Writes up to `max_values` new buffers, which the caller deletes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensorShapeProtoList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut *mut TF_Buffer,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` pointers.
    unsafe {
        get(oper, attr_name, Code::InvalidArgument, status, |all: Vec<PartialShape>| {
            let buffer = |shape| {
                TF_Buffer::copy_of(&wire::encode(&wire::shape_to_proto(&shape), "a shape")?)
            };
            hand_over(first(all, max_values).into_iter().map(buffer), values)
        })
    }
}

/// Writes a new tensor, which the caller deletes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensor(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    value: *mut *mut TF_Tensor,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `value` is null or
    // writable.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |tensor| {
            hand_over([export(tensor)].into_iter(), value)
        })
    }
}

/// Writes up to `max_values` new tensors, which the caller deletes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrTensorList(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    values: *mut *mut TF_Tensor,
    max_values: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `attr_name` is zero-terminated. `values` has room for
    // `max_values` pointers.
    unsafe {
        get(oper, attr_name, Code::NotFound, status, |all| {
            hand_over(first(all, max_values).into_iter().map(export), values)
        })
    }
}

/// Writes a serialised `AttrValue`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrValueProto(
    oper: *mut TF_Operation,
    attr_name: *const c_char,
    output_attr_value: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, `attr_name` is zero-terminated, and `output_attr_value` is
    // null or a buffer that only this call uses.
    unsafe {
        let read = |view: &View| {
            wire::attr_to_proto(find(view, c_str(attr_name, "attr_name")?, Code::InvalidArgument)?)
        };
        guard(status, (), || fill(output_attr_value, &view(oper, read)?))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetNumAttrs(oper: *mut TF_Operation) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    unsafe { quiet(0, || view(oper, |view| Ok(view.node.attrs.len() as c_int))) }
}

/// -1 if there is no such attribute.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrNameLength(oper: *mut TF_Operation, i: c_int) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    unsafe { quiet(-1, || view(oper, |view| Ok(name_at(view, i)?.len() as c_int))) }
}

/// Copies the name of attribute `i`, with no terminating zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetAttrName(
    oper: *mut TF_Operation,
    i: c_int,
    output: *mut c_char,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `output` has room for as many bytes as
    // `TF_OperationGetAttrNameLength` gives for `i`.
    unsafe {
        let copy = |view: &View| {
            write_some(name_at(view, i)?.bytes(), output.cast(), c_int::MAX).map(drop)
        };
        guard(status, (), || view(oper, copy))
    }
}
