//! Ops that return a changed list.

use ff_framework::{Kernel, KernelCtx, NodeInfo, kernel};
use ff_tensor::{DType, Dims, Object, Result, Tensor, invalid, require};

use super::value::{TensorList, fully_defined};
use crate::rows::{self, scalar_int, scalar_size};

/// Makes output 0 of the list at input 0, after `change`.
#[inline]
fn modify(
    cx: &mut KernelCtx,
    change: impl FnOnce(&mut TensorList, &mut KernelCtx) -> Result<()>,
) -> Result<()> {
    let mut handle = cx.take_input(0);
    change(TensorList::of_mut(&mut handle)?, cx)?;
    cx.set_output(0, handle)
}

#[inline]
fn set(list: &mut TensorList, index: i32, item: Tensor, may_grow: bool) -> Result<()> {
    let position = if may_grow && index >= 0 { index as usize } else { list.position(index)? };
    list.set(position, item)
}

pub fn build_set_item(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let may_grow = node.attrs.get("resize_if_index_out_of_bounds")?;
    kernel(move |cx| {
        modify(cx, |list, cx| {
            set(list, scalar_int(cx.input(1), "index")?, cx.take_input(2), may_grow)
        })
    })
}

pub fn scatter_into(
    list: &mut TensorList,
    indices: &Tensor,
    values: &Tensor,
    may_grow: bool,
) -> Result<()> {
    list.expect_type(values.dtype())?;
    rows::indexed(indices, values)?.try_for_each(|(index, item)| set(list, index, item, may_grow))
}

pub fn scatter(cx: &mut KernelCtx) -> Result<()> {
    cx.inputs_mut()[1].detach()?;
    modify(cx, |list, cx| scatter_into(list, cx.input(2), cx.input(1), true))
}

pub fn push_back(cx: &mut KernelCtx) -> Result<()> {
    modify(cx, |list, cx| list.push(Some(cx.take_input(1))))
}

pub fn pop_back(cx: &mut KernelCtx, dtype: DType) -> Result<()> {
    modify(cx, |list, cx| {
        list.expect_type(dtype)?;
        let item =
            match list.items.pop().ok_or_else(|| invalid!("Trying to pop from an empty list."))? {
                Some(item) => item,
                None => Tensor::zeros(dtype, &fully_defined(&list.shape_with(cx.input(1))?)?)?,
            };
        cx.set_output(1, item)
    })
}

pub fn resize(cx: &mut KernelCtx) -> Result<()> {
    modify(cx, |list, cx| {
        let len = scalar_size(cx.input(1), "size")?;
        list.items.truncate(len);
        rows::grow(&mut list.items, len)
    })
}

/// Pushes each row of a tensor onto the list at its place in a vector of lists.
pub fn push_back_batch(cx: &mut KernelCtx) -> Result<()> {
    let mut handles = cx.take_input(0);
    let [lists] = handles.dims("input_handles")?;
    let (count, _) = rows::layout(cx.input(1))?;
    require!(lists == count, "there are {lists} lists for {count} rows")?;
    for (list, item) in handles.data_mut::<Object>()?.iter_mut().zip(rows::unstack(cx.input(1))?) {
        list.make_mut::<TensorList>()?.push(Some(item?))?;
    }
    cx.set_output(0, handles)
}

/// Joins two tensors of lists, element by element.
pub fn concat_lists(cx: &mut KernelCtx, dtype: DType) -> Result<()> {
    let mut heads = cx.take_input(0);
    let tails = cx.input(1);
    let own = Dims(heads.shape());
    let other = Dims(tails.shape());
    require!(
        heads.shape() == tails.shape(),
        "Incompatible input TensorList tensor shapes: {own} vs. {other}"
    )?;
    for (head, tail) in heads.data_mut::<Object>()?.iter_mut().zip(tails.data::<Object>()?) {
        let head = head.make_mut::<TensorList>()?;
        let tail = tail.decoded::<TensorList>()?.expect_type(dtype)?;
        let own = &head.expect_type(dtype)?.element_shape;
        let other = &tail.element_shape;
        require!(own == other, "the lists have different element shapes: {own} and {other}")?;
        tail.items.iter().try_for_each(|item| head.push(item.clone()))?;
    }
    cx.set_output(0, heads)
}
