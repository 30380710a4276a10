//! What an IR node does.

use std::sync::Arc;

use ff_framework::{Attrs, FuncRef, OpDef};
use ff_kernels_nn::fused;
use ff_simd::Activation;
use ff_tensor::Tensor;

use super::Ir;
use crate::control::Selector;

#[derive(Clone)]
pub enum Op {
    Arg,
    /// The value is in the output's fact.
    Const,
    Builtin(&'static OpDef, Arc<Attrs>),
    /// A call that was not inlined.
    Call(Arc<FuncRef>),
    /// These two enclose the nodes of a loop frame, which repeat while a NextIteration is live.
    FrameStart,
    FrameEnd,
    While(Arc<Loop>),
    /// If or Case: the first input chooses a branch, which gets the rest.
    Branch(Selector, Arc<[Ir]>),
    Linear(Box<Linear>),
    /// Convolutions, each of the one before. Input 1, if any, is the residual of the last.
    Chain(Vec<Linear>),
    LayerNorm(Box<fused::LayerNorm>),
    Activate(Activation),
    Attention(fused::Attention),
    Removed,
}

pub struct Loop {
    pub cond: Ir,
    pub body: Ir,
}

/// `activation(scale * (input 0 ⊗ weights) + bias + input 1)` in f32, where all but the product is optional.
#[derive(Clone)]
pub struct Linear {
    pub kind: fused::Linear,
    pub weights: Tensor,
    pub channels: usize,
    pub scale: Option<Vec<f32>>,
    pub bias: Option<Vec<f32>>,
    pub activation: Activation,
}

impl Op {
    /// The op's type, for messages and profiles.
    pub fn name(&self) -> &'static str {
        match self {
            Op::Arg => "_Arg",
            Op::Const => "Const",
            Op::Builtin(def, _) => def.name,
            Op::Call(_) => "PartitionedCall",
            Op::FrameStart => "_FrameStart",
            Op::FrameEnd => "_FrameEnd",
            Op::While(_) => "While",
            Op::Branch(Selector::Predicate, _) => "If",
            Op::Branch(Selector::Index, _) => "Case",
            Op::Linear(linear) => match linear.kind {
                fused::Linear::Dense { .. } => "_FusedMatMul",
                fused::Linear::Conv(_) => "_FusedConv2D",
                fused::Linear::Depthwise(_) => "_FusedDepthwiseConv2dNative",
            },
            Op::Chain(_) => "_FusedConvChain",
            Op::LayerNorm(_) => "_LayerNorm",
            Op::Activate(_) => "_Activate",
            Op::Attention(_) => "_Attention",
            Op::Removed => "_Removed",
        }
    }
}
