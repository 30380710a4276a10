//! The gradient of a convolution's input, as forward convolutions of the output's gradient.
//!
//! Input positions that are equal modulo the stride, a *phase*, are read by the same taps. Those
//! taps, reversed, make a convolution of stride 1, so no product with an inserted zero is computed.

use ff_pool::ThreadPool;
use ff_simd::{Axis, Geometry};
use ff_tensor::{Result, Tensor, match_dtype};

use super::conv_scatter;
use crate::conv::{Convolution, Kind, convolve};

/// One phase of one axis.
struct Phase {
    /// Slides over the gradient of the output.
    axis: Axis,
    /// The first input position.
    start: usize,
    /// The leading results of `axis` that belong to the padding.
    skip: usize,
    last_tap: usize,
    tap_step: usize,
}

impl Phase {
    /// Those that any tap reaches.
    fn all(forward: Axis) -> impl Iterator<Item = Phase> {
        let Axis { input, output, kernel, stride, dilation, pad_before } = forward;
        let common = gcd(stride, dilation);
        let tap_step = stride / common;
        let spacing = dilation / common;
        (0..kernel.min(tap_step)).filter_map(move |first_tap| {
            let taps = (kernel - first_tap).div_ceil(tap_step);
            let last_tap = first_tap + (taps - 1) * tap_step;
            // Where the last tap of the first window lies, which is negative in the padding.
            let reach = (last_tap * dilation) as i64 - pad_before as i64;
            let start = reach.rem_euclid(stride as i64) as usize;
            let steps = reach.div_euclid(stride as i64);
            let pad_before = steps.max(0) as usize;
            let skip = (-steps).max(0) as usize;
            let positions = input.saturating_sub(start).div_ceil(stride);
            let axis = Axis {
                input: output,
                output: skip + positions,
                kernel: taps,
                stride: 1,
                dilation: spacing,
                pad_before,
            };
            (positions > 0 && skip < output).then_some(Phase {
                axis,
                start,
                skip,
                last_tap,
                tap_step,
            })
        })
    }

    /// The forward tap that a tap of `axis` stands for.
    fn tap(&self, tap: usize) -> usize {
        self.last_tap - tap * self.tap_step
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Everything is widened, and has its channels last.
pub fn input_gradient(
    sizes: &Convolution,
    filter: &Tensor,
    dy: &Tensor,
    pool: &ThreadPool,
) -> Result<Tensor> {
    let Geometry { batch, rows, columns, channels } = sizes.geometry;
    let dtype = dy.dtype();
    let shape = [batch, rows.input, columns.input, channels];
    let zeros = || Tensor::zeros(dtype, &shape);
    if dy.is_empty() || shape.contains(&0) {
        return zeros();
    }
    if conv_scatter::suits(sizes, dtype) {
        let mut dx = zeros()?;
        return conv_scatter::add_gradient(sizes, filter, dy, &mut dx, pool).map(|()| dx);
    }
    let mut dx = None;
    for row in Phase::all(rows) {
        for column in Phase::all(columns) {
            let geometry =
                Geometry { batch, rows: row.axis, columns: column.axis, channels: sizes.outputs };
            let mut reversed = Tensor::alloc(
                dtype,
                &[row.axis.kernel, column.axis.kernel, sizes.outputs / sizes.groups, channels],
            )?;
            match_dtype!(dtype, [f32, f64, i32], T => {
                reverse::<T>(sizes, [&row, &column], filter.data()?, reversed.data_mut()?);
                Ok(())
            })?;
            let backward = Convolution { geometry, groups: sizes.groups, outputs: channels };
            let part = convolve(Kind::Full, &backward, dy, &reversed, pool)?;
            if rows.stride == 1 && columns.stride == 1 && part.shape() == shape {
                return Ok(part);
            }
            let mut whole = dx.take().map_or_else(zeros, Ok)?;
            interleave(
                &sizes.geometry,
                [&row, &column],
                dtype.width(),
                part.bytes()?,
                whole.bytes_mut()?,
                pool,
            );
            dx = Some(whole);
        }
    }
    dx.map_or_else(zeros, Ok)
}

/// Writes the filter of a phase: its taps backwards, with the inputs and outputs of each group
/// exchanged.
fn reverse<T: Copy>(
    sizes: &Convolution,
    [row, column]: [&Phase; 2],
    filter: &[T],
    reversed: &mut [T],
) {
    let Convolution { geometry: Geometry { columns, channels, .. }, groups, outputs } = *sizes;
    let inputs = channels / groups;
    let per_group = outputs / groups;
    for (index, target) in reversed.chunks_exact_mut(per_group * channels).enumerate() {
        let tap = row.tap(index / column.axis.kernel) * columns.kernel
            + column.tap(index % column.axis.kernel);
        let source = &filter[tap * inputs * outputs..];
        for (output, target) in target.chunks_exact_mut(channels).enumerate() {
            for (group, target) in target.chunks_exact_mut(inputs).enumerate() {
                let weights = source[group * per_group + output..].iter().step_by(outputs);
                target.iter_mut().zip(weights).for_each(|(target, &weight)| *target = weight);
            }
        }
    }
}

/// Copies the pixels of a phase, whose values are `width` bytes, to their places in `dx`.
fn interleave(
    forward: &Geometry,
    [row, column]: [&Phase; 2],
    width: usize,
    part: &[u8],
    dx: &mut [u8],
    pool: &ThreadPool,
) {
    let pixel_len = forward.channels * width;
    let line_len = forward.columns.input * pixel_len;
    let part_line_len = column.axis.output * pixel_len;
    let image_len = forward.rows.input * line_len;
    let part_len = row.axis.output * part_line_len;
    pool.for_rows(dx, image_len, part_len / width, |first, images| {
        for (image, part) in
            images.chunks_exact_mut(image_len).zip(part.chunks_exact(part_len).skip(first))
        {
            let lines =
                image.chunks_exact_mut(line_len).skip(row.start).step_by(forward.rows.stride);
            for (line, part) in lines.zip(part.chunks_exact(part_line_len).skip(row.skip)) {
                let pixels = line
                    .chunks_exact_mut(pixel_len)
                    .skip(column.start)
                    .step_by(forward.columns.stride);
                let values = part.chunks_exact(pixel_len).skip(column.skip);
                pixels.zip(values).for_each(|(pixel, values)| pixel.copy_from_slice(values));
            }
        }
    });
}
