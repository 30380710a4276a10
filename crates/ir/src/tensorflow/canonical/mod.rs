//! The canonical op that each of TensorFlow's spellings stands for.

mod slices;
mod xla;

use ff_framework::Attrs;
use ff_framework::einsum::Equation;
use ff_tensor::DType;

use crate::form::{
    Axes, Blocks, Contraction, Function, Ir, ListOp, Node, NodeId, Op, Padding, Pool, Pooling,
    Reduction, Value, Window,
};

/// An op with a larger stride, dilation or margin stays opaque, so that rules can add them without
/// care.
const MAX_STEP: usize = u16::MAX as usize;

/// What an opaque node means, if what is known of its inputs shows that. Its shape function has
/// accepted them.
pub fn recognise(ir: &Ir, id: NodeId) -> Option<Op> {
    let builtin = ir[id].builtin.as_ref()?;
    let node = Spelt { ir, id, attrs: &builtin.attrs, inputs: &ir[id].inputs };
    let name = builtin.def.name;
    let reduce = |reduction| node.reduce(reduction);
    Some(match name {
        "All" => reduce(Reduction::All)?,
        "Any" => reduce(Reduction::Any)?,
        "Max" => reduce(Reduction::Max)?,
        "Mean" => reduce(Reduction::Mean)?,
        "Min" => reduce(Reduction::Min)?,
        "Prod" => reduce(Reduction::Product)?,
        "Sum" => reduce(Reduction::Sum)?,
        "MatMul" => node.dot(["transpose_a", "transpose_b"])?,
        "BatchMatMul" if !node.have_same_batch() => return None,
        "BatchMatMulV3" if ir.dtype(node.inputs[0]).width() == 1 => node.byte_dot()?,
        "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => node.dot(["adj_x", "adj_y"])?,
        "Einsum" => node.einsum()?,
        "Conv2D" => Op::Conv { window: node.window()?, is_depthwise: false },
        "DepthwiseConv2dNative" => Op::Conv { window: node.window()?, is_depthwise: true },
        "Conv2DBackpropInput" => Op::ConvTranspose(node.window()?),
        "MaxPool" => node.pool(Pooling::Max)?,
        "AvgPool" => node.pool(Pooling::Mean)?,
        "Softmax" => Op::Softmax,
        "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => node.batch_norm()?,
        "Reshape" | "Squeeze" | "ExpandDims" => Op::Reshape,
        "EnsureShape" => Op::Reshape.when(ir.shape(node.inputs[0]).known().is_some())?,
        "Transpose" => node.transpose()?,
        "ReverseV2" => Op::Reverse(node.axes(1, 0)?),
        "BroadcastTo" => Op::Broadcast,
        "Tile" => node.tile()?,
        "Slice" => node.slice(node.sizes(1)?)?,
        "XlaDynamicSlice" => node.clamped_slice().unwrap_or(Op::DynamicSlice),
        "XlaDynamicUpdateSlice" => Op::DynamicUpdate,
        "ConcatV2" => {
            let count = node.inputs.len() - 1;
            Op::Concat { axis: node.axis(count, 0)?, count }
        }
        "Pack" => {
            Op::Concat { axis: node.stacking_axis(Value::first(id))?, count: node.inputs.len() }
        }
        "Unpack" => Op::Split { axis: node.stacking_axis(node.inputs[0])? },
        "StridedSlice" => node.strided_slice()?,
        "Split" => Op::Split { axis: node.axis(0, 1)? },
        "SplitV" => Op::Split { axis: node.axis(2, 0)? },
        "Pad" => Op::Pad(node.margins(1)?),
        "Gather" => Op::Gather { axis: 0 }.when(node.rank(0)? > 0)?,
        "GatherV2" => {
            Op::Gather { axis: node.axis(2, 0)? }.when(node.attrs.get("batch_dims") == Ok(0i64))?
        }
        "SpaceToBatchND" => Op::SpaceToBatch(node.blocks()?),
        "BatchToSpaceND" => Op::BatchToSpace(node.blocks()?),
        "TensorListFromTensor" => Op::List(ListOp::FromTensor),
        "TensorListReserve" => Op::List(ListOp::Reserve),
        "TensorListGetItem" => Op::List(ListOp::Get),
        "TensorListSetItem" if node.attrs.get("resize_if_index_out_of_bounds") == Ok(false) => {
            Op::List(ListOp::Set)
        }
        "TensorListSetItem" | "TensorListPushBack" => Op::List(ListOp::Grow),
        "TensorListStack" => Op::List(ListOp::Stack),
        "ReadVariableOp" => Op::Read,
        "ResourceGather" => Op::ReadRows.when(node.attrs.get("batch_dims") == Ok(0i64))?,
        "Assert" | "_ShapeAssertion" => Op::Assert,

        "XlaConv" | "XlaConvV2" => node.convolution()?,
        "XlaDot" | "XlaDotV2" => node.general_dot()?,
        "XlaEinsum" => node.einsum()?,
        _ => Op::Map(node.function(name)?),
    })
}

/// Whether the node wants only the shape of its first input, or some rows of it. This can be told
/// before it is recognised.
pub fn reads_sparingly(node: &Node) -> bool {
    matches!(
        node.op_name(),
        "Gather"
            | "GatherV2"
            | "GatherNd"
            | "Rank"
            | "Shape"
            | "Size"
            | "SparseSegmentMean"
            | "SparseSegmentSqrtN"
            | "SparseSegmentSum"
            | "XlaGather"
    )
}

/// The handle, if the node assigns to a variable what was read from it. This can be told before it
/// is recognised.
pub fn assigns_own_value(ir: &Ir, id: NodeId) -> Option<Value> {
    let inputs_of = |id: NodeId, op: &str| {
        (ir[id].op_name() == op && !ir[id].is_conditional()).then(|| &ir[id].inputs[..])
    };
    let &[handle, value] = inputs_of(id, "AssignVariableOp")? else { return None };
    let value = inputs_of(value.node, "EnsureShape").map_or(value, |inputs| inputs[0]);
    (inputs_of(value.node, "ReadVariableOp")? == [handle]).then_some(handle)
}

/// Whether the functions in the node's attributes are regions: pure functions of scalars.
pub fn applies_region(node: &Node) -> bool {
    node.effects.is_empty()
        && matches!(
            node.op_name(),
            "XlaReduce"
                | "XlaReduceWindow"
                | "XlaScatter"
                | "XlaSelectAndScatter"
                | "XlaVariadicReduce"
                | "XlaVariadicReduceV2"
                | "XlaVariadicSort"
                | "_XlaMap"
                | "_XlaVariadicReduceWindow"
                | "_XlaVariadicScatter"
        )
}

/// Whether the kernel of a `Map` takes operands of different shapes.
pub fn broadcasts(node: &Node) -> bool {
    let name = node.op_name();
    node.inputs.len() == 1
        || !matches!(name, "AddN" | "BiasAdd" | "LeakyReluGrad" | "Select")
            && same_shape_function(name).is_none()
}

impl Op {
    fn when(self, holds: bool) -> Option<Op> {
        holds.then_some(self)
    }
}

/// The function that has the op's name.
macro_rules! namesake {
    ($name:expr; $($function:ident)+) => {
        match $name {
            $(stringify!($function) => Some(Function::$function),)+
            _ => None,
        }
    };
}

fn broadcasting_function(name: &str) -> Option<Function> {
    namesake! { name;
        Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0
        BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Ceil ComplexAbs Conj Cos
        Cosh Dawsn Digamma Elu Erf Erfc Erfinv Exp Expint Expm1 Floor FresnelCos FresnelSin Imag
        Invert IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Ndtri Neg PopulationCount Real
        Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Spence
        Sqrt Square Tan Tanh Add Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan Equal
        FloorDiv FloorMod Greater GreaterEqual Igamma IgammaGradA Igammac LeftShift Less LessEqual
        LogicalAnd LogicalOr Maximum Minimum Mod Mul MulNoNan NextAfter NotEqual Polygamma Pow
        RandomGammaGrad RightShift SquaredDifference Sub TruncateDiv Xdivy Xlog1py Xlogy Zeta
    }
}

/// The ops that TensorFlow lacks, without their `_`.
fn own_function(name: &str) -> Option<Function> {
    namesake! { name;
        Cbrt CountLeadingZeros RoundHalfAway SaturatingCast TotalOrder XlaAtan2 XlaDiv XlaLeftShift
        XlaMaximum XlaMinimum XlaPow XlaRem XlaRightShiftArithmetic XlaRightShiftLogical XlaSign
    }
}

/// These ops do not broadcast.
fn same_shape_function(name: &str) -> Option<Function> {
    namesake! { name;
        Betainc ClipByValue EluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad
        SoftplusGrad SoftsignGrad SqrtGrad TanhGrad
    }
}

struct Spelt<'a> {
    ir: &'a Ir,
    id: NodeId,
    attrs: &'a Attrs,
    inputs: &'a [Value],
}

impl Spelt<'_> {
    fn rank(&self, input: usize) -> Option<usize> {
        self.ir.shape(self.inputs[input]).rank()
    }

    fn indices(&self, input: usize) -> Option<Vec<i64>> {
        Some(self.ir.constant(self.inputs[input])?.to_indices().ok()?.into_vec())
    }

    fn sizes(&self, input: usize) -> Option<Axes> {
        self.indices(input)?.into_iter().map(|size| usize::try_from(size).ok()).collect()
    }

    /// The axes of the input `of` that the input `listed` names, perhaps counting from the end.
    fn axes(&self, listed: usize, of: usize) -> Option<Axes> {
        let rank = self.rank(of)? as i64;
        let resolve =
            |axis: i64| (-rank..rank).contains(&axis).then(|| axis.rem_euclid(rank) as usize);
        self.indices(listed)?.into_iter().map(resolve).collect()
    }

    fn axis(&self, listed: usize, of: usize) -> Option<usize> {
        if let [axis] = self.axes(listed, of)?[..] { Some(axis) } else { None }
    }

    fn margins(&self, input: usize) -> Option<Vec<[usize; 2]>> {
        let is_pairs = matches!(self.ir.constant(self.inputs[input])?.shape(), [_, 2]);
        pairs(&self.sizes(input).filter(|_| is_pairs)?)
    }

    fn function(&self, name: &str) -> Option<Function> {
        let are_alike =
            || self.inputs.iter().all(|&input| self.ir.have_same_shape(input, self.inputs[0]));
        match name {
            "AddV2" => Some(Function::Add),
            "AddN" => (self.inputs.len() == 2 && are_alike()).then_some(Function::Add),
            "BiasAdd" => self.adds_along_last_axis().then_some(Function::Add),
            "Bitcast" => {
                let [from, to] = [self.inputs[0], Value::first(self.id)].map(|x| self.ir.dtype(x));
                (from.width() == to.width()).then_some(Function::Bitcast)
            }
            "Cast" => (self.attrs.get("Truncate") == Ok(false)).then_some(Function::Cast),
            "Equal" | "NotEqual" if self.attrs.get("incompatible_shape_error") == Ok(false) => None,
            "Inv" => Some(Function::Reciprocal),
            "LeakyRelu" => Some(Function::LeakyRelu(self.attrs.get("alpha").ok()?)),
            "LeakyReluGrad" if are_alike() => {
                Some(Function::LeakyReluGrad(self.attrs.get("alpha").ok()?))
            }
            "RealDiv" => Some(Function::Div),
            "Select" => self.selects_alike().then_some(Function::Select),
            "SelectV2" => Some(Function::Select),
            "TruncateMod" => Some(Function::Mod),
            _ => broadcasting_function(name)
                .or_else(|| own_function(name.strip_prefix('_')?))
                .or_else(|| same_shape_function(name).filter(|_| are_alike())),
        }
    }

    /// The first Select takes a vector for a choice of rows, unless it has one element.
    fn selects_alike(&self) -> bool {
        let &[condition, a, b] = self.inputs else { return false };
        let is_single = self.ir.shape(condition).element_count() == Some(1)
            && self.rank(0).zip(self.rank(1)).is_some_and(|(own, rank)| own <= rank.min(1))
            && (self.rank(0) == Some(0) || self.ir.shape(a).dim(0) == Some(1));
        self.ir.have_same_shape(a, b) && (is_single || self.ir.have_same_shape(condition, a))
    }

    fn adds_along_last_axis(&self) -> bool {
        let [x, bias] = [0, 1].map(|input| self.ir.shape(self.inputs[input]));
        let fits =
            x.rank() >= Some(2) && x.last_dim().is_some() && bias.dims() == Some(&[x.last_dim()]);
        fits && self.attrs.get("data_format") == Ok("NHWC")
    }

    fn reduce(&self, reduction: Reduction) -> Option<Op> {
        let mut axes = self.axes(1, 0)?;
        axes.sort_unstable();
        let has_no_repeats = axes.is_sorted_by(|a, b| a < b);
        Op::Reduce { reduction, axes, keeps_axes: self.attrs.get("keep_dims").ok()? }
            .when(has_no_repeats)
    }

    /// The adjoint of a real matrix is its transpose.
    fn has_real_operands(&self) -> bool {
        let dtype = self.ir.dtype(Value::first(self.id));
        let is_real = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
        is_real && self.inputs.iter().all(|&input| self.ir.dtype(input) == dtype)
    }

    fn have_same_batch(&self) -> bool {
        let batch = |input: usize| {
            let sizes = self.ir.sizes(self.inputs[input])?;
            Some(sizes[..sizes.len().checked_sub(2)?].to_vec())
        };
        batch(0).is_some() && batch(0) == batch(1)
    }

    fn dot(&self, [left, right]: [&str; 2]) -> Option<Op> {
        let transposed = [self.attrs.get(left).ok()?, self.attrs.get(right).ok()?];
        Op::Dot { transposed }
            .when(self.rank(0)? >= 2 && self.rank(1)? >= 2 && self.has_real_operands())
    }

    fn byte_dot(&self) -> Option<Op> {
        let transposed = [self.attrs.get("adj_x").ok()?, self.attrs.get("adj_y").ok()?];
        let is_byte = |&input: &Value| matches!(self.ir.dtype(input), DType::I8 | DType::U8);
        let is_valid =
            self.inputs.iter().all(is_byte) && self.ir.dtype(Value::first(self.id)) == DType::I32;
        Op::ByteDot { transposed }.when(self.rank(0)? >= 2 && self.rank(1)? >= 2 && is_valid)
    }

    fn einsum(&self) -> Option<Op> {
        let &[a, b] = self.inputs else { return None };
        let equation = Equation::parse(self.attrs.get("equation").ok()?, 2).ok()?;
        let labels =
            equation.resolve(&[self.ir.shape(a).dims()?, self.ir.shape(b).dims()?]).ok()?;
        let contraction =
            Contraction { operands: labels.operands.try_into().ok()?, result: labels.result };
        Op::Einsum(Box::new(contraction)).when(self.has_real_operands())
    }

    fn spatial(&self, name: &str) -> Option<[usize; 2]> {
        match self.attrs.get::<Vec<usize>>(name).ok()?[..] {
            [1, rows @ 1..=MAX_STEP, columns @ 1..=MAX_STEP, 1] => Some([rows, columns]),
            _ => None,
        }
    }

    fn pool(&self, pooling: Pooling) -> Option<Op> {
        let pool = Pool { pooling, window: self.window()?, size: self.spatial("ksize")? };
        Some(Op::Pool(Box::new(pool)))
    }

    fn window(&self) -> Option<Window> {
        let amounts: Vec<usize> =
            self.attrs.optional("explicit_paddings").ok()?.unwrap_or_default();
        let amounts = pairs(&amounts)?;
        let padding = match (self.attrs.get("padding").ok()?, &amounts[..]) {
            ("SAME", []) => Padding::Same,
            ("VALID", []) => Padding::NONE,
            ("EXPLICIT", &[[0, 0], rows, columns, [0, 0]]) => Padding::Explicit([rows, columns]),
            _ => return None,
        };
        let is_dilated = self.attrs.contains("dilations");
        let dilations = if is_dilated { self.spatial("dilations")? } else { [1; 2] };
        let window = Window { strides: self.spatial("strides")?, dilations, padding };
        (self.attrs.get("data_format") == Ok("NHWC")).then_some(window)
    }

    fn batch_norm(&self) -> Option<Op> {
        let channel_axis = match (self.attrs.get("data_format").ok()?, self.rank(0)?) {
            ("NHWC", 4) => 3,
            ("NCHW", 4) => 1,
            _ => return None,
        };
        let epsilon = self.attrs.get("epsilon").ok()?;
        Some(Op::BatchNorm {
            epsilon,
            channel_axis,
            is_training: self.attrs.get("is_training").ok()?,
        })
    }

    fn transpose(&self) -> Option<Op> {
        let axes = self.sizes(1).filter(|_| self.rank(1) == Some(1))?;
        let is_permutation =
            self.rank(0)? == axes.len() && (0..axes.len()).all(|axis| axes.contains(&axis));
        Op::Transpose(axes).when(is_permutation)
    }

    /// Repeating an axis of size 1 is broadcasting.
    fn tile(&self) -> Option<Op> {
        let dims = self.ir.shape(self.inputs[0]).dims()?;
        let repeats = self.sizes(1).filter(|repeats| repeats.len() == dims.len())?;
        Op::Broadcast
            .when(dims.iter().zip(repeats).all(|(&dim, repeats)| repeats == 1 || dim == Some(1)))
    }

    fn blocks(&self) -> Option<Box<Blocks>> {
        let sizes =
            self.sizes(1).filter(|sizes| sizes.iter().all(|size| (1..=MAX_STEP).contains(size)))?;
        Some(Box::new(Blocks { sizes, margins: self.margins(2)? }))
    }
}

fn pairs(amounts: &[usize]) -> Option<Vec<[usize; 2]>> {
    let (pairs, []) = amounts.as_chunks() else { return None };
    amounts.iter().all(|&amount| amount <= MAX_STEP).then(|| pairs.to_vec())
}
