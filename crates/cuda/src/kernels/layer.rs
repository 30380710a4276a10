//! Dense and convolutional layers with constant weights.

use std::sync::{Arc, OnceLock};

use ff_kernels_nn::fused::{Arithmetic, FusedLinear, Linear, PackedWeights};
use ff_pool::ThreadPool;
use ff_simd::Activation;
use ff_tensor::{DType, Result, Shape, Tensor, require};

use super::conv::{Convolution, Filter};
use super::epilogue::Epilogue;
use super::sizes::Sizes;
use crate::GpuDevice;
use crate::card::Stream;

/// A layer's weights on a GPU.
pub struct LayerWeights {
    kind: Linear,
    filter: Filter,
    /// The scale on the card, for narrow weights, which it would round again.
    factors: Option<Tensor>,
    /// These serve the twin.
    original: Tensor,
    scale: Option<Vec<f32>>,
    packed: OnceLock<Result<Arc<PackedWeights>>>,
}

impl LayerWeights {
    /// The weights of each output channel count `scale` times. With `is_narrow`, the layer's input
    /// may be rounded to their type.
    pub fn new(
        gpu: &GpuDevice,
        kind: Linear,
        weights: &Tensor,
        scale: Option<&[f32]>,
        is_narrow: bool,
    ) -> Result<LayerWeights> {
        let stream = gpu.tenant.stream()?;
        let mut uploaded = stream.copy_of(weights)?;
        if let Linear::Dense { transpose_weights } = kind {
            let [a, b] = weights.dims("the weights")?;
            uploaded = match transpose_weights {
                true => stream.transpose(&uploaded, &[1, 0])?.reshape(&[1, 1, b, a]),
                false => uploaded.reshape(&[1, 1, a, b]),
            }?;
        }
        let is_depthwise = matches!(kind, Linear::Depthwise(_));
        let mut factors = scale.map(|scale| stream.copy_of(&Tensor::vector(scale)?)).transpose()?;
        if !is_narrow || is_depthwise {
            uploaded = stream.converted(&uploaded, DType::F32)?;
            if let Some(factors) = factors.take() {
                let shape = [uploaded.len() / factors.len(), factors.len()];
                let matrix = uploaded.clone().reshape(&shape)?;
                stream.map_into(&matrix, "a * b", &[&matrix, &factors])?;
            }
        }
        Ok(LayerWeights {
            kind,
            filter: Filter::constant(&stream, uploaded, is_depthwise)?,
            factors,
            original: weights.clone(),
            scale: scale.map(Vec::from),
            packed: OnceLock::new(),
        })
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

/// As `ff_kernels_nn::fused::FusedLinear`.
#[derive(Clone)]
pub struct Layer {
    weights: Arc<LayerWeights>,
    /// On the host, and on the card.
    bias: Option<(Vec<f32>, Tensor)>,
    activation: Activation,
}

impl Layer {
    pub fn new(
        gpu: &GpuDevice,
        weights: Arc<LayerWeights>,
        bias: Option<&[f32]>,
        activation: Activation,
    ) -> Result<Layer> {
        let upload = |bias: &[f32]| -> Result<_> {
            Ok((bias.to_vec(), gpu.tenant.stream()?.copy_of(&Tensor::vector(bias)?)?))
        };
        Ok(Layer { weights, bias: bias.map(upload).transpose()?, activation })
    }

    pub(crate) fn twin(&self, pool: &ThreadPool) -> Result<FusedLinear> {
        let LayerWeights { kind, original, scale, packed, .. } = &*self.weights;
        let pack = || {
            PackedWeights::new(kind, original, scale.as_deref(), Arithmetic::Float32, pool)
                .map(Arc::new)
        };
        let bias = self.bias.as_ref().map(|(bias, _)| bias.clone());
        Ok(FusedLinear::new(packed.get_or_init(pack).clone()?, bias, self.activation))
    }

    pub(super) fn run(
        &self,
        stream: &Stream,
        x: &Tensor,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let LayerWeights { kind, filter, factors, .. } = &*self.weights;
        let (sizes, shape) = match kind {
            Linear::Conv(window) | Linear::Depthwise(window) => {
                let sizes = filter.sizes(window, x)?;
                (sizes, Shape::from_slice(&sizes.output_shape()))
            }
            Linear::Dense { .. } => {
                let [.., depth, columns] = filter.shape;
                require!(x.rank() >= 2 && x.shape().last() == Some(&depth), "the depths differ")?;
                let mut shape = Shape::from_slice(x.shape());
                shape[x.rank() - 1] = columns;
                (Sizes::dense(x.len() / depth, depth, columns)?, shape)
            }
        };
        let residual = residual.map(|residual| {
            require!(residual.shape() == &*shape, "the residual has another shape")?;
            stream.resident(residual)?.reshape(&sizes.output_shape())
        });
        let residual = residual.transpose()?;
        let epilogue = Epilogue {
            scale: factors.as_ref(),
            bias: self.bias.as_ref().map(|(_, bias)| bias),
            residual: residual.as_ref(),
            activation: self.activation,
        };
        Convolution::new(stream, sizes, x, filter)?.run(&epilogue)?.reshape(&shape)
    }
}
