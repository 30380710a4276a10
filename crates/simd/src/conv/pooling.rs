//! The largest value or the mean of each window, vectorised across channels.

use ff_pool::ThreadPool;

use super::Geometry;
use crate::Level;
use crate::vector::{Vector, compiled_for, dispatch, unrolled};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// It passes over NaN, and over the padding.
    Max,
    /// The same, with zeros for padding.
    MaxWithZeros,
    /// Of the taps that are not padding.
    Mean,
}

impl Pooling {
    /// Panics unless the slices fit `geometry`, which is not dilated.
    pub fn run(self, geometry: &Geometry, input: &[f32], out: &mut [f32], pool: &ThreadPool) {
        let Geometry { rows, columns, channels, .. } = *geometry;
        geometry.assert_fits([rows.kernel, columns.kernel, 1, 1], input, out, channels);
        assert!(rows.dilation == 1 && columns.dilation == 1, "a dilated window");
        let line_len = columns.output * channels;
        let taps = rows.kernel.min(rows.input) * columns.kernel.min(columns.input);
        let level = Level::current();
        pool.for_rows(out, line_len, line_len.saturating_mul(taps) / 2, |first, lines| {
            for (out, line) in lines.chunks_exact_mut(line_len).zip(first..) {
                // SAFETY: `input` fits the geometry, and `out` is a line of its output.
                dispatch!(level, V => unsafe {
                    match self {
                        Pooling::Mean => self.line::<V, false>(geometry, input, line, out),
                        _ => self.line::<V, true>(geometry, input, line, out),
                    }
                })
            }
        });
    }

    /// # Safety
    /// `input` fits `geometry`, and `out` is that line of its output.
    unsafe fn line<V: Vector, const IS_MAX: bool>(
        self,
        geometry: &Geometry,
        input: &[f32],
        line: usize,
        out: &mut [f32],
    ) {
        compiled_for!(V, {
            let Geometry { rows, columns, channels, .. } = *geometry;
            let y = line % rows.output;
            let down = rows.taps(y);
            let top = (line / rows.output * rows.input).wrapping_add(rows.position(y, down.start));
            for (x, out) in out.chunks_exact_mut(channels).enumerate() {
                let across = columns.taps(x);
                let size = [down.len(), across.len()];
                let has_padding = size != [rows.kernel, columns.kernel];
                let corner =
                    top.wrapping_mul(columns.input).wrapping_add(columns.position(x, across.start));
                let window = Window {
                    corner: input.as_ptr().wrapping_add(corner.wrapping_mul(channels)),
                    size,
                    strides: [columns.input * channels, channels],
                    start: match self {
                        Pooling::Mean => 0.0,
                        Pooling::MaxWithZeros if has_padding => 0.0,
                        _ => f32::NEG_INFINITY,
                    },
                };
                let mut first = 0;
                // SAFETY: the taps are inside the input, and the lanes within the channels.
                unsafe {
                    while first + 4 * V::LANES <= channels {
                        window.fold::<V, IS_MAX, 4>(first, V::LANES, out.as_mut_ptr());
                        first += 4 * V::LANES;
                    }
                    while first + V::LANES < channels {
                        let lanes = V::LANES.min(channels - first - V::LANES);
                        window.fold::<V, IS_MAX, 2>(first, lanes, out.as_mut_ptr());
                        first += 2 * V::LANES;
                    }
                    if first < channels {
                        window.fold::<V, IS_MAX, 1>(first, channels - first, out.as_mut_ptr());
                    }
                }
            }
        })
    }
}

/// The taps of one output that are not padding.
struct Window {
    corner: *const f32,
    size: [usize; 2],
    strides: [usize; 2],
    start: f32,
}

impl Window {
    /// # Safety
    /// Each tap, and `out`, has the vectors from `first` on, of which the last has `last_lanes`.
    #[inline(always)]
    unsafe fn fold<V: Vector, const IS_MAX: bool, const VECTORS: usize>(
        &self,
        first: usize,
        last_lanes: usize,
        out: *mut f32,
    ) {
        let lanes = |v: usize| if v + 1 == VECTORS { last_lanes } else { V::LANES };
        let mut totals = [V::splat(self.start); VECTORS];
        // SAFETY: as the caller says.
        unsafe {
            for y in 0..self.size[0] {
                for x in 0..self.size[1] {
                    let tap = self.corner.add(y * self.strides[0] + x * self.strides[1] + first);
                    unrolled!(v in VECTORS => {
                        let values = V::load_first(tap.add(v * V::LANES), lanes(v));
                        totals[v] = if IS_MAX { values.max(totals[v]) } else { totals[v] + values };
                    });
                }
            }
            let count = V::splat((self.size[0] * self.size[1]) as f32);
            unrolled!(v in VECTORS => {
                let result = if IS_MAX { totals[v] } else { totals[v] / count };
                result.store_first(out.add(first + v * V::LANES), lanes(v));
            });
        }
    }
}
