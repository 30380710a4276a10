//! Roots, exponentials, logarithms, trigonometry and rounding.

use ff_framework::KernelDef;
use ff_framework::shapes::{broadcast, unchanged};
use ff_simd::Function;
use ff_tensor::{Complex64, DTypeSet};
use libm::Libm;
use num_traits::Zero;

use crate::complex;
use crate::dtypes::*;
use crate::elementwise::*;

/// An op that calls one function for floats and another for complex numbers.
macro_rules! analytic {
    ($op:literal, $real:expr, $complex:expr) => {
        elementwise!($op, unchanged, INEXACT, [f32, f64] => calling::<T>($real), [Complex64] => calling::<T>($complex))
    };
}

/// Like `analytic!`, with a vector routine for single precision.
macro_rules! vectorised {
    ($op:literal, $function:ident, $real:expr, $complex:expr) => {
        elementwise!($op, unchanged, INEXACT,
            [f32] => vector_function(Function::$function),
            [f64] => calling::<T>($real),
            [Complex64] => calling::<T>($complex))
    };
}

pub const KERNELS: &[KernelDef] = &[
    elementwise!("Sqrt", unchanged, INEXACT,
        [f32, f64] => unary(T::sqrt).costing(2), [Complex64] => calling(complex::sqrt)),
    elementwise!("Rsqrt", unchanged, INEXACT,
        [f32, f64] => unary(|x: T| x.sqrt().recip()).costing(4),
        [Complex64] => calling(|z| complex::divide(T::ONE, complex::sqrt(z)))),
    vectorised!("Exp", Exp, T::exp, T::exp),
    vectorised!("Log", Log, log, T::ln),
    vectorised!("Tanh", Tanh, T::tanh, complex::tanh),
    vectorised!("Sigmoid", Sigmoid, |x| 1.0 / (1.0 + (-x).exp()), |z| complex::divide(T::ONE, 1.0 + (-z).exp())),
    elementwise!("Erf", unchanged, FLOAT, [f32] => vector_function(Function::Erf), [f64] => calling(libm::erf)),
    elementwise!("Erfc", unchanged, FLOAT, [f32] => vector_function(Function::Erfc), [f64] => calling(libm::erfc)),
    analytic!("Expm1", T::exp_m1, complex::exp_m1),
    analytic!("Log1p", T::ln_1p, complex::ln_1p),
    analytic!("Sin", T::sin, T::sin),
    analytic!("Cos", T::cos, T::cos),
    analytic!("Tan", T::tan, |z| complex::rotated(complex::tanh, z)),
    analytic!("Sinh", T::sinh, T::sinh),
    analytic!("Cosh", T::cosh, T::cosh),
    analytic!("Asin", T::asin, complex::asin),
    analytic!("Acos", T::acos, complex::acos),
    analytic!("Atan", T::atan, |z| complex::rotated(complex::atanh, z)),
    analytic!("Asinh", Libm::<T>::asinh, |z| complex::rotated(complex::asin, z)),
    analytic!("Acosh", |x| if x < 1.0 { T::NAN } else { Libm::<T>::acosh(x) }, complex::acosh),
    analytic!("Atanh", Libm::<T>::atanh, complex::atanh),
    elementwise!("Atan2", broadcast, FLOAT, [f32, f64] => calling_binary(T::atan2)),
    elementwise!("Xlogy", broadcast, INEXACT,
        [f32, f64, Complex64] => calling_binary(|x: T, y: T| if x.is_zero() { T::zero() } else { x * y.ln() })),
    elementwise!("Xlog1py", broadcast, INEXACT,
        [f32, f64] => calling_binary(|x: T, y: T| if x == 0.0 { 0.0 } else { x * y.ln_1p() }),
        [Complex64] => calling_binary(|x: T, y| if x.is_zero() { T::zero() } else { x * complex::ln_1p(y) })),
    // A denormal equals zero here, which the library's rounding, done on the bits, would not notice.
    elementwise!("Floor", unchanged, FLOAT, [f32, f64] => unary(|x: T| if x == 0.0 { x * 0.0 } else { x.floor() })),
    elementwise!("Ceil", unchanged, FLOAT, [f32, f64] => unary(|x: T| if x == 0.0 { x * 0.0 } else { x.ceil() })),
    elementwise!("Rint", unchanged, FULL_FLOAT, [f32, f64] => unary(T::round_ties_even)),
    elementwise!("Round", unchanged, FLOAT.union(DTypeSet::INDEX),
        [f32, f64] => unary(T::round_ties_even), [i32, i64] => unary(|x: T| x)),
    elementwise!("NextAfter", broadcast, FULL_FLOAT,
        [f32] => calling_binary(libm::nextafterf), [f64] => calling_binary(libm::nextafter)),
];

/// Takes a denormal for zero.
fn log(x: f64) -> f64 {
    if x == 0.0 { f64::NEG_INFINITY } else { x.ln() }
}
