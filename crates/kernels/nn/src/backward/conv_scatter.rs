//! The gradient of a convolution's input, by adding each output pixel's share to its window.
//!
//! It suits a filter that covers most of an axis, as in models of text. A forward convolution of
//! the gradient would then multiply mostly padding.

use ff_kernels_common::number::Number;
use ff_pool::ThreadPool;
use ff_simd::{Axis, Geometry};
use ff_tensor::{DType, Result, Tensor, match_dtype};

use crate::conv::Convolution;
use crate::layout::rotate;
use crate::matmul::product;
use crate::window::for_each_tap;

/// From this ratio of the other method's multiplications to this one's, this one is used.
const MIN_SAVING: f64 = 4.0;
/// About how many values of windows are held at once.
const BLOCK_LEN: usize = 1 << 20;

pub fn suits(sizes: &Convolution, dtype: DType) -> bool {
    let saving = |axis: Axis| axis.input as f64 / (axis.stride as f64 * axis.output as f64);
    sizes.groups == 1
        && matches!(dtype, DType::F32 | DType::F64)
        && saving(sizes.geometry.rows) * saving(sizes.geometry.columns) >= MIN_SAVING
}

/// Adds the gradient to `dx`. Nothing is empty, and everything has its channels last.
pub fn add_gradient(
    sizes: &Convolution,
    filter: &Tensor,
    dy: &Tensor,
    dx: &mut Tensor,
    pool: &ThreadPool,
) -> Result<()> {
    let outputs = sizes.outputs;
    let window_len = filter.len() / outputs;
    let weights = rotate(&filter.clone().reshape(&[window_len, outputs])?, 0, 1)?;
    let pixels = sizes.geometry.output_pixels();
    let block = BLOCK_LEN.div_ceil(window_len);
    for first in (0..pixels).step_by(block) {
        let count = block.min(pixels - first);
        let part = dy.view(first * outputs..(first + count) * outputs, &[count, outputs])?;
        let windows = product(part, weights.clone(), pool)?;
        match_dtype!(dy.dtype(), [f32, f64], T => {
            add_windows::<T>(&sizes.geometry, first, windows.data()?, dx.data_mut()?);
            Ok(())
        })?;
    }
    Ok(())
}

/// `windows` are those of the output pixels from `first` on.
fn add_windows<T: Number>(geometry: &Geometry, first: usize, windows: &[T], dx: &mut [T]) {
    let Geometry { rows, columns, channels, .. } = *geometry;
    let windows = windows.chunks_exact(rows.kernel * columns.kernel * channels);
    for (window, index) in windows.zip(first..) {
        let line = index / columns.output;
        let pixel = [line / rows.output, line % rows.output, index % columns.output];
        for_each_tap(geometry, pixel, |tap, target| {
            let sums = dx[target * channels..][..channels].iter_mut();
            sums.zip(&window[tap * channels..]).for_each(|(sum, &value)| *sum = sum.plus(value));
        });
    }
}
