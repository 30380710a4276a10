//! Copies a strided view into contiguous memory.

use ff_simd::ThreadPool;
use ff_tensor::Cell;

use super::for_rows;
use super::layout::{Axis, Offsets};

/// The side of a transposed tile: a cache line of floats.
const TILE: usize = 16;

/// Fills `out`, which is not empty, with the view that begins at `start`.
pub fn copy<T: Cell>(source: &[T], start: usize, outer: &[Axis], inner: Axis, out: &mut [T], pool: &ThreadPool) {
    let is_scattered = inner.stride > 1 && out.len() >= TILE * TILE;
    match outer.iter().position(|axis| is_scattered && axis.stride == 1) {
        Some(unit) => {
            let (batch, rows, middle) = (&outer[..unit], outer[unit].size, &outer[unit + 1..]);
            let row_len = middle.iter().map(|axis| axis.size).product::<usize>() * inner.size;
            let plan = Transposition { start, batch, rows, middle, inner, row_len };
            for_rows(pool, out, row_len, &|first_row, out| plan.copy(source, first_row, out));
        }
        None => for_rows(pool, out, 1, &|first, out| copy_lines(source, start, outer, inner, first, out)),
    }
}

/// Writes the elements from `first` on, a line of the innermost axis at a time.
fn copy_lines<T: Cell>(source: &[T], start: usize, outer: &[Axis], inner: Axis, first: usize, out: &mut [T]) {
    let (line, column) = if first == 0 { (0, 0) } else { (first / inner.size, first % inner.size) };
    let mut offsets = Offsets::new(start, outer, line);
    let (head, rest) = out.split_at_mut(out.len().min(inner.size - column));
    copy_line(source, offsets.advance().wrapping_add_signed(column as isize * inner.stride), inner.stride, head);
    for line in rest.chunks_mut(inner.size) {
        copy_line(source, offsets.advance(), inner.stride, line);
    }
}

#[inline(always)]
fn copy_line<T: Cell>(source: &[T], from: usize, stride: isize, out: &mut [T]) {
    match stride {
        1 => out.clone_from_slice(&source[from..from + out.len()]),
        0 => out.fill(source[from].clone()),
        -1 => {
            let run = &source[from + 1 - out.len()..=from];
            out.iter_mut().zip(run.iter().rev()).for_each(|(out, value)| out.clone_from(value));
        }
        _ => {
            for (index, out) in out.iter_mut().enumerate() {
                out.clone_from(&source[from.wrapping_add_signed(index as isize * stride)]);
            }
        }
    }
}

/// A view of the axes `[batch.., rows, middle.., inner]`, in which the source is contiguous along `rows`.
struct Transposition<'a> {
    start: usize,
    batch: &'a [Axis],
    rows: usize,
    middle: &'a [Axis],
    inner: Axis,
    /// The elements of `middle` and `inner`.
    row_len: usize,
}

impl Transposition<'_> {
    /// Works on bands of rows, so that each cache line of the source is read once.
    fn copy<T: Cell>(&self, source: &[T], first_row: usize, mut out: &mut [T]) {
        let band_rows = TILE.max(TILE * TILE * TILE / self.row_len);
        let mut batches = Offsets::new(self.start, self.batch, first_row / self.rows);
        let mut blocks = Offsets::new(0, self.middle, 0);
        let (mut base, mut row) = (batches.advance(), first_row % self.rows);
        while !out.is_empty() {
            let rows = band_rows.min(self.rows - row).min(out.len() / self.row_len);
            let band;
            (band, out) = out.split_at_mut(rows * self.row_len);
            for column in (0..self.row_len).step_by(self.inner.size) {
                let from = (base + row).wrapping_add(blocks.advance());
                self.copy_block(&source[from..], rows, &mut band[column..]);
            }
            row += rows;
            if row == self.rows {
                (base, row) = (batches.advance(), 0);
            }
        }
    }

    /// `out[row * row_len + column] = source[column * stride + row]`.
    fn copy_block<T: Cell>(&self, source: &[T], rows: usize, out: &mut [T]) {
        let (columns, stride) = (self.inner.size, self.inner.stride as usize);
        if columns < TILE / 2 {
            for column in 0..columns {
                let cells = out[column..].chunks_mut(self.row_len);
                cells.zip(&source[column * stride..][..rows]).for_each(|(out, value)| out[0].clone_from(value));
            }
            return;
        }
        let tile_columns = TILE.max(TILE * TILE * TILE / stride);
        for first in (0..columns).step_by(tile_columns) {
            for row in 0..rows {
                let line = &mut out[row * self.row_len + first..][..tile_columns.min(columns - first)];
                let cells = source[first * stride + row..].chunks(stride);
                line.iter_mut().zip(cells).for_each(|(out, values)| out.clone_from(&values[0]));
            }
        }
    }
}
