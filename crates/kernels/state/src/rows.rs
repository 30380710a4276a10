//! Cuts tensors along their first axis without copying, and joins them again.

use std::ops::Range;

use ff_kernels_common::dims::with_rows;
use ff_kernels_common::moves;
use ff_pool::ThreadPool;
use ff_tensor::{DType, Dims, PartialShape, Result, Tensor, invalid, require, try_collect};

/// The number of rows, and the shape of each.
pub fn layout(tensor: &Tensor) -> Result<(usize, &[usize])> {
    let (&count, row_shape) = tensor
        .shape()
        .split_first()
        .ok_or_else(|| invalid!("expected at least a vector, but got a scalar"))?;
    Ok((count, row_shape))
}

/// The number of rows, which all of the tensors must agree on.
pub fn common_len(tensors: &[Tensor]) -> Result<usize> {
    let lengths = tensors.iter().map(|tensor| Ok(layout(tensor)?.0)).collect::<Result<Vec<_>>>()?;
    let first = lengths.first().copied().unwrap_or(0);
    require!(
        lengths.iter().all(|&len| len == first),
        "the inputs must have equal 0th-dimension size, but have {}",
        Dims(&lengths)
    )?;
    Ok(first)
}

/// One view for each row.
pub fn unstack(tensor: &Tensor) -> Result<impl ExactSizeIterator<Item = Result<Tensor>>> {
    let (count, row_shape) = layout(tensor)?;
    let len: usize = row_shape.iter().product();
    Ok((0..count).map(move |row| tensor.view(row * len..(row + 1) * len, row_shape)))
}

/// Views of consecutive runs of rows, which must use all of them.
pub fn split(tensor: &Tensor, lengths: &Tensor) -> Result<Vec<Tensor>> {
    let (count, row_shape) = layout(tensor)?;
    lengths.dims::<1>("lengths")?;
    let lengths = lengths.data::<i64>()?;
    let total =
        lengths.iter().try_fold(0usize, |total, &len| total.checked_add(len.try_into().ok()?));
    require!(
        total == Some(count),
        "the lengths do not add up to the first dimension of {}",
        Dims(tensor.shape())
    )?;
    let row_len: usize = row_shape.iter().product();
    let mut elements = Range::default();
    try_collect(lengths.iter().map(|&len| {
        elements = elements.end..elements.end + len as usize * row_len;
        tensor.view(elements.clone(), &with_rows(len as usize, row_shape))
    }))
}

/// The shape of a row of such a tensor.
pub fn row_shape(shape: &PartialShape) -> Result<PartialShape> {
    Ok(shape
        .with_rank_at_least(1)?
        .dims()
        .map_or(PartialShape::UNKNOWN, |dims| dims[1..].iter().copied().collect()))
}

/// A tensor with `items` as its rows. `dtype` and `row_shape` describe them even if there are none.
pub fn stack(
    dtype: DType,
    row_shape: &[usize],
    items: &[Tensor],
    pool: &ThreadPool,
) -> Result<Tensor> {
    if items.is_empty() {
        Tensor::alloc(dtype, &with_rows(0, row_shape))
    } else {
        moves::stack(items, 0, pool)
    }
}

/// A tensor with the rows of all `items`, and how many came from each.
pub fn concat(
    dtype: DType,
    row_shape: &[usize],
    items: &[Tensor],
    pool: &ThreadPool,
) -> Result<[Tensor; 2]> {
    let lengths = try_collect(items.iter().map(|item| Ok(layout(item)?.0 as i64)))?;
    let joined = if items.is_empty() {
        stack(dtype, row_shape, items, pool)?
    } else {
        moves::concat(items, 0, pool)?
    };
    Ok([joined, Tensor::vector(&lengths)?])
}

/// Lengthens `slots` to at least `len`.
pub fn grow<T: Default>(slots: &mut Vec<T>, len: usize) -> Result<()> {
    if let Some(extra) = len.checked_sub(slots.len()) {
        slots.try_reserve(extra)?;
        slots.resize_with(len, T::default);
    }
    Ok(())
}

/// A size as an int32 scalar.
pub fn count_tensor(count: usize) -> Result<Tensor> {
    Tensor::scalar(i32::try_from(count).unwrap_or(i32::MAX))
}

/// The value of an int32 scalar.
#[inline]
pub fn scalar_int(tensor: &Tensor, what: &str) -> Result<i32> {
    tensor.dims::<0>(what)?;
    tensor.item().copied()
}

/// The value of an int32 scalar that is not negative.
pub fn scalar_size(tensor: &Tensor, what: &str) -> Result<usize> {
    let size = scalar_int(tensor, what)?;
    usize::try_from(size).map_err(|_| invalid!("{what} must not be negative, but is {size}"))
}

/// The rows of `values`, each with its index.
pub fn indexed<'a>(
    indices: &'a Tensor,
    values: &Tensor,
) -> Result<impl Iterator<Item = (i32, Tensor)> + use<'a>> {
    let [wanted] = indices.dims("indices")?;
    let (count, _) = layout(values)?;
    require!(wanted == count, "there are {wanted} indices for {count} rows")?;
    Ok(indices.data::<i32>()?.iter().copied().zip(try_collect(unstack(values)?)?))
}
