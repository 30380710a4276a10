//! 3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications, for a few times the
//! rounding error.
//!
//! A transformed filter is four times as large as the filter. Small ones are kept; large ones would
//! cost more to fetch from memory than to make, so they are transformed a block at a time, into the
//! cache, on every run.
//!
//! A tile whose inputs are too uneven for the method (see [`guard`]) is computed directly instead.

mod direct;
mod guard;
mod narrow;
mod transforms;

use std::ops::Range;
use std::ptr::null;
use std::sync::OnceLock;

use ff_pool::{SharedPtr, ThreadPool, share};
use transforms::{Destination, INPUT_SIDE, OUTPUT_SIDE, POINTS, Planes};

use super::{Axis, Geometry};
use crate::buffer::LINE_LEN;
use crate::gemm::tile::{Strip, Tiles};
use crate::huge_pages::WeightBuffer;
use crate::scratch::Scratch;
use crate::vector::dispatch;
use crate::{Arithmetic, Epilogue, OutOfMemory, PackedMatrix};

const KERNEL_SIDE: usize = 3;
const TAPS: usize = KERNEL_SIDE * KERNEL_SIDE;
/// The largest filter that is kept transformed, in input times output channels.
const MAX_KEPT_CHANNEL_PAIRS: usize = 128 * 128;
/// Block sizes that fit the second-level cache. A filter that is not kept needs room there, and
/// more tiles to pay for transforming it.
const KEPT: Blocking = Blocking { keeps_filter: true, tiles: 25, depth: 64 };
const FRESH: Blocking = Blocking { keeps_filter: false, tiles: 49, depth: 32 };
/// The most tiles times output channels whose sums a task holds.
const MAX_SUMS: usize = 3200;
/// The costs of transforming a vector of a tile and of the filter, in multiplications.
const TILE_COST: f64 = 250.0;
const FILTER_COST: f64 = 170.0;
/// Added to the stride of planes, so that they fall in different sets of the cache.
const SKEW: usize = LINE_LEN;

const _: () = assert!(KEPT.tiles <= FRESH.tiles);

struct Blocking {
    keeps_filter: bool,
    tiles: usize,
    /// Input channels, in whole vectors.
    depth: usize,
}

/// What is derived from a filter when it is first needed.
#[derive(Default)]
pub struct FilterCache {
    is_suitable: OnceLock<bool>,
    /// The transformed filter, if it is small: for each panel, blocks of input channels in turn.
    kept: OnceLock<WeightBuffer>,
    /// The transformed filter as 16-bit integers: a matrix for each point, unless it is extreme.
    rounded: OnceLock<Option<Vec<PackedMatrix>>>,
}

/// 4x4 outputs, and the 6x6 inputs that they read.
#[derive(Clone)]
struct Tile {
    /// The index of its first output pixel.
    corner: usize,
    /// Its rows and columns of outputs that are inside the image.
    size: [usize; 2],
    /// The channels of each input pixel, or zeros for the padding.
    pixels: [*const f32; POINTS],
}

/// One convolution, cut into blocks of tiles and groups of panels.
pub struct Winograd<'a> {
    filter: &'a PackedMatrix,
    cache: &'a FilterCache,
    geometry: &'a Geometry,
    kernels: Tiles,
    /// Down and across one image.
    grid: [usize; 2],
    tiles: usize,
    block: Blocking,
    /// Whether the products are of 16-bit integers.
    is_narrow: bool,
}

impl<'a> Winograd<'a> {
    /// `None` unless this is a dense 3x3 convolution without groups that would be faster this way,
    /// and whose filter suits the method.
    pub fn plan(
        filter: &'a PackedMatrix,
        arithmetic: Arithmetic,
        cache: &'a FilterCache,
        geometry: &'a Geometry,
        pool: &ThreadPool,
    ) -> Option<Winograd<'a>> {
        let Geometry { batch, rows, columns, channels } = *geometry;
        if [rows, columns]
            .iter()
            .any(|axis| (axis.kernel, axis.stride, axis.dilation) != (KERNEL_SIDE, 1, 1))
        {
            return None;
        }
        let kernels = Tiles::of(filter.level);
        // So few outputs are faster as products along the channels.
        if 4 * filter.columns() < kernels.lanes {
            return None;
        }
        let grid = [rows, columns].map(|axis| axis.output.div_ceil(OUTPUT_SIDE));
        let tiles = batch * grid[0] * grid[1];
        let is_narrow = arithmetic == Arithmetic::Int16
            && channels.min(filter.columns()) >= narrow::MIN_CHANNELS;
        let is_small = channels * filter.columns() <= MAX_KEPT_CHANNEL_PAIRS;
        let block = if is_small || is_narrow { KEPT } else { FRESH };

        let plan = Winograd { filter, cache, geometry, kernels, grid, tiles, block, is_narrow };
        if !plan.is_faster(tiles, geometry.output_pixels()) {
            return None;
        }
        if cache.is_suitable.get().is_none() {
            _ = cache.is_suitable.set(guard::suits_filter(filter, pool));
        }
        cache.is_suitable.get()?.then_some(plan)
    }

    /// Whether so many tiles take clearly less time than their `pixels` would directly.
    fn is_faster(&self, tiles: usize, pixels: usize) -> bool {
        // In multiplications of vectors, for each vector of output channels.
        let block = &self.block;
        let channels = self.geometry.channels;
        let [inputs, outputs] =
            [channels, self.filter.columns()].map(|channels| self.kernels.vectors(channels) as f64);
        let transforms = TILE_COST * (1.0 + inputs / outputs);
        if self.is_narrow {
            let products = tiles.max(narrow::TILES_PER_READ) * POINTS * channels / 2;
            let direct = pixels as f64 * (TAPS * channels / 2) as f64;
            return products as f64 + tiles as f64 * transforms < 0.8 * direct;
        }
        let refresh = if block.keeps_filter {
            0.0
        } else {
            FILTER_COST * (channels * tiles.div_ceil(block.tiles)) as f64
        };
        let cost = tiles.max(4) as f64 * ((POINTS * channels) as f64 + transforms) + refresh;
        // Direct products are crossed where that pays.
        let share =
            if self.filter.level.has_spare_adders() && !block.keeps_filter { 0.65 } else { 0.8 };
        cost < share * pixels as f64 * (TAPS * channels) as f64
    }

    /// The geometry has been checked against the slices.
    pub fn run(
        &self,
        input: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<(), OutOfMemory> {
        let outputs = self.filter.columns();
        let rounded = if self.is_narrow { self.rounded_filter(pool)? } else { None };
        if rounded.is_none() && self.block.keeps_filter && self.cache.kept.get().is_none() {
            _ = self.cache.kept.set(self.transform_whole_filter(pool)?);
        }
        epilogue.assert_covers(self.geometry.output_pixels(), outputs, outputs);
        let threads = pool.threads();
        let panel_width = rounded.map_or(self.filter, |points| &points[0]).panel_width;
        let panels = outputs.div_ceil(panel_width);
        let mut blocks = self.tiles.div_ceil(self.block.tiles);
        let sums = if rounded.is_some() { 1 } else { self.tiles.div_ceil(blocks) * outputs };
        let mut groups = sums.div_ceil(MAX_SUMS).min(panels);
        if blocks * groups < 4 * threads && !(blocks * groups).is_multiple_of(threads) {
            match groups.next_multiple_of(threads) {
                even if even <= panels => groups = even,
                _ => blocks = blocks.next_multiple_of(threads).min(self.tiles),
            }
        }
        let out = SharedPtr(out.as_mut_ptr());
        let zeros = vec![0.0; self.geometry.channels];
        pool.try_run(blocks * groups, |task| {
            // Threads share out whichever is larger: the filter, or the image.
            let (block, group) = if self.block.keeps_filter {
                (task / groups, task % groups)
            } else {
                (task % blocks, task / blocks)
            };
            let tiles = share(self.tiles, blocks, block);
            let panels = share(panels, groups, group);
            let columns = panels.start * panel_width..outputs.min(panels.end * panel_width);
            let mut tiles = self.locate(tiles, input, &zeros);
            // SAFETY: `input` and `zeros` are live, and no other task has these tiles and columns
            // of `out`.
            unsafe {
                let uneven = self.take_uneven(&mut tiles);
                match rounded {
                    _ if tiles.is_empty() => Ok(()),
                    Some(filter) => {
                        self.compute_narrow(filter, &tiles, columns.clone(), out.get(), epilogue)
                    }
                    None => self.compute(&tiles, columns.clone(), out.get(), epilogue),
                }?;
                self.compute_directly(&uneven, columns, out.get(), epilogue)
            }
        })
    }

    /// Removes the tiles that are to be computed directly.
    ///
    /// # Safety
    /// The pixels of `tiles` are readable.
    unsafe fn take_uneven(&self, tiles: &mut Vec<Tile>) -> Vec<Tile> {
        let is_uneven = |Tile { pixels, size, .. }: &mut Tile| {
            // SAFETY: each of the tile's pixels holds a value per channel, and the filter's level
            // is available.
            !dispatch!(self.filter.level, V => unsafe {
                guard::suits_tile::<V>(pixels, self.geometry.channels, *size)
            })
        };
        let mut uneven: Vec<_> = tiles.extract_if(.., is_uneven).collect();
        // Those that are left may be too few to pay for a second pass over the filter.
        let pixels = tiles.iter().map(|tile| tile.size[0] * tile.size[1]);
        if !uneven.is_empty() && !self.is_faster(tiles.len(), pixels.sum()) {
            uneven.append(tiles);
        }
        uneven
    }

    /// # Safety
    /// The pixels of `tiles` are readable, nothing else touches their `columns` of the output at
    /// `out`, and the epilogue covers that output.
    unsafe fn compute(
        &self,
        tiles: &[Tile],
        columns: Range<usize>,
        out: *mut f32,
        epilogue: Epilogue,
    ) -> Result<(), OutOfMemory> {
        let width = columns.len().next_multiple_of(self.kernels.lanes);
        let sums = Scratch::new(POINTS * (tiles.len() * width + SKEW))?;
        let sums_planes = Planes { start: sums.as_ptr(), stride: tiles.len() * width + SKEW };
        // SAFETY: the tiles' pixels are readable, only this call touches their `columns` of `out`,
        // and `sums` has a row per point and tile.
        unsafe {
            self.multiply(tiles, columns.clone(), sums_planes)?;
            for (row, tile) in tiles.iter().enumerate() {
                self.finish(sums_planes.skip(row * width), tile, columns.clone(), out, epilogue);
            }
        }
        Ok(())
    }

    /// The panels among `columns`: the first column of each, and its width in whole vectors.
    fn panels(&self, columns: Range<usize>) -> impl Iterator<Item = (usize, usize)> + Clone {
        let end = columns.end;
        let step = self.filter.panel_width;
        let lanes = self.kernels.lanes;
        columns
            .step_by(step)
            .map(move |column| (column, step.min(end - column).next_multiple_of(lanes)))
    }

    fn channel_blocks(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        let channels = self.geometry.channels;
        let depth = self.block.depth;
        (0..channels).step_by(depth).map(move |first| first..channels.min(first + depth))
    }

    /// The taps of a panel, from an input channel on.
    fn taps(&self, (column, width): (usize, usize), channel: usize) -> Planes {
        Planes {
            start: self.filter.at(column, channel, width),
            stride: self.geometry.channels * width,
        }
    }

    /// Where a block of a panel is in the kept filter. Blocks are in the order that they are read.
    fn kept_block(
        &self,
        kept: &WeightBuffer,
        (column, width): (usize, usize),
        channels: &Range<usize>,
    ) -> Planes {
        let padded = self.filter.columns().next_multiple_of(self.kernels.lanes);
        let start = kept
            .as_ptr()
            .wrapping_add(POINTS * (channels.start * padded + channels.len() * column));
        Planes { start, stride: channels.len() * width }
    }

    /// # Safety
    /// Each plane of `points` has room for the block.
    unsafe fn transform_filter(
        &self,
        panel: (usize, usize),
        channels: &Range<usize>,
        points: Planes,
    ) {
        let taps = self.taps(panel, channels.start);
        let len = channels.len() * panel.1;
        // SAFETY: the packed filter has this block of each tap, each plane of `points` has room for
        // it, and the filter's level is available.
        dispatch!(self.filter.level, V => unsafe { transforms::filter::<V>(taps, points, len) })
    }

    fn transform_whole_filter(&self, pool: &ThreadPool) -> Result<WeightBuffer, OutOfMemory> {
        let padded = self.filter.columns().next_multiple_of(self.kernels.lanes);
        let kept = WeightBuffer::new(POINTS * self.geometry.channels * padded)?;
        let blocks: Vec<_> = self.channel_blocks().collect();
        pool.run(blocks.len(), |block| {
            for panel in self.panels(0..self.filter.columns()) {
                // SAFETY: the blocks tile the buffer.
                unsafe {
                    self.transform_filter(
                        panel,
                        &blocks[block],
                        self.kept_block(&kept, panel, &blocks[block]),
                    )
                };
            }
        });
        Ok(kept)
    }

    /// `zeros` has a value for each channel.
    fn locate(&self, indices: Range<usize>, input: &[f32], zeros: &[f32]) -> Vec<Tile> {
        let Geometry { rows, columns, channels, .. } = *self.geometry;
        let [down, across] = self.grid;
        let mut tiles =
            vec![Tile { corner: 0, size: [0; 2], pixels: [zeros.as_ptr(); POINTS] }; indices.len()];
        for (tile, index) in tiles.iter_mut().zip(indices) {
            let [image, top, left] = [
                index / across / down,
                index / across % down * OUTPUT_SIDE,
                index % across * OUTPUT_SIDE,
            ];
            tile.corner = (image * rows.output + top) * columns.output + left;
            tile.size =
                [rows.output - top, columns.output - left].map(|side| side.min(OUTPUT_SIDE));
            let [ys, xs] = [(rows, top), (columns, left)]
                .map(|(axis, first)| Axis { kernel: INPUT_SIDE, ..axis }.taps(first));
            for y in ys {
                let row = (image * rows.input + rows.position(top, y)) * columns.input;
                let mut pixel = input.as_ptr().wrapping_add(
                    row.wrapping_add(columns.position(left, xs.start)).wrapping_mul(channels),
                );
                for x in xs.clone() {
                    tile.pixels[y * INPUT_SIDE + x] = pixel;
                    pixel = pixel.wrapping_add(channels);
                }
            }
        }
        tiles
    }

    /// Sums the products of the transformed `tiles` and the transformed filter's `columns` over the
    /// input channels.
    ///
    /// # Safety
    /// The pixels of `tiles` are readable, and each plane of `sums` has a row per tile, of the
    /// columns in whole vectors.
    unsafe fn multiply(
        &self,
        tiles: &[Tile],
        columns: Range<usize>,
        sums: Planes,
    ) -> Result<(), OutOfMemory> {
        let kept = self.cache.kept.get();
        let planes = |len: usize| -> Result<_, OutOfMemory> {
            let scratch = Scratch::new(POINTS * (len + SKEW))?;
            Ok((Planes { start: scratch.as_ptr(), stride: len + SKEW }, scratch))
        };
        let (left, _left) = planes(tiles.len() * self.block.depth)?;
        let (fresh, _fresh) =
            planes(if kept.is_some() { 0 } else { self.block.depth * self.filter.panel_width })?;
        let mut rows = [null(); FRESH.tiles];
        rows.iter_mut()
            .enumerate()
            .for_each(|(row, start)| *start = left.at(0, row * self.block.depth).cast_const());

        let blocks = self.channel_blocks().flat_map(|channels| {
            self.panels(columns.clone()).map(move |panel| (channels.clone(), panel))
        });
        let mut blocks = blocks.peekable();
        while let Some((channels, panel @ (column, width))) = blocks.next() {
            // SAFETY: the buffers were sized above for a block, and by the caller for `sums`.
            unsafe {
                if column == columns.start {
                    for (row, Tile { pixels, .. }) in tiles.iter().enumerate() {
                        let points = left.skip(row * self.block.depth);
                        dispatch!(
                            self.filter.level,
                            V => transforms::input::<V>(pixels, channels.clone(), points)
                        );
                    }
                }
                let right =
                    kept.map(|kept| self.kept_block(kept, panel, &channels)).unwrap_or_else(|| {
                        self.transform_filter(panel, &channels, fresh);
                        fresh
                    });
                for point in 0..POINTS {
                    let (ahead, ahead_len) = match blocks.peek() {
                        _ if kept.is_some() => (right.at(point + 1, 0), right.stride),
                        Some((channels, panel)) => {
                            let part = point % (POINTS / TAPS);
                            let len = channels.len() * panel.1 / (POINTS / TAPS);
                            (
                                self.taps(*panel, channels.start)
                                    .at(point / (POINTS / TAPS), part * len),
                                len,
                            )
                        }
                        None => (right.start, 0),
                    };
                    let out = sums.at(point, column - columns.start);
                    #[rustfmt::skip]
                    let mut strip = Strip {
                        left: rows.as_ptr(), list_stride: 1, segments: 1, skip: point * left.stride,
                        depth: channels.len(), right: right.at(point, 0), right_stride: width,
                        ahead,
                        out, out_stride: columns.len().next_multiple_of(self.kernels.lanes),
                        bias: null(), addend: if channels.start == 0 { null() } else { out },
                        bounds: None,
                        ..Strip::default()
                    };
                    self.kernels.run(&mut strip, tiles.len(), width, ahead_len);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// `sums` holds the tile's `columns`, and nothing else touches those of the output at `out`.
    unsafe fn finish(
        &self,
        sums: Planes,
        tile: &Tile,
        columns: Range<usize>,
        out: *mut f32,
        epilogue: Epilogue,
    ) {
        let size = tile.size;
        let width = self.geometry.columns.output;
        let outputs = self.filter.columns();
        let corner = tile.corner * outputs + columns.start;
        let (bounds, finish) = epilogue.split();
        let (bias, residual) =
            epilogue.from(corner, columns.start).pointers(out.wrapping_add(corner));
        let out = out.wrapping_add(corner);
        let offsets = Destination::offsets(size, [outputs, width * outputs]);
        let scale = self.filter.scale_from(columns.start);
        let destination =
            Destination { out, offsets, channels: columns.len(), scale, bias, residual, bounds };
        // SAFETY: `sums` holds the tile's `columns`, and only this call touches those of `out`. The
        // tile is cut to the image, and `run` has checked the epilogue.
        unsafe {
            dispatch!(self.filter.level, V => transforms::output::<V>(sums, &destination));
            for y in 0..size[0] {
                let row = out.add(y * width * outputs);
                finish.apply(self.filter.level, row, [size[1], outputs], columns.clone());
            }
        }
    }
}
