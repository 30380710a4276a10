//! The kernels that the optimiser puts in place of several ops.

use std::sync::Arc;

use ff_framework::{Kernel, kernel};
use ff_kernels_nn::fused::{Activate, Attention, LayerNorm};
use ff_simd::Activation;
use ff_tensor::{DType, Result, Tensor, invalid, require};

use super::chain::Chain;
use super::elementwise::activated;
use super::layer::Layer;
use super::recurrence::Recurrence;
use super::view::broadcast_strides;
use super::{Compute, paired, single};
use crate::card::Stream;
use crate::device::Tenant;
use crate::launch::{args, narrow, source};
use crate::memory::address;

/// Each takes and gives what its twin does, which is given here or is in `ff_kernels_nn::fused`.
pub enum Fused {
    Activate(Activation),
    Attention(Attention),
    Chain(Chain, Box<dyn Kernel>),
    Layer(Layer),
    LayerNorm(LayerNorm),
    Recurrence(Box<Recurrence>, Box<dyn Kernel>),
}

impl Fused {
    pub(crate) fn build(self, tenant: &Arc<Tenant>) -> Result<Box<dyn Kernel>> {
        let (compute, twin): (Compute, Box<dyn Kernel>) = match self {
            Fused::Activate(activation) => {
                let formula = activated(activation, "a");
                let compute =
                    single(move |stream, inputs| stream.map(DType::F32, &formula, &[&inputs[0]]));
                (compute?, Box::new(Activate(activation)))
            }
            Fused::Attention(attention) => {
                let twin = Box::new(attention.clone());
                (single(move |stream, inputs| attend(stream, &attention, inputs))?, twin)
            }
            Fused::Chain(chain, twin) => {
                (Box::new(move |tenant, inputs| chain.run(&tenant.stream()?, inputs)), twin)
            }
            Fused::Layer(layer) => {
                let own = layer.clone();
                let compute =
                    single(move |stream, inputs| own.run(stream, &inputs[0], inputs.get(1)));
                (compute?, kernel(move |cx| layer.twin(cx.pool())?.compute(cx))?)
            }
            Fused::LayerNorm(norm) if norm.scale.is_empty() => return Ok(Box::new(norm)),
            Fused::LayerNorm(norm) => {
                let upload = |values: &[f32]| tenant.stream()?.copy_of(&Tensor::vector(values)?);
                let parameters = [upload(&norm.scale)?, upload(&norm.offset)?];
                let LayerNorm { epsilon, is_centred, .. } = norm;
                let compute = single(move |stream, inputs| {
                    normalise(stream, &inputs[0], &parameters, epsilon, is_centred)
                });
                (compute?, Box::new(norm))
            }
            Fused::Recurrence(cell, twin) => {
                (Box::new(move |tenant, inputs| cell.run(&tenant.stream()?, inputs)), twin)
            }
        };
        paired(compute, twin, tenant)
    }
}

fn normalise(
    stream: &Stream,
    x: &Tensor,
    [scale, offset]: &[Tensor; 2],
    epsilon: f32,
    is_centred: bool,
) -> Result<Tensor> {
    let suits = x.dtype() == DType::F32
        && x.shape().last() == Some(&scale.len())
        && offset.len() == scale.len();
    require!(suits, "the parameters do not suit")?;
    let (x, out) = (stream.resident(x)?, stream.alloc(DType::F32, x.shape())?);
    let at = [&out, &x, scale, offset].map(address);
    let len = narrow(scale.len())?;
    let is_centred = i32::from(is_centred);
    let args = args![at[0], at[1], at[2], at[3], len, epsilon, is_centred];
    // SAFETY: the rows and the parameters have that length.
    unsafe { stream.launch(source!("layer_norm"), "", x.len() / scale.len(), args) }.map(|()| out)
}

fn attend(
    stream: &Stream,
    &Attention { heads, scale, .. }: &Attention,
    inputs: &[Tensor],
) -> Result<Tensor> {
    /// As in `cu/attention.cu`.
    #[repr(C)]
    struct Problem {
        sizes: [i32; 4],
        mask_strides: [i32; 4],
        scale: f32,
    }
    const TILE: usize = 64;
    /// With fewer blocks than this, smaller ones keep more of the card busy.
    const ENOUGH_BLOCKS: usize = 128;

    let inputs = inputs.iter().map(|input| stream.resident(input)).collect::<Result<Vec<_>>>()?;
    let ([q, k, v, ..], mask) = (&inputs[..], inputs.get(3)) else {
        return Err(invalid!("too few inputs"));
    };
    let [batch, queries, width] = q.dims("the queries")?;
    let [_, keys, _] = k.dims("the keys")?;
    let suits = k.shape() == [batch, keys, width]
        && v.shape() == k.shape()
        && heads > 0
        && width % heads == 0;
    require!(
        suits && inputs.iter().all(|input| input.dtype() == DType::F32),
        "the operands do not suit"
    )?;
    inputs.iter().try_for_each(|input| narrow(input.len()).map(drop))?;
    let strides =
        broadcast_strides(mask.map_or(&[], Tensor::shape), &[batch, heads, queries, keys])?;
    let sizes = [heads, width / heads, queries, keys].map(|size| size as i32);
    let problem =
        Problem { sizes, mask_strides: std::array::from_fn(|axis| strides[axis] as i32), scale };
    let blocks =
        |rows: usize| batch * heads * queries.div_ceil(16 * rows) * (width / heads).div_ceil(TILE);
    let rows = if blocks(4) >= ENOUGH_BLOCKS { 4 } else { 1 };
    let out = stream.alloc(DType::F32, q.shape())?;
    let at = [&out, q, k, v].map(address);
    let mask = mask.map_or(0, address);
    let args = args![at[0], at[1], at[2], at[3], mask, problem];
    // SAFETY: `problem` describes the tensors.
    unsafe {
        stream.launch(source!("attention"), &format!("#define ROWS {rows}"), blocks(rows), args)
    }
    .map(|()| out)
}
