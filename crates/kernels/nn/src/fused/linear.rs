//! A layer with constant weights, and the element-wise ops after it.

use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_kernels_common::widening::{narrow, widen};
use ff_pool::ThreadPool;
use ff_simd::{
    Activation, Arithmetic, ConvFilter, DepthwiseFilter, Epilogue, FilterShape, Geometry, Matrix,
    PackedMatrix, Ramp, Residual,
};
use ff_tensor::{DType, Dims, Result, Shape, Tensor, invalid, require};

use crate::conv::{Convolution, Kind};
use crate::matmul::require_same_depth;
use crate::window::Window;

/// What a layer does with its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linear {
    /// Takes `[..., k]` to `[..., n]` with weights `[k, n]`, or `[n, k]` if they are to be
    /// transposed.
    Dense { transpose_weights: bool },
    /// Conv2D of an NHWC image.
    Conv(Window),
    /// DepthwiseConv2dNative of an NHWC image.
    Depthwise(Window),
}

enum Packed {
    /// With whether the weights were transposed.
    Dense(PackedMatrix, bool),
    Conv(Window, FilterShape, Box<ConvFilter>),
    Depthwise(Window, FilterShape, DepthwiseFilter),
}

/// A layer's weights in the order that its kernel reads them. They serve inputs of any shape.
pub struct PackedWeights {
    packed: Packed,
    channels: usize,
    len: usize,
    dtype: DType,
    /// If the packed form cannot be unpacked.
    original: Option<Tensor>,
}

impl PackedWeights {
    /// The weights of each output channel are multiplied by its `channel_scale`. They are floats of
    /// 16 or 32 bits, and are multiplied in `arithmetic` if that is faster than `f32`.
    pub fn new(
        linear: &Linear,
        weights: &Tensor,
        channel_scale: Option<&[f32]>,
        arithmetic: Arithmetic,
        pool: &ThreadPool,
    ) -> Result<Self> {
        let channels = match *linear {
            Linear::Dense { transpose_weights } => {
                weights.dims::<2>("the weights")?[usize::from(!transpose_weights)]
            }
            Linear::Conv(_) => weights.dims::<4>("convolution filter")?[3],
            Linear::Depthwise(_) => weights.dims::<4>("convolution filter")?[2..].iter().product(),
        };
        let scales = channel_scale.map_or(channels, <[f32]>::len);
        require!(scales == channels, "{scales} scales do not suit {channels} output channels")?;
        let wide = widen(weights.clone())?;
        let values = wide.data()?;
        let packed = match *linear {
            Linear::Dense { transpose_weights } => {
                let [rows, columns] = weights.dims("the weights")?;
                let matrix = Matrix::new(values, rows, columns).transposed_if(transpose_weights);
                PackedMatrix::rounded(matrix, channel_scale, arithmetic, pool)
                    .map(|packed| Packed::Dense(packed, transpose_weights))
            }
            Linear::Conv(window) => {
                let shape = weights.dims("convolution filter")?;
                ConvFilter::new(values, shape, channel_scale, pool).map(|filter| {
                    Packed::Conv(
                        window,
                        shape,
                        filter.allowing_winograd().allowing(arithmetic).into(),
                    )
                })
            }
            Linear::Depthwise(window) => {
                let shape = weights.dims("convolution filter")?;
                DepthwiseFilter::new(values, shape, channel_scale)
                    .map(|filter| Packed::Depthwise(window, shape, filter))
            }
        };
        let packed = packed.map_err(exhausted)?;
        let can_unpack = match &packed {
            Packed::Dense(matrix, _) => matrix.arithmetic() == Arithmetic::Float32,
            Packed::Conv(..) => true,
            Packed::Depthwise(..) => false,
        };
        let original = (!can_unpack).then(|| weights.clone());
        Ok(PackedWeights { packed, channels, len: values.len(), dtype: weights.dtype(), original })
    }

    pub fn arithmetic(&self) -> Arithmetic {
        match &self.packed {
            Packed::Dense(matrix, _) => matrix.arithmetic(),
            Packed::Conv(.., filter) => filter.arithmetic(),
            Packed::Depthwise(..) => Arithmetic::Float32,
        }
    }

    /// The size of the output's last dimension.
    pub fn channels(&self) -> usize {
        self.channels
    }
}

impl ff_framework::Packed for PackedWeights {
    fn unpack(&self) -> Result<Tensor> {
        if let Some(original) = &self.original {
            return Ok(original.clone());
        }
        let mut weights = Tensor::alloc(DType::F32, &[self.len])?;
        match &self.packed {
            Packed::Dense(matrix, is_transposed) => {
                matrix.unpack(*is_transposed, weights.data_mut()?)
            }
            Packed::Conv(.., filter) => filter.unpack(weights.data_mut()?),
            Packed::Depthwise(..) => {}
        }
        narrow(weights, self.dtype)
    }

    fn byte_len(&self) -> usize {
        self.len * size_of::<f32>()
    }
}

/// `ramp(activation(linear(x) + bias + residual))`. Input 0 is `x`; input 1, if any, is a residual
/// of the output's shape.
pub struct FusedLinear {
    pub weights: Arc<PackedWeights>,
    /// One value per output channel.
    pub bias: Option<Vec<f32>>,
    pub activation: Activation,
    /// Of the output's channels.
    pub ramp: Option<Ramp>,
}

impl FusedLinear {
    pub fn new(
        weights: Arc<PackedWeights>,
        bias: Option<Vec<f32>>,
        activation: Activation,
    ) -> Self {
        FusedLinear { weights, bias, activation, ramp: None }
    }

    /// Without a residual.
    #[inline]
    pub fn epilogue(&self) -> Result<Epilogue<'_>> {
        let bias = self.bias.as_deref();
        let channels = self.weights.channels;
        let biases = bias.map_or(channels, <[f32]>::len);
        require!(
            biases == channels,
            "Must provide as many biases as channels: {biases} vs. {channels}"
        )?;
        Ok(Epilogue {
            bias,
            residual: Residual::None,
            activation: self.activation,
            ramp: self.ramp.as_ref().map(|ramp| (ramp, 0)),
        })
    }

    /// The output, and the epilogue that suits it. A residual that nobody else holds becomes the
    /// output.
    #[inline]
    pub(super) fn prepare<'a>(
        &'a self,
        shape: &[usize],
        residual: Option<&'a mut Tensor>,
    ) -> Result<(Tensor, Epilogue<'a>)> {
        let (out, residual) = match residual {
            None => (Tensor::alloc(DType::F32, shape)?, Residual::None),
            Some(other) if other.shape() != shape => {
                return Err(invalid!(
                    "Incompatible shapes: {} vs. {}",
                    Dims(shape),
                    Dims(other.shape())
                ));
            }
            Some(residual) if residual.is_exclusive() => {
                (std::mem::take(residual), Residual::InPlace)
            }
            Some(residual) => {
                (Tensor::alloc(DType::F32, shape)?, Residual::Values(residual.data()?))
            }
        };
        Ok((out, Epilogue { residual, ..self.epilogue()? }))
    }

    fn dense(
        &self,
        weights: &PackedMatrix,
        x: &Tensor,
        residual: Option<&mut Tensor>,
        pool: &ThreadPool,
    ) -> Result<Tensor> {
        require!(x.rank() >= 2, "In[0] must be a matrix, but has the shape {}", Dims(x.shape()))?;
        let mut shape = Shape::from_slice(x.shape());
        let last = x.rank() - 1;
        let depth = weights.rows();
        let columns = weights.columns();
        require_same_depth(shape[last], depth, x.shape(), &[depth, columns])?;
        shape[last] = columns;
        let (mut out, epilogue) = self.prepare(&shape, residual)?;
        let left = Matrix::new(x.data()?, shape[..last].iter().product(), depth);
        ff_simd::gemm_packed(left, weights, out.data_mut()?, epilogue, pool).map_err(exhausted)?;
        Ok(out)
    }

    /// The packed weights of a dense layer.
    #[inline]
    pub fn matrix(&self) -> Result<&PackedMatrix> {
        match &self.weights.packed {
            Packed::Dense(matrix, _) => Ok(matrix),
            _ => Err(invalid!("a convolution is not a dense layer")),
        }
    }

    /// The packed weights of a convolution, with a row for each tap and input channel.
    pub(super) fn filter_matrix(&self, pool: &ThreadPool) -> Result<&PackedMatrix> {
        match &self.weights.packed {
            Packed::Conv(.., filter) => filter.direct_matrix(pool).map_err(exhausted),
            _ => Err(invalid!("the layer is not a full convolution")),
        }
    }

    /// The sizes of a convolution of `input`.
    pub(super) fn sizes(&self, input: [usize; 4]) -> Result<Convolution> {
        match &self.weights.packed {
            Packed::Dense(..) => Err(invalid!("a dense layer is not a convolution")),
            Packed::Conv(..) if input[3] == 0 => {
                Err(invalid!("the input {} has no channels", Dims(&input)))
            }
            Packed::Conv(window, shape, _) => Convolution::new(Kind::Full, window, input, *shape),
            Packed::Depthwise(window, shape, _) => {
                Convolution::new(Kind::Depthwise, window, input, *shape)
            }
        }
    }

    /// `geometry` comes from [`sizes`](Self::sizes).
    pub(super) fn convolve(
        &self,
        geometry: &Geometry,
        x: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<()> {
        match &self.weights.packed {
            Packed::Dense(..) => Err(invalid!("a dense layer is not a convolution")),
            Packed::Conv(.., filter) => {
                filter.convolve(geometry, x, out, epilogue, pool).map_err(exhausted)
            }
            Packed::Depthwise(.., filter) => {
                filter.convolve(geometry, x, out, epilogue, pool).map_err(exhausted)
            }
        }
    }
}

/// The arithmetic of some layers: that of any which is not `f32`.
pub(super) fn narrowest<'a>(
    layers: impl IntoIterator<Item = &'a FusedLinear>,
) -> Option<&'static str> {
    let mut each = layers.into_iter().map(|layer| layer.weights.arithmetic());
    Some(each.find(|&own| own != Arithmetic::Float32).unwrap_or_default().name())
}

/// The input, and the residual if there is one.
#[inline]
pub(super) fn split_inputs<'a>(
    cx: &'a mut KernelCtx,
) -> Result<(&'a Tensor, Option<&'a mut Tensor>)> {
    let (x, rest) =
        cx.inputs_mut().split_first_mut().ok_or_else(|| invalid!("a layer needs an input"))?;
    Ok((x, rest.first_mut()))
}

impl Kernel for FusedLinear {
    fn arithmetic(&self) -> Option<&'static str> {
        Some(self.weights.arithmetic().name())
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let pool = cx.pool();
        let (x, residual) = split_inputs(cx)?;
        let out = if let Packed::Dense(weights, _) = &self.weights.packed {
            self.dense(weights, x, residual, pool)?
        } else {
            let sizes = self.sizes(x.dims("convolution input")?)?;
            let (mut out, epilogue) = self.prepare(&sizes.output_shape(), residual)?;
            self.convolve(&sizes.geometry, x.data()?, out.data_mut()?, epilogue, pool)?;
            out
        };
        cx.set_output(0, out)
    }
}
