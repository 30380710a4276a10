//! Matrix products.

mod bytes;
pub(crate) mod crossed;
mod dots;
mod gated;
mod matrix;
pub(crate) mod multiplier;
pub(crate) mod narrow;
mod packed;
pub(crate) mod product;
mod prologue;
mod rounding;
mod row;
pub(crate) mod tile;
mod wide;
pub(crate) mod words;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

pub use bytes::Bytes;
use ff_pool::{SharedPtr, ThreadPool};
pub use gated::gemm_gated;
pub use matrix::Matrix;
pub(crate) use matrix::assert_holds;
pub use multiplier::Arithmetic;
pub use packed::PackedMatrix;
use product::{Left, Product, Right};
pub use prologue::Prologue;
pub use wide::Wide;

use crate::{Epilogue, OutOfMemory};

/// `out = epilogue(left * right)`, with `out` dense. Panics if the shapes disagree.
pub fn gemm_packed(
    left: Matrix,
    right: &PackedMatrix,
    out: &mut [f32],
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    assert_holds(out.len(), left.rows, right.columns(), right.columns());
    if row::multiply(left, right, out, &epilogue) {
        return Ok(());
    }
    // SAFETY: `out` is borrowed, and large enough.
    unsafe {
        Product::new(
            Left::Matrix(left),
            Right::Packed(right),
            out.as_mut_ptr(),
            right.columns(),
            epilogue,
        )
    }
    .run(pool)
}

/// `out = left * right`, with wrapping sums. Panics if the shapes disagree, or unless `right` was
/// packed from bytes.
pub fn gemm_bytes(
    left: Bytes,
    right: &PackedMatrix,
    out: &mut [i32],
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    let columns = right.columns();
    assert_holds(out.len(), left.rows, columns, columns);
    let start = out.as_mut_ptr().cast();
    // SAFETY: `out` is borrowed, and large enough.
    unsafe {
        Product::new(Left::Bytes(left), Right::Packed(right), start, columns, Epilogue::default())
    }
    .run(pool)
}

/// Computes just these of [`gemm_packed`]'s `panels`, in this order, on the calling thread. Panics
/// unless `left` has from 1 to 256 rows.
pub fn gemm_panels(
    left: Matrix,
    right: &PackedMatrix,
    panels: impl Iterator<Item = usize>,
    out: &mut [f32],
    epilogue: Epilogue,
) -> Result<(), OutOfMemory> {
    let columns = right.columns();
    let width = right.panel_width();
    assert_holds(out.len(), left.rows, columns, columns);
    // SAFETY: `out` is borrowed, and large enough.
    let product = unsafe {
        Product::new(Left::Matrix(left), Right::Packed(right), out.as_mut_ptr(), columns, epilogue)
    };
    assert!(left.rows > 0, "no rows");
    let mut spans = panels.map(|panel| {
        assert!(panel < columns.div_ceil(width), "no such panel");
        panel * width..columns.min((panel + 1) * width)
    });
    product.compute_panels(0..left.rows, &mut spans)
}

/// `out = epilogue(left * right)`, with the rows of `out` being `out_stride` apart. Panics if the
/// shapes disagree.
pub fn gemm(
    left: Matrix,
    right: Matrix,
    out: &mut [f32],
    out_stride: usize,
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    /// Fewer rows would not pay for scaling the right matrix.
    const MIN_CROSSED_ROWS: usize = 192;
    /// Of the copy of the right matrix.
    const MAX_CROSSED_LEN: usize = 16 << 20;
    assert_holds(out.len(), left.rows, right.columns, out_stride);
    let may_cross = left.rows >= MIN_CROSSED_ROWS
        && right.rows.min(right.columns) >= 128
        && right.rows.saturating_mul(right.columns) <= MAX_CROSSED_LEN
        && crossed::pays([right.rows, right.columns], 1);
    let crossed = if may_cross { PackedMatrix::crossed(right, None, false, pool)? } else { None };
    let right = crossed.as_ref().map_or(Right::Matrix(right), Right::Packed);
    // SAFETY: `out` is borrowed, and large enough.
    unsafe { Product::new(Left::Matrix(left), right, out.as_mut_ptr(), out_stride, epilogue) }
        .run(pool)
}

/// Fills `out` with the `count` equally large products of `operands(index)`. Panics if the shapes
/// disagree.
pub fn gemm_batched<'a>(
    count: usize,
    operands: &(dyn Fn(usize) -> (Matrix<'a>, Matrix<'a>) + Sync),
    out: &mut [f32],
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    if out.is_empty() || count == 0 {
        return Ok(());
    }
    let len = out.len() / count;
    let start = SharedPtr(out.as_mut_ptr());
    let cost = len.saturating_mul(operands(0).0.columns + 1) / 4;
    pool.for_each_job(count, cost, &|index, pool| {
        let (left, right) = operands(index);
        // SAFETY: each index comes once, so the slices are disjoint, and they lie inside `out`.
        let out = unsafe { std::slice::from_raw_parts_mut(start.get().add(index * len), len) };
        gemm(left, right, out, right.columns, Epilogue::default(), pool)
    })
}
