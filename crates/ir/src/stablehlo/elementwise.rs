//! Ops that work element by element.

use ff_framework::Attrs;
use ff_tensor::{DType, DTypeSet, Result, invalid};

use super::builder::Builder;
use super::call::{Call, Rule, one};
use crate::form::{Value, Values};

/// The built-in op for a StableHLO op on operands of this type. Those that begin with `_` are for
/// where TensorFlow's own fails, or has another answer at the edges.
fn spelling(op: &str, dtype: DType) -> Option<&'static str> {
    let is_bool = dtype == DType::Bool;
    let is_integer = DTypeSet::INTEGER.contains(dtype);
    let is_complex = DTypeSet::COMPLEX.contains(dtype);
    Some(match op {
        "add" | "maximum" | "or" if is_bool => "LogicalOr",
        "multiply" | "minimum" | "and" if is_bool => "LogicalAnd",
        "xor" if is_bool => "NotEqual",
        "not" if is_bool => "LogicalNot",
        "divide" if is_integer => "_XlaDiv",
        "power" if is_integer => "_XlaPow",
        "abs" if is_complex => "ComplexAbs",
        "atan2" if is_complex => "_XlaAtan2",
        "maximum" if is_complex => "_XlaMaximum",
        "minimum" if is_complex => "_XlaMinimum",
        "abs" => "Abs",
        "add" => "AddV2",
        "and" => "BitwiseAnd",
        "atan2" => "Atan2",
        "cbrt" => "_Cbrt",
        "ceil" => "Ceil",
        "complex" => "Complex",
        "cosine" => "Cos",
        "count_leading_zeros" => "_CountLeadingZeros",
        "divide" => "RealDiv",
        "exponential" => "Exp",
        "exponential_minus_one" => "Expm1",
        "floor" => "Floor",
        "imag" => "Imag",
        "is_finite" => "IsFinite",
        "log" => "Log",
        "log_plus_one" => "Log1p",
        "logistic" => "Sigmoid",
        "maximum" => "Maximum",
        "minimum" => "Minimum",
        "multiply" => "Mul",
        "negate" => "Neg",
        "not" => "Invert",
        "or" => "BitwiseOr",
        "popcnt" => "PopulationCount",
        "power" => "Pow",
        "real" => "Real",
        "remainder" => "_XlaRem",
        "round_nearest_afz" => "_RoundHalfAway",
        "round_nearest_even" => "Round",
        "rsqrt" => "Rsqrt",
        "shift_left" => "_XlaLeftShift",
        "shift_right_arithmetic" => "_XlaRightShiftArithmetic",
        "shift_right_logical" => "_XlaRightShiftLogical",
        "sign" => "_XlaSign",
        "sine" => "Sin",
        "sqrt" => "Sqrt",
        "subtract" => "Sub",
        "tan" => "Tan",
        "tanh" => "Tanh",
        "xor" => "BitwiseXor",
        _ => return None,
    })
}

pub fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "clamp" => |b, call| map(b, call, clamp),
        "compare" => |b, call| map(b, call, compare),
        "convert" => |b, call| map(b, call, |_, _, inputs| only(inputs)),
        "reduce_precision" => |b, call| map(b, call, reduce_precision),
        "select" => |b, call| map(b, call, |b, _, inputs| b.op("SelectV2", inputs)),
        _ if spelling(op, DType::F32).is_some() => {
            |b, call| map(b, call, |b, call, inputs| apply(b, &call.op.name, inputs))
        }
        _ => return None,
    })
}

fn only(inputs: &[Value]) -> Result<Value> {
    if let &[x] = inputs { Ok(x) } else { Err(invalid!("it takes one operand")) }
}

/// StableHLO broadcasts every operand to the result's shape beforehand. Built-in ops do that
/// themselves, so `compute` gets the operands as they were. Its result is converted to the op's
/// type.
pub fn map(
    b: &mut Builder,
    call: &Call,
    compute: impl FnOnce(&mut Builder, &Call, &[Value]) -> Result<Value>,
) -> Result<Values> {
    let mut shape = None;
    let mut has_whole_operand = false;
    let mut inputs = Values::new();
    for (position, &input) in call.inputs.iter().enumerate() {
        let broadcast = b.broadcast_of(input);
        shape = shape.or(broadcast.map(|[_, shape]| shape));
        has_whole_operand |= broadcast.is_none() && !call.operand_dims(position)?.is_empty();
        inputs.push(widen(b, broadcast.map_or(input, |[source, _]| source))?);
    }
    let result = compute(b, call, &inputs)?;
    let result = convert(b, result, call.result_type(0)?)?;
    one(shape.filter(|_| !has_whole_operand).map_or(Ok(result), |shape| b.broadcast(result, shape)))
}

/// The type in which values of this one are computed. No kernel computes in the smallest.
pub fn working_type(dtype: DType) -> DType {
    match dtype {
        DType::I2 | DType::I4 => DType::I8,
        DType::U2 | DType::U4 => DType::U8,
        _ if DTypeSet::MINIFLOAT.contains(dtype) => DType::F32,
        _ => dtype,
    }
}

pub fn widen(b: &mut Builder, x: Value) -> Result<Value> {
    b.cast(x, working_type(b.dtype(x)))
}

/// Floats beyond an integer's range give its bound, and NaN gives 0.
pub fn convert(b: &mut Builder, x: Value, dtype: DType) -> Result<Value> {
    if b.dtype(x) == dtype {
        return Ok(x);
    }
    let mut x = widen(b, x)?;
    let target = working_type(dtype);
    if DTypeSet::COMPLEX.contains(b.dtype(x)) && !DTypeSet::COMPLEX.contains(target) {
        x = apply(b, "real", &[x])?;
    }
    if DTypeSet::FLOAT.contains(b.dtype(x)) && DTypeSet::INTEGER.contains(target) {
        x = b.op_with("_SaturatingCast", Attrs::new().with("Tout", dtype), &[x])?;
    } else if !(DTypeSet::FLOAT.contains(b.dtype(x)) && DTypeSet::MINIFLOAT.contains(dtype)) {
        x = b.cast(x, target)?;
    }
    b.cast(x, dtype)
}

/// The StableHLO op of this name.
pub fn apply(b: &mut Builder, op: &str, inputs: &[Value]) -> Result<Value> {
    let &x = inputs.first().ok_or_else(|| invalid!("it has no operand"))?;
    let dtype = b.dtype(x);
    let name = spelling(op, dtype).ok_or_else(|| invalid!("{op} does not map elements"))?;
    let part = if dtype == DType::C128 { DType::F64 } else { DType::F32 };
    let whole = if dtype == DType::F64 { DType::C128 } else { DType::C64 };
    let is_complex = DTypeSet::COMPLEX.contains(dtype);
    let is_unsigned = DTypeSet::UNSIGNED.contains(dtype);
    match name {
        "Real" if !is_complex => Ok(x),
        "Imag" if !is_complex => b.op("ZerosLike", inputs),
        "Abs" if is_unsigned => Ok(x),
        "Neg" if is_unsigned => b.number(0.0, x).and_then(|zero| b.op("Sub", &[zero, x])),
        "Real" | "Imag" | "ComplexAbs" => b.op_with(name, Attrs::new().with("Tout", part), inputs),
        "Complex" => b.op_with(name, Attrs::new().with("Tout", whole), inputs),
        _ => b.op(name, inputs),
    }
}

fn clamp(b: &mut Builder, _: &Call, inputs: &[Value]) -> Result<Value> {
    let &[low, x, high] = inputs else { return Err(invalid!("it takes three operands")) };
    let raised = apply(b, "maximum", &[x, low])?;
    apply(b, "minimum", &[raised, high])
}

/// Integers that compare as the floats do in IEEE 754's total order.
pub fn total_order(b: &mut Builder, x: Value) -> Result<Value> {
    let key = if b.dtype(x) == DType::F64 { DType::I64 } else { DType::I32 };
    b.op_with("_TotalOrder", Attrs::new().with("Tout", key), &[x])
}

fn compare(b: &mut Builder, call: &Call, inputs: &[Value]) -> Result<Value> {
    let &[x, y] = inputs else { return Err(invalid!("it takes two operands")) };
    let (op, strict) = match call.text("comparison_direction")? {
        "EQ" => ("Equal", None),
        "NE" => ("NotEqual", None),
        "GE" => ("GreaterEqual", Some("Greater")),
        "GT" => ("Greater", Some("Greater")),
        "LE" => ("LessEqual", Some("Less")),
        "LT" => ("Less", Some("Less")),
        other => return Err(invalid!("there is no comparison {other}")),
    };
    let dtype = b.dtype(x);
    let mut both = |change: &dyn Fn(&mut Builder, Value) -> Result<Value>| -> Result<[Value; 2]> {
        Ok([change(b, x)?, change(b, y)?])
    };
    let operands = match strict {
        _ if DTypeSet::FLOAT.contains(dtype) && call.text("compare_type") == Ok("TOTALORDER") => {
            both(&total_order)?
        }
        Some(_) if dtype == DType::Bool => both(&|b, x| b.cast(x, DType::U8))?,
        Some(strict) if DTypeSet::COMPLEX.contains(dtype) => {
            let real = both(&|b, x| apply(b, "real", &[x]))?;
            let imaginary = both(&|b, x| apply(b, "imag", &[x]))?;
            let choice = [b.op("Equal", &real)?, b.op(op, &imaginary)?, b.op(strict, &real)?];
            return b.op("SelectV2", &choice);
        }
        _ => [x, y],
    };
    b.op(op, &operands)
}

fn reduce_precision(b: &mut Builder, call: &Call, inputs: &[Value]) -> Result<Value> {
    let attrs = Attrs::new()
        .with("exponent_bits", call.int("exponent_bits")?)
        .with("mantissa_bits", call.int("mantissa_bits")?);
    b.op_with("XlaReducePrecision", attrs, inputs)
}
