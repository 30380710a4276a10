//! Products vectorised along the sum, for outputs too narrow to fill a vector and for right
//! matrices stored by column.

use super::tile::Strip;
use crate::Level;
use crate::vector::{Vector, compiled_for, dispatch, unrolled};

/// The cost of adding up a vector's lanes, in multiplications.
pub const REDUCTION_COST: usize = 8;

/// Computes a strip whose `right` holds a column every `right_stride`. It ignores `skip`.
///
/// # Safety
/// `level` is available, and the strip's pointers cover `rows` and `columns`.
pub unsafe fn dots(level: Level, strip: &Strip, rows: usize, columns: usize) {
    let paired_columns = columns - columns % 2;
    let wide_columns = columns - columns % 4;
    let tall_rows = rows - rows % 4;
    let taller_rows = rows - rows % 8;
    // SAFETY: `level` is available, the strip's pointers cover `rows` and `columns`, and the parts
    // lie within those.
    dispatch!(level, V => unsafe {
        cover::<V, 4, 2>(strip, [0, tall_rows], [0, paired_columns]);
        cover::<V, 8, 1>(strip, [0, taller_rows], [paired_columns, columns]);
        cover::<V, 4, 1>(strip, [taller_rows, tall_rows], [paired_columns, columns]);
        cover::<V, 1, 4>(strip, [tall_rows, rows], [0, wide_columns]);
        cover::<V, 1, 1>(strip, [tall_rows, rows], [wide_columns, columns]);
    })
}

unsafe fn cover<V: Vector, const ROWS: usize, const COLUMNS: usize>(
    strip: &Strip,
    rows: [usize; 2],
    columns: [usize; 2],
) {
    if rows[0] == rows[1] || columns[0] == columns[1] {
        return;
    }
    compiled_for!(V, {
        let strip = *strip;
        for column in (columns[0]..columns[1]).step_by(COLUMNS) {
            for row in (rows[0]..rows[1]).step_by(ROWS) {
                // SAFETY: the strip's pointers cover both ranges, which are whole tiles.
                unsafe { tile::<V, ROWS, COLUMNS>(&strip, row, column) };
            }
        }
    })
}

#[inline(always)]
unsafe fn tile<V: Vector, const ROWS: usize, const COLUMNS: usize>(
    strip: &Strip,
    row: usize,
    column: usize,
) {
    let mut sums = [[V::zero(); COLUMNS]; ROWS];
    let whole = strip.depth - strip.depth % V::LANES;
    // SAFETY: the strip's pointers cover this tile, and each segment has `depth` values.
    unsafe {
        for segment in 0..strip.segments {
            let mut left = [std::ptr::null(); ROWS];
            unrolled!(i in ROWS => {
                left[i] = *strip.left.add((row + i) * strip.list_stride + segment)
            });
            let right = strip.right.add(column * strip.right_stride + segment * strip.depth);
            for k in (0..whole).step_by(V::LANES) {
                accumulate(&mut sums, left, right, strip.right_stride, k, V::LANES);
            }
            if whole < strip.depth {
                accumulate(&mut sums, left, right, strip.right_stride, whole, strip.depth - whole);
            }
        }
        let [low, high] = strip.bounds.unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        let value_or = |absent: f32, values: *const f32, at: usize| {
            if values.is_null() { absent } else { *values.add(at) }
        };
        unrolled!(i in ROWS => {
            unrolled!(j in COLUMNS => {
                let at = (row + i) * strip.out_stride + column + j;
                let sum = sums[i][j].sum() * value_or(1.0, strip.scale, column + j)
                    + value_or(0.0, strip.bias, column + j);
                *strip.out.add(at) = (sum + value_or(0.0, strip.addend, at)).clamp(low, high);
            });
        });
    }
}

#[inline(always)]
unsafe fn accumulate<V: Vector, const ROWS: usize, const COLUMNS: usize>(
    sums: &mut [[V; COLUMNS]; ROWS],
    left: [*const f32; ROWS],
    right: *const f32,
    right_stride: usize,
    k: usize,
    lanes: usize,
) {
    // SAFETY: each row of `left` and column of `right` has `lanes` values from `k` on.
    unsafe {
        unrolled!(i in ROWS => {
            let x = V::load_first(left[i].add(k), lanes);
            unrolled!(j in COLUMNS => {
                sums[i][j] = x.mul_add(
                    V::load_first(right.add(j * right_stride + k), lanes), sums[i][j]
                );
            });
        });
    }
}
