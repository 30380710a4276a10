//! Weights, laid out once in the order that the tiles read them.

use ff_pool::{ThreadPool, share};

use super::multiplier::Multiplier;
use super::tile::Tiles;
use super::{Arithmetic, Matrix};
use crate::buffer::{Aligned, zeros};
use crate::huge_pages::WeightBuffer;
use crate::{Level, OutOfMemory};

/// Rows packed across all of a task's panels before moving down, so that the source is read once
/// from memory.
const ROWS_PER_PASS: usize = 32;

/// The right-hand side of products, cut into panels of a few vectors' width, each stored row by
/// row.
pub struct PackedMatrix {
    values: WeightBuffer,
    /// Applied to the sums, and not to the values, so that those can be had back exactly.
    pub(crate) column_scale: Option<Box<[f32]>>,
    pub(crate) level: Level,
    /// Of floats, or of words.
    pub(crate) height: usize,
    columns: usize,
    pub(crate) panel_width: usize,
    pub(crate) encoding: Option<Encoding>,
}

/// What weights have besides their values, if those are not the floats that they were given.
pub struct Encoding {
    pub arithmetic: Arithmetic,
    pub multiplier: Multiplier,
    /// The terms in a column.
    pub depth: usize,
    /// For 16-bit integers and crossed floats: what each row has been divided by, to make all
    /// alike. It multiplies the left operand instead, so that an input keeps its digits if it is
    /// small but has large weights.
    pub factors: Aligned,
    /// For crossed words: see [`signs`](super::crossed::signs).
    pub signs: Aligned,
    /// Added to each column's sums, in their type. For quads, it makes up for the shift that makes
    /// signed bytes unsigned.
    pub offsets: Box<[f32]>,
    /// For crossed floats: the power of two that each column has been multiplied by.
    pub gains: Box<[f32]>,
}

impl PackedMatrix {
    /// Packs `source` for the current level. Each column of a product is multiplied by its
    /// `column_scale`.
    ///
    /// Panics if `column_scale` has the wrong length.
    pub fn new(
        source: Matrix,
        column_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        PackedMatrix::of_floats(source, column_scale, Multiplier::Floats, true, pool)
    }

    /// With panels that suit the multiplier, but no encoding.
    pub(super) fn of_floats(
        source: Matrix,
        column_scale: Option<&[f32]>,
        multiplier: Multiplier,
        is_lasting: bool,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let Matrix { rows, columns, .. } = source;
        assert!(column_scale.is_none_or(|scale| scale.len() == columns), "one scale per column");
        let mut packed = PackedMatrix::uninitialised(rows, columns, multiplier, is_lasting)?;
        packed.column_scale = column_scale.map(Box::from);
        let PackedMatrix { level, panel_width, .. } = packed;
        let tiles = Tiles::of(level);
        let len = rows * columns;
        if len == 0 {
            return Ok(packed);
        }
        let panels = columns.div_ceil(panel_width);
        let tasks = pool.tasks_for(len).min(pool.threads()).min(panels);
        let rows_per_pass = if source.transposed { rows } else { ROWS_PER_PASS };
        pool.run(tasks, |task| {
            for first_row in (0..rows).step_by(rows_per_pass) {
                for panel in share(panels, tasks, task) {
                    let span = panel * panel_width..columns.min((panel + 1) * panel_width);
                    let width = tiles.vectors(span.len()) * tiles.lanes;
                    let part =
                        source.part(first_row..rows.min(first_row + rows_per_pass), span.clone());
                    let target = packed.at(span.start, first_row, width);
                    // SAFETY: these rows of this panel are inside the buffer, and no other task
                    // writes them.
                    unsafe { part.pack(level, None, target, width) };
                }
            }
        });
        Ok(packed)
    }

    /// The caller writes every panel.
    pub(super) fn uninitialised(
        height: usize,
        columns: usize,
        multiplier: Multiplier,
        is_lasting: bool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let level = Level::current();
        let tiles = Tiles::with(level, multiplier);
        let len = height.saturating_mul(columns.next_multiple_of(tiles.lanes));
        Ok(PackedMatrix {
            values: if is_lasting { WeightBuffer::new(len) } else { WeightBuffer::on_heap(len) }?,
            column_scale: None,
            level,
            height,
            columns,
            panel_width: tiles.panel_width(columns),
            encoding: None,
        })
    }

    pub fn rows(&self) -> usize {
        self.encoding.as_ref().map_or(self.height, |encoding| encoding.depth)
    }

    pub(crate) fn size(&self) -> [usize; 2] {
        [self.rows(), self.columns]
    }

    pub fn arithmetic(&self) -> Arithmetic {
        self.encoding.as_ref().map_or(Arithmetic::Float32, |encoding| encoding.arithmetic)
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The columns in each panel but the last.
    pub fn panel_width(&self) -> usize {
        self.panel_width
    }

    /// The columns of the panel that begins at `column`, and its width in whole vectors.
    pub(crate) fn panel_size(&self, column: usize) -> (usize, usize) {
        assert!(column < self.columns && column.is_multiple_of(self.panel_width));
        let columns = self.panel_width.min(self.columns - column);
        (columns, columns.next_multiple_of(Tiles::of(self.level).lanes))
    }

    /// The panel that begins at `column`.
    pub(crate) fn panel(&self, column: usize) -> Matrix<'_> {
        let (columns, width) = self.panel_size(column);
        // SAFETY: these are the panel's rows, which `new` has written.
        let values =
            unsafe { std::slice::from_raw_parts(self.at(column, 0, width), self.height * width) };
        Matrix::strided(values, self.height, columns, width)
    }

    /// Writes the source back, bit for bit: row-major, or by column if `transposed`. Panics if
    /// `out` is too short, or the arithmetic is narrow.
    pub fn unpack(&self, transposed: bool, out: &mut [f32]) {
        assert!(self.arithmetic() == Arithmetic::Float32, "narrow weights cannot be unpacked");
        for column in (0..self.columns).step_by(self.panel_width) {
            let panel = self.panel(column);
            if transposed {
                panel.transpose_into(&mut out[column * self.height..], self.height);
                continue;
            }
            for (target, row) in out.chunks_mut(self.columns).zip(panel.values.chunks(panel.stride))
            {
                target[column..][..panel.columns].copy_from_slice(&row[..panel.columns]);
            }
        }
        if let Some(encoding) = &self.encoding {
            super::crossed::unscale(encoding, transposed, &mut out[..self.height * self.columns]);
        }
    }

    /// The source, row-major.
    pub(crate) fn to_vec(&self) -> Result<Vec<f32>, OutOfMemory> {
        let mut values = zeros(self.height * self.columns)?;
        self.unpack(false, &mut values);
        Ok(values)
    }

    /// The scale of the columns from `column` on, or null.
    #[inline]
    pub(crate) fn scale_from(&self, column: usize) -> *const f32 {
        self.column_scale.as_ref().map_or(std::ptr::null(), |scale| scale[column..].as_ptr())
    }

    /// The offsets of the columns from `column` on, or null.
    #[inline]
    pub(crate) fn offsets_from(&self, column: usize) -> *const f32 {
        let encoding = self.encoding.as_ref().filter(|encoding| !encoding.offsets.is_empty());
        encoding.map_or(std::ptr::null(), |encoding| encoding.offsets[column..].as_ptr())
    }

    /// The start of `row` in the panel that begins at `column` and is `width` wide.
    #[inline]
    pub(crate) fn at(&self, column: usize, row: usize, width: usize) -> *mut f32 {
        self.values.as_ptr().wrapping_add(column * self.height + row * width)
    }
}
