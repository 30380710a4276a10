//! Pooling of an NHWC image.

use ff_framework::{Kernel, KernelCtx};
use ff_simd::{Geometry, Pooling};
use ff_tensor::{DType, Result, Tensor};

use crate::window::{Window, output_shape};

pub struct Pool {
    pub pooling: Pooling,
    /// Not dilated.
    pub window: Window,
    pub size: [usize; 2],
}

impl Pool {
    pub(super) fn geometry(&self, input: [usize; 4]) -> Result<Geometry> {
        self.window.geometry(input, self.size)
    }
}

impl Kernel for Pool {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let geometry = self.geometry(cx.input(0).dims("pooling input")?)?;
        let mut out = Tensor::alloc(DType::F32, &output_shape(&geometry, geometry.channels))?;
        if !out.is_empty() {
            self.pooling.run(&geometry, cx.input(0).data()?, out.data_mut()?, cx.pool());
        }
        cx.set_output(0, out)
    }
}
