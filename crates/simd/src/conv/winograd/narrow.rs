//! Winograd's products in 16-bit integers. Each point of each tile has a scale of its own, since
//! the transforms make some far larger than others.

use std::array::from_fn;
use std::ops::Range;
use std::ptr::null;

use ff_pool::ThreadPool;

use super::transforms::{self, POINTS, Planes};
use super::{KEPT, SKEW, TAPS, Tile, Winograd};
use crate::buffer::{Aligned, Buffer, zeros};
use crate::gemm::multiplier::Multiplier;
use crate::gemm::narrow::row_lengths;
use crate::gemm::tile::{RowScale, Strip, Tiles};
use crate::gemm::words::{Rows, Words};
use crate::scratch::Scratch;
use crate::vector::{MAX_LANES, dispatch};
use crate::{Arithmetic, Epilogue, Matrix, OutOfMemory, PackedMatrix};

/// With fewer channels in or out, rounding the tiles costs what it saves.
pub const MIN_CHANNELS: usize = 64;
/// Reading the transformed filter from memory takes as long as multiplying so many tiles by it.
pub const TILES_PER_READ: usize = 12;

impl<'a> Winograd<'a> {
    pub(super) fn rounded_filter(
        &self,
        pool: &ThreadPool,
    ) -> Result<Option<&'a [PackedMatrix]>, OutOfMemory> {
        if self.cache.rounded.get().is_none() {
            _ = self.cache.rounded.set(self.filter.level.scope(|| self.round_filter(pool))?);
        }
        Ok(self.cache.rounded.get().and_then(Option::as_deref))
    }

    fn round_filter(&self, pool: &ThreadPool) -> Result<Option<Vec<PackedMatrix>>, OutOfMemory> {
        let level = self.filter.level;
        let channels = self.geometry.channels;
        let outputs = self.filter.columns();
        let weights = self.filter.to_vec()?;
        let lengths = row_lengths(Matrix::new(&weights, TAPS * channels, outputs), pool);
        let Some((lengths, multiplier)) = lengths.zip(Multiplier::best(Arithmetic::Int16, level))
        else {
            return Ok(None);
        };
        let longest =
            |channel| lengths[channel..].iter().copied().step_by(channels).fold(0.0, f32::max);
        let factors: Aligned = (0..channels).map(longest).collect();

        let len = channels * outputs;
        let stride = len.next_multiple_of(MAX_LANES);
        let mut taps = zeros(TAPS * stride)?;
        for (plane, tap) in taps.chunks_mut(stride).zip(weights.chunks(len)) {
            plane[..len].copy_from_slice(tap);
        }
        let buffer = Buffer::new(POINTS * stride)?;
        let taps = Planes { start: taps.as_mut_ptr(), stride };
        let points = Planes { start: buffer.as_ptr(), stride };
        // SAFETY: each plane holds `stride` values, and the filter's level is available.
        dispatch!(level, V => unsafe { transforms::filter::<V>(taps, points, stride) });
        let pack = |point: usize| {
            // SAFETY: the plane has just been written.
            let values = unsafe { std::slice::from_raw_parts(points.at(point, 0), len) };
            let source = Matrix::new(values, channels, outputs);
            PackedMatrix::of_pairs(source, None, multiplier, factors.clone(), pool)
        };
        (0..POINTS).map(pack).collect::<Result<_, _>>().map(Some)
    }

    /// # Safety
    /// As for [`Winograd::compute`].
    pub(super) unsafe fn compute_narrow(
        &self,
        filter: &[PackedMatrix],
        tiles: &[Tile],
        columns: Range<usize>,
        out: *mut f32,
        epilogue: Epilogue,
    ) -> Result<(), OutOfMemory> {
        let Some(narrow) = &filter[0].encoding else { unreachable!("the points are of pairs") };
        let level = self.filter.level;
        let kernels = Tiles::with(level, narrow.multiplier);
        let channels = self.geometry.channels;
        let depth = channels.div_ceil(2);
        // A row for each point of each tile in turn.
        let words = Words::new(tiles.len() * POINTS, depth)?;
        let floats = Scratch::new(POINTS * channels.next_multiple_of(MAX_LANES))?;
        let points =
            Planes { start: floats.as_ptr(), stride: channels.next_multiple_of(MAX_LANES) };
        let list: [_; POINTS] = from_fn(|point| points.at(point, 0).cast_const());
        let rows = Rows { list: list.as_ptr(), count: POINTS, segments: 1, segment_len: channels };
        let mut scales = [[RowScale::default(); KEPT.tiles]; POINTS];
        for (index, tile) in tiles.iter().enumerate() {
            // SAFETY: the tile's pixels are readable, `points` has room for their transform, and
            // the filter was packed for this multiplier.
            unsafe {
                dispatch!(level, V => transforms::input::<V>(&tile.pixels, 0..channels, points));
                words.round(
                    (level, narrow.multiplier),
                    rows,
                    [&narrow.factors, &narrow.signs],
                    index * POINTS,
                );
                for (point, scales) in scales.iter_mut().enumerate() {
                    scales[index] = words.scales(index * POINTS + point).read();
                }
            }
        }
        let left: [_; KEPT.tiles] = from_fn(|tile| words.row(tile * POINTS).cast_const());

        let panel_width = filter[0].panel_width;
        let stride = tiles.len() * panel_width + SKEW;
        let scratch = Scratch::new(POINTS * stride)?;
        if !columns.end.is_multiple_of(kernels.lanes) {
            // SAFETY: the buffer is that long. The products leave out lanes that `finish` reads.
            unsafe { scratch.as_ptr().write_bytes(0, POINTS * stride) };
        }
        let sums = Planes { start: scratch.as_ptr(), stride };
        for column in columns.clone().step_by(panel_width) {
            let (_, width) = filter[0].panel_size(column);
            let panel = column..columns.end.min(column + width);
            for (point, matrix) in filter.iter().enumerate() {
                let ahead = match filter.get(point + 1) {
                    Some(next) => next.at(column, 0, width),
                    None => filter[0].at(column + width, 0, width),
                };
                #[rustfmt::skip]
                let mut strip = Strip {
                    left: left.as_ptr(), list_stride: 1, segments: 1, skip: point * depth, depth,
                    right: matrix.at(column, 0, width), right_stride: width, ahead,
                    out: sums.at(point, 0), out_stride: width, bias: null(),
                    scale: matrix.scale_from(column), row_scales: scales[point].as_ptr(),
                    offsets: matrix.offsets_from(column),
                    ..Strip::default()
                };
                // SAFETY: each tile has words and a scale for the point, and a row in its plane.
                unsafe { kernels.run(&mut strip, tiles.len(), panel.len(), depth * width) };
            }
            for (row, tile) in tiles.iter().enumerate() {
                // SAFETY: `sums` holds the tile's panel, which only this call touches in `out`.
                unsafe { self.finish(sums.skip(row * width), tile, panel.clone(), out, epilogue) };
            }
        }
        Ok(())
    }
}
