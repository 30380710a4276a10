//! Matrix products.

mod dots;
mod matrix;
mod packed;
pub(crate) mod product;
pub(crate) mod tile;

use std::ptr::null;

pub use matrix::Matrix;
use matrix::assert_holds;
pub use packed::PackedMatrix;
use product::{Left, Product, Right};

use crate::pool::SharedPtr;
use crate::{Activation, OutOfMemory, ThreadPool};

/// What happens to a layer's output while it is still in registers or cache: `activation(sum + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value per column, or output channel.
    pub bias: Option<&'a [f32]>,
    /// Laid out like the output.
    pub residual: Option<&'a [f32]>,
    pub activation: Activation,
}

impl<'a> Epilogue<'a> {
    /// Panics unless the bias and the residual cover an output of this shape.
    #[inline]
    pub(crate) fn assert_covers(&self, rows: usize, columns: usize, stride: usize) {
        self.bias.inspect(|bias| assert_holds(bias.len(), 1, columns, stride));
        self.residual.inspect(|residual| assert_holds(residual.len(), rows, columns, stride));
    }

    /// The bias and the residual, or null.
    #[inline]
    pub(crate) fn pointers(&self) -> (*const f32, *const f32) {
        (self.bias.map_or(null(), <[f32]>::as_ptr), self.residual.map_or(null(), <[f32]>::as_ptr))
    }

    /// The epilogue of the part of the output that starts `offset` values in, at `column`.
    pub(crate) fn from(&self, offset: usize, column: usize) -> Epilogue<'a> {
        let (bias, residual) = (self.bias.map(|bias| &bias[column..]), self.residual.map(|values| &values[offset..]));
        Epilogue { bias, residual, ..*self }
    }
}

/// `out = epilogue(left * right)`, with `out` dense. Panics if the shapes disagree.
pub fn gemm_packed(
    left: Matrix,
    right: &PackedMatrix,
    out: &mut [f32],
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    assert_holds(out.len(), left.rows, right.columns(), right.columns());
    // SAFETY: `out` is borrowed, and large enough.
    unsafe { Product::new(Left::Matrix(left), Right::Packed(right), out.as_mut_ptr(), right.columns(), epilogue) }
        .run(pool)
}

/// `out = epilogue(left * right)`, with the rows of `out` being `out_stride` apart. Panics if the shapes disagree.
pub fn gemm(
    left: Matrix,
    right: Matrix,
    out: &mut [f32],
    out_stride: usize,
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    assert_holds(out.len(), left.rows, right.columns, out_stride);
    // SAFETY: `out` is borrowed, and large enough.
    unsafe { Product::new(Left::Matrix(left), Right::Matrix(right), out.as_mut_ptr(), out_stride, epilogue) }.run(pool)
}

/// Fills `out` with the `count` equally large products of `operands(index)`. Panics if the shapes disagree.
pub fn gemm_batched<'a>(
    count: usize,
    operands: &(dyn Fn(usize) -> (Matrix<'a>, Matrix<'a>) + Sync),
    out: &mut [f32],
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    if out.is_empty() || count == 0 {
        return Ok(());
    }
    let (len, start) = (out.len() / count, SharedPtr(out.as_mut_ptr()));
    let cost = len.saturating_mul(operands(0).0.columns + 1) / 4;
    pool.for_each_job(count, cost, &|index, pool| {
        let (left, right) = operands(index);
        // SAFETY: each index comes once, so the slices are disjoint, and they lie inside `out`.
        let out = unsafe { std::slice::from_raw_parts_mut(start.get().add(index * len), len) };
        gemm(left, right, out, right.columns, Epilogue::default(), pool)
    })
}
