//! Roots, exponentials, logarithms, trigonometry and rounding.

use std::convert::identity;

use ff_framework::KernelDef;
use ff_framework::shapes::{broadcast, unchanged};
use ff_simd::{DoubleFunction, Function, c_library};
use ff_tensor::{Complex64, DType, DTypeSet, bf16, f16};
use num_traits::Zero;

use crate::complex;
use crate::dtypes::*;
use crate::elementwise::*;

/// An op with a vector routine for single precision, and the given functions for doubles and
/// complex numbers.
macro_rules! analytic {
    ($op:literal, $function:ident, $real:expr, $complex:expr) => {
        elementwise!($op, unchanged, INEXACT,
            [f32] => vector_function(Function::$function),
            [f64] => calling::<T>($real),
            [Complex64] => calling::<T>($complex))
    };
}

/// Like `analytic!`, with a vector routine for doubles too.
macro_rules! vectorised {
    ($op:literal, $function:ident, $complex:expr) => {
        elementwise!($op, unchanged, INEXACT,
            [f32] => vector_function(Function::$function),
            [f64] => double_function(DoubleFunction::$function),
            [Complex64] => calling::<T>($complex))
    };
}

/// `x * logarithm(y)`, but zero where `x` is. As in TensorFlow, the logarithm is rounded to the
/// op's type before it is multiplied.
macro_rules! weighted_logarithm {
    ($op:literal, $function:ident, $real:expr, $complex:expr) => {
        KernelDef::new($op, broadcast, |node| {
            let single: fn(&[f32], &[f32], &mut [f32]) = match node.attrs.get("T")? {
                DType::F16 => |x, y, out| weigh(Function::$function, as_half, x, y, out),
                DType::BF16 => |x, y, out| weigh(Function::$function, as_bfloat, x, y, out),
                _ => |x, y, out| weigh(Function::$function, identity, x, y, out),
            };
            broadcasting(node, &per_type!(
                [f32] => binary_in_passes(single),
                [f64] => calling_binary(|x: T, y| if x == 0.0 { 0.0 } else { x * $real(y) }),
                [Complex64] => calling_binary(|x: T, y|
                    if x.is_zero() { T::zero() } else { x * $complex(y) })))
        })
        .only(&[("T", INEXACT)])
    };
}

pub const KERNELS: &[KernelDef] = &[
    elementwise!("Sqrt", unchanged, INEXACT,
        [f32, f64] => unary(T::sqrt).costing(2), [Complex64] => calling(complex::sqrt)),
    elementwise!("Rsqrt", unchanged, INEXACT,
        [f32] => vector_function(Function::Rsqrt),
        [f64] => unary(|x: T| x.sqrt().recip()).costing(4),
        [Complex64] => calling(|z| complex::divide(T::ONE, complex::sqrt(z)))),
    analytic!("Exp", Exp, T::exp, T::exp),
    // A denormal counts as zero, which the C library, working on the bits, would not notice.
    analytic!("Log", Log, |x: T| if x == 0.0 { T::NEG_INFINITY } else { x.ln() }, T::ln),
    analytic!("Tanh", Tanh, T::tanh, complex::tanh),
    analytic!("Sigmoid", Sigmoid, sigmoid, |z| complex::divide(T::ONE, 1.0 + (-z).exp())),
    elementwise!("Erf", unchanged, FLOAT,
        [f32] => vector_function(Function::Erf), [f64] => calling(|x| c_library::erf(x))),
    elementwise!("Erfc", unchanged, FLOAT,
        [f32] => vector_function(Function::Erfc), [f64] => calling(|x| c_library::erfc(x))),
    analytic!("Expm1", Expm1, T::exp_m1, complex::exp_m1),
    analytic!("Log1p", Log1p, T::ln_1p, complex::ln_1p),
    vectorised!("Sin", Sin, T::sin),
    vectorised!("Cos", Cos, T::cos),
    analytic!("Tan", Tan, T::tan, |z| complex::rotated(complex::tanh, z)),
    analytic!("Sinh", Sinh, T::sinh, T::sinh),
    analytic!("Cosh", Cosh, T::cosh, T::cosh),
    analytic!("Asin", Asin, T::asin, complex::asin),
    analytic!("Acos", Acos, T::acos, complex::acos),
    analytic!("Atan", Atan, T::atan, |z| complex::rotated(complex::atanh, z)),
    analytic!("Asinh", Asinh, |x| c_library::asinh(x), |z| complex::rotated(complex::asin, z)),
    analytic!("Acosh", Acosh, |x| c_library::acosh(x), complex::acosh),
    analytic!("Atanh", Atanh, |x| c_library::atanh(x), complex::atanh),
    elementwise!("Atan2", broadcast, FLOAT,
        [f32] => binary_in_passes(ff_simd::atan2), [f64] => calling_binary(T::atan2)),
    weighted_logarithm!("Xlogy", Log, T::ln, T::ln),
    weighted_logarithm!("Xlog1py", Log1p, T::ln_1p, complex::ln_1p),
    // A denormal equals zero here, which the library's rounding, done on the bits, would not
    // notice.
    elementwise!("Floor", unchanged, FLOAT,
        [f32, f64] => unary(|x: T| if x == 0.0 { x * 0.0 } else { x.floor() })),
    elementwise!("Ceil", unchanged, FLOAT,
        [f32, f64] => unary(|x: T| if x == 0.0 { x * 0.0 } else { x.ceil() })),
    elementwise!("Rint", unchanged, FULL_FLOAT, [f32, f64] => unary(T::round_ties_even)),
    elementwise!("Round", unchanged, FLOAT.union(DTypeSet::INDEX),
        [f32, f64] => unary(T::round_ties_even), [i32, i64] => unary(|x: T| x)),
    elementwise!("NextAfter", broadcast, FULL_FLOAT,
        [f32] => calling_binary(libm::nextafterf), [f64] => calling_binary(libm::nextafter)),
];

fn sigmoid(x: f64) -> f64 {
    let power = x.exp();
    if power == f64::INFINITY { 1.0 } else { power / (1.0 + power) }
}

fn as_half(x: f32) -> f32 {
    f16::from_f32(x).into()
}

fn as_bfloat(x: f32) -> f32 {
    bf16::from_f32(x).into()
}

fn weigh(logarithm: Function, round: impl Fn(f32) -> f32, x: &[f32], y: &[f32], out: &mut [f32]) {
    logarithm.map(y, out);
    pass(x, out, |x, log| if x == 0.0 { 0.0 } else { x * round(log) });
}
