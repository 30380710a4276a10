//! Multiplies one block of rows, a panel and a part of the sum at a time.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::null;

use super::{BLOCK_LEN, FEW_ROWS, Left, MAX_BLOCK_ROWS, Product, Right};
use crate::buffer::LINE_LEN;
use crate::gemm::crossed::ROUND;
use crate::gemm::dots::{REDUCTION_COST, dots};
use crate::gemm::multiplier::Multiplier;
use crate::gemm::packed::Encoding;
use crate::gemm::rounding::MAX_WHOLE_SUM;
use crate::gemm::tile::{Strip, Tiles};
use crate::gemm::words::{Rows, Words};
use crate::scratch::Scratch;
use crate::{Bytes, Matrix, OutOfMemory};

/// The values in a block of a panel. The next block is prefetched meanwhile.
const PANEL_BLOCK_LEN: usize = 24 << 10;
const _: () = assert!(MAX_WHOLE_SUM * 3 * LINE_LEN <= PANEL_BLOCK_LEN);
/// Up to this many rows read an unpacked right matrix where it is.
const MAX_ROWS_IN_PLACE: usize = 12;
/// Two tiles.
const LEFT_ROWS_AHEAD: usize = 16;

/// True every other time. A recurrent layer reads the same weights again and again, and starts best
/// with those that it read last, which are still in the cache.
fn turn_round() -> bool {
    thread_local!(static IS_BACKWARDS: Cell<bool> = const { Cell::new(false) });
    IS_BACKWARDS.replace(!IS_BACKWARDS.get())
}

/// The stride of copied rows. An odd number of cache lines spreads those of a tile over the cache's
/// sets.
fn spread(len: usize) -> usize {
    (len.div_ceil(LINE_LEN) | 1) * LINE_LEN
}

impl Product<'_> {
    pub(super) fn compute_block(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<(), OutOfMemory> {
        let count = columns.len().div_ceil(self.panel_width);
        let is_backwards = count > 1 && self.rows <= FEW_ROWS && turn_round();
        let mut panels = (0..count).map(|index| {
            let index = if is_backwards { count - 1 - index } else { index };
            let column = columns.start + self.panel_width * index;
            column..columns.end.min(column + self.panel_width)
        });
        self.compute_panels(rows, &mut panels)
    }

    /// Lists where the block's rows are, then multiplies them by each panel.
    pub(crate) fn compute_panels(
        &self,
        rows: Range<usize>,
        panels: &mut dyn Iterator<Item = Range<usize>>,
    ) -> Result<(), OutOfMemory> {
        let mut list = [MaybeUninit::<*const f32>::uninit(); MAX_BLOCK_ROWS];
        let mut list_rows = |first: *const f32, stride: usize| {
            list[..rows.len()]
                .iter_mut()
                .enumerate()
                .for_each(|(i, row)| _ = row.write(first.wrapping_add(i * stride)));
            list.as_ptr().cast::<*const f32>()
        };
        let scratch;
        let mut left = match self.left {
            Left::Matrix(matrix) if matrix.transposed && matrix.columns > 0 => {
                let width = matrix.columns.next_multiple_of(self.tiles.lanes);
                scratch = Scratch::new(rows.len().saturating_mul(width))?;
                // SAFETY: the scratch buffer holds the rows.
                unsafe {
                    matrix.part(rows.clone(), 0..matrix.columns).pack(
                        self.level,
                        None,
                        scratch.as_ptr(),
                        width,
                    )
                };
                list_rows(scratch.as_ptr(), width)
            }
            Left::Matrix(matrix) => match self.prologue {
                Some(prologue) => {
                    let width = spread(matrix.columns);
                    scratch = Scratch::new(rows.len().saturating_mul(width))?;
                    let source = matrix.part(rows.clone(), 0..matrix.columns);
                    // SAFETY: the scratch buffer holds the rows.
                    unsafe { prologue.copy(self.level, source, scratch.as_ptr(), width) };
                    list_rows(scratch.as_ptr(), width)
                }
                None => list_rows(
                    matrix.values.as_ptr().wrapping_add(rows.start * matrix.stride),
                    matrix.stride,
                ),
            },
            Left::Bytes(_) => null(),
            Left::Patches(patches) => {
                scratch = patches.list(rows.clone())?;
                scratch.as_ptr().cast()
            }
            Left::Taps(taps) => {
                scratch = taps.list(rows.clone())?;
                scratch.as_ptr().cast()
            }
            Left::Listed { pointers, segments, .. } => pointers[rows.start * segments..].as_ptr(),
        };
        let words;
        let mut tiles = self.tiles;
        let mut row_scales = null();
        let mut offsets: &[f32] = &[];
        if let Some(encoding) = self.encoding {
            let multiplier;
            // SAFETY: `left` lists the rows, unless they are bytes.
            (words, multiplier) = unsafe { self.words(encoding, left, rows.clone()) }?;
            left = list_rows(words.row(0), words.stride);
            tiles = Tiles::with(self.level, multiplier);
            match self.left {
                Left::Bytes(Bytes { is_signed: false, .. }) => {}
                Left::Bytes(_) => offsets = &encoding.offsets,
                _ if multiplier != encoding.multiplier => row_scales = words.scales(0),
                _ => (offsets, row_scales) = (&encoding.offsets, words.scales(0)),
            }
        } else if let Some(right) = self.right_for_dots() {
            for panel in panels {
                // SAFETY: `left` lists the rows, and this task alone has this part of the output.
                unsafe { self.compute_dots(left, right, rows.clone(), panel) }?;
            }
            return Ok(());
        }
        let packing = match self.right {
            Right::Packed(_) => Scratch::new(0)?,
            Right::Matrix(_) => Scratch::new(PANEL_BLOCK_LEN)?,
        };
        let multiply = |panel: Range<usize>, part: Range<usize>| {
            let offsets = if offsets.is_empty() { null() } else { offsets[panel.start..].as_ptr() };
            let whole = Strip { row_scales, offsets, ..self.strip(left, rows.start, panel.start) };
            // SAFETY: `left` lists the rows, and this task alone has this part of the output.
            unsafe {
                self.compute_panel(tiles, whole, rows.clone(), [panel, part], packing.as_ptr())
            };
        };
        let len = self.segment_len;
        if self.encoding.is_some() && rows.len() * len > BLOCK_LEN {
            // Long rows stay in the cache only a part at a time.
            let panels: Vec<_> = panels.collect();
            let (_, step) = self.depth_block(self.panel_width);
            for first in (0..len).step_by(step) {
                panels
                    .iter()
                    .for_each(|panel| multiply(panel.clone(), first..len.min(first + step)));
            }
        } else {
            panels.for_each(|panel| multiply(panel, 0..len));
        }
        Ok(())
    }

    /// A copy of `rows`, and the multiplier that reads it.
    ///
    /// # Safety
    /// `list` has the segments of `rows`, unless they are bytes.
    unsafe fn words(
        &self,
        encoding: &Encoding,
        list: *const *const f32,
        rows: Range<usize>,
    ) -> Result<(Words, Multiplier), OutOfMemory> {
        let multiplier = encoding.multiplier;
        if let Left::Bytes(bytes) = self.left {
            return Ok((bytes.words(rows, multiplier, true)?, multiplier));
        }
        let [segments, segment_len] = self.source;
        let source = Rows { list, count: rows.len(), segments, segment_len };
        let words = Words::new(rows.len(), spread(self.segment_len))?;
        let mut crosses = self.rows > FEW_ROWS;
        // SAFETY: the weights were packed for this multiplier, and the rows are readable.
        unsafe {
            if multiplier == Multiplier::CrossedFloats {
                crosses =
                    words.cross(self.level, source, [self.factors, &encoding.signs], 0, crosses);
            } else {
                words.round((self.level, multiplier), source, [self.factors, &encoding.signs], 0);
            }
        }
        Ok((words, if crosses { multiplier } else { multiplier.uncrossed() }))
    }

    /// The right matrix, if multiplying along the sum would be faster than the tiles.
    #[inline]
    fn right_for_dots(&self) -> Option<Matrix<'_>> {
        let is_narrow = 2 * self.columns <= self.tiles.lanes;
        let right = match self.right {
            _ if matches!(self.left, Left::Taps(_)) => return None,
            Right::Packed(packed) if is_narrow => packed.panel(0),
            Right::Matrix(matrix) if is_narrow || matrix.transposed && self.rows <= FEW_ROWS => {
                matrix
            }
            _ => return None,
        };
        // In multiplications of vectors. The operand that one way has to transpose is read in place
        // by the other.
        let [rows, depth, columns] = [self.rows, right.rows, self.columns].map(|size| size as f32);
        let per_dot =
            (self.segments * self.tiles.vectors(self.segment_len) * 3 / 2 + REDUCTION_COST) as f32;
        let (for_dots, for_tiles) = if right.transposed { (0.0, 8.0) } else { (2.0 * depth, 0.0) };
        let by_tiles = (rows + for_tiles) * depth * self.tiles.vectors(self.columns) as f32;
        ((rows * per_dot + for_dots) * columns < by_tiles).then_some(right)
    }

    /// A strip with no right matrix yet, that finishes the output from `row` and `column` on in one
    /// pass.
    #[inline]
    fn strip(&self, left: *const *const f32, row: usize, column: usize) -> Strip {
        let corner = row * self.out_stride + column;
        let offset = |start: *const f32, by: usize| {
            if start.is_null() { start } else { start.wrapping_add(by) }
        };
        Strip {
            left,
            list_stride: self.segments,
            segments: self.segments,
            depth: self.segment_len,
            left_gap: if let Left::Taps(taps) = self.left { taps.step() - 1 } else { 0 },
            out: self.out.wrapping_add(corner),
            out_stride: self.out_stride,
            scale: offset(self.scale, column),
            bias: offset(self.bias, column),
            addend: offset(self.residual, corner),
            out_is_cold: self.rows > FEW_ROWS,
            ..Strip::default()
        }
    }

    /// # Safety
    /// `left` lists the segments of `rows`.
    unsafe fn compute_dots(
        &self,
        left: *const *const f32,
        right: Matrix,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<(), OutOfMemory> {
        let by_column = right.part(0..right.rows, columns.clone()).transposed_if(true);
        let width = by_column.columns.next_multiple_of(self.tiles.lanes);
        let copy = Scratch::new(if by_column.transposed {
            columns.len().saturating_mul(width)
        } else {
            0
        })?;
        let mut strip =
            Strip { bounds: self.bounds, ..self.strip(left, rows.start, columns.start) };
        (strip.right, strip.right_stride) = (by_column.values.as_ptr(), by_column.stride);
        // SAFETY: `left` lists the segments of `rows`, `new` has checked the depth and the
        // epilogue, the product alone has its output, and the copy has room for the columns.
        unsafe {
            if by_column.transposed {
                by_column.pack(self.level, None, copy.as_ptr(), width);
                (strip.right, strip.right_stride) = (copy.as_ptr(), width);
            }
            dots(self.level, &strip, rows.len(), columns.len());
            self.finish.apply(self.level, strip.out, [rows.len(), self.out_stride], columns);
        }
        Ok(())
    }

    /// Whether the first panel should prefetch the left matrix rather than the next panel, which is
    /// soon in the cache.
    #[inline]
    fn streams_left(&self, left: Matrix) -> bool {
        let is_dense = !left.transposed && left.stride == left.columns;
        is_dense
            && !self.copies_left()
            && self.rows > 4 * self.columns
            && left.columns * self.panel_width <= PANEL_BLOCK_LEN
    }

    /// The same for a left matrix that is copied, whose weights stay in the cache.
    #[inline]
    fn streams_copies(&self, left: Matrix) -> bool {
        let is_dense = !left.transposed && left.stride == left.columns;
        is_dense
            && self.copies_left()
            && self.rows > 2 * self.columns
            && self.segment_len * self.columns <= BLOCK_LEN
    }

    /// How many segments, and how many values of each, make a block of a panel `width` wide.
    #[inline]
    fn depth_block(&self, width: usize) -> (usize, usize) {
        // Partial sums are floats, which would not hold those of bytes.
        let is_exact = matches!(self.left, Left::Bytes(_));
        if is_exact || self.segments * self.segment_len * width <= PANEL_BLOCK_LEN {
            return (self.segments, self.segment_len);
        }
        let equal_parts = |len: usize, limit: usize| len.div_ceil(len.div_ceil(limit));
        match PANEL_BLOCK_LEN / width {
            limit if self.segment_len > limit => {
                let limit = limit - limit % ROUND;
                (1, equal_parts(self.segment_len, limit).next_multiple_of(ROUND))
            }
            limit => (equal_parts(self.segments, limit / self.segment_len), self.segment_len),
        }
    }

    /// Adds a part of each segment, which is all of it if there are several.
    ///
    /// # Safety
    /// `whole` is the strip of `rows` and the panel, and `packing` has room for a block if the
    /// right matrix is not packed.
    #[inline]
    unsafe fn compute_panel(
        &self,
        tiles: Tiles,
        mut whole: Strip,
        rows: Range<usize>,
        [panel, part]: [Range<usize>; 2],
        packing: *mut f32,
    ) {
        let width = self.tiles.vectors(panel.len()) * self.tiles.lanes;
        let (segments_per_block, depth_per_block) = self.depth_block(width);
        let mut segment = 0;
        let mut skip = part.start;
        loop {
            if segment > 0 || skip > 0 {
                whole.offsets = null();
                (whole.bias, whole.addend, whole.out_is_cold) =
                    (null(), whole.out.cast_const(), false);
            }
            let segments = segments_per_block.min(self.segments - segment);
            let depth = depth_per_block.min(part.end - skip);
            let first = segment * self.segment_len + skip;
            let span = first..first + segments * depth;
            let is_last = span.end == self.segments * self.segment_len;
            let (right, right_stride, ahead_len) = match self.right {
                Right::Packed(packed) => {
                    (packed.at(panel.start, first, width).cast_const(), width, span.len() * width)
                }
                Right::Matrix(_) if span.is_empty() => (null(), 0, 0),
                Right::Matrix(matrix) => {
                    let part = matrix.part(span.clone(), panel.clone());
                    if !part.transposed && width == panel.len() && rows.len() <= MAX_ROWS_IN_PLACE {
                        (part.values.as_ptr(), part.stride, 0)
                    } else {
                        // SAFETY: `depth_block` keeps the part within `packing`.
                        unsafe { part.pack(self.level, None, packing, width) };
                        (packing.cast_const(), width, 0)
                    }
                }
            };
            let (ahead, ahead_len) = match (self.left, self.right) {
                (Left::Matrix(matrix), _) if panel.start == 0 && self.streams_left(matrix) => {
                    let start = matrix
                        .values
                        .as_ptr()
                        .wrapping_add((rows.start + LEFT_ROWS_AHEAD) * matrix.stride);
                    (start, rows.len() * matrix.stride)
                }
                // Each panel fetches its share of the rows that are to be copied next.
                (Left::Matrix(matrix), _) if self.streams_copies(matrix) => {
                    let len = rows.len() * matrix.stride;
                    let start = rows.end * matrix.stride + len * panel.start / self.columns;
                    (matrix.values.as_ptr().wrapping_add(start), len * width / self.columns)
                }
                // The next block to pack is at least half of the memory that follows this one.
                (_, Right::Matrix(matrix))
                    if right == packing && !matrix.transposed && matrix.stride <= 2 * width =>
                {
                    (
                        matrix.values.as_ptr().wrapping_add(span.end * matrix.stride),
                        span.len() * matrix.stride,
                    )
                }
                (_, Right::Packed(packed)) if part.len() < self.segment_len => {
                    match panel.start + width {
                        next if next < self.columns => {
                            (packed.at(next, first, width).cast_const(), ahead_len)
                        }
                        _ => (packed.at(0, span.end, self.panel_width).cast_const(), ahead_len),
                    }
                }
                _ => (right.wrapping_add(ahead_len), ahead_len),
            };
            let left = whole.left.wrapping_add(segment);
            let bounds = self.bounds.filter(|_| is_last);
            let mut strip =
                Strip { left, segments, skip, depth, right, right_stride, ahead, bounds, ..whole };
            // SAFETY: `left` lists the segments of `rows`, `right` is this block in whole vectors,
            // `new` has checked the epilogue, and the product alone has its output.
            unsafe { tiles.run(&mut strip, rows.len(), panel.len(), ahead_len) };
            if is_last {
                break;
            }
            if part.end < self.segment_len && skip + depth == part.end {
                return;
            }
            (segment, skip) = if skip + depth < self.segment_len {
                (segment, skip + depth)
            } else {
                (segment + segments, 0)
            };
        }
        // SAFETY: these are the values just written.
        unsafe { self.finish.apply(self.level, whole.out, [rows.len(), self.out_stride], panel) };
    }
}
