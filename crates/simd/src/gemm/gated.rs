//! A product whose left operand is first multiplied by a factor for each column.

use ff_pool::{SharedPtr, ThreadPool, share};

use super::multiplier::Multiplier;
use super::product::{Left, Product, Right};
use super::{Matrix, PackedMatrix, assert_holds, gemm_packed};
use crate::buffer::Aligned;
use crate::scratch::Scratch;
use crate::{Epilogue, OutOfMemory, vectorize};

/// `out = epilogue((left * gate) * right)`, with `left` and `out` dense and not empty. Panics if
/// the shapes disagree.
pub fn gemm_gated(
    left: &[f32],
    gate: &[f32],
    right: &PackedMatrix,
    out: &mut [f32],
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    let [depth, columns] = right.size();
    assert_eq!(gate.len(), depth, "one factor for each term");
    let rows = left.len() / depth;
    let matrix = Matrix::new(left, rows, depth);
    assert_holds(out.len(), rows, columns, columns);
    match &right.encoding {
        // The rows are copied anyway, times a factor for each term.
        Some(encoding) if !encoding.factors.is_empty() => {
            let factors: Aligned = encoding.factors.iter().zip(gate).map(|(a, b)| a * b).collect();
            let start = out.as_mut_ptr();
            // SAFETY: `out` is borrowed, and large enough.
            let mut product = unsafe {
                Product::new(Left::Matrix(matrix), Right::Packed(right), start, columns, epilogue)
            };
            product.factors = &factors;
            product.run(pool)
        }
        None if 2 * columns <= rows => {
            let mut weights = right.to_vec()?;
            for (row, gate) in weights.chunks_exact_mut(columns).zip(gate) {
                row.iter_mut().for_each(|weight| *weight *= gate);
            }
            let source = Matrix::new(&weights, depth, columns);
            let scale = right.column_scale.as_deref();
            let right = PackedMatrix::of_floats(source, scale, Multiplier::Floats, false, pool)?;
            gemm_packed(matrix, &right, out, epilogue, pool)
        }
        _ => {
            let copy = Scratch::new(rows * depth)?;
            let start = SharedPtr(copy.as_ptr());
            let tasks = pool.tasks_for(left.len()).min(rows);
            pool.run(tasks, |task| {
                vectorize(
                    #[inline(always)]
                    || {
                        for first in share(rows, tasks, task).map(|row| row * depth) {
                            for (at, (value, gate)) in left[first..].iter().zip(gate).enumerate() {
                                // SAFETY: the copy has this row, which no other task writes.
                                unsafe { start.get().add(first + at).write(value * gate) };
                            }
                        }
                    },
                )
            });
            // SAFETY: all of it has been written.
            let copy = unsafe { std::slice::from_raw_parts(copy.as_ptr(), rows * depth) };
            gemm_packed(Matrix::new(copy, rows, depth), right, out, epilogue, pool)
        }
    }
}
