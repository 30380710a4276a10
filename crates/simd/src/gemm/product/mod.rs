//! Cuts a product into tasks for the threads, and those into blocks of rows.

mod block;

use std::ops::Range;

use ff_pool::{ThreadPool, share};

use super::packed::Encoding;
use super::tile::Tiles;
use super::{Arithmetic, Bytes, Matrix, PackedMatrix, Prologue};
use crate::conv::{Patches, Taps};
use crate::epilogue::Finish;
use crate::{Epilogue, Level, OutOfMemory};

/// The most rows that share one pass over the right matrix.
const MAX_BLOCK_ROWS: usize = 256;
/// Blocks are never cut lower than this: each has to pay for reading the right matrix.
const MIN_BLOCK_ROWS: usize = 48;
/// Fewer rows than this are not worth a thread of their own, even when it has nothing else to do.
const MIN_SHARED_ROWS: usize = 8;
/// The values in a block of the left matrix and the output, which stay in the second-level cache.
const BLOCK_LEN: usize = 96 << 10;
/// With so few rows, a product takes as long as reading its right matrix.
const FEW_ROWS: usize = 4;
/// Multiply-adds that take as long as one of the pool's simple operations.
const PRODUCTS_PER_OPERATION: usize = 6;

#[derive(Clone, Copy)]
pub enum Left<'a> {
    Matrix(Matrix<'a>),
    Bytes(Bytes<'a>),
    Patches(&'a Patches<'a>),
    Taps(&'a Taps<'a>),
    /// For each row in turn, where its `segments` runs of `segment_len` values are.
    Listed {
        pointers: &'a [*const f32],
        segments: usize,
        segment_len: usize,
    },
}

#[derive(Clone, Copy)]
pub enum Right<'a> {
    Packed(&'a PackedMatrix),
    Matrix(Matrix<'a>),
}

/// `out = epilogue(left * right)`, with the pointers that its tasks share.
pub struct Product<'a> {
    level: Level,
    tiles: Tiles,
    left: Left<'a>,
    right: Right<'a>,
    rows: usize,
    columns: usize,
    encoding: Option<&'a Encoding>,
    /// For each term of an encoded row. At first they are the encoding's.
    pub(super) factors: &'a [f32],
    /// For a left matrix that is row-major.
    pub(super) prologue: Option<&'a Prologue>,
    /// The segments in a row of the left matrix, and the values in each.
    source: [usize; 2],
    /// The same as the tiles read it. An encoded row is one segment of words.
    segments: usize,
    segment_len: usize,
    panel_width: usize,
    out: *mut f32,
    out_stride: usize,
    scale: *const f32,
    bias: *const f32,
    residual: *const f32,
    bounds: Option<[f32; 2]>,
    finish: Finish<'a>,
}

// SAFETY: tasks write disjoint parts of `out`, and only read the rest.
unsafe impl Sync for Product<'_> {}

impl<'a> Product<'a> {
    /// Panics if the shapes disagree, or if the epilogue's slices are too short.
    ///
    /// # Safety
    /// While the product is in use, nothing else touches its rows at `out`, which are writable, and
    /// the segments of a listed left matrix are readable.
    #[inline]
    pub unsafe fn new(
        left: Left<'a>,
        right: Right<'a>,
        out: *mut f32,
        out_stride: usize,
        then: Epilogue<'a>,
    ) -> Self {
        let (rows, segments, segment_len) = match left {
            Left::Matrix(matrix) => (matrix.rows, 1, matrix.columns),
            Left::Bytes(bytes) => (bytes.rows, 1, bytes.columns),
            Left::Patches(patches) => (patches.rows(), patches.segments(), patches.segment_len()),
            Left::Taps(taps) => (taps.rows(), taps.segments(), taps.segment_len()),
            Left::Listed { pointers, segments, segment_len } => {
                (pointers.len() / segments, segments, segment_len)
            }
        };
        let (level, depth, columns) = match right {
            Right::Packed(packed) => (packed.level, packed.rows(), packed.columns()),
            Right::Matrix(matrix) => (Level::current(), matrix.rows, matrix.columns),
        };
        assert_eq!(segments * segment_len, depth, "the inner dimensions differ");
        let source = [segments, segment_len];
        let (encoding, [segments, segment_len]) = match right {
            Right::Packed(PackedMatrix { encoding: Some(encoding), height, .. }) => {
                (Some(encoding), [1, *height])
            }
            _ => (None, source),
        };
        let takes_bytes = encoding.is_some_and(|encoding| encoding.arithmetic == Arithmetic::Int8);
        assert_eq!(takes_bytes, matches!(left, Left::Bytes(_)), "only one operand is of bytes");
        assert!(encoding.is_none() || !matches!(left, Left::Taps(_)), "taps cannot be encoded");
        let tiles = Tiles::of(level);
        let panel_width = match right {
            Right::Packed(packed) => packed.panel_width,
            Right::Matrix(_) => tiles.panel_width(columns),
        };
        assert!(out_stride >= columns, "the rows of the output overlap");
        then.assert_covers(rows, columns, out_stride);
        let (bias, residual) = then.pointers(out);
        let scale = match right {
            Right::Packed(packed) => packed.scale_from(0),
            Right::Matrix(_) => std::ptr::null(),
        };
        let (bounds, finish) = then.split();
        let factors = encoding.map_or(&[][..], |encoding| &encoding.factors);
        #[rustfmt::skip]
        return Product {
            level, tiles, left, right, rows, columns, encoding, factors, source, segments,
            segment_len, panel_width, out, out_stride, scale, bias, residual, bounds, finish,
            prologue: None,
        };
    }

    /// Whether each block of the left matrix is copied before it is multiplied.
    fn copies_left(&self) -> bool {
        self.encoding.is_some() || self.prologue.is_some()
    }

    /// In the units of [`ThreadPool::tasks_for`].
    #[inline]
    pub fn cost(&self) -> usize {
        let per_output = self.segments * self.segment_len
            + PRODUCTS_PER_OPERATION * (1 + self.finish.activation.cost());
        let outputs = self.rows.max(FEW_ROWS).saturating_mul(self.columns.max(self.tiles.lanes));
        outputs.saturating_mul(per_output) / PRODUCTS_PER_OPERATION
    }

    #[inline]
    pub fn run(&self, pool: &ThreadPool) -> Result<(), OutOfMemory> {
        match pool.tasks_for(self.cost()) {
            _ if self.rows == 0 || self.columns == 0 => Ok(()),
            1 => self.compute(0..self.rows, 0..self.columns),
            tasks => self.run_in_parallel(tasks, pool),
        }
    }

    /// How many parts to cut the rows and the panels into, for about `tasks` tasks.
    ///
    /// Rows come first: a thread then finds them where it left them in the layer before, and
    /// weights, unlike another core's results, can be prefetched. But each part of the rows has to
    /// pay for a pass over the weights.
    fn partition(&self, tasks: usize, threads: usize, panels: usize) -> (usize, usize) {
        let whole_rounds =
            |parts: usize| if parts > threads { parts - parts % threads } else { parts.max(1) };
        if self.rows >= MIN_BLOCK_ROWS * threads {
            let is_light = self.segments * self.segment_len * self.columns <= BLOCK_LEN;
            let most = self.rows / if is_light { MIN_BLOCK_ROWS } else { MAX_BLOCK_ROWS / 2 };
            let row_parts = whole_rounds(tasks.min(most.max(threads)));
            return (row_parts, (tasks / row_parts).min(panels));
        }
        let tasks = if self.rows <= FEW_ROWS { tasks.min(threads) } else { tasks };
        // A few panels that do not share out evenly would leave threads idle.
        let panels_suffice = panels.is_multiple_of(threads) || panels >= 4 * threads;
        match threads.min(tasks).min(self.rows / MIN_SHARED_ROWS) {
            row_parts if row_parts > 1 && !panels_suffice => {
                (row_parts, (tasks / row_parts).min(panels))
            }
            _ => (1, whole_rounds(tasks.min(panels))),
        }
    }

    fn run_in_parallel(&self, tasks: usize, pool: &ThreadPool) -> Result<(), OutOfMemory> {
        let panels = self.columns.div_ceil(self.panel_width);
        let (row_tasks, mut column_tasks) = self.partition(tasks, pool.threads(), panels);
        if self.copies_left() {
            // Each part of the columns copies the rows again.
            column_tasks = column_tasks.min(pool.threads().div_ceil(row_tasks));
        }
        pool.try_run(row_tasks * column_tasks, |task| {
            let panels = share(panels, column_tasks, task % column_tasks);
            let columns =
                panels.start * self.panel_width..self.columns.min(panels.end * self.panel_width);
            self.compute(share(self.rows, row_tasks, task / column_tasks), columns)
        })
    }

    /// Computes a part of the output that starts at a panel, in blocks of rows.
    pub(crate) fn compute(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Result<(), OutOfMemory> {
        if rows.len() <= MIN_BLOCK_ROWS {
            return self.compute_block(rows, columns);
        }
        let row_len = self.segments * self.segment_len + columns.len();
        let weights_fit = self.segments * self.segment_len * columns.len() <= BLOCK_LEN;
        let height = if weights_fit {
            (BLOCK_LEN / row_len).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS)
        } else {
            MAX_BLOCK_ROWS
        };
        let blocks = rows.len().div_ceil(height);
        (0..blocks).map(|block| share(rows.len(), blocks, block)).try_for_each(|block| {
            self.compute_block(rows.start + block.start..rows.start + block.end, columns.clone())
        })
    }
}
