//! Normalisations of each row of a matrix, in place.

use super::functions::{exp, log};
use crate::Level;
use crate::vector::{MAX_LANES, Vector, compiled_for, dispatch};

/// Values summed in `f32` lanes before the total moves to `f64`, which keeps long rows accurate.
const SUM_BLOCK: usize = 4096;

/// Shorter rows would leave most of a vector empty, so their softmaxes are computed a row to a
/// lane.
const MIN_ROW: usize = 12;

/// The first `LANES` of `values`, and `filler` if there are fewer.
#[inline(always)]
fn read_or<V: Vector>(values: &[f32], filler: f32) -> V {
    const LANE_INDEX: [f32; MAX_LANES] =
        [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
    V::select(
        V::read(&LANE_INDEX).less_than(V::splat(values.len() as f32)),
        V::read(values),
        V::splat(filler),
    )
}

/// The sum of `$term` over the vectors `$x` of `$row`, each read from the slice `$chunk` and filled
/// up with `$filler`.
macro_rules! sum_over {
    ($V:ident, $row:ident, $filler:expr, |$x:ident, $chunk:pat_param| $term:expr) => {{
        let mut total = 0.0;
        for block in $row.chunks_mut(SUM_BLOCK) {
            let mut sum = $V::zero();
            let mut chunks = block.chunks_exact_mut($V::LANES);
            for chunk in &mut chunks {
                let $x = $V::read(chunk);
                let $chunk = chunk;
                sum = sum + $term;
            }
            let chunk = chunks.into_remainder();
            if !chunk.is_empty() {
                let $x = read_or::<$V>(chunk, $filler);
                let $chunk = chunk;
                sum = sum + $term;
            }
            total += f64::from(sum.sum());
        }
        total as f32
    }};
}

/// Replaces each vector `$x` of `$row`, which starts at index `$at`, with `$value`.
macro_rules! update {
    ($V:ident, $row:ident, |$x:ident, $at:pat_param| $value:expr) => {{
        let mut at = 0;
        let mut chunks = $row.chunks_exact_mut($V::LANES);
        for chunk in &mut chunks {
            let $x = $V::read(chunk);
            let $at = at..at + $V::LANES;
            $value.write(chunk);
            at += $V::LANES;
        }
        let chunk = chunks.into_remainder();
        if !chunk.is_empty() {
            let $x = $V::read(chunk);
            let $at = at..at + chunk.len();
            $value.write(chunk);
        }
    }};
}

/// Ignores NaN, which reaches the result through the sum instead.
#[inline(always)]
fn largest<V: Vector>(row: &[f32]) -> V {
    let chunks = row.chunks_exact(V::LANES);
    let mut best = read_or::<V>(chunks.remainder(), f32::NEG_INFINITY);
    for chunk in chunks {
        best = V::read(chunk).max(best);
    }
    V::splat(best.largest())
}

#[inline(always)]
fn softmax_row<V: Vector>(row: &mut [f32]) {
    let top = largest::<V>(row);
    let total = sum_over!(V, row, f32::NEG_INFINITY, |x, chunk| {
        let weight = exp(x - top);
        weight.write(chunk);
        weight
    });
    update!(V, row, |x, _| x * V::splat(1.0 / total));
}

#[inline(always)]
fn log_softmax_row<V: Vector>(row: &mut [f32]) {
    let top = largest::<V>(row);
    let log_total = V::splat(sum_over!(V, row, f32::NEG_INFINITY, |x, _| exp(x - top)).ln());
    update!(V, row, |x, _| x - top - log_total);
}

/// The softmax, or its logarithm, of at most `LANES` rows that are shorter than [`MIN_ROW`].
#[inline(always)]
fn softmax_abreast<V: Vector>(rows: &mut [f32], columns: &mut [[f32; MAX_LANES]], logarithm: bool) {
    for (lane, row) in (0..V::LANES).zip(rows.chunks_exact(columns.len())) {
        columns.iter_mut().zip(row).for_each(|(column, &value)| column[lane] = value);
    }
    let mut top = V::splat(f32::NEG_INFINITY);
    let mut total = V::zero();
    for column in &*columns {
        top = V::read(column).max(top);
    }
    for column in &mut *columns {
        let shifted = V::read(column) - top;
        let weight = exp(shifted);
        if logarithm { shifted } else { weight }.write(column);
        total = total + weight;
    }
    let norm = if logarithm { log(total) } else { V::splat(1.0) / total };
    for column in &mut *columns {
        if logarithm { V::read(column) - norm } else { V::read(column) * norm }.write(column);
    }
    for (lane, row) in (0..V::LANES).zip(rows.chunks_exact_mut(columns.len())) {
        row.iter_mut().zip(&*columns).for_each(|(value, column)| *value = column[lane]);
    }
}

/// The same bits as [`softmax_abreast`] gives, for one row, which would fill only one lane there.
#[inline(always)]
fn softmax_alone<V: Vector>(row: &mut [f32]) {
    let top = largest::<V>(row);
    update!(V, row, |x, _| exp(x - top));
    let total: f32 = row.iter().sum();
    update!(V, row, |x, _| x * V::splat(1.0 / total));
}

fn softmax_short_rows(values: &mut [f32], row_len: usize, logarithm: bool) {
    let columns = &mut [[0.0; MAX_LANES]; MIN_ROW][..row_len];
    dispatch!(Level::current(), V => compiled_for!(V, {
        for rows in values.chunks_mut(V::LANES * row_len) {
            softmax_abreast::<V>(rows, columns, logarithm);
        }
    }))
}

#[inline(always)]
fn norm_row<V: Vector>(
    row: &mut [f32],
    scale: &[f32],
    offset: &[f32],
    epsilon: f32,
    is_centred: bool,
) {
    let count = row.len() as f32;
    let mean = if is_centred { sum_over!(V, row, 0.0, |x, _| x) / count } else { 0.0 };
    let centre = V::splat(mean);
    let variance = sum_over!(V, row, mean, |x, _| (x - centre) * (x - centre)) / count;
    let gain = V::splat(1.0 / (variance + epsilon).sqrt());
    update!(V, row, |x, at| ((x - centre) * gain)
        .mul_add(V::read(&scale[at.clone()]), V::read(&offset[at])));
}

macro_rules! for_each_row {
    ($values:ident, $row_len:expr, |$V:ident, $row:ident| $body:expr) => {
        dispatch!(Level::current(), $V => compiled_for!($V, {
            for $row in $values.chunks_exact_mut($row_len.max(1)) {
                $body
            }
        }))
    };
}

/// Replaces each row of `row_len` values with its softmax.
pub fn softmax(values: &mut [f32], row_len: usize) {
    match row_len {
        1..MIN_ROW if values.len() == row_len => {
            for_each_row!(values, row_len, |V, row| softmax_alone::<V>(row));
        }
        1..MIN_ROW => softmax_short_rows(values, row_len, false),
        _ => for_each_row!(values, row_len, |V, row| softmax_row::<V>(row)),
    }
}

/// Replaces each row of `row_len` values with the logarithm of its softmax.
pub fn log_softmax(values: &mut [f32], row_len: usize) {
    match row_len {
        1..MIN_ROW => softmax_short_rows(values, row_len, true),
        _ => for_each_row!(values, row_len, |V, row| log_softmax_row::<V>(row)),
    }
}

/// Replaces each row, as long as `scale` and `offset`, with
/// `(row - mean) / sqrt(variance + epsilon) * scale + offset`.
pub fn layer_norm(values: &mut [f32], scale: &[f32], offset: &[f32], epsilon: f32) {
    norm(values, scale, offset, epsilon, true)
}

/// The same as [`layer_norm`], with the mean taken to be 0.
pub fn rms_norm(values: &mut [f32], scale: &[f32], offset: &[f32], epsilon: f32) {
    norm(values, scale, offset, epsilon, false)
}

fn norm(values: &mut [f32], scale: &[f32], offset: &[f32], epsilon: f32, is_centred: bool) {
    assert_eq!(scale.len(), offset.len(), "scale and offset differ in length");
    for_each_row!(values, scale.len(), |V, row| {
        norm_row::<V>(row, scale, offset, epsilon, is_centred)
    })
}
