//! Element-wise ops, each a C expression in its inputs `a`, `b` and `c`.

use ff_framework::NodeInfo;
use ff_simd::Activation;
use ff_tensor::{DType, DTypeSet, Result, Tensor, require};
use smallvec::SmallVec;

use super::{Compute, Def, FLOATS, NUMBERS, def, single};

const BOOL: DTypeSet = DTypeSet::of(&[DType::Bool]);
const CASTABLE: DTypeSet = FLOATS.union(DTypeSet::INTEGER).union(BOOL).without(&[DType::I32]);

macro_rules! formulas {
    ($($types:ident { $($op:literal: $formula:literal,)+ })+ ; $($other:expr,)+) => {
        &[$($(def($op, $types, |node| formula(node, $formula.into())),)+)+ $($other,)+]
    };
}

pub const DEFS: &[Def] = formulas! {
    NUMBERS {
        "Abs": "a == 0 ? 0 : a < 0 ? -a : a",
        "Add": "a + b",
        "AddV2": "a + b",
        "Equal": "a == b",
        "Greater": "a > b",
        "GreaterEqual": "a >= b",
        "Less": "a < b",
        "LessEqual": "a <= b",
        "Maximum": "larger(a, b)",
        "Minimum": "smaller(a, b)",
        "Mul": "a * b",
        "Neg": "-a",
        "NotEqual": "a != b",
        "OnesLike": "1",
        "Relu": "larger(a, T(0))",
        "Relu6": "relu6(a)",
        "SelectV2": "a ? b : c",
        "Square": "a * a",
        "SquaredDifference": "(a - b) * (a - b)",
        "Sub": "a - b",
        "ZerosLike": "0",
    }
    FLOATS {
        "Ceil": "ceil(a)",
        "Cos": "cos(a)",
        "Elu": "a < 0 ? expm1(a) : a",
        "Erf": "erf(a)",
        "Erfc": "erfc(a)",
        "Exp": "exp(a)",
        "Floor": "floor(a)",
        "Log": "log(a)",
        "Log1p": "log1p(a)",
        "Pow": "pow(a, b)",
        "RealDiv": "a / b",
        "Reciprocal": "1 / a",
        "Rsqrt": "1 / sqrt(a)",
        "Sigmoid": "sigmoid(a)",
        "Sin": "sin(a)",
        "Softplus": "larger(a, T(0)) + log1p(exp(-fabs(a)))",
        "Sqrt": "sqrt(a)",
        "Tanh": "tanh(a)",
    }
    BOOL {
        "LogicalAnd": "a && b",
        "LogicalNot": "!a",
        "LogicalOr": "a || b",
    };
    def("AddN", NUMBERS, |_| add_all()),
    def("BiasAdd", NUMBERS, add_bias),
    def("Cast", CASTABLE, cast),
    def(
        "LeakyRelu",
        FLOATS,
        |node| formula(node, activated(Activation::LeakyRelu(node.attrs.get("alpha")?), "a"))
    ),
};

/// A float as a C expression, bit for bit.
pub fn literal(value: f32) -> String {
    format!("__uint_as_float({}u)", value.to_bits())
}

/// The expression for an activation of `value`.
pub fn activated(activation: Activation, value: &str) -> String {
    let of_x = match activation {
        Activation::None => "x",
        Activation::Relu => "larger(x, T(0))",
        Activation::Relu6 => "relu6(x)",
        Activation::LeakyRelu(slope) => &format!("x > 0 ? x : x * {}", literal(slope)),
        Activation::Sigmoid => "sigmoid(x)",
        Activation::Tanh => "tanh(x)",
        Activation::Swish => "x * sigmoid(x)",
        Activation::HardSwish => "x * relu6(x + 3) / 6",
        Activation::Gelu => "x * (1 + erf(x * 0.70710678f)) / 2",
        Activation::GeluTanh => "x * (1 + tanh(0.79788456f * (x + 0.044715f * x * x * x))) / 2",
    };
    format!("[](T x) -> T {{ return {of_x}; }}({value})")
}

fn formula(node: &NodeInfo, formula: String) -> Result<Compute> {
    let dtype = node.op.output_ports(node.attrs)?[0].dtype;
    single(move |stream, inputs| {
        // A loop's counters and conditions stay on the host, which would otherwise wait for them.
        let is_host_scalar = |input: &Tensor| input.rank() == 0 && !input.is_on_device();
        require!(!inputs.iter().all(is_host_scalar), "the host has these scalars")?;
        stream.map(dtype, &formula, &inputs.iter().collect::<SmallVec<[_; 3]>>())
    })
}

fn add_all() -> Result<Compute> {
    single(|stream, inputs| {
        require!(
            inputs.iter().all(|input| input.shape() == inputs[0].shape()),
            "the shapes differ"
        )?;
        inputs[1..].iter().try_fold(inputs[0].clone(), |sum, input| {
            stream.map(sum.dtype(), "a + b", &[&sum, input])
        })
    })
}

fn add_bias(node: &NodeInfo) -> Result<Compute> {
    require!(node.attrs.get("data_format") == Ok("NHWC"), "channels come first")?;
    single(|stream, inputs| {
        let x = &inputs[0];
        let bias = &inputs[1];
        require!(
            x.rank() >= 2 && bias.shape() == &x.shape()[x.rank() - 1..],
            "the bias does not suit"
        )?;
        stream.map(x.dtype(), "a + b", &[x, bias])
    })
}

/// Floats become integers on the CPU, whose results out of range are TensorFlow's.
fn cast(node: &NodeInfo) -> Result<Compute> {
    let from: DType = node.attrs.get("SrcT")?;
    let to: DType = node.attrs.get("DstT")?;
    let rounds_alike = !(FLOATS.contains(from) && DTypeSet::INTEGER.contains(to));
    require!(
        rounds_alike && node.attrs.get("Truncate") == Ok(false),
        "the CPU rounds another way"
    )?;
    formula(node, if from == DType::Bool || to == DType::Bool { "a != 0" } else { "a" }.into())
}
