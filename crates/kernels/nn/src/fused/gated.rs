//! A pointwise convolution whose input is first scaled by a gate for each image and channel, as in
//! squeeze-and-excite.

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_simd::gemm_gated;
use ff_tensor::{Dims, Result, invalid, require};

use super::FusedLinear;

/// The inputs are the image, the gate, and perhaps a residual.
pub struct GatedConv(pub FusedLinear);

impl Kernel for GatedConv {
    fn arithmetic(&self) -> Option<&'static str> {
        self.0.arithmetic()
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let pool = cx.pool();
        let [x, gate, rest @ ..] = cx.inputs_mut() else {
            return Err(invalid!("a gated layer needs an image and a gate"));
        };
        let matrix = self.0.filter_matrix(pool)?;
        let [batch, height, width, depth] = x.dims("convolution input")?;
        let fits = depth == matrix.rows() && gate.len() == batch * depth;
        require!(fits, "Incompatible shapes: {} vs. {}", Dims(x.shape()), Dims(gate.shape()))?;
        let (mut out, epilogue) =
            self.0.prepare(&[batch, height, width, matrix.columns()], rest.first_mut())?;
        if !out.is_empty() {
            let len = out.len() / batch;
            let images = x.data()?.chunks(x.len() / batch).zip(gate.data()?.chunks(depth));
            for (index, (out, (x, gate))) in out.data_mut()?.chunks_mut(len).zip(images).enumerate()
            {
                let epilogue = epilogue.from(index * len, 0);
                gemm_gated(x, gate, matrix, out, epilogue, pool).map_err(exhausted)?;
            }
        }
        cx.set_output(0, out)
    }
}
