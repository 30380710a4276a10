//! Element-wise ops, each a C expression in its inputs `a`, `b` and `c`.

use ff_framework::NodeInfo;
use ff_simd::Activation;
use ff_tensor::{DType, DTypeSet, Result, Tensor, invalid, require};
use smallvec::SmallVec;

use super::types::{FLOATS, NUMBERS};
use super::{Compute, Def, Recipe, def, find, main_type, single};

const BOOL: DTypeSet = DTypeSet::of(&[DType::Bool]);
const CASTABLE: DTypeSet = FLOATS.union(DTypeSet::INTEGER).union(BOOL).without(&[DType::I32]);

macro_rules! formulas {
    ($($types:ident { $($op:literal: $formula:literal,)+ })+ ; $($other:expr,)+) => {
        &[$($(Def { op: $op, types: $types, recipe: Recipe::Formula($formula) },)+)+ $($other,)+]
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
        "Sign": "sign(a)",
        "Square": "a * a",
        "SquaredDifference": "(a - b) * (a - b)",
        "Sub": "a - b",
        "ZerosLike": "0",
    }
    FLOATS {
        "Ceil": "ceil(a)",
        "Cos": "cos(a)",
        "DivNoNan": "b == 0 ? 0 : a / b",
        "Elu": "a < 0 ? expm1(a) : a",
        "EluGrad": "b < 0 ? a * (b + 1) : a",
        "Erf": "erf(a)",
        "Erfc": "erfc(a)",
        "Exp": "exp(a)",
        "Expm1": "expm1(a)",
        "Floor": "floor(a)",
        "IsFinite": "fabs(a) < INF",
        "IsInf": "fabs(a) == INF",
        "IsNan": "a != a",
        "LeakyRelu": "a > 0 ? a : a * alpha",
        "LeakyReluGrad": "b > 0 ? a : a * alpha",
        "Log": "log(a)",
        "Log1p": "log1p(a)",
        "MulNoNan": "b == 0 ? 0 : a * b",
        "Pow": "pow(a, b)",
        "RealDiv": "a / b",
        "Reciprocal": "1 / a",
        "ReciprocalGrad": "b == 0 ? 0 : -b * a * a",
        "Relu6Grad": "a * T(b > 0 && b < 6)",
        "ReluGrad": "a * T(b > 0)",
        "Rsqrt": "1 / sqrt(a)",
        "RsqrtGrad": "b == 0 ? 0 : T(-0.5) * (b * a) * (a * a)",
        "Sigmoid": "sigmoid(a)",
        "SigmoidGrad": "b * a * (1 - a)",
        "Sin": "sin(a)",
        "Softplus": "larger(a, T(0)) + log1p(exp(-fabs(a)))",
        "SoftplusGrad": "a / (1 + exp(-b))",
        "Sqrt": "sqrt(a)",
        "SqrtGrad": "b == 0 ? 0 : T(0.5) * b / a",
        "Tanh": "tanh(a)",
        "TanhGrad": "b * (1 - a * a)",
    }
    BOOL {
        "LogicalAnd": "a && b",
        "LogicalNot": "!a",
        "LogicalOr": "a || b",
    }
    CASTABLE {
        "Cast": "a",
    };
    def("AddN", NUMBERS, |_| add_all()),
    def("BiasAdd", NUMBERS, add_bias),
};

/// What an element-wise op computes.
#[derive(Clone)]
pub struct Formula {
    pub(super) text: String,
    pub(super) result: DType,
}

impl Formula {
    /// Invalid for an op that has none, with these attributes.
    pub fn of(node: &NodeInfo) -> Result<Formula> {
        let def = find(node.op.name).filter(|def| def.types.contains(main_type(node)));
        let Some(&Def { recipe: Recipe::Formula(text), .. }) = def else {
            return Err(invalid!("a GPU has no formula for {}", node.op.name));
        };
        let result = node.op.output_ports(node.attrs)?[0].dtype;
        let text = match (node.attrs.optional("SrcT")?, node.attrs.optional("alpha")?) {
            (Some(from), _) => cast(from, result, node.attrs.get("Truncate")?)?.into(),
            (_, Some(alpha)) => text.replace("alpha", &literal(alpha)),
            _ => text.into(),
        };
        Ok(Formula { text, result })
    }

    /// Of `float32`.
    pub fn activation(activation: Activation) -> Formula {
        Formula { text: activated(activation, "a"), result: DType::F32 }
    }
}

/// Floats become integers on the CPU, whose results out of range are TensorFlow's.
fn cast(from: DType, to: DType, truncates: bool) -> Result<&'static str> {
    let rounds_alike = !(FLOATS.contains(from) && DTypeSet::INTEGER.contains(to));
    require!(rounds_alike && !truncates, "the CPU rounds another way")?;
    require!(CASTABLE.contains(from) || from == DType::I32, "a GPU cannot read {from}")?;
    Ok(if from == DType::Bool || to == DType::Bool { "a != 0" } else { "a" })
}

/// A float as a C expression, bit for bit.
pub fn literal(value: f32) -> String {
    format!("__uint_as_float({}u)", value.to_bits())
}

/// The expression for an activation of `value`, a float.
pub fn activated(activation: Activation, value: &str) -> String {
    let of_x = match activation {
        Activation::None => "x",
        Activation::Relu => "larger(x, 0.f)",
        Activation::Relu6 => "relu6(x)",
        Activation::LeakyRelu(slope) => &format!("x > 0 ? x : x * {}", literal(slope)),
        Activation::Sigmoid => "sigmoid(x)",
        Activation::Tanh => "tanh(x)",
        Activation::Swish => "x * sigmoid(x)",
        Activation::HardSwish => "x * relu6(x + 3) / 6",
        Activation::Gelu => "x * (1 + erf(x * 0.70710678f)) / 2",
        Activation::GeluTanh => "x * (1 + tanh(0.79788456f * (x + 0.044715f * x * x * x))) / 2",
    };
    format!("[](float x) -> float {{ return {of_x}; }}({value})")
}

/// A loop's counters and conditions stay on the host, which would otherwise wait for them.
pub fn expect_more_than_scalars<'a>(inputs: impl IntoIterator<Item = &'a Tensor>) -> Result<()> {
    let is_host_scalar = |input: &Tensor| input.rank() == 0 && !input.is_on_device();
    require!(!inputs.into_iter().all(is_host_scalar), "the host has these scalars")
}

pub fn build(node: &NodeInfo) -> Result<Compute> {
    let Formula { text, result } = Formula::of(node)?;
    let broadcasts = !node.op.name.ends_with("Grad");
    single(move |stream, inputs| {
        expect_more_than_scalars(inputs)?;
        require!(broadcasts || inputs[0].shape() == inputs[1].shape(), "the shapes differ")?;
        stream.map(result, &text, &inputs.iter().collect::<SmallVec<[_; 3]>>())
    })
}

fn add_all() -> Result<Compute> {
    single(|stream, inputs| {
        require!(
            inputs.iter().all(|input| input.shape() == inputs[0].shape()),
            "the shapes differ"
        )?;
        expect_more_than_scalars(inputs)?;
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
