//! Which fused ops the CPU takes, and their kernels.

mod recurrence;

use ff_framework::{Device, Kernel, NodeInfo};
use ff_ir::{
    Builtin, Elementwise, Function, Fused, Layer, Link, Operand, Padding, Pattern, Product,
    Reduction, Window,
};
use ff_kernels_math::fusion::{self, Fusion, Place, Stage};
use ff_kernels_math::reduced::{Fold, Reduced};
use ff_kernels_nn::fused;
use ff_simd::{Activation, Arithmetic};
use ff_tensor::{DType, Result, status};

use self::recurrence::Recurrence;
use super::store::Packer;
use crate::config::Precision;

const _: () = assert!(Elementwise::MAX_REGIONS <= fusion::MAX_INPUTS);

#[derive(Clone, Copy)]
pub struct Cpu<'a>(pub &'a dyn Device);

impl Cpu<'_> {
    pub fn accepts(pattern: Pattern, dtype: DType) -> bool {
        match pattern {
            Pattern::Elementwise | Pattern::TableLookup => dtype.is_plain(),
            Pattern::ByteProduct => dtype == DType::I32,
            Pattern::Widening => matches!(dtype, DType::F16 | DType::BF16),
            _ => dtype == DType::F32,
        }
    }

    /// The loop of the op's own kernel, if it has one that cannot fail.
    pub fn stage(self, builtin: &Builtin, are_alike: bool) -> Option<Stage> {
        let node = NodeInfo::node(builtin.def.name, builtin.def, &builtin.attrs);
        Stage::of(self.0.create_kernel(&node).ok()?, are_alike)
    }

    pub fn compile(self, op: &Fused, packer: Packer) -> Result<Box<dyn Kernel>> {
        let layer = |layer: &Layer| self.layer(layer, packer);
        Ok(match op {
            Fused::Activation(function) => Box::new(fused::Activate(activation(Some(*function))?)),
            Fused::Attention(each) => Box::new(attention(each)),
            Fused::ByteProduct(each) => {
                let is_transposed = each.product == Product::Dense { is_transposed: true };
                let pack =
                    |tensor: &_| fused::PackedBytes::new(tensor, is_transposed, self.0.pool());
                Box::new(fused::ByteProduct(packer.pack(each, None, pack)?))
            }
            Fused::Chain(links) => {
                let link = |link: &Link| match link {
                    Link::Layer(each) => layer(each).map(fused::Link::Layer),
                    Link::Pool(each) => Ok(fused::Link::Pool(pool(each))),
                };
                Box::new(fused::Chain(links.iter().map(link).collect::<Result<_>>()?))
            }
            Fused::GatedConv(each) => Box::new(fused::GatedConv(layer(each)?)),
            Fused::Perceptron(layers) => {
                Box::new(fused::Perceptron(layers.iter().map(layer).collect::<Result<_>>()?))
            }
            Fused::Pool(each) => Box::new(pool(each)),
            Fused::PreparedConv(prologue, each) => {
                let ff_ir::Prologue { scale, shift, activation: function } = prologue.clone();
                let prologue =
                    ff_simd::Prologue { scale, shift, activation: activation(function)? };
                Box::new(fused::PreparedConv(prologue, layer(each)?))
            }
            Fused::Ramp(each) => Box::new(fused::ApplyRamp(ramp(each))),
            Fused::Elementwise(elementwise) => Box::new(self.fusion(elementwise)?),
            Fused::Layer(each) => Box::new(layer(each)?),
            Fused::LayerNorm(norm) => Box::new(layer_norm(norm)),
            Fused::Recurrence(cell, each) => Box::new(Recurrence {
                gates: self.fusion(&cell.gates)?,
                cell: cell.clone(),
                layer: layer(each)?,
            }),
            Fused::Reduced(ff_ir::Reduced { maps, reduction, row_len, shape }) => {
                let fold = match reduction {
                    Reduction::Max => Fold::Max,
                    Reduction::Min => Fold::Min,
                    _ => Fold::Sum,
                };
                let is_mean = *reduction == Reduction::Mean;
                Box::new(Reduced::new(self.fusion(maps)?, fold, is_mean, *row_len, shape.clone())?)
            }
            Fused::TransposedConv(conv) => {
                let forward = window(conv.window).geometry(conv.output, conv.filter_size)?;
                Box::new(fused::TransposedConv { layer: layer(&conv.layer)?, forward })
            }
        })
    }

    /// A variable gives up its tensor as soon as that is packed, so a model never has two copies of
    /// all its weights.
    fn layer(self, layer: &Layer, packer: Packer) -> Result<fused::FusedLinear> {
        /// With no more weights than this, rounding a row or two costs more than it saves.
        const MAX_SMALL_DENSE_LEN: usize = 128 * 128;
        let kind = linear(layer.product);
        let is_small = matches!(layer.product, Product::Dense { .. })
            && layer.weights.shape().iter().product::<usize>() <= MAX_SMALL_DENSE_LEN;
        let arithmetic = match (packer.precision, layer.weights.dtype()) {
            _ if is_small => Arithmetic::Float32,
            (Precision::Fast, _) => Arithmetic::Int16,
            (Precision::Full, DType::BF16) if layer.is_narrow => Arithmetic::Bfloat16,
            (Precision::Full, _) => Arithmetic::Float32,
        };
        let weights = packer.pack(layer, None, |tensor| {
            fused::PackedWeights::new(
                &kind,
                tensor,
                layer.scale.as_deref(),
                arithmetic,
                self.0.pool(),
            )
        })?;
        if layer.weights.as_variable().is_some_and(|weight| weight.release_for(weights.clone())) {
            ff_tensor::release_cached_memory();
        }
        Ok(fused::FusedLinear {
            weights,
            bias: layer.bias.clone(),
            activation: activation(layer.activation)?,
            ramp: layer.ramp.as_ref().map(ramp),
        })
    }

    fn fusion(self, op: &Elementwise) -> Result<Fusion> {
        let stage = |stage: &ff_ir::Stage| {
            let inner = match &stage.builtin {
                Some(builtin) => self.stage(builtin, stage.are_alike),
                None => Some(Stage::activation(activation(Some(stage.function))?)),
            };
            let place = |operand: &Operand| match *operand {
                Operand::Region(region) => Place::Input(region),
                Operand::Stage(stage) => Place::Stage(stage),
            };
            let inner =
                inner.ok_or_else(|| status!(Internal, "{:?} cannot be fused", stage.function))?;
            Ok((inner, stage.operands.iter().map(place).collect()))
        };
        let input = |region: &ff_ir::Region| fusion::Input {
            position: region.input,
            shape: region.shape.clone(),
            first_column: region.first_column,
        };
        let stages = op.stages.iter().map(stage).collect::<Result<_>>()?;
        Ok(Fusion::new(
            op.shape.clone(),
            op.regions.iter().map(input).collect(),
            stages,
            &op.outputs,
        ))
    }
}

pub fn activation(function: Option<Function>) -> Result<Activation> {
    Ok(match function {
        None => Activation::None,
        Some(Function::Gelu) => Activation::Gelu,
        Some(Function::GeluTanh) => Activation::GeluTanh,
        Some(Function::HardSwish) => Activation::HardSwish,
        Some(Function::LeakyRelu(slope)) => Activation::LeakyRelu(slope),
        Some(Function::Relu) => Activation::Relu,
        Some(Function::Relu6) => Activation::Relu6,
        Some(Function::Sigmoid) => Activation::Sigmoid,
        Some(Function::Swish) => Activation::Swish,
        Some(Function::Tanh) => Activation::Tanh,
        Some(other) => return Err(status!(Internal, "{other:?} is not an activation")),
    })
}

pub fn attention(attention: &ff_ir::Attention) -> fused::Attention {
    let &ff_ir::Attention { heads, scale, fill, clears, group, is_heads_first } = attention;
    let cache = ff_simd::CacheLayout { group, is_heads_first };
    fused::Attention { heads, scale, fill, clears, cache }
}

pub fn layer_norm(norm: &ff_ir::LayerNorm) -> fused::LayerNorm {
    fused::LayerNorm {
        is_centred: norm.is_centred,
        epsilon: norm.epsilon,
        scale: norm.scale.clone(),
        offset: norm.offset.clone(),
    }
}

fn ramp(ramp: &ff_ir::Ramp) -> ff_simd::Ramp {
    let ff_ir::Ramp { slopes: [above, below], shift } = ramp.clone();
    ff_simd::Ramp::new(above, below, shift)
}

fn pool(pool: &ff_ir::Pool) -> fused::Pool {
    let pooling = match pool.pooling {
        ff_ir::Pooling::Max => ff_simd::Pooling::Max,
        ff_ir::Pooling::MaxWithZeros => ff_simd::Pooling::MaxWithZeros,
        ff_ir::Pooling::Mean => ff_simd::Pooling::Mean,
    };
    fused::Pool { pooling, window: window(pool.window), size: pool.size }
}

pub fn linear(product: Product) -> fused::Linear {
    match product {
        Product::Dense { is_transposed } => {
            fused::Linear::Dense { transpose_weights: is_transposed }
        }
        Product::Conv(each) => fused::Linear::Conv(window(each)),
        Product::Depthwise(each) => fused::Linear::Depthwise(window(each)),
    }
}

fn window(Window { strides, dilations, padding }: Window) -> fused::Window {
    let padding = match padding {
        Padding::NONE => fused::Padding::Valid,
        Padding::Same => fused::Padding::Same,
        Padding::Explicit(amounts) => fused::Padding::Explicit(amounts),
    };
    fused::Window { strides, dilations, padding }
}
