//! Recovers activations that frameworks export as several ops.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::polynomial::{ONE, Powers, expand, operands};
use crate::backend::Pattern;
use crate::form::{Function, Fused, Node, Op, Value};
use crate::rewriter::Rewriter;

const X: Powers = [1, 0, 0, 0];
const X_CUBED: Powers = [3, 0, 0, 0];
const X_TIMES_F: Powers = [1, 1, 0, 0];
const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// With `f = function(argument)`, the activation of `x` is `result`.
struct Formula {
    activation: Function,
    function: Function,
    argument: &'static [(Powers, f64)],
    result: &'static [(Powers, f64)],
}

const FORMULAS: &[Formula] = &[
    Formula {
        activation: Function::Swish,
        function: Function::Sigmoid,
        argument: &[(X, 1.0)],
        result: &[(X_TIMES_F, 1.0)],
    },
    Formula {
        activation: Function::HardSwish,
        function: Function::Relu6,
        argument: &[(X, 1.0), (ONE, 3.0)],
        result: &[(X_TIMES_F, 1.0 / 6.0)],
    },
    Formula {
        activation: Function::Gelu,
        function: Function::Erfc,
        argument: &[(X, -FRAC_1_SQRT_2)],
        result: &[(X_TIMES_F, 0.5)],
    },
    Formula {
        activation: Function::Gelu,
        function: Function::Erf,
        argument: &[(X, FRAC_1_SQRT_2)],
        result: &[(X, 0.5), (X_TIMES_F, 0.5)],
    },
    Formula {
        activation: Function::GeluTanh,
        function: Function::Tanh,
        argument: &[(X, SQRT_2_OVER_PI), (X_CUBED, SQRT_2_OVER_PI * 0.044715)],
        result: &[(X, 0.5), (X_TIMES_F, 0.5)],
    },
];

pub fn recover(ir: &mut Rewriter, root: Value) -> Option<Value> {
    ir.wants(Pattern::Activation, root)?;
    let (activation, x) = operands(ir, root).into_iter().skip(1).find_map(|f| {
        let (function, &[argument]) = ir.map(f)? else { return None };
        let formula =
            FORMULAS.iter().find(|formula| formula.function == function && ir.is_private(f))?;
        let is = |value, x, terms| {
            expand(ir, value, x, f).is_some_and(|polynomial| polynomial.spells(ir, terms))
        };
        let is_input =
            |&x: &Value| is(argument, x, formula.argument) && is(root, x, formula.result);
        Some((formula.activation, operands(ir, argument).into_iter().find(is_input)?))
    })?;
    Some(ir.add_fused_like(Fused::Activation(activation), &[x], root))
}

/// The function that a node applies to each element, be it one op or an activation of several.
pub fn function_of(node: &Node) -> Option<Function> {
    match (&node.op, node.op.fused()) {
        (&Op::Map(function), _) | (_, Some(&Fused::Activation(function))) => Some(function),
        _ => None,
    }
}
