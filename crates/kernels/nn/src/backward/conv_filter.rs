//! The gradient of a convolution's filter: the sum, over output pixels, of each window times its output's gradient.

use std::ops::Range;

use ff_simd::{Epilogue, FilterShape, Geometry, Matrix, Residual, ThreadPool, gemm, vectorize};
use ff_tensor::{DType, Result, Tensor, match_dtype, try_vec};

use super::sum_over_pixels;
use crate::conv::Convolution;
use crate::exhausted;
use crate::number::{Ring, add_scaled};
use crate::window::for_each_tap;

/// The values of the windows that are gathered at once, which stay in the cache.
const BLOCK_VALUES: usize = 1 << 16;
/// With fewer pixels in a block, adding its product to the sums would cost more than computing it.
const MIN_BLOCK_PIXELS: usize = 128;
/// About how many multiplications of a matrix product cost one simple operation.
const PRODUCTS_PER_OPERATION: usize = 4;

/// Everything is widened, and has its channels last.
pub fn filter_gradient(
    sizes: &Convolution,
    shape: FilterShape,
    x: &Tensor,
    dy: &Tensor,
    pool: &ThreadPool,
) -> Result<Tensor> {
    let mut sums = Tensor::zeros(x.dtype(), &shape)?;
    if x.is_empty() || dy.is_empty() {
        return Ok(sums);
    }
    let (pixels, cost) = (sizes.geometry.output_pixels(), sums.len());
    let is_depthwise = sizes.groups > 1 && sizes.groups == sizes.geometry.channels;
    if x.dtype() == DType::F32 && !is_depthwise {
        let (x, dy) = (x.data()?, dy.data()?);
        let add = |pixels, sums: &mut [f32]| add_products(sizes, pixels, x, dy, sums, pool);
        sum_over_pixels(sums.data_mut()?, pixels, cost.div_ceil(PRODUCTS_PER_OPERATION), pool, &add)?;
        return Ok(sums);
    }
    match_dtype!(x.dtype(), [f32, f64], T => {
        let (x, dy) = (x.data::<T>()?, dy.data()?);
        sum_over_pixels(sums.data_mut()?, pixels, cost, pool, &|pixels, sums| {
            vectorize(#[inline(always)] || add_directly(sizes, pixels, x, dy, sums));
            Ok(())
        })
    })?;
    Ok(sums)
}

/// The `[image, y, x]` of each of a run of output pixels.
#[inline(always)]
fn coordinates(geometry: &Geometry, pixels: Range<usize>) -> impl Iterator<Item = [usize; 3]> {
    let (height, width) = (geometry.rows.output, geometry.columns.output);
    let first = [pixels.start / width / height, pixels.start / width % height, pixels.start % width];
    let next = move |&[image, y, x]: &[usize; 3]| match (y + 1 == height, x + 1 == width) {
        (_, false) => Some([image, y, x + 1]),
        (false, true) => Some([image, y + 1, 0]),
        (true, true) => Some([image + 1, 0, 0]),
    };
    std::iter::successors(Some(first), next).take(pixels.len())
}

/// A matrix product for each group and block of pixels.
fn add_products(
    sizes: &Convolution,
    pixels: Range<usize>,
    x: &[f32],
    dy: &[f32],
    sums: &mut [f32],
    pool: &ThreadPool,
) -> Result<()> {
    let Convolution { ref geometry, groups, outputs } = *sizes;
    let (inputs, per_group, depth) = (geometry.channels / groups, outputs / groups, sums.len() / outputs);
    let block = (BLOCK_VALUES / depth).max(MIN_BLOCK_PIXELS);
    let mut windows = try_vec(0.0, block.min(pixels.len()) * depth)?;
    let accumulate = Epilogue { residual: Residual::InPlace, ..Epilogue::default() };
    for first in pixels.clone().step_by(block) {
        let count = block.min(pixels.end - first);
        for group in 0..groups {
            for (pixel, window) in coordinates(geometry, first..first + count).zip(windows.chunks_exact_mut(depth)) {
                gather(geometry, pixel, &x[group * inputs..], inputs, window);
            }
            let left = Matrix::new(&windows, count, depth).transposed_if(true);
            let right = Matrix::strided(&dy[first * outputs + group * per_group..], count, per_group, outputs);
            gemm(left, right, &mut sums[group * per_group..], outputs, accumulate, pool).map_err(exhausted)?;
        }
    }
    Ok(())
}

/// Copies the first `inputs` channels under each tap of the window at `pixel`, with zeros for the padding.
#[inline(always)]
fn gather(geometry: &Geometry, pixel @ [image, y, x_out]: [usize; 3], x: &[f32], inputs: usize, window: &mut [f32]) {
    let Geometry { rows, columns, channels, .. } = *geometry;
    let is_inside = rows.taps(y).len() == rows.kernel && columns.taps(x_out).len() == columns.kernel;
    if is_inside && columns.dilation == 1 && inputs == channels {
        let (len, left) = (columns.kernel * channels, columns.position(x_out, 0));
        for row in 0..rows.kernel {
            let source = (image * rows.input + rows.position(y, row)) * columns.input + left;
            window[row * len..][..len].copy_from_slice(&x[source * channels..][..len]);
        }
        return;
    }
    if !is_inside {
        window.fill(0.0);
    }
    for_each_tap(geometry, pixel, |tap, source| {
        window[tap * inputs..][..inputs].copy_from_slice(&x[source * channels..][..inputs]);
    });
}

#[inline(always)]
fn add_directly<T: Ring>(sizes: &Convolution, pixels: Range<usize>, x: &[T], dy: &[T], sums: &mut [T]) {
    let Convolution { ref geometry, groups, outputs } = *sizes;
    let (channels, inputs, per_group) = (geometry.channels, geometry.channels / groups, outputs / groups);
    for (dy, pixel) in dy[pixels.start * outputs..].chunks_exact(outputs).zip(coordinates(geometry, pixels)) {
        for_each_tap(
            geometry,
            pixel,
            #[inline(always)]
            |tap, source| {
                let (x, sums) = (&x[source * channels..][..channels], &mut sums[tap * inputs * outputs..]);
                if inputs == 1 && per_group == 1 {
                    return sums.iter_mut().zip(x).zip(dy).for_each(|((sum, &x), &dy)| *sum = sum.plus_product(x, dy));
                }
                for (group, (x, dy)) in x.chunks_exact(inputs).zip(dy.chunks_exact(per_group)).enumerate() {
                    for (input, &x) in x.iter().enumerate() {
                        add_scaled(&mut sums[input * outputs + group * per_group..], x, dy);
                    }
                }
            },
        );
    }
}
