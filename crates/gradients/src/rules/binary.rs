//! Element-wise functions of several tensors, which are broadcast.

use ff_framework::Attrs;

use super::Reads::{Inputs, Shapes};
use super::Rule;
use crate::backward::Backward;
use crate::value::Value;

pub const RULES: &[Rule] = &[
    ("Add AddV2", Shapes, |c| (0..2).for_each(|input| c.give_summed(input, || c.dy()))),
    ("AccumulateNV2 AddN", Shapes, |c| c.give_all(0, vec![c.dy(); c.step.inputs.len()])),
    ("Sub", Shapes, |c| {
        c.give_summed(0, || c.dy());
        c.give(1, || -c.dy().unbroadcast(c.x(1)));
    }),
    ("Mul", Inputs, |c| pair(c, |g, _, b| g * b, |g, a, _| g * a)),
    ("MulNoNan", Inputs, |c| {
        pair(c, |g, _, b| g.with("MulNoNan", b), |g, a, _| a.with("MulNoNan", g))
    }),
    ("Div RealDiv", Inputs, |c| pair(c, |g, _, b| g / b, |g, a, b| g * (-a / b / b))),
    ("DivNoNan", Inputs, |c| {
        pair(
            c,
            |g, _, b| g.with("DivNoNan", b),
            |g, a, b| g * (-a).with("DivNoNan", b).with("DivNoNan", b),
        );
    }),
    ("FloorMod", Inputs, |c| pair(c, |g, _, _| g, |g, a, b| g * -a.with("FloorDiv", b))),
    ("SquaredDifference", Inputs, |c| {
        pair(c, |g, a, b| g * 2.0 * (a - b), |g, a, b| g * 2.0 * (b - a))
    }),
    ("Maximum", Inputs, |c| choice(c, c.x(0).with("GreaterEqual", c.x(1)), 0)),
    ("Minimum", Inputs, |c| choice(c, c.x(0).with("LessEqual", c.x(1)), 0)),
    ("SelectV2", Shapes, |c| choice(c, c.x(0), 1)),
    ("Select", Shapes, |c| {
        c.give(1, || c.op("Select", &[c.x(0), c.dy(), c.dy().zeros()]));
        c.give(2, || c.op("Select", &[c.x(0), c.dy().zeros(), c.dy()]));
    }),
    ("ClipByValue", Inputs, clip),
    ("Pow", Inputs, |c| pair(c, |g, a, b| g * b * a.with("Pow", b - 1.0), power_by_exponent)),
    ("Atan2", Inputs, |c| {
        pair(
            c,
            |g, a, b| g * b / (a.square() + b.square()),
            |g, a, b| -g * a / (a.square() + b.square()),
        );
    }),
    ("Xlogy", Inputs, |c| {
        pair(c, |g, a, b| g * is_nonzero(a).with("Xlogy", b), |g, a, b| g * a.with("Xdivy", b))
    }),
    ("Xlog1py", Inputs, |c| {
        pair(
            c,
            |g, a, b| g * is_nonzero(a).with("Xlog1py", b),
            |g, a, b| g * a.with("Xdivy", b + 1.0),
        );
    }),
    ("Xdivy", Inputs, |c| {
        pair(
            c,
            |g, a, b| g * is_nonzero(a).with("Xdivy", b),
            |g, a, b| g * (-a).with("Xdivy", b.square()),
        );
    }),
    ("NextAfter", Shapes, |c| {
        c.give_summed(0, || c.dy());
        c.give(1, || c.x(1).zeros());
    }),
    ("Complex", Shapes, |c| {
        for (input, part) in ["Real", "Imag"].into_iter().enumerate() {
            c.give_summed(input, || {
                c.op_with(part, &[c.dy()], Attrs::new().with("Tout", c.x(0).dtype()))
            });
        }
    }),
    ("Cross", Inputs, |c| pair(c, |g, _, b| b.with("Cross", g), |g, a, _| g.with("Cross", a))),
    ("Igamma", Inputs, |c| incomplete_gamma(c, c.dy())),
    ("Igammac", Inputs, |c| incomplete_gamma(c, -c.dy())),
    ("Polygamma", Inputs, |c| {
        c.give_summed(1, || c.dy() * (c.x(0) + 1.0).with("Polygamma", c.x(1)))
    }),
    ("Zeta", Inputs, |c| {
        c.give_summed(1, || -c.dy() * c.x(0) * (c.x(0) + 1.0).with("Zeta", c.x(1)))
    }),
    ("Betainc", Inputs, incomplete_beta),
];

/// A function of the output's gradient and the conjugates of both inputs.
type Formula = for<'a> fn(Value<'a>, Value<'a>, Value<'a>) -> Value<'a>;

fn pair(c: &Backward, first: Formula, second: Formula) {
    let a = c.x(0).conj();
    let b = c.x(1).conj();
    c.give_summed(0, || first(c.dy(), a, b));
    c.give_summed(1, || second(c.dy(), a, b));
}

/// The gradient goes to the input `first` where `condition` holds, and to the next elsewhere.
fn choice(c: &Backward, condition: Value, first: usize) {
    c.give_summed(first, || c.dy().where_else(condition, 0.0));
    c.give_summed(first + 1, || c.number(0.0, c.dy().dtype()).where_else(condition, c.dy()));
}

fn clip(c: &Backward) {
    let is_low = c.x(0).with("Less", c.x(1));
    let is_high = c.x(0).with("Greater", c.x(2));
    c.give(0, || c.dy().where_else(is_low.with("LogicalOr", is_high).map("LogicalNot"), 0.0));
    c.give_summed(1, || c.dy().where_else(is_low, 0.0));
    c.give_summed(2, || c.dy().where_else(is_high, 0.0));
}

fn is_nonzero(x: Value) -> Value {
    x.with("NotEqual", 0.0).cast(x.dtype())
}

/// Zero where the base has no logarithm.
fn power_by_exponent<'a>(gradient: Value<'a>, base: Value<'a>, exponent: Value<'a>) -> Value<'a> {
    let has_logarithm = base.with(if base.is_complex() { "NotEqual" } else { "Greater" }, 0.0);
    gradient * base.with("Pow", exponent) * base.where_else(has_logarithm, 1.0).map("Log")
}

fn incomplete_gamma<'a>(c: &'a Backward, gradient: Value<'a>) {
    let a = c.x(0);
    let x = c.x(1);
    c.give_summed(0, || gradient * a.with("IgammaGradA", x));
    c.give_summed(1, || gradient * ((a - 1.0) * x.map("Log") - x - a.map("Lgamma")).map("Exp"));
}

fn incomplete_beta(c: &Backward) {
    c.give_summed(2, || {
        let a = c.x(0);
        let b = c.x(1);
        let x = c.x(2);
        let log_beta = a.map("Lgamma") + b.map("Lgamma") - (a + b).map("Lgamma");
        c.dy() * ((b - 1.0).with("Xlog1py", -x) + (a - 1.0).with("Xlogy", x) - log_beta).map("Exp")
    });
}
