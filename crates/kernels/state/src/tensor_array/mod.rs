//! Tensor arrays, which the loops of TensorFlow 1 collect their results in.
//!
//! The `flow` inputs and outputs only order the ops.

mod array;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ResourceHandle, ShapeCtx, kernel, shapes};
use ff_tensor::{DType, Dims, PartialShape, Result, Shape, Tensor, invalid, require, status};
use parking_lot::Mutex;

use crate::resource::held_shape;
use crate::rows::{self, scalar_int, scalar_size, try_collect};
use array::{Settings, TensorArray};

/// `None` once the array is closed.
type Shared = Mutex<Option<TensorArray>>;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("TensorArrayCloseV3", shapes::unknown, |_| kernel(close)),
    KernelDef::new("TensorArrayConcatV3", concat_shape, build_concat),
    KernelDef::new("TensorArrayGatherV3", gather_shape, build_gather),
    KernelDef::new("TensorArrayReadV3", |c| c.set_output(0, held_shape(c)), build_read),
    KernelDef::new("TensorArrayScatterV3", flow_shape, |_| kernel(|cx| modify(cx, scatter))),
    KernelDef::new("TensorArraySizeV3", shapes::scalars, |_| kernel(size)),
    KernelDef::new("TensorArraySplitV3", flow_shape, |_| kernel(|cx| modify(cx, split))),
    KernelDef::new("TensorArrayV3", create_shape, build_create),
    KernelDef::new("TensorArrayWriteV3", flow_shape, |_| kernel(|cx| modify(cx, write))),
];

const FLOW_INPUT: usize = 3;

fn create_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(0)?;
    shapes::scalars(c)?;
    c.set_handle(0, c.attrs.get("dtype")?, c.attrs.get("element_shape")?)
}

fn flow_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(FLOW_INPUT).clone())
}

fn gather_shape(c: &mut ShapeCtx) -> Result<()> {
    let elements = held_shape(c).merge(&c.attrs.get("element_shape")?)?;
    c.set_output(0, c.input(1).with_rank(1)?.concat(&elements))
}

fn concat_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::from([None]).concat(&c.attrs.get("element_shape_except0")?))?;
    c.set_output(1, [None])
}

fn build_create(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let settings = Settings {
        dtype: node.attrs.get("dtype")?,
        element_shape: node.attrs.get("element_shape")?,
        grows: node.attrs.get("dynamic_size")?,
        clears_after_read: node.attrs.get("clear_after_read")?,
        has_one_shape: node.attrs.get("identical_element_shapes")?,
    };
    kernel(move |cx| {
        let array = TensorArray::new(settings.clone(), scalar_size(cx.input(0), "the size")?)?;
        let handle = cx.env.device.resources().anonymous(Shared::new(Some(array)))?;
        cx.set_outputs([handle, Tensor::scalar(0.0f32)?])
    })
}

/// Calls `action` with the array of input 0, locked.
fn with_array<R>(cx: &KernelCtx, action: impl FnOnce(&mut TensorArray) -> Result<R>) -> Result<R> {
    let mut array = ResourceHandle::of(cx.input(0))?.get::<Shared>()?.lock();
    action(array.as_mut().ok_or_else(|| invalid!("TensorArray has already been closed."))?)
}

fn close(cx: &mut KernelCtx) -> Result<()> {
    *ResourceHandle::of(cx.input(0))?.get::<Shared>()?.lock() = None;
    Ok(())
}

fn size(cx: &mut KernelCtx) -> Result<()> {
    let len = with_array(cx, |array| Ok(array.len()))?;
    cx.set_output(0, Tensor::from_indices(DType::I32, &[], &[len as i64])?)
}

/// Calls `change` with inputs 1 and 2, and passes the flow on.
fn modify(cx: &mut KernelCtx, change: fn(&mut TensorArray, &Tensor, &Tensor) -> Result<()>) -> Result<()> {
    with_array(cx, |array| change(array, cx.input(1), cx.input(2)))?;
    let flow = cx.take_input(FLOW_INPUT);
    cx.set_output(0, flow)
}

fn write(array: &mut TensorArray, index: &Tensor, value: &Tensor) -> Result<()> {
    array.write(scalar_int(index, "index")?, value.clone())
}

fn scatter(array: &mut TensorArray, indices: &Tensor, values: &Tensor) -> Result<()> {
    array.expect_type(values.dtype())?;
    rows::indexed(indices, values)?.try_for_each(|(index, value)| array.write(index, value))
}

fn split(array: &mut TensorArray, value: &Tensor, lengths: &Tensor) -> Result<()> {
    array.expect_type(value.dtype())?;
    let pieces = rows::split(value, lengths)?;
    let (len, wanted) = (array.len(), pieces.len());
    require!(
        len == wanted || array.grows() && len < wanted,
        "TensorArray's size is not equal to the size of lengths ({len} vs. {wanted})"
    )?;
    (0..=i32::MAX).zip(pieces).try_for_each(|(index, piece)| array.write(index, piece))
}

fn build_read(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("dtype")?;
    kernel(move |cx| {
        let index = scalar_int(cx.input(1), "index")?;
        let value = with_array(cx, |array| array.expect_type(dtype).and_then(|()| array.read(index)))?;
        cx.set_output(0, value)
    })
}

fn build_gather(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (dtype, element_shape): (DType, PartialShape) = (node.attrs.get("dtype")?, node.attrs.get("element_shape")?);
    kernel(move |cx| {
        cx.input(1).dims::<1>("indices")?;
        let values = with_array(cx, |array| {
            array.expect_type(dtype)?;
            array.refine_shape(&element_shape)?;
            try_collect(cx.input(1).data::<i32>()?.iter().map(|&index| array.read(index)))
        })?;
        let shape = result_row_shape(values.first().map(Tensor::shape), &element_shape)?;
        cx.set_output(0, rows::stack(dtype, &shape, &values, cx.pool())?)
    })
}

fn build_concat(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (dtype, declared): (DType, PartialShape) = (node.attrs.get("dtype")?, node.attrs.get("element_shape_except0")?);
    kernel(move |cx| {
        let values = with_array(cx, |array| {
            array.expect_type(dtype)?;
            try_collect((0..array.len()).map(|index| array.read(index as i32)))
        })?;
        let first = values.first().map(rows::layout).transpose()?;
        let shape = result_row_shape(first.map(|(_, shape)| shape), &declared)?;
        cx.set_outputs(rows::concat(dtype, &shape, &values, cx.pool())?)
    })
}

/// The shape of each row of a result: that `found` in the first element, or the declared one if there are none.
fn result_row_shape(found: Option<&[usize]>, declared: &PartialShape) -> Result<Shape> {
    let Some(found) = found else {
        let open =
            || status!(Unimplemented, "TensorArray has size zero, but element shape {declared} is not fully defined");
        return declared.known().ok_or_else(open);
    };
    require!(declared.admits(found), "TensorArray was passed the shape {declared}, but holds {}", Dims(found))?;
    Ok(found.into())
}
