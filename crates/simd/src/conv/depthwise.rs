//! Convolution of each channel by itself, vectorised across channels.

use std::array::from_fn;

use ff_pool::{SharedPtr, ThreadPool, share};

use super::geometry::volume;
use super::{FilterShape, Geometry};
use crate::buffer::Buffer;
use crate::epilogue::Finish;
use crate::scratch::Scratch;
use crate::vector::{MAX_LANES, Vector, compiled_for, dispatch, unrolled};
use crate::{Epilogue, Level, Matrix, OutOfMemory};

/// Outputs summed together along a row: with their weights, they fit in sixteen registers.
const TILE: usize = 7;
/// Rows of the output that are taken together, so that they find each other's inputs in the cache.
const BAND: usize = 4;
/// The channels of one row that are taken before the next row's.
const GROUP: usize = 128;

/// The packed filter of a depthwise convolution.
pub struct DepthwiseFilter {
    shape: FilterShape,
    level: Level,
    /// A row per tap, of the output channels rounded up to whole vectors.
    weights: Buffer,
    weight_stride: usize,
}

/// One row of the output.
#[derive(Clone, Copy)]
struct Row<'a> {
    geometry: &'a Geometry,
    /// The window's first row that is not padding, how many there are, and how far apart.
    input: *const f32,
    height: usize,
    input_stride: usize,
    /// The taps of that first row.
    weights: *const f32,
    weight_stride: usize,
    channels: usize,
    out: *mut f32,
    /// Null, or a value per channel.
    bias: *const f32,
    /// Null, or laid out like `out`.
    residual: *const f32,
    bounds: Option<[f32; 2]>,
    finish: Finish<'a>,
    level: Level,
}

impl DepthwiseFilter {
    /// Packs `weights` of shape `[height, width, channels, multiplier]`, with each output channel
    /// multiplied by its `channel_scale`. Panics unless the slices fit `shape`.
    pub fn new(
        weights: &[f32],
        shape: FilterShape,
        channel_scale: Option<&[f32]>,
    ) -> Result<Self, OutOfMemory> {
        let taps = volume([shape[0], shape[1], 1, 1]);
        let outputs = volume([1, 1, shape[2], shape[3]]);
        assert!(
            channel_scale.is_none_or(|scale| scale.len() == outputs),
            "one scale per output channel"
        );
        let level = Level::current();
        let weight_stride = outputs.next_multiple_of(MAX_LANES);
        let packed = Buffer::new(taps.saturating_mul(weight_stride))?;
        if outputs > 0 {
            // SAFETY: the buffer has a row per tap, each of whole vectors.
            unsafe {
                Matrix::new(weights, taps, outputs).pack(
                    level,
                    channel_scale,
                    packed.as_ptr(),
                    weight_stride,
                )
            };
        }
        Ok(DepthwiseFilter { shape, level, weights: packed, weight_stride })
    }

    /// `out = epilogue(input convolved with the filter)`. Panics unless the slices and the filter
    /// fit `geometry`.
    pub fn convolve(
        &self,
        geometry: &Geometry,
        input: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<(), OutOfMemory> {
        let Geometry { batch, rows, columns, .. } = *geometry;
        let [_, _, inputs, multiplier] = self.shape;
        let channels = inputs * multiplier;
        geometry.assert_fits(self.shape, input, out, channels);
        assert_eq!(geometry.channels, inputs, "input channels");
        if out.is_empty() {
            return Ok(());
        }
        // Repeating each channel reduces a multiplier to the usual case.
        let repeated =
            Scratch::new(if multiplier > 1 { input.len().saturating_mul(multiplier) } else { 0 })?;
        let input = if multiplier > 1 { repeat(input, multiplier, &repeated) } else { input };

        let lines = batch * rows.output;
        let line_len = columns.output * channels;
        epilogue.assert_covers(geometry.output_pixels(), channels, channels);
        let cost_per_value =
            (rows.kernel * columns.kernel).div_ceil(4) + epilogue.activation.cost();
        let tasks = pool.tasks_for(out.len().saturating_mul(cost_per_value)).min(lines);
        let kernel = dispatch!(self.level, V => band_kernel::<V>(geometry));
        let (bounds, finish) = epilogue.split();
        let start = SharedPtr(out.as_mut_ptr());
        let row = |line: usize| {
            let image = line / rows.output;
            let y = line % rows.output;
            let taps = rows.taps(y);
            let first_row =
                if taps.is_empty() { 0 } else { image * rows.input + rows.position(y, taps.start) };
            let out = start.get().wrapping_add(line * line_len);
            let (bias, residual) = epilogue.from(line * line_len, 0).pointers(out);
            Row {
                geometry,
                input: input.as_ptr().wrapping_add(first_row * columns.input * channels),
                height: taps.len(),
                input_stride: rows.dilation.wrapping_mul(columns.input * channels),
                weights: self
                    .weights
                    .as_ptr()
                    .wrapping_add(taps.start * columns.kernel * self.weight_stride),
                weight_stride: self.weight_stride,
                channels,
                out,
                bias,
                residual,
                bounds,
                finish,
                level: self.level,
            }
        };
        pool.run(tasks, |task| {
            let lines = share(lines, tasks, task);
            let bands = lines.len().div_ceil(BAND);
            for band in (0..bands).map(|band| share(lines.len(), bands, band)) {
                let rows: [_; BAND] =
                    from_fn(|at| row(lines.start + (band.start + at).min(band.end - 1)));
                // SAFETY: the lengths have been checked, and no other task has these lines.
                unsafe { kernel(&rows[..band.len()]) };
            }
        });
        Ok(())
    }
}

/// Writes each of `values` `times` times to `target`, which has room for that.
fn repeat<'a>(values: &[f32], times: usize, target: &'a Scratch) -> &'a [f32] {
    // SAFETY: the slice is within the buffer, and is made once all of it is written.
    unsafe {
        for (i, &value) in values.iter().enumerate() {
            (0..times).for_each(|copy| target.as_ptr().add(i * times + copy).write(value));
        }
        std::slice::from_raw_parts(target.as_ptr(), values.len() * times)
    }
}

/// Common windows get a kernel that loads each input once per row of taps; the rest go a tap at a
/// time.
fn band_kernel<V: Vector>(geometry: &Geometry) -> unsafe fn(&[Row]) {
    match (geometry.columns.kernel, geometry.columns.stride, geometry.columns.dilation) {
        (3, 1, 1) => convolve_band::<V, 3, 1>,
        (3, 2, 1) => convolve_band::<V, 3, 2>,
        (5, 1, 1) => convolve_band::<V, 5, 1>,
        (5, 2, 1) => convolve_band::<V, 5, 2>,
        (7, 1, 1) => convolve_band::<V, 7, 1>,
        _ => convolve_band::<V, 1, 1>,
    }
}

/// Takes `TAPS` taps at a time, from input columns of which neighbouring outputs are `STEP` apart.
unsafe fn convolve_band<V: Vector, const TAPS: usize, const STEP: usize>(rows: &[Row]) {
    compiled_for!(V, {
        let Row { geometry, channels, bounds, finish, level, .. } = rows[0];
        let width = geometry.columns.output;
        let whole = channels - channels % V::LANES;
        for x in (0..width).step_by(TILE) {
            let outputs = TILE.min(width - x);
            let tile = |row| Tile { row, x, outputs, bounds };
            let fast = if tile(&rows[0]).is_regular::<TAPS>() { whole } else { 0 };
            // SAFETY: the rows describe valid memory, and the tile and the lanes are cut to it.
            unsafe {
                for first in (0..fast).step_by(GROUP) {
                    for row in rows {
                        let row = *row;
                        let tile = Tile { row: &row, x, outputs, bounds };
                        for channel in (first..fast.min(first + GROUP)).step_by(V::LANES) {
                            tile.compute::<V, TAPS, STEP, true>(channel, V::LANES);
                        }
                    }
                }
                for row in rows {
                    for channel in (fast..channels).step_by(V::LANES) {
                        let lanes = V::LANES.min(channels - channel);
                        tile(row).compute::<V, TAPS, STEP, false>(channel, lanes);
                    }
                    finish.apply(
                        level,
                        row.out.add(x * channels),
                        [outputs, channels],
                        0..channels,
                    );
                }
            }
        }
    })
}

/// The `outputs` pixels of a row from `x` on.
struct Tile<'a> {
    row: &'a Row<'a>,
    x: usize,
    outputs: usize,
    bounds: Option<[f32; 2]>,
}

impl Tile<'_> {
    /// Whether the tile is whole, and has padding at most in the `TAPS / 2` columns at each end.
    #[inline(always)]
    fn is_regular<const TAPS: usize>(&self) -> bool {
        let columns = &self.row.geometry.columns;
        let margin = TAPS / 2;
        let ends = [(self.x, margin), (self.x + self.outputs - 1, columns.kernel - 1 - margin)];
        self.outputs == TILE
            && ends.iter().all(|&(x, tap)| columns.position(x, tap) < columns.input)
    }

    #[inline(always)]
    unsafe fn compute<V: Vector, const TAPS: usize, const STEP: usize, const REGULAR: bool>(
        &self,
        channel: usize,
        lanes: usize,
    ) {
        let Row { geometry, channels, weight_stride, bias, residual, .. } = *self.row;
        let columns = &geometry.columns;
        let (passes, pitch) = if TAPS == 1 { (columns.kernel, columns.stride) } else { (1, 1) };
        // SAFETY: only columns inside the input are read, and only outputs inside the row are
        // written.
        unsafe {
            let mut sums = [V::load_or(bias, channel, lanes, 0.0); TILE];
            for pass in 0..passes {
                let first = columns.position(self.x, pass);
                let mut input =
                    self.row.input.wrapping_add(first.wrapping_mul(channels).wrapping_add(channel));
                let mut weights = self.row.weights.wrapping_add(pass * weight_stride + channel);
                for _ in 0..self.row.height {
                    let mut taps = [V::zero(); TAPS];
                    unrolled!(tap in TAPS => {
                        taps[tap] = V::load(weights.add(tap * weight_stride))
                    });
                    let mut column = first;
                    let mut source = input;
                    unrolled!(long i in (TILE - 1) * STEP + TAPS => {
                        let is_middle = i >= TAPS / 2 && i + TAPS / 2 < (TILE - 1) * STEP + TAPS;
                        if REGULAR && is_middle || column < columns.input {
                            let value = V::load_first(source, lanes);
                            unrolled!(tap in TAPS => {
                                if i >= tap
                                    && (i - tap).is_multiple_of(STEP)
                                    && (i - tap) / STEP < TILE
                                {
                                    sums[(i - tap) / STEP] =
                                        value.mul_add(taps[tap], sums[(i - tap) / STEP]);
                                }
                            });
                        }
                        column = column.wrapping_add(pitch);
                        source = source.wrapping_add(pitch.wrapping_mul(channels));
                    });
                    let _ = (column, source);
                    input = input.wrapping_add(self.row.input_stride);
                    weights = weights.wrapping_add(columns.kernel * weight_stride);
                }
            }
            unrolled!(i in TILE => {
                if REGULAR || i < self.outputs {
                    let mut value = sums[i];
                    let at = (self.x + i) * channels + channel;
                    if !residual.is_null() {
                        value = value + V::load_first(residual.add(at), lanes);
                    }
                    if let Some([low, high]) = self.bounds {
                        value = value.clamp(low, high);
                    }
                    value.store_first(self.row.out.add(at), lanes);
                }
            });
        }
    }
}
