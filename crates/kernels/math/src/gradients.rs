//! Gradients that follow from a function's result `y` and the gradient `dy` of that result.

use ff_framework::shapes::unchanged;
use ff_framework::{Kernel, KernelDef, NodeInfo};
use ff_tensor::{Complex64, Result, Shape, Tensor, require};

use crate::complex;
use crate::dtypes::INEXACT;
use crate::elementwise::*;
use crate::widening::per_type;

/// The formula is given once: complex numbers use it on the conjugate of `y`.
macro_rules! gradient {
    ($op:literal, |$y:ident, $dy:ident| $formula:expr) => {
        gradient!($op, |$y, $dy| $formula, $formula)
    };
    ($op:literal, |$y:ident, $dy:ident| $real:expr, $complex:expr) => {
        KernelDef::new($op, unchanged, |node| {
            let loops = per_type!(
                [f32, f64] => binary(|$y: T, $dy: T| $real),
                [Complex64] => calling_binary(|$y: T, $dy: T| {
                    let $y = $y.conj();
                    $complex
                }),
            );
            build(node, &loops)
        })
        .only(&[("T", INEXACT)])
    };
}

pub const KERNELS: &[KernelDef] = &[
    gradient!("TanhGrad", |y, dy| dy * (1.0 - y * y)),
    gradient!("SigmoidGrad", |y, dy| dy * y * (1.0 - y)),
    gradient!("SqrtGrad", |y, dy| 0.5 * dy / y, complex::divide(0.5 * dy, y)),
    gradient!("RsqrtGrad", |y, dy| -0.5 * (dy * y) * (y * y)),
    gradient!("ReciprocalGrad", |y, dy| -dy * (y * y)),
    gradient!("InvGrad", |y, dy| -dy * (y * y)),
];

/// The inputs need only have as many elements as each other.
fn build(node: &NodeInfo, loops: Loops) -> Result<Box<dyn Kernel>> {
    let align = |inputs: &mut [Tensor]| {
        let (shape, a, b) = (Shape::from_slice(inputs[0].shape()), inputs[0].len(), inputs[1].len());
        require!(a == b, "The two arguments must have the same number of elements, got {a} and {b}")?;
        inputs[1] = std::mem::take(&mut inputs[1]).reshape(&shape)?;
        Ok(())
    };
    prepared(node, align, loops)
}
