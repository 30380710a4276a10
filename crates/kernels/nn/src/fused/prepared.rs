//! A pointwise convolution whose input is first normalised and activated, as in a DenseNet.

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_simd::Prologue;
use ff_tensor::{Dims, Result, require};

use super::FusedLinear;
use super::linear::split_inputs;

/// The inputs are the image, and perhaps a residual.
pub struct PreparedConv(pub Prologue, pub FusedLinear);

impl Kernel for PreparedConv {
    fn arithmetic(&self) -> Option<&'static str> {
        self.1.arithmetic()
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let PreparedConv(prologue, layer) = self;
        let pool = cx.pool();
        let (x, residual) = split_inputs(cx)?;
        let matrix = layer.filter_matrix(pool)?;
        let [batch, height, width, depth] = x.dims("convolution input")?;
        require!(depth == matrix.rows(), "the filter does not suit {}", Dims(x.shape()))?;
        let (mut out, epilogue) =
            layer.prepare(&[batch, height, width, matrix.columns()], residual)?;
        prologue.multiply(x.data()?, matrix, out.data_mut()?, epilogue, pool).map_err(exhausted)?;
        cx.set_output(0, out)
    }
}
