//! A copy of some rows of a product's left operand, in the form that its multiplier reads.

use super::tile::RowScale;
use crate::OutOfMemory;
use crate::scratch::Scratch;
use crate::vector::{MAX_LANES, Vector};

/// Rows are written two whole vectors at a time, and so up to this far past their end.
const SLACK: usize = 2 * MAX_LANES;

/// Of a row, in multiplications of vectors.
pub fn copy_cost(depth: usize, segments: usize, lanes: usize) -> usize {
    64 + depth / lanes * 8 + segments * 12
}

/// Rows that each consist of `segments` runs of `segment_len` floats.
#[derive(Clone, Copy)]
pub struct Rows {
    /// Where the runs are, row by row.
    pub list: *const *const f32,
    pub count: usize,
    pub segments: usize,
    pub segment_len: usize,
}

/// Rows of words, with a scale for each.
pub struct Words {
    scratch: Scratch,
    rows: usize,
    pub stride: usize,
}

impl Words {
    pub fn new(rows: usize, stride: usize) -> Result<Words, OutOfMemory> {
        let len = rows.saturating_mul(stride.saturating_add(2)).saturating_add(SLACK);
        Ok(Words { scratch: Scratch::new(len)?, rows, stride })
    }

    pub fn row(&self, row: usize) -> *mut f32 {
        self.scratch.as_ptr().wrapping_add(row * self.stride)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Of the rows from this one on. Bfloat16 and bytes have none.
    pub fn scales(&self, row: usize) -> *mut RowScale {
        self.row(self.rows).wrapping_add(SLACK).cast::<RowScale>().wrapping_add(row)
    }
}

impl Rows {
    /// Its terms are read times `factors`.
    #[inline(always)]
    pub fn row(self, index: usize, factors: &[f32]) -> Row {
        let list = self.list.wrapping_add(index * self.segments);
        Row { source: self, list, factors: factors.as_ptr() }
    }
}

#[derive(Clone, Copy)]
pub struct Row {
    source: Rows,
    list: *const *const f32,
    factors: *const f32,
}

impl Row {
    /// Calls `visit` with the position of every two vectors of terms, and those. A segment's last
    /// are filled up with zeros.
    ///
    /// # Safety
    /// The row is readable, and if it `has_factors`, so is one for each term.
    #[inline(always)]
    pub unsafe fn for_each<V: Vector>(self, has_factors: bool, mut visit: impl FnMut(usize, V, V)) {
        let len = self.source.segment_len;
        let whole = len - len % (2 * V::LANES);
        // SAFETY: the lanes are within a segment, and there is a factor for each term.
        unsafe {
            for segment in 0..self.source.segments {
                let values = *self.list.add(segment);
                let start = segment * len;
                macro_rules! load {
                    ($at:expr, $lanes:expr) => {{
                        let terms = V::load_first(values.wrapping_add($at), $lanes);
                        let factors = self.factors.wrapping_add(start + $at);
                        if has_factors { terms * V::load_first(factors, $lanes) } else { terms }
                    }};
                }
                for at in (0..whole).step_by(2 * V::LANES) {
                    visit(start + at, load!(at, V::LANES), load!(at + V::LANES, V::LANES));
                }
                let rest = len - whole;
                if rest > V::LANES {
                    let second = load!(whole + V::LANES, rest - V::LANES);
                    visit(start + whole, load!(whole, V::LANES), second);
                } else if rest > 0 {
                    visit(start + whole, load!(whole, rest), V::zero());
                }
            }
        }
    }
}

/// A vector for each of up to `LANES` rows, whose lanes are folded for all at once. One at a time,
/// that would take as long as the rest of a short row's work.
pub struct PerRow([f32; MAX_LANES * MAX_LANES]);

impl PerRow {
    /// How many rows of this length to take at once, so that they stay in the first-level cache.
    pub fn count<V: Vector>(depth: usize) -> usize {
        (4096 / depth.max(1)).clamp(2, V::LANES)
    }

    #[inline(always)]
    pub fn new() -> PerRow {
        PerRow([0.0; MAX_LANES * MAX_LANES])
    }

    #[inline(always)]
    pub fn set<V: Vector>(&mut self, row: usize, vector: V) {
        vector.write(&mut self.0[row * V::LANES..][..V::LANES]);
    }

    #[inline(always)]
    pub fn sum<V: Vector>(&self) -> V {
        self.fold(
            #[inline(always)]
            |a: V, b| a + b,
        )
    }

    /// A lane for each row.
    #[inline(always)]
    pub fn fold<V: Vector>(&self, combine: impl Fn(V, V) -> V) -> V {
        let mut columns = std::mem::MaybeUninit::<[f32; MAX_LANES * MAX_LANES]>::uninit();
        let columns = columns.as_mut_ptr().cast::<f32>();
        // SAFETY: both arrays hold a square, and the second is written before it is read.
        unsafe {
            V::transpose(self.0.as_ptr(), V::LANES, columns, V::LANES);
            let mut halves = [V::load(columns), V::load(columns.add(V::LANES))];
            for lane in 2..V::LANES {
                halves[lane % 2] = combine(halves[lane % 2], V::load(columns.add(lane * V::LANES)));
            }
            combine(halves[0], halves[1])
        }
    }
}
