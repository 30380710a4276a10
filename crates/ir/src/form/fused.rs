//! The ops that rewrites put in place of several. They are descriptions, which a device compiles.

use ff_tensor::Shape;

use super::{Builtin, Function, Pool, Reduction, Weights, Window};

#[derive(Clone, Debug)]
pub enum Fused {
    Activation(Function),
    Attention(Attention),
    /// Takes 8-bit integers to their 32-bit product with dense weights. The layer has nothing else.
    ByteProduct(Layer),
    /// Each link reads the one before. Input 1, if any, is the residual of the last. Output 1, if
    /// any, is the mean pixel of each image of output 0.
    Chain(Vec<Link>),
    Elementwise(Elementwise),
    /// A pointwise convolution of input 0 times input 1, which has a value for each image and
    /// channel. Input 2, if any, is the residual.
    GatedConv(Layer),
    Layer(Layer),
    LayerNorm(LayerNorm),
    /// Dense layers, each of the one before.
    Perceptron(Vec<Layer>),
    Pool(Pool),
    /// A pointwise convolution. Input 1, if any, is the residual.
    PreparedConv(Prologue, Layer),
    Ramp(Ramp),
    /// A whole loop, with the layer that its hidden state goes through.
    Recurrence(Cell, Layer),
    Reduced(Reduced),
    TransposedConv(TransposedConv),
}

#[derive(Clone, Debug)]
pub enum Link {
    /// A convolution.
    Layer(Box<Layer>),
    Pool(Pool),
}

/// `activation(x * scale + shift)`, with a scale and a shift for each channel.
#[derive(Clone, Debug)]
pub struct Prologue {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub activation: Option<Function>,
}

/// `x * slope + shift`, with one slope above zero and another below. Each has a value for each
/// position along the last axis.
#[derive(Clone, Debug)]
pub struct Ramp {
    pub slopes: [Vec<f32>; 2],
    pub shift: Vec<f32>,
}

/// `ramp(activation(scale * product(input 0, weights) + bias + input 1))`, where all but the
/// product is optional. The weights may be narrower floats than the rest.
#[derive(Clone, Debug)]
pub struct Layer {
    pub product: Product,
    pub weights: Weights,
    /// Whether input 0 may be rounded to the type of the weights.
    pub is_narrow: bool,
    /// The size of the output's last axis, and so of the scale and the bias.
    pub channels: usize,
    pub scale: Option<Vec<f32>>,
    pub bias: Option<Vec<f32>>,
    pub activation: Option<Function>,
    pub ramp: Option<Ramp>,
}

impl Ramp {
    pub fn identity(channels: usize) -> Ramp {
        Ramp { slopes: [vec![1.0; channels], vec![1.0; channels]], shift: vec![0.0; channels] }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Product {
    /// Takes `[..., k]` to `[..., n]` with weights `[k, n]`, or `[n, k]` if they are transposed.
    Dense {
        is_transposed: bool,
    },
    Conv(Window),
    Depthwise(Window),
}

impl Layer {
    pub fn new(product: Product, weights: Weights, channels: usize) -> Layer {
        Layer {
            product,
            weights,
            is_narrow: false,
            channels,
            scale: None,
            bias: None,
            activation: None,
            ramp: None,
        }
    }

    /// Whether it ends in a sum, to which more can be added.
    pub fn is_linear(&self) -> bool {
        self.activation.is_none() && self.ramp.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct TransposedConv {
    /// Takes a pixel to the `[rows, columns, channels]` of its window.
    pub layer: Layer,
    /// Of the convolution that this is the transpose of.
    pub window: Window,
    pub filter_size: [usize; 2],
    pub output: [usize; 4],
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, over the last axis.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    /// Without this, the mean is taken to be 0: it normalises the root mean square.
    pub is_centred: bool,
    pub epsilon: f32,
    pub scale: Vec<f32>,
    pub offset: Vec<f32>,
}

/// `softmax(scale * q·kᵀ + mask)·v`, on operands of `[batch, length, heads * depth]`. The inputs
/// are `q`, then `k` and `v` for each of some consecutive parts of the positions, then perhaps the
/// mask.
#[derive(Clone, Debug)]
pub struct Attention {
    pub heads: usize,
    pub scale: f32,
    /// With this, the mask is boolean, and a score where it is false is replaced by it.
    pub fill: Option<f32>,
    /// There, the weight is zero too.
    pub clears: bool,
    /// So many consecutive heads of `q` share one of `k` and `v`.
    pub group: usize,
    /// `k` and `v` are `[batch, heads, length, depth]`.
    pub is_heads_first: bool,
}

/// Several `Map`s whose results have one shape, as one pass over memory.
#[derive(Clone, Debug)]
pub struct Elementwise {
    pub shape: Shape,
    pub regions: Vec<Region>,
    pub stages: Vec<Stage>,
    /// The stages whose results are the outputs, in order. The last is among them.
    pub outputs: Vec<usize>,
}

impl Elementwise {
    pub const MAX_REGIONS: usize = 12;
    pub const MAX_STAGES: usize = 32;
}

/// A reduction of the last axes of the one output of some `Map`s.
#[derive(Clone, Debug)]
pub struct Reduced {
    pub maps: Elementwise,
    /// `Max`, `Mean`, `Min` or `Sum`.
    pub reduction: Reduction,
    /// The elements that make one of the result.
    pub row_len: usize,
    pub shape: Shape,
}

/// An input, or some consecutive columns of its last axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub input: usize,
    /// Of the whole input.
    pub shape: Shape,
    pub first_column: usize,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub function: Function,
    /// The op whose loop computes it, so that fusing changes no bit. An activation of several ops
    /// has none.
    pub builtin: Option<Builtin>,
    /// Whether no operand is broadcast.
    pub are_alike: bool,
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Region(usize),
    /// The result of an earlier stage.
    Stage(usize),
}

/// One step of a recurrence. The inputs start with the states; the outputs are the last states,
/// then the sequences.
#[derive(Clone, Debug)]
pub struct Cell {
    pub steps: usize,
    /// Every state is `[batch, units]`.
    pub batch: usize,
    pub units: usize,
    /// The state that is multiplied by the weights.
    pub hidden: usize,
    /// The input whose item is added to the product.
    pub addend: Option<usize>,
    pub gates: Elementwise,
    /// For each input of `gates`.
    pub inputs: Vec<CellInput>,
    /// For each state, the output of `gates` that it becomes.
    pub next_states: Vec<usize>,
    /// The outputs of `gates` that are kept from every step.
    pub sequences: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellInput {
    /// The hidden state times the weights.
    Product,
    State(usize),
    /// This step's row of the input at that position.
    Item(usize),
    /// All of the input at that position.
    Whole(usize),
}

impl Fused {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Fused::Activation(_) => "_Activate",
            Fused::Attention(_) => "_Attention",
            Fused::ByteProduct(_) => "_ByteMatMul",
            Fused::GatedConv(_) => "_GatedConv2D",
            Fused::Perceptron(_) => "_FusedMatMulChain",
            Fused::Pool(_) => "_Pool",
            Fused::PreparedConv(..) => "_PreparedConv2D",
            Fused::Ramp(_) => "_Ramp",
            Fused::Chain(_) => "_FusedConvChain",
            Fused::Elementwise(_) => "_Elementwise",
            Fused::Layer(Layer { product: Product::Dense { .. }, .. }) => "_FusedMatMul",
            Fused::Layer(Layer { product: Product::Conv(_), .. }) => "_FusedConv2D",
            Fused::Layer(Layer { product: Product::Depthwise(_), .. }) => {
                "_FusedDepthwiseConv2dNative"
            }
            Fused::LayerNorm(LayerNorm { is_centred: true, .. }) => "_LayerNorm",
            Fused::LayerNorm(_) => "_RmsNorm",
            Fused::Recurrence(..) => "_Recurrence",
            Fused::Reduced(_) => "_ElementwiseReduce",
            Fused::TransposedConv(_) => "_TransposedConv",
        }
    }
}
