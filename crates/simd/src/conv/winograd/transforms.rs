//! The three linear maps of F(4x4, 3x3), each applied to a vector of channels at a time.
//!
//! They evaluate and interpolate polynomials at 0, ±A, ±B and infinity. These points round several
//! times less than the usual ±1 and ±2.

use std::ops::Range;

use crate::vector::{Vector, compiled_for, unrolled};

/// The side of an output tile, and of the input tile that it reads.
pub const OUTPUT_SIDE: usize = 4;
pub const INPUT_SIDE: usize = 6;
/// The values in a transformed tile. Each is a matrix product of its own.
pub const POINTS: usize = INPUT_SIDE * INPUT_SIDE;

const A: f32 = 0.625;
const B: f32 = 1.5;

#[inline(always)]
fn plus_times<V: Vector>(sum: V, factor: f32, x: V) -> V {
    x.mul_add(V::splat(factor), sum)
}

#[inline(always)]
fn filter_line<V: Vector>([g0, g1, g2]: [V; 3]) -> [V; 6] {
    let a = plus_times(g0, A * A, g2);
    let b = plus_times(g0, B * B, g2);
    [
        g0,
        plus_times(a, A, g1),
        plus_times(a, -A, g1),
        plus_times(b, B, g1),
        plus_times(b, -B, g1),
        g2,
    ]
}

#[inline(always)]
fn input_line<V: Vector>([d0, d1, d2, d3, d4, d5]: [V; 6]) -> [V; 6] {
    let even_a = plus_times(d4, -B * B, d2);
    let odd_a = plus_times(d3, -B * B, d1);
    let even_b = plus_times(d4, -A * A, d2);
    let odd_b = plus_times(d3, -A * A, d1);
    let product = A * A * B * B;
    let sum = A * A + B * B;
    [
        plus_times(plus_times(d4, -sum, d2), product, d0),
        plus_times(even_a, A, odd_a),
        plus_times(even_a, -A, odd_a),
        plus_times(even_b, B, odd_b),
        plus_times(even_b, -B, odd_b),
        plus_times(plus_times(d5, -sum, d3), product, d1),
    ]
}

#[inline(always)]
fn output_line<V: Vector>([m0, m1, m2, m3, m4, m5]: [V; 6]) -> [V; 4] {
    // The denominators of the Lagrange polynomials, which the other two maps leave out.
    let n0 = 1.0 / (A * A * B * B);
    let a = 0.5 / (A * A * (A * A - B * B));
    let b = 0.5 / (B * B * (B * B - A * A));
    let even_a = m1 + m2;
    let odd_a = m1 - m2;
    let even_b = m3 + m4;
    let odd_b = m3 - m4;
    [
        plus_times(plus_times(m0 * V::splat(n0), a, even_a), b, even_b),
        plus_times(odd_a * V::splat(a * A), b * B, odd_b),
        plus_times(even_a * V::splat(a * A * A), b * B * B, even_b),
        plus_times(plus_times(m5, a * A * A * A, odd_a), b * B * B * B, odd_b),
    ]
}

/// Applies `$line`, from `$from` values to `$to`, down the columns and then along the rows of a
/// square. `$load` gives the value at `$at`, and `$store` takes the result `$value` at `$at`.
macro_rules! both_ways {
    (
        $line:ident: $from:literal to $to:literal, $at:ident => $load:expr,
        $value:ident => $store:expr
    ) => {{
        let mut rows = [[V::zero(); $from]; $to];
        unrolled!(x in $from => {
            let mut column = [V::zero(); $from];
            unrolled!(y in $from => {
                let $at = y * $from + x;
                column[y] = $load;
            });
            let column = $line(column);
            unrolled!(y in $to => { rows[y][x] = column[y] });
        });
        unrolled!(y in $to => {
            let row = $line(rows[y]);
            unrolled!(x in $to => {
                let $at = y * $to + x;
                let $value = row[x];
                $store;
            });
        });
    }};
}

/// Runs of values that are `stride` apart: one per tap, or per point.
#[derive(Clone, Copy)]
pub struct Planes {
    pub start: *mut f32,
    pub stride: usize,
}

impl Planes {
    #[inline(always)]
    pub fn at(self, plane: usize, offset: usize) -> *mut f32 {
        self.start.wrapping_add(plane * self.stride + offset)
    }

    pub fn skip(self, offset: usize) -> Planes {
        Planes { start: self.at(0, offset), ..self }
    }
}

/// # Safety
/// Nine planes of `taps` and all of `points` hold `len` values, which are whole vectors.
#[allow(clippy::redundant_locals, reason = "the closure's own copies stay in registers")]
pub unsafe fn filter<V: Vector>(taps: Planes, points: Planes, len: usize) {
    compiled_for!(V, {
        let taps = taps;
        let points = points;
        for i in (0..len).step_by(V::LANES) {
            // SAFETY: each plane of `taps` and `points` holds `len` values, in whole vectors.
            unsafe {
                both_ways!(
                    filter_line: 3 to 6, at => V::load(taps.at(at, i)),
                    u => u.store(points.at(at, i))
                )
            }
        }
    })
}

/// # Safety
/// Each of `pixels` holds `channels`, and each plane of `points` as many values in whole vectors.
#[allow(clippy::redundant_locals, reason = "the closure's own copies stay in registers")]
pub unsafe fn input<V: Vector>(
    pixels: &[*const f32; POINTS],
    channels: Range<usize>,
    points: Planes,
) {
    compiled_for!(V, {
        let points = points;
        let pixels = pixels;
        let first = channels.start;
        let count = channels.len();
        for i in (0..count).step_by(V::LANES) {
            let lanes = V::LANES.min(count - i);
            // SAFETY: the lanes are within each pixel's `channels`, and each plane of `points` has
            // room for whole vectors.
            unsafe {
                both_ways!(input_line: 6 to 6,
                    at => V::load_first(pixels[at].add(first + i), lanes),
                    value => value.store(points.at(at, i)))
            }
        }
    })
}

/// Where an output tile goes, and what is done to it on the way.
#[derive(Clone, Copy)]
pub struct Destination {
    pub out: *mut f32,
    /// The offset of each pixel from `out` and from `residual`, if it is inside the image.
    pub offsets: [Option<usize>; OUTPUT_SIDE * OUTPUT_SIDE],
    pub channels: usize,
    /// These three may be null.
    pub scale: *const f32,
    pub bias: *const f32,
    pub residual: *const f32,
    pub bounds: Option<[f32; 2]>,
}

impl Destination {
    /// The offsets of a tile with `rows` and `columns` inside an image whose pixels and rows are
    /// these strides apart.
    #[inline]
    pub fn offsets(
        [rows, columns]: [usize; 2],
        [pixel, row]: [usize; 2],
    ) -> [Option<usize>; OUTPUT_SIDE * OUTPUT_SIDE] {
        let mut offsets = [None; OUTPUT_SIDE * OUTPUT_SIDE];
        for (y, offsets) in offsets.chunks_exact_mut(OUTPUT_SIDE).take(rows).enumerate() {
            for (x, offset) in offsets.iter_mut().take(columns).enumerate() {
                *offset = Some(y * row + x * pixel);
            }
        }
        offsets
    }
}

/// # Safety
/// The destination's pixels hold its channels, and each plane of `points` that many in whole
/// vectors.
#[allow(clippy::redundant_locals, reason = "the closure's own copies stay in registers")]
pub unsafe fn output<V: Vector>(points: Planes, to: &Destination) {
    compiled_for!(V, {
        let points = points;
        let Destination { out, channels, scale, bias, residual, bounds, .. } = *to;
        let [low, high] = bounds.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        for i in (0..channels).step_by(V::LANES) {
            let lanes = V::LANES.min(channels - i);
            // SAFETY: each plane of `points` holds whole vectors. The lanes are within `channels`,
            // which the scale, the bias and each pixel with an offset hold.
            unsafe {
                let scale = V::load_or(scale, i, lanes, 1.0);
                let bias = V::load_or(bias, i, lanes, 0.0);
                both_ways!(output_line: 6 to 4, at => V::load(points.at(at, i)), sum => {
                    if let Some(offset) = to.offsets[at] {
                        let mut value = sum.mul_add(scale, bias);
                        if !residual.is_null() {
                            value = value + V::load_first(residual.add(offset + i), lanes);
                        }
                        value.clamp(low, high).store_first(out.add(offset + i), lanes);
                    }
                })
            }
        }
    })
}
