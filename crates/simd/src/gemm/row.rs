//! One row times small weights, where planning a product would take longer than the arithmetic.

use super::tile::{Strip, Tiles};
use super::{Matrix, PackedMatrix};
use crate::Epilogue;

/// Of the weights. More are worth sharing among threads.
const MAX_LEN: usize = 16 << 10;

/// Whether it has filled `out`, which is large enough.
#[inline]
pub fn multiply(left: Matrix, right: &PackedMatrix, out: &mut [f32], then: &Epilogue) -> bool {
    let [depth, columns] = right.size();
    let tiles = Tiles::of(right.level);
    let suits = left.rows == 1
        && !left.transposed
        && left.columns == depth
        && right.encoding.is_none()
        && 2 * columns > tiles.lanes
        && (1..=MAX_LEN).contains(&(depth * columns));
    if !suits {
        return false;
    }
    then.assert_covers(1, columns, columns);
    let out = out.as_mut_ptr();
    let (bias, addend) = then.pointers(out);
    let (bounds, finish) = then.split();
    let row = left.values.as_ptr();
    let mut column = 0;
    while column < columns {
        let count = right.panel_width.min(columns - column);
        let width = tiles.vectors(count) * tiles.lanes;
        let offset =
            |start: *const f32| if start.is_null() { start } else { start.wrapping_add(column) };
        #[rustfmt::skip]
        let mut strip = Strip {
            left: &raw const row, list_stride: 1, segments: 1, depth,
            right: right.at(column, 0, width), right_stride: width, out: out.wrapping_add(column),
            scale: right.scale_from(column), bias: offset(bias), addend: offset(addend), bounds,
            ..Strip::default()
        };
        // SAFETY: the row has `depth` values, and the output and the epilogue have the columns.
        unsafe { tiles.run(&mut strip, 1, count, 0) };
        column += count;
    }
    // SAFETY: these are the values just written.
    unsafe { finish.apply(right.level, out, [1, columns], 0..columns) };
    true
}
