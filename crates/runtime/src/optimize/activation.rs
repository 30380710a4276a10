//! Recovers activations that frameworks export as several ops.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use ff_simd::Activation;
use ff_tensor::DType;

use super::build;
use super::polynomial::{ONE, Powers, expand, operands};
use crate::ir::{Ir, Op, Value};

const X: Powers = [1, 0, 0, 0];
const X_CUBED: Powers = [3, 0, 0, 0];
const X_TIMES_F: Powers = [1, 1, 0, 0];
const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// With `f = function(argument)`, the activation of `x` is `result`.
struct Formula {
    activation: Activation,
    function: &'static str,
    argument: &'static [(Powers, f64)],
    result: &'static [(Powers, f64)],
}

const FORMULAS: &[Formula] = &[
    Formula { activation: Activation::Swish, function: "Sigmoid", argument: &[(X, 1.0)], result: &[(X_TIMES_F, 1.0)] },
    Formula {
        activation: Activation::HardSwish,
        function: "Relu6",
        argument: &[(X, 1.0), (ONE, 3.0)],
        result: &[(X_TIMES_F, 1.0 / 6.0)],
    },
    Formula {
        activation: Activation::Gelu,
        function: "Erfc",
        argument: &[(X, -FRAC_1_SQRT_2)],
        result: &[(X_TIMES_F, 0.5)],
    },
    Formula {
        activation: Activation::Gelu,
        function: "Erf",
        argument: &[(X, FRAC_1_SQRT_2)],
        result: &[(X, 0.5), (X_TIMES_F, 0.5)],
    },
    Formula {
        activation: Activation::GeluTanh,
        function: "Tanh",
        argument: &[(X, SQRT_2_OVER_PI), (X_CUBED, SQRT_2_OVER_PI * 0.044715)],
        result: &[(X, 0.5), (X_TIMES_F, 0.5)],
    },
];

pub fn recover(ir: &mut Ir, root: Value) -> Option<Value> {
    if ir.fact(root).dtype != DType::F32 {
        return None;
    }
    let (activation, x) = operands(ir, root).into_iter().skip(1).find_map(|f| {
        let (op, _, &[argument]) = ir.builtin(f)? else { return None };
        let formula = FORMULAS.iter().find(|formula| formula.function == op && ir.is_private(f))?;
        let is = |value, x, terms| expand(ir, value, x, f).is_some_and(|polynomial| polynomial.is(terms));
        let x = operands(ir, argument)
            .into_iter()
            .find(|&x| is(argument, x, formula.argument) && is(root, x, formula.result))?;
        Some((formula.activation, x))
    })?;
    Some(build::fused(ir, root, Op::Activate(activation), &[x]))
}

/// The input and the function, if `value` is an f32 activation.
pub fn activation_of(ir: &Ir, value: Value) -> Option<(Value, Activation)> {
    let node = &ir[value.node];
    let activation = match &node.op {
        Op::Activate(activation) => *activation,
        Op::Builtin(def, attrs) if ir.fact(value).dtype == DType::F32 => match def.name {
            "Relu" => Activation::Relu,
            "Relu6" => Activation::Relu6,
            "LeakyRelu" => Activation::LeakyRelu(attrs.get("alpha").ok()?),
            "Sigmoid" => Activation::Sigmoid,
            "Tanh" => Activation::Tanh,
            _ => return None,
        },
        _ => return None,
    };
    Some((node.inputs[0], activation))
}
