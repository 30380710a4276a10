//! Small dense layers in a row, as one step: a tensor between two would cost as much as either.

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_simd::{Matrix, gemm_packed};
use ff_tensor::{DType, Dims, Result, Shape, Tensor, invalid, require};

use super::FusedLinear;

/// Each layer reads the output of the one before.
pub struct Perceptron(pub Vec<FusedLinear>);

impl Kernel for Perceptron {
    fn arithmetic(&self) -> Option<&'static str> {
        super::linear::narrowest(&self.0)
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let (last, hidden) = self.0.split_last().ok_or_else(|| invalid!("there are no layers"))?;
        let x = cx.input(0);
        let depth = self.0[0].matrix()?.rows();
        let fits = x.rank() >= 2 && x.shape().last() == Some(&depth);
        require!(fits, "Matrix size-incompatible: In[0]: {}, In[1]: [{depth},?]", Dims(x.shape()))?;
        let rows = x.len() / depth;
        let mut shape = Shape::from_slice(x.shape());
        shape[x.rank() - 1] = last.weights.channels();
        let mut out = Tensor::alloc(DType::F32, &shape)?;
        let width: usize = hidden.iter().map(|layer| layer.weights.channels()).sum();
        let mut between = Tensor::alloc(DType::F32, &[rows * width])?;
        let apply = |layer: &FusedLinear, input: &[f32], out: &mut [f32]| {
            let matrix = layer.matrix()?;
            let left = Matrix::new(input, rows, matrix.rows());
            gemm_packed(left, matrix, out, layer.epilogue()?, cx.pool()).map_err(exhausted)
        };
        let mut input = x.data()?;
        let mut room = between.data_mut()?;
        for layer in hidden {
            let own;
            (own, room) = room.split_at_mut(rows * layer.weights.channels());
            apply(layer, input, own)?;
            input = own;
        }
        apply(last, input, out.data_mut()?)?;
        cx.set_output(0, out)
    }
}
