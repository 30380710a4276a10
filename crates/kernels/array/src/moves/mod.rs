//! The loops that move elements. They know nothing of ops, and are compiled once per element width.

mod layout;
mod strided;
mod update;

use ff_simd::ThreadPool;
use ff_tensor::{Cell, Shape};

pub use layout::{Layout, Span, strides_of};
pub use update::{Update, copy_runs, update_slices};

/// Below this many elements, even asking the pool how to divide the work would show.
const MIN_SHARED_LEN: usize = 1 << 15;

/// Calls `task(first_row, rows)` on runs of whole rows that cover `out`, on several threads if it is large.
#[inline]
pub fn for_rows<T: Cell>(pool: &ThreadPool, out: &mut [T], row_len: usize, task: &(dyn Fn(usize, &mut [T]) + Sync)) {
    match out.len() {
        0 => {}
        1..MIN_SHARED_LEN => task(0, out),
        _ => pool.for_rows(out, row_len, row_len, task),
    }
}

/// Fills `out` from the start of `source`. A lone element skips the call to `memcpy`.
#[inline(always)]
pub fn copy_run<T: Cell>(out: &mut [T], source: &[T]) {
    match out {
        [only] => only.clone_from(&source[0]),
        _ => out.clone_from_slice(&source[..out.len()]),
    }
}

/// The position of element `index` of a tensor that has it.
pub fn unravel(mut index: usize, shape: &[usize]) -> Shape {
    let mut position = Shape::from_elem(0, shape.len());
    for (at, &size) in position.iter_mut().zip(shape).rev() {
        if index > 0 {
            (*at, index) = (index % size, index / size);
        }
    }
    position
}

/// Moves a position along the leading axes of `shape` on by one, in row-major order.
#[inline]
pub fn step(position: &mut [usize], shape: &[usize]) {
    for (at, &size) in position.iter_mut().zip(shape).rev() {
        *at += 1;
        if *at < size {
            return;
        }
        *at = 0;
    }
}
