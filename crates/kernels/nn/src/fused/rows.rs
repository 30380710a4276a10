//! Fused kernels that work in place.

use ff_framework::{Kernel, KernelCtx};
use ff_simd::{Activation, Ramp, layer_norm, rms_norm};
use ff_tensor::{DType, Dims, Result, Tensor, require};

/// Element-wise work is shared out in runs of this many values: whole cache lines.
const RUN: usize = 256;

/// Applies `update` to the rows of input 0: in its buffer if nobody else holds that, and otherwise
/// in a copy, made by the thread that updates it.
fn update_rows(
    cx: &mut KernelCtx,
    row_len: usize,
    cost: usize,
    update: impl Fn(&mut [f32]) + Sync,
) -> Result<()> {
    let x = cx.take_input(0);
    let pool = cx.pool();
    let (mut out, source) =
        if x.is_exclusive() { (x, None) } else { (Tensor::alloc(DType::F32, x.shape())?, Some(x)) };
    let source = source.as_ref().map(Tensor::data::<f32>).transpose()?;
    pool.for_rows(out.data_mut()?, row_len, row_len * cost, |first, rows| {
        if let Some(source) = source {
            rows.copy_from_slice(&source[first * row_len..][..rows.len()]);
        }
        update(rows);
    });
    cx.set_output(0, out)
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, over the last axis.
#[derive(Clone)]
pub struct LayerNorm {
    /// Without this, the mean is taken to be 0.
    pub is_centred: bool,
    pub epsilon: f32,
    pub scale: Vec<f32>,
    pub offset: Vec<f32>,
}

impl Kernel for LayerNorm {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let shape = cx.input(0).shape();
        let len = self.scale.len();
        let suits = shape.last() == Some(&len) && self.offset.len() == len;
        require!(
            suits,
            "Incompatible shapes: {} vs. [{len}] and [{}]",
            Dims(shape),
            self.offset.len()
        )?;
        let normalise = if self.is_centred { layer_norm } else { rms_norm };
        update_rows(cx, len, 3, |rows| normalise(rows, &self.scale, &self.offset, self.epsilon))
    }
}

/// An activation by itself.
pub struct Activate(pub Activation);

impl Kernel for Activate {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        update_rows(cx, RUN, self.0.cost(), |values| self.0.apply(values))
    }
}

/// A ramp by itself, along the last axis.
pub struct ApplyRamp(pub Ramp);

impl Kernel for ApplyRamp {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let shape = cx.input(0).shape();
        let len = self.0.channels();
        require!(shape.last() == Some(&len), "Incompatible shapes: {} vs. [{len}]", Dims(shape))?;
        update_rows(cx, len, 1, |rows| self.0.apply(rows))
    }
}
