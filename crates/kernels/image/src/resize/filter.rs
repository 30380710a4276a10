//! Resizing by a separable filter: an output pixel is a weighted sum over some rows and some columns.

use ff_tensor::{DType, Result, Tensor};
use smallvec::SmallVec;

use super::{Alignment, Axis, Resize};
use crate::floats::{tabulate, to_floats};

/// The input pixels of one axis that make an output pixel, with their weights.
type Taps = SmallVec<[(usize, f32); 4]>;

/// TensorFlow's cubic weights come from a table with this many steps between two pixels.
const CUBIC_STEPS: f32 = 1024.0;

pub(super) fn area(resize: &Resize) -> Result<Tensor> {
    apply(resize, area_taps, 1.0 / (resize.rows.scale * resize.columns.scale))
}

pub(super) fn bicubic(resize: &Resize) -> Result<Tensor> {
    apply(resize, cubic_taps, 1.0)
}

/// Each input pixel weighs as much of it as the output pixel covers.
fn area_taps(axis: &Axis, pixel: usize) -> Taps {
    let (start, end) = (axis.source(pixel), axis.source(pixel + 1));
    let tap = |index: usize| (index.min(axis.input - 1), end.min(index as f32 + 1.0) - start.max(index as f32));
    (start as usize..end.ceil() as usize).map(tap).collect()
}

/// With half-pixel centres, pixels beyond the edge weigh nothing. Otherwise they repeat the edge.
fn cubic_taps(axis: &Axis, pixel: usize) -> Taps {
    let drops_outside = axis.alignment == Alignment::HalfPixel;
    let position = axis.source(pixel);
    let fraction = ((position - position.floor()) * CUBIC_STEPS).round_ties_even() / CUBIC_STEPS;
    let tap = |offset: i64| {
        let index = position.floor() as i64 + offset;
        let inside = index.clamp(0, axis.input as i64 - 1);
        let weight = cubic((offset as f32 - fraction).abs().into(), if drops_outside { -0.5 } else { -0.75 });
        (inside as usize, if drops_outside && inside != index { 0.0 } else { weight as f32 })
    };
    let mut taps: Taps = (-1..=2).map(tap).collect();
    let total: f32 = taps.iter().map(|(_, weight)| weight).sum();
    if drops_outside && total.is_normal() {
        taps.iter_mut().for_each(|(_, weight)| *weight *= total.recip());
    }
    taps
}

/// Keys's cubic convolution kernel, whose derivative at distance 1 is `slope`.
fn cubic(distance: f64, slope: f64) -> f64 {
    if distance <= 1.0 {
        1.0 + distance * distance * ((slope + 2.0) * distance - (slope + 3.0))
    } else {
        slope * (distance - 1.0) * (distance - 2.0).powi(2)
    }
}

fn apply(resize: &Resize, taps: fn(&Axis, usize) -> Taps, gain: f32) -> Result<Tensor> {
    let Resize { images, rows, columns, channels, pool } = *resize;
    let mut output = resize.alloc(DType::F32)?;
    let images = to_floats(images)?;
    let column_taps = tabulate(columns.output, |x| taps(&columns, x))?;
    let (input, input_len, row_len) = (images.data::<f32>()?, columns.input * channels, columns.output * channels);
    let cost = input_len * (4 + rows.scale as usize) + 8 * row_len;
    pool.for_rows(output.data_mut::<f32>()?, row_len, cost, |first_row, output| {
        let mut blended = vec![0.0; input_len];
        for (row, output) in (first_row..).zip(output.chunks_exact_mut(row_len)) {
            let (image_start, y) = resize.locate(row);
            weighted_sum(&input[image_start * input_len..], &taps(&rows, y), &mut blended);
            for (pixel, taps) in output.chunks_exact_mut(channels).zip(&column_taps) {
                weighted_sum(&blended, taps, pixel);
            }
            output.iter_mut().for_each(|value| *value *= gain);
        }
    });
    Ok(output)
}

/// `items` holds runs as long as `sum`, which the taps index.
#[inline]
fn weighted_sum(items: &[f32], taps: &[(usize, f32)], sum: &mut [f32]) {
    sum.fill(0.0);
    for &(index, weight) in taps {
        let item = &items[index * sum.len()..];
        sum.iter_mut().zip(item).for_each(|(sum, value)| *sum += value * weight);
    }
}
