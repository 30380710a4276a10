//! What the optimiser asks of the device that it compiles for.

use ff_framework::Registry;
use ff_graph::FunctionLibrary;
use ff_tensor::{DType, Tensor};

use crate::form::{Builtin, Node};

/// A form that a rewrite could give to some nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    Activation,
    /// With a mask that is added to the scores, or none.
    Attention,
    /// With a mask that chooses between a score and a constant.
    SelectingAttention,
    /// With keys and values in any layout.
    CachedAttention,
    /// Of 8-bit integers, with constant weights.
    ByteProduct,
    Elementwise,
    Layer,
    LayerChain,
    LayerNorm,
    Pool,
    /// A gate, a scale or an activation before a pointwise convolution.
    Prologue,
    /// By itself, or at the end of a layer.
    Ramp,
    Recurrence,
    /// Of the result of element-wise ops.
    Reduction,
    RmsNorm,
    /// A large variable that is only looked up stays a variable, so that an update need not copy
    /// it.
    TableLookup,
    TransposedConv,
    /// Layers of this narrow type, and the ops around them, compute in `float32`.
    Widening,
}

pub trait Backend {
    /// Has the shape functions.
    fn registry(&self) -> &'static Registry;

    fn library(&self) -> &FunctionLibrary;

    /// Whether the device runs the pattern on values of this type. A rule asks before it changes
    /// anything.
    fn accepts(&self, pattern: Pattern, dtype: DType) -> bool;

    /// Whether the op can be a stage of an element-wise step. `are_alike` says that no operand is
    /// broadcast.
    fn accepts_stage(&self, builtin: &Builtin, are_alike: bool) -> bool;

    /// Runs a node's built-in op now, on the host. `None` if that fails.
    fn evaluate(&self, node: &Node, inputs: Vec<Tensor>) -> Option<Vec<Tensor>>;
}
