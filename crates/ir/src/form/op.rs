//! What a node computes. The types and shapes of its values are their facts.

use std::sync::Arc;

use ff_framework::FuncRef;
use ff_framework::einsum::Label;
use smallvec::SmallVec;

use super::{Function, Fused, Guard, Ir, Weights};

pub type Axes = SmallVec<[usize; 4]>;

/// A canonical op's inputs start with its operands. Any that follow, such as a permutation, are for
/// its kernel.
#[derive(Clone, Debug)]
pub enum Op {
    Arg,
    /// The value is in the output's fact.
    Const,
    Weights(Box<Weights>),
    /// The value that some stage of a partial run gives at this position.
    Feed(usize),

    /// Element by element, on operands that broadcast as in NumPy.
    Map(Function),
    /// Over these axes, in order.
    Reduce {
        reduction: Reduction,
        axes: Axes,
        keeps_axes: bool,
    },
    /// The product of the matrices in the last two axes. The other axes broadcast.
    Dot {
        transposed: [bool; 2],
    },
    /// The same for 8-bit integers, with 32-bit sums.
    ByteDot {
        transposed: [bool; 2],
    },
    /// Any product of two operands.
    Einsum(Box<Contraction>),
    /// Of an NHWC image, with an HWIO filter.
    Conv {
        window: Window,
        is_depthwise: bool,
    },
    /// With its axes in any order.
    Convolution(Box<Convolution>),
    /// The transpose of the `Conv` that has this window and filter.
    ConvTranspose(Window),
    /// Of an NHWC image.
    Pool(Box<Pool>),
    /// Over the last axis.
    Softmax,
    /// Of x, with a scale, an offset, a mean and a variance. In training, the last two are those of
    /// x.
    BatchNorm {
        epsilon: f32,
        channel_axis: usize,
        is_training: bool,
    },

    /// The same elements, in the same order.
    Reshape,
    /// Each axis of the result is the operand's axis that is named there.
    Transpose(Axes),
    /// Along these axes.
    Reverse(Axes),
    /// To the result's shape, as in NumPy.
    Broadcast,
    /// The result may drop or add axes of size 1.
    Slice(Box<Block>),
    /// Of the sizes of the result, from the positions in the second operand. Those are clamped.
    DynamicSlice,
    /// Writes the second operand into the first, likewise.
    DynamicUpdate,
    /// Of so many operands. One that lacks the axis counts as having it, of size 1.
    Concat {
        axis: usize,
        count: usize,
    },
    /// Each output is the next slice along the axis. One of size 1 may lack the axis.
    Split {
        axis: usize,
    },
    /// Zeros before and after, for each axis.
    Pad(Vec<[usize; 2]>),
    /// The slices of the first operand, along the axis, that the second lists.
    Gather {
        axis: usize,
    },
    /// Pads an image, and deals its pixels out to a batch of smaller ones.
    SpaceToBatch(Box<Blocks>),
    /// The inverse, which crops.
    BatchToSpace(Box<Blocks>),

    List(ListOp),
    /// Of a variable.
    Read,
    /// Of the rows of a variable that the second operand lists.
    ReadRows,
    /// A value that may share a reference variable's memory, as it is by now. Input 1 is the
    /// variable.
    Refresh,
    /// It fails unless its operand is true.
    Assert,

    /// A built-in op that has no canonical form, or whose operands are not known to suit one.
    Opaque,
    Fused(Arc<Fused>),

    /// A call that was not inlined.
    Call(Arc<FuncRef>),
    While(Arc<Loop>),
    /// If or Case: the first input chooses a branch, which gets the rest.
    Branch(Selector, Arc<[Ir]>),
    /// These two enclose the nodes of a loop frame, which repeat while a NextIteration is live.
    FrameStart,
    FrameEnd,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    All,
    Any,
    Max,
    Mean,
    Min,
    Product,
    Sum,
}

/// A label for each axis. One that the result lacks is summed over.
#[derive(Clone, Debug)]
pub struct Contraction {
    pub operands: [Vec<Label>; 2],
    pub result: Vec<Label>,
}

/// Some consecutive positions along each axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub starts: Axes,
    pub sizes: Axes,
}

/// Of a sequence or an image. A sequence has one row.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// The axes of the batch, of space and of the channels.
    pub input: Axes,
    /// The axes of space, of the input channels and of the output channels.
    pub filter: Axes,
    pub output: Axes,
    pub window: Window,
    /// The input's pixels are this far apart, with zeros between.
    pub input_dilations: [usize; 2],
    pub groups: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Pool {
    pub pooling: Pooling,
    /// Not dilated.
    pub window: Window,
    pub size: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// It passes over NaN, and over the padding.
    Max,
    /// The same, with zeros for padding.
    MaxWithZeros,
    /// Of the taps that are not padding.
    Mean,
}

/// How a filter slides over the rows and columns of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub padding: Padding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Padding {
    /// As much as makes the output `ceil(input / stride)` long; the odd element goes after.
    Same,
    /// Before and after, for rows and then columns.
    Explicit([[usize; 2]; 2]),
}

impl Padding {
    pub const NONE: Padding = Padding::Explicit([[0; 2]; 2]);
}

impl Window {
    /// Along rows (0) or columns (1). `None` if the filter does not fit.
    pub fn output_size(&self, axis: usize, input: usize, filter: usize) -> Option<usize> {
        let stride = self.strides[axis];
        let Padding::Explicit(amounts) = self.padding else { return Some(input.div_ceil(stride)) };
        let padded = amounts[axis].into_iter().try_fold(input, usize::checked_add)?;
        let span = filter.checked_sub(1)?.checked_mul(self.dilations[axis])?.checked_add(1)?;
        Some(padded.checked_sub(span)? / stride + 1)
    }
}

/// For each spatial axis.
#[derive(Clone, Debug)]
pub struct Blocks {
    pub sizes: Axes,
    /// Padded or cropped, before and after.
    pub margins: Vec<[usize; 2]>,
}

/// With the inputs that each takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListOp {
    /// A tensor, whose rows become the items, and their declared shape.
    FromTensor,
    /// The items' declared shape, and how many there are.
    Reserve,
    /// A list, an index and the items' shape.
    Get,
    /// A list, an index within it, and an item.
    Set,
    /// A list, perhaps an index, and an item, for which the list grows if it must.
    Grow,
    /// A list and the items' shape.
    Stack,
}

#[derive(Clone, Copy, Debug)]
pub enum Selector {
    /// True chooses the first of two.
    Predicate,
    /// One out of range chooses the last.
    Index,
}

#[derive(Debug)]
pub struct Loop {
    pub cond: Ir,
    pub body: Ir,
    /// On a loop whose end depends on variables that were taken for constants.
    pub fallback: Option<Fallback>,
}

/// The loop as it was written, which takes over if another thread changes such a variable.
#[derive(Clone, Debug)]
pub struct Fallback {
    pub guard: Guard,
    pub cond: FuncRef,
    pub body: FuncRef,
}

impl Op {
    /// Whether it stands for several ops, and is a function of its inputs alone.
    pub fn is_fused(&self) -> bool {
        matches!(self, Op::Fused(_))
    }

    pub fn fused(&self) -> Option<&Fused> {
        if let Op::Fused(fused) = self { Some(fused) } else { None }
    }

    /// Whether its kernel takes the operand last. Of splits, the one into equal parts does, which
    /// has two inputs.
    pub(super) fn reverses_inputs(&self, input_count: usize) -> bool {
        matches!((self, input_count), (Op::Split { .. }, 2) | (Op::ConvTranspose(_), _))
    }

    /// For a node without a built-in op.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Op::Arg => "_Arg",
            Op::Const | Op::Weights(_) => "Const",
            Op::Feed(_) => "_Feed",
            Op::Call(_) => "PartitionedCall",
            Op::FrameStart | Op::FrameEnd => "_Frame",
            Op::Refresh => "_Refresh",
            Op::While(_) => "While",
            Op::Branch(Selector::Predicate, _) => "If",
            Op::Branch(Selector::Index, _) => "Case",
            Op::Fused(fused) => fused.name(),
            _ => "_Removed",
        }
    }
}

impl From<Fused> for Op {
    fn from(fused: Fused) -> Op {
        Op::Fused(Arc::new(fused))
    }
}
