//! Borrowed matrices, and copying them into the layout that the tiles read.

use std::ops::Range;

use ff_pool::ThreadPool;

use crate::Level;
use crate::vector::{Vector, compiled_for, dispatch, prefetch};

/// How far ahead a copy asks for its source. The processor does not foresee short rows that lie far
/// apart.
const ROWS_AHEAD: usize = 16;

/// A view of a slice as rows that are `stride` apart, or as the transpose of that.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) stride: usize,
    pub(crate) transposed: bool,
}

/// Panics unless `len` values hold `rows` rows of `columns`, `stride` apart.
#[inline]
pub(crate) fn assert_holds(len: usize, rows: usize, columns: usize, stride: usize) {
    let needed = rows.saturating_sub(1).saturating_mul(stride).saturating_add(columns);
    assert!(
        rows == 0 || columns == 0 || needed <= len,
        "{len} values cannot hold {rows}x{columns}, stride {stride}"
    );
}

impl<'a> Matrix<'a> {
    /// Row-major and dense. Panics if `values` is too short.
    #[inline]
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        Self::strided(values, rows, columns, columns)
    }

    /// Row-major. Panics if `values` is too short.
    #[inline]
    pub fn strided(values: &'a [f32], rows: usize, columns: usize, stride: usize) -> Self {
        assert_holds(values.len(), rows, columns, stride);
        Matrix { values, rows, columns, stride, transposed: false }
    }

    /// The transpose if `transpose`, and otherwise the same matrix. Nothing is copied.
    #[inline]
    pub fn transposed_if(self, transpose: bool) -> Self {
        match transpose {
            true => Matrix {
                rows: self.columns,
                columns: self.rows,
                transposed: !self.transposed,
                ..self
            },
            false => self,
        }
    }

    /// Writes the transpose, bit for bit, to rows of `target` that are `stride` apart. The matrix
    /// is row-major.
    pub fn transpose_into(&self, target: &mut [f32], stride: usize) {
        assert!(!self.transposed);
        assert_holds(target.len(), self.columns, self.rows, stride);
        let transposed = self.transposed_if(true);
        let target = target.as_mut_ptr();
        // SAFETY: the level is available, and only the elements that `target` was just seen to hold
        // are written.
        dispatch!(Level::current(), V => compiled_for!(V, unsafe {
            transposed.transpose::<V>(target, stride)
        }))
    }

    /// The sum of the squares of each row.
    pub(crate) fn row_energies(&self, pool: &ThreadPool) -> Vec<f32> {
        let mut energies = vec![0.0; self.rows];
        let level = Level::current();
        pool.for_rows(&mut energies, 1, self.columns, |first, energies| {
            let line = |index: usize| &self.values[index * self.stride..];
            dispatch!(level, V => compiled_for!(V, {
                if self.transposed {
                    for column in 0..self.columns {
                        let pairs = energies.iter_mut().zip(&line(column)[first..]);
                        pairs.for_each(|(energy, value)| *energy += value * value);
                    }
                    return;
                }
                for (energy, row) in energies.iter_mut().zip(first..) {
                    let mut sum = V::zero();
                    for chunk in line(row)[..self.columns].chunks(V::LANES) {
                        sum = V::read(chunk).mul_add(V::read(chunk), sum);
                    }
                    *energy = sum.sum();
                }
            }))
        });
        energies
    }

    /// A part of the matrix, which is not empty.
    pub(crate) fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let (outer, inner) =
            if self.transposed { (columns.start, rows.start) } else { (rows.start, columns.start) };
        Matrix {
            values: &self.values[outer * self.stride + inner..],
            rows: rows.len(),
            columns: columns.len(),
            ..*self
        }
    }

    /// Copies the matrix, each column times its `scale`, to rows `width` apart whose last vectors
    /// end in zeros.
    ///
    /// # Safety
    /// `level` is available, `width` holds `columns` in whole vectors, `scale` has a value per
    /// column, and `rows * width` values at `target` are writable.
    pub(crate) unsafe fn pack(
        &self,
        level: Level,
        scale: Option<&[f32]>,
        target: *mut f32,
        width: usize,
    ) {
        // SAFETY: `level` is available, `scale` has a value per column, and `target` has room for
        // `rows` rows of `width`, which holds the columns in whole vectors.
        dispatch!(level, V => compiled_for!(V, unsafe {
            if !self.transposed {
                return copy_rows::<V>(
                    self.values.as_ptr(), self.stride, self.rows, self.columns, scale, target, width
                );
            }
            self.transpose::<V>(target, width);
            if scale.is_some() || width > self.columns {
                copy_rows::<V>(target, width, self.rows, self.columns, scale, target, width);
            }
        }))
    }

    #[inline(always)]
    unsafe fn transpose<V: Vector>(&self, target: *mut f32, width: usize) {
        let Matrix { rows, columns, stride, .. } = *self;
        let source = self.values.as_ptr();
        for column in (0..columns).step_by(V::LANES) {
            for row in (0..rows).step_by(V::LANES) {
                let height = V::LANES.min(rows - row);
                let breadth = V::LANES.min(columns - column);
                // SAFETY: the square is cut to the matrix, and `target` has room for its rows,
                // `width` apart.
                unsafe {
                    let source = source.add(column * stride + row);
                    let target = target.add(row * width + column);
                    if height == V::LANES && breadth == V::LANES {
                        V::transpose(source, stride, target, width);
                        continue;
                    }
                    for j in 0..breadth {
                        (0..height)
                            .for_each(|i| *target.add(i * width + j) = *source.add(j * stride + i));
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn copy_rows<V: Vector>(
    source: *const f32,
    stride: usize,
    rows: usize,
    columns: usize,
    scale: Option<&[f32]>,
    target: *mut f32,
    width: usize,
) {
    for row in 0..rows {
        for column in (0..columns).step_by(V::LANES) {
            let lanes = V::LANES.min(columns - column);
            prefetch(
                source.wrapping_add((row + ROWS_AHEAD).wrapping_mul(stride)).wrapping_add(column),
            );
            // SAFETY: the lanes are within a row of `source` and within `scale`, and each row of
            // `target` has room for whole vectors.
            unsafe {
                let mut values = V::load_first(source.add(row * stride + column), lanes);
                if let Some(scale) = scale {
                    values = values * V::load_first(scale.as_ptr().add(column), lanes);
                }
                values.store(target.add(row * width + column));
            }
        }
    }
}
