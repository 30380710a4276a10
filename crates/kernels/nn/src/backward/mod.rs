//! The kernels that carry a gradient back through a layer.

pub mod batch_norm;
pub mod conv;
mod conv_filter;
mod conv_input;
mod conv_scatter;
pub mod pool;

use std::ops::Range;

use ff_framework::ShapeCtx;
use ff_kernels_common::number::Number;
use ff_pool::ThreadPool;
use ff_tensor::{Dims, PartialShape, Result, Tensor, invalid, require, shape_from_signed, try_vec};

/// The most partial sums that a reduction is cut into. It does not follow the threads, so that
/// results do not.
const MAX_PARTS: usize = 8;
/// The most values that the partial sums hold together.
const MAX_PARTIAL_VALUES: usize = 1 << 20;
/// The work that makes a part worth having, in the pool's simple operations.
const PART_COST: usize = 1 << 16;

type AddPixels<'a, T> = dyn Fn(Range<usize>, &mut [T]) -> Result<()> + Sync + 'a;

/// The shape of an image or a filter, from the vector that spells it.
fn four_sizes(sizes: &Tensor, what: &str) -> Result<[usize; 4]> {
    require!(
        sizes.shape() == [4],
        "{what} must be a vector of 4 sizes, got shape {}",
        Dims(sizes.shape())
    )?;
    let shape = shape_from_signed(&sizes.to_indices()?)?;
    ff_tensor::element_count(&shape)?;
    shape[..].try_into().map_err(|_| invalid!("{what} must have 4 sizes"))
}

/// What is known of [`four_sizes`] of an input.
fn infer_four_sizes(c: &ShapeCtx, input: usize) -> Result<PartialShape> {
    c.input_as_shape(input).with_rank(4)
}

pub fn require_shape(x: &Tensor, what: &str, shape: impl AsRef<[usize]>) -> Result<()> {
    let shape = shape.as_ref();
    require!(
        x.shape() == shape,
        "Expected {what} shape to be {}, but got {}",
        Dims(shape),
        Dims(x.shape())
    )
}

/// Adds to `sums`, which is not empty, what `add(pixels, sums)` adds for all of `0..pixels`, in
/// parallel.
fn sum_over_pixels<T: Number>(
    sums: &mut [T],
    pixels: usize,
    cost_per_pixel: usize,
    pool: &ThreadPool,
    add: &AddPixels<T>,
) -> Result<()> {
    let worthwhile = pixels.saturating_mul(cost_per_pixel) / PART_COST;
    let count = worthwhile.min(MAX_PARTS).min(MAX_PARTIAL_VALUES / sums.len());
    if count <= 1 {
        return add(0..pixels, sums);
    }
    let len = sums.len();
    let share = pixels.div_ceil(count);
    let mut parts: Vec<Result<Vec<T>>> = (0..count).map(|_| Ok(Vec::new())).collect();
    pool.for_each_chunk(&mut parts, 1, |index, part| {
        let range = pixels.min(index * share)..pixels.min((index + 1) * share);
        part[0] =
            try_vec(T::default(), len).and_then(|mut sums| add(range, &mut sums).map(|()| sums));
    });
    for part in parts {
        sums.iter_mut().zip(part?).for_each(|(sum, value)| *sum = sum.plus(value));
    }
    Ok(())
}
