//! The kernels that the optimiser puts in place of several ops.

use std::sync::Arc;

use ff_framework::{Kernel, kernel};
use ff_kernels_nn::fused::{
    Activate, Arithmetic, Attention, FusedLinear, LayerNorm, Linear, PackedWeights,
};
use ff_simd::Activation;
use ff_tensor::{DType, Result, Shape, Tensor, invalid, require};

use super::conv::{Convolution, Filter};
use super::elementwise::activated;
use super::map::broadcast_strides;
use super::{paired, single};
use crate::GpuDevice;
use crate::blas::Product;
use crate::card::Stream;
use crate::device::Tenant;
use crate::launch::{args, narrow, source};
use crate::memory::address;

/// Each takes and gives what its twin in `ff_kernels_nn::fused` does.
pub enum Fused {
    Linear { weights: Arc<LayerWeights>, bias: Option<Vec<f32>>, activation: Activation },
    LayerNorm(LayerNorm),
    Activate(Activation),
    Attention(Attention),
}

/// A layer's constant weights on a GPU.
pub struct LayerWeights {
    kind: Linear,
    scaled: Filter,
    /// For the twin.
    original: Tensor,
    scale: Option<Vec<f32>>,
}

impl LayerWeights {
    /// The weights of each output channel are multiplied by its `scale`.
    pub fn new(
        gpu: &GpuDevice,
        kind: Linear,
        weights: &Tensor,
        scale: Option<&[f32]>,
    ) -> Result<LayerWeights> {
        let stream = gpu.tenant.stream()?;
        let scaled = stream.copy_of(weights)?;
        if let Some(scale) = scale {
            let channels = scale.len();
            let rest = weights.len() / scale.len().max(1);
            let is_transposed = kind == Linear::Dense { transpose_weights: true };
            let [all, each] = if is_transposed {
                [[channels, rest], [channels, 1]]
            } else {
                [[rest, channels], [1, channels]]
            };
            let matrix = scaled.clone().reshape(&all)?;
            stream.map_into(&matrix, "a * b", &[&matrix, &Tensor::from_slice(&each, scale)?])?;
        }
        let scaled = Filter::new(scaled, matches!(kind, Linear::Depthwise(_)), true);
        Ok(LayerWeights { kind, scaled, original: weights.clone(), scale: scale.map(Vec::from) })
    }

    fn apply(&self, stream: &Stream, x: &Tensor, epilogue: &Epilogue) -> Result<Tensor> {
        let transposed = match &self.kind {
            Linear::Dense { transpose_weights } => [false, *transpose_weights],
            Linear::Conv(window) | Linear::Depthwise(window) => {
                return Convolution::new(stream, window, x, &self.scaled)?.run(epilogue);
            }
        };
        let [a, b] = self.original.dims("the weights")?;
        let [depth, columns] = if transposed[1] { [b, a] } else { [a, b] };
        require!(x.rank() >= 2 && x.shape().last() == Some(&depth), "the depths differ")?;
        let mut shape = Shape::from_slice(x.shape());
        shape[x.rank() - 1] = columns;
        epilogue.expect_shape(&shape)?;
        let rows = x.len() / depth;
        let product = Product {
            batch: 1,
            rows,
            depth,
            columns,
            transposed,
            is_tuned: true,
            ..Product::default()
        };
        epilogue.after_product(
            stream,
            product,
            [&stream.resident(x)?, &self.scaled.weights],
            &shape,
        )
    }
}

impl ff_framework::Packed for LayerWeights {
    fn unpack(&self) -> Result<Tensor> {
        Ok(self.original.clone())
    }

    fn byte_len(&self) -> usize {
        self.original.byte_len()
    }
}

/// `activation(value + bias + residual)`, with operands on the card.
pub struct Epilogue<'a> {
    pub bias: Option<&'a Tensor>,
    pub residual: Option<&'a Tensor>,
    pub activation: Activation,
}

impl Epilogue<'_> {
    pub fn expect_shape(&self, shape: &[usize]) -> Result<()> {
        require!(
            self.residual.is_none_or(|residual| residual.shape() == shape),
            "the residual has another shape"
        )
    }

    /// In place: nothing else holds `out`.
    pub fn apply(&self, stream: &Stream, out: Tensor) -> Result<Tensor> {
        let terms: Vec<_> = [Some(&out), self.bias, self.residual].into_iter().flatten().collect();
        if terms.len() > 1 || !matches!(self.activation, Activation::None) {
            let sum = ["a", "b", "c"][..terms.len()].join(" + ");
            stream.map_into(&out, &activated(self.activation, &sum), &terms)?;
        }
        Ok(out)
    }

    /// cuBLASLt adds the terms, and applies a ReLU. Any other activation takes a second pass, which
    /// adds the bias too.
    pub fn after_product(
        &self,
        stream: &Stream,
        product: Product,
        operands: [&Tensor; 2],
        shape: &[usize],
    ) -> Result<Tensor> {
        let applies_relu = matches!(self.activation, Activation::Relu);
        if applies_relu || matches!(self.activation, Activation::None) {
            return stream.multiply(
                Product { applies_relu, ..product },
                operands,
                [self.bias, self.residual],
                shape,
            );
        }
        self.apply(stream, stream.multiply(product, operands, [None, None], shape)?)
    }
}

impl Fused {
    pub(crate) fn build(self, tenant: &Arc<Tenant>) -> Result<Box<dyn Kernel>> {
        let upload = |values: &Vec<f32>| tenant.stream()?.copy_of(&Tensor::vector(values)?);
        match self {
            Fused::Linear { weights, bias, activation } => {
                let layer = weights.clone();
                let biases = bias.as_ref().map(upload).transpose()?;
                let compute = single(move |stream, inputs| {
                    let residual =
                        inputs.get(1).map(|residual| stream.resident(residual)).transpose()?;
                    let epilogue =
                        Epilogue { bias: biases.as_ref(), residual: residual.as_ref(), activation };
                    layer.apply(stream, &inputs[0], &epilogue)
                });
                let twin = kernel(move |cx| {
                    let packed = PackedWeights::new(
                        &weights.kind,
                        &weights.original,
                        weights.scale.as_deref(),
                        Arithmetic::Float32,
                        cx.pool(),
                    );
                    FusedLinear::new(Arc::new(packed?), bias.clone(), activation).compute(cx)
                });
                paired(compute?, twin?, tenant)
            }
            Fused::LayerNorm(norm) if norm.scale.is_empty() => Ok(Box::new(norm)),
            Fused::LayerNorm(norm) => {
                let parameters = [upload(&norm.scale)?, upload(&norm.offset)?];
                let epsilon = norm.epsilon;
                let compute = single(move |stream, inputs| {
                    normalise(stream, &inputs[0], &parameters, epsilon)
                });
                paired(compute?, Box::new(norm), tenant)
            }
            Fused::Activate(activation) => {
                let formula = activated(activation, "a");
                let compute =
                    single(move |stream, inputs| stream.map(DType::F32, &formula, &[&inputs[0]]));
                paired(compute?, Box::new(Activate(activation)), tenant)
            }
            Fused::Attention(attention) => {
                let twin = Box::new(attention.clone());
                paired(
                    single(move |stream, inputs| attend(stream, &attention, inputs))?,
                    twin,
                    tenant,
                )
            }
        }
    }
}

fn normalise(
    stream: &Stream,
    x: &Tensor,
    [scale, offset]: &[Tensor; 2],
    epsilon: f32,
) -> Result<Tensor> {
    let suits = x.dtype() == DType::F32
        && x.shape().last() == Some(&scale.len())
        && offset.len() == scale.len();
    require!(suits, "the parameters do not suit")?;
    let (x, out) = (stream.resident(x)?, stream.alloc(DType::F32, x.shape())?);
    let at = [&out, &x, scale, offset].map(address);
    let len = narrow(scale.len())?;
    let args = args![at[0], at[1], at[2], at[3], len, epsilon];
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
