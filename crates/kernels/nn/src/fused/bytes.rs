//! A product of 8-bit integers with constant weights.

use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_pool::ThreadPool;
use ff_simd::{Arithmetic, PackedMatrix, gemm_bytes};
use ff_tensor::{DType, Dims, Result, Shape, Tensor, require};

use crate::matmul::{byte_matrix, require_same_depth};

pub struct PackedBytes {
    matrix: PackedMatrix,
    original: Tensor,
}

impl PackedBytes {
    /// `weights` are `[k, n]`, or `[n, k]` if they are to be transposed, and not empty.
    pub fn new(weights: &Tensor, transposed: bool, pool: &ThreadPool) -> Result<PackedBytes> {
        let source =
            byte_matrix(weights, 0, weights.dims("the weights")?)?.transposed_if(transposed);
        let matrix = PackedMatrix::of_bytes(source, true, pool).map_err(exhausted)?;
        Ok(PackedBytes { matrix, original: weights.clone() })
    }
}

impl ff_framework::Packed for PackedBytes {
    fn unpack(&self) -> Result<Tensor> {
        Ok(self.original.clone())
    }

    fn byte_len(&self) -> usize {
        self.original.byte_len()
    }
}

/// Takes bytes of the shape `[..., k]` to `i32` of `[..., n]`.
pub struct ByteProduct(pub Arc<PackedBytes>);

impl Kernel for ByteProduct {
    fn arithmetic(&self) -> Option<&'static str> {
        Some(Arithmetic::Int8.name())
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let x = cx.input(0);
        let matrix = &self.0.matrix;
        let [depth, columns] = [matrix.rows(), matrix.columns()];
        require!(x.rank() >= 2, "In[0] must be a matrix, but has the shape {}", Dims(x.shape()))?;
        let mut shape = Shape::from_slice(x.shape());
        let last = std::mem::replace(&mut shape[x.rank() - 1], columns);
        require_same_depth(last, depth, x.shape(), &[depth, columns])?;
        let mut out = Tensor::alloc(DType::I32, &shape)?;
        let left = byte_matrix(x, 0, [x.len() / depth, depth])?;
        gemm_bytes(left, matrix, out.data_mut()?, cx.pool()).map_err(exhausted)?;
        cx.set_output(0, out)
    }
}
