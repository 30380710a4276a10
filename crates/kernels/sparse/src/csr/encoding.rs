//! The serialised form of sparse matrices. The tensors are the shape, where each matrix starts,
//! where each row starts within its matrix, the columns and the values.

use ff_kernels_common::args::{checked_splits, int_vector};
use ff_tensor::{DType, Dims, Result, Tensor, Variant, invalid, require, shape_from_signed};

use super::{Matrices, batch_sizes};
use crate::coordinates::signed;
use crate::ragged::splits_tensor;

impl Variant for Matrices {
    const TYPE_NAME: &'static str = "tensorflow::CSRSparseMatrix";

    fn encode(&self) -> Result<(Vec<u8>, Vec<Tensor>)> {
        let [count, height, _] = self.sizes();
        let matrix_starts: Vec<_> = (0..=count).map(|at| self.starts[at * height]).collect();
        let rows_of = |matrix: usize| {
            let starts = &self.starts[matrix * height..][..=height];
            starts.iter().map(|start| start - starts[0])
        };
        let row_starts: Vec<_> = (0..count).flat_map(rows_of).collect();
        let tensors = vec![
            Tensor::vector(&signed(&self.shape))?,
            splits_tensor(&matrix_starts, DType::I32)?,
            splits_tensor(&row_starts, DType::I32)?,
            splits_tensor(&self.columns, DType::I32)?,
            self.values.clone(),
        ];
        // A C struct: a flag that says that the matrices are valid, and their type.
        Ok(([1, self.values.dtype() as i32].map(i32::to_le_bytes).concat(), tensors))
    }

    fn decode(_: &[u8], tensors: &[Tensor]) -> Result<Matrices> {
        let [shape, matrix_starts, row_starts, columns, values] = tensors else {
            return Err(invalid!("it has {} tensors, not 5", tensors.len()));
        };
        let shape = shape_from_signed(&int_vector(shape, "its shape")?)?;
        require!(matches!(shape.len(), 2 | 3), "its shape is {}", Dims(&shape))?;
        let [count, height, width] = batch_sizes(&shape);
        let [len] = values.dims("its values")?;
        let columns = int_vector(columns, "its columns")?;
        require!(
            columns.len() == len && columns.iter().all(|column| (0..width as i64).contains(column)),
            "it needs a column in [0, {width}) for each of its {len} values"
        )?;
        let matrix_starts = checked_splits(matrix_starts, len)?;
        require!(
            matrix_starts.len() - 1 == count
                && count.checked_mul(height + 1) == Some(row_starts.len()),
            "its pointers do not suit the shape {}",
            Dims(&shape)
        )?;
        let mut starts = vec![0];
        for (matrix, span) in matrix_starts.windows(2).enumerate() {
            let first = matrix * (height + 1);
            let own = row_starts.view(first..first + height + 1, &[height + 1])?;
            starts.extend(
                checked_splits(&own, span[1] - span[0])?[1..].iter().map(|at| span[0] + at),
            );
        }
        let columns = columns.iter().map(|&column| column as usize).collect();
        Ok(Matrices { shape, starts, columns, values: values.clone() })
    }
}
