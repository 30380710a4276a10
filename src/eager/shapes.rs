//! `TFE_InferShapes`, and the lists of shapes that it takes and returns.

use std::ffi::c_int;
use std::ptr::{null_mut, slice_from_raw_parts_mut};

use ff_framework::{Fact, HandleFact};
use ff_tensor::{DType, PartialShape, Result, invalid, require, try_vec};

use super::op::{TFE_Op, read_op};
use crate::ffi::{borrow, boxed, quiet, slice, slots, store, take};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::{TF_DataType, data_type, partial_shape};

/// An unknown rank has `num_dims` -1 and null `dims`; an unknown size is -1; an unknown type is 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TF_ShapeAndType {
    pub num_dims: c_int,
    pub dims: *mut i64,
    pub dtype: TF_DataType,
}

#[repr(C)]
pub struct TF_ShapeAndTypeList {
    pub num_items: c_int,
    pub items: *mut TF_ShapeAndType,
}

/// Gives C an array, which is null if it is empty.
fn give_array<T>(items: Vec<T>) -> *mut T {
    if items.is_empty() { null_mut() } else { Box::into_raw(items.into_boxed_slice()).cast() }
}

/// Takes back an array from [`give_array`].
unsafe fn take_array<T>(items: *mut T, count: c_int) -> Vec<T> {
    if items.is_null() || count <= 0 {
        return Vec::new();
    }
    // SAFETY: `items` came from `give_array` with exactly `count` elements, and is not used again.
    unsafe { Box::from_raw(slice_from_raw_parts_mut(items, count as usize)) }.into_vec()
}

impl TF_ShapeAndType {
    fn new(dtype: TF_DataType, shape: &PartialShape) -> TF_ShapeAndType {
        let num_dims = shape.rank().map_or(-1, |rank| rank as c_int);
        TF_ShapeAndType { num_dims, dims: give_array(shape.to_signed().unwrap_or_default()), dtype }
    }

    unsafe fn read(&self) -> Result<HandleFact> {
        Ok(HandleFact {
            dtype: data_type(self.dtype)?,
            // SAFETY: `dims` has `num_dims` sizes, unless that is negative.
            shape: unsafe { partial_shape(self.dims, self.num_dims) }?,
        })
    }
}

impl TF_ShapeAndTypeList {
    fn give(items: Vec<TF_ShapeAndType>) -> *mut TF_ShapeAndTypeList {
        boxed(TF_ShapeAndTypeList { num_items: items.len() as c_int, items: give_array(items) })
    }

    /// No items for a null list.
    unsafe fn read(list: *const TF_ShapeAndTypeList) -> Result<Vec<HandleFact>> {
        // SAFETY: `list` is null or live, with `num_items` items that each have `num_dims` sizes.
        unsafe {
            let Some(list) = list.as_ref() else { return Ok(Vec::new()) };
            slice(list.items, list.num_items, "items")?.iter().map(|item| item.read()).collect()
        }
    }
}

unsafe fn item<'a>(
    list: *mut TF_ShapeAndTypeList,
    index: c_int,
) -> Result<&'a mut TF_ShapeAndType> {
    // SAFETY: `list` is null or live. Its `num_items` items are initialised, and nothing else uses
    // them meanwhile.
    unsafe {
        let list = borrow(list, "list")?;
        require!((0..list.num_items).contains(&index), "no item {index}")?;
        Ok(slots(list.items, list.num_items, "items")?[index as usize].assume_init_mut())
    }
}

/// A list of scalars of unknown type.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewShapeAndTypeList(num_shapes: c_int) -> *mut TF_ShapeAndTypeList {
    quiet(null_mut(), || {
        let count = usize::try_from(num_shapes)
            .map_err(|_| invalid!("a list cannot have {num_shapes} items"))?;
        Ok(TF_ShapeAndTypeList::give(try_vec(
            TF_ShapeAndType::new(0, &PartialShape::scalar()),
            count,
        )?))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ShapeAndTypeListSetShape(
    list: *mut TF_ShapeAndTypeList,
    index: c_int,
    dims: *const i64,
    num_dims: c_int,
) {
    // SAFETY: only this thread uses `list`, whose arrays are as the library made them. `dims` has
    // `num_dims` sizes, which are copied before the item's old ones are freed.
    quiet((), || unsafe {
        let shape = partial_shape(dims, num_dims)?;
        let item = item(list, index)?;
        take_array(item.dims, item.num_dims);
        *item = TF_ShapeAndType::new(item.dtype, &shape);
        Ok(())
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ShapeAndTypeListSetUnknownShape(
    list: *mut TF_ShapeAndTypeList,
    index: c_int,
) {
    // SAFETY: only this thread uses `list`, whose arrays are as the library made them, and a
    // negative rank reads no sizes.
    unsafe { TF_ShapeAndTypeListSetShape(list, index, null_mut(), -1) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ShapeAndTypeListSetDtype(
    list: *mut TF_ShapeAndTypeList,
    index: c_int,
    dtype: TF_DataType,
) {
    // SAFETY: only this thread uses `list`, which has `num_items` items.
    quiet((), || unsafe { item(list, index) }.map(|item| item.dtype = dtype));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteShapeAndTypeList(list: *mut TF_ShapeAndTypeList) {
    // SAFETY: `list`, its arrays and their counts are as the library made them, and C does not use
    // them again.
    unsafe {
        if let Ok(list) = take(list, "list") {
            for item in take_array(list.items, list.num_items) {
                take_array(item.dims, item.num_dims);
            }
        }
    }
}

/// Deletes an array that `TFE_InferShapes` returned, and its lists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteShapeAndTypeListArray(
    lists: *mut *mut TF_ShapeAndTypeList,
    num_items: c_int,
) {
    // SAFETY: `lists` came from `TFE_InferShapes` with exactly `num_items` lists, and C uses
    // neither it nor them again.
    unsafe {
        take_array(lists, num_items).into_iter().for_each(|list| TF_DeleteShapeAndTypeList(list))
    }
}

/// Infers the shapes of the op's outputs without running it. The op needs neither inputs nor type
/// attributes.
///
/// These may be null, and otherwise have an entry for each input, which may be null too:
/// `input_tensors`, its value; `input_tensor_as_shapes`, the shape that its elements spell;
/// `input_resource_shapes_and_types`, what a resource holds. `output_resource_shapes_and_types`, if
/// not null, receives a list for each output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_InferShapes(
    op: *mut TFE_Op,
    input_shapes: *mut TF_ShapeAndTypeList,
    input_tensors: *mut *mut TF_Tensor,
    input_tensor_as_shapes: *mut TF_ShapeAndTypeList,
    input_resource_shapes_and_types: *mut *mut TF_ShapeAndTypeList,
    output_shapes: *mut *mut TF_ShapeAndTypeList,
    output_resource_shapes_and_types: *mut *mut *mut TF_ShapeAndTypeList,
    status: *mut TF_Status,
) {
    // SAFETY: `op` and the lists are null or live, each input array is null or has an entry for
    // each of `input_shapes`, and both outputs are null or writable.
    unsafe {
        read_op(op, status, (), |op| {
            store(output_shapes, null_mut(), "output_shapes")?;
            let inputs = read_inputs(
                input_shapes,
                input_tensors,
                input_tensor_as_shapes,
                input_resource_shapes_and_types,
            )?;
            let outputs = op.op.infer_shapes(inputs)?;
            let describe = |dtype: DType, shape: &PartialShape| {
                TF_ShapeAndType::new(dtype as TF_DataType, shape)
            };
            let shapes =
                outputs.iter().map(|output| describe(DType::Invalid, &output.shape)).collect();
            output_shapes.write(TF_ShapeAndTypeList::give(shapes));
            if !output_resource_shapes_and_types.is_null() {
                let held = |output: &Fact| {
                    output.handle.iter().map(|held| describe(held.dtype, &held.shape)).collect()
                };
                let lists = outputs.iter().map(held).map(TF_ShapeAndTypeList::give).collect();
                output_resource_shapes_and_types.write(give_array(lists));
            }
            Ok(())
        })
    }
}

unsafe fn read_inputs(
    shapes: *const TF_ShapeAndTypeList,
    values: *const *mut TF_Tensor,
    spelled: *const TF_ShapeAndTypeList,
    held: *const *mut TF_ShapeAndTypeList,
) -> Result<Vec<Fact>> {
    // SAFETY: the lists are null or live. `values` and `held` are null, or have a null or live
    // entry for each item of `shapes`.
    unsafe {
        let mut facts: Vec<_> = TF_ShapeAndTypeList::read(shapes)?
            .into_iter()
            .map(|input| Fact::new(input.dtype, input.shape))
            .collect();
        for (fact, spelled) in facts.iter_mut().zip(TF_ShapeAndTypeList::read(spelled)?) {
            if let Some(sizes) =
                spelled.shape.dims().filter(|sizes| fact.shape.dims() == Some(&[Some(sizes.len())]))
            {
                fact.elements =
                    Some(sizes.iter().map(|size| size.map(|size| size as i64)).collect());
            }
        }
        for (index, fact) in facts.iter_mut().enumerate() {
            if let Some(value) =
                (!values.is_null()).then(|| values.add(index).read().as_ref()).flatten()
            {
                *fact = Fact::constant(value.value().clone());
            }
            if !held.is_null() {
                fact.handle = TF_ShapeAndTypeList::read(held.add(index).read())?
                    .into_iter()
                    .next()
                    .map(Box::new);
            }
        }
        Ok(facts)
    }
}
