//! StableHLO's element-wise functions, where TensorFlow has none, or one that fails or answers
//! otherwise at the edges. Where the specification leaves a result open, it is that of XLA's CPU.

use ff_framework::shapes::{broadcast, unchanged};
use ff_framework::{Kernel, KernelDef, NodeInfo};
use ff_tensor::{Complex64, DType, DTypeSet, Result, invalid, require};
use num_traits::{PrimInt, WrappingMul, Zero};

use crate::cast::converter;
use crate::complex;
use crate::dtypes::{FLOAT, INEXACT, INTEGER, NUMBER, REAL, per_type};
use crate::elementwise::*;

pub const KERNELS: &[KernelDef] = &[
    elementwise!("_Cbrt", unchanged, INEXACT,
        [f64] => calling(libm::cbrt),
        [Complex64] => calling(|z| complex::power(z, T::from(1.0 / 3.0)))),
    elementwise!("_CountLeadingZeros", unchanged, INTEGER,
        [i8, i16, i32, i64, u8, u16, u32, u64] => calling(|x: T| x.leading_zeros() as T)),
    elementwise!("_RoundHalfAway", unchanged, FLOAT, [f32, f64] => unary(T::round)),
    KernelDef::new("_SaturatingCast", unchanged, saturating_cast).only(&[("T", FLOAT)]),
    KernelDef::new("_TotalOrder", unchanged, total_order),
    elementwise!("_XlaAtan2", broadcast, DTypeSet::COMPLEX,
    [Complex64] => calling_binary(|y: T, x: T| {
        -T::I * complex::divide(x + T::I * y, complex::sqrt(x * x + y * y)).ln()
    })),
    elementwise!("_XlaDiv", broadcast, INTEGER,
        [i64, u64] => calling_binary(|x: T, y: T| if y == 0 { !0 } else { x.wrapping_div(y) })),
    elementwise!("_XlaRem", broadcast, REAL,
        [f32, f64] => calling_binary(|x: T, y: T| x % y),
        [i64, u64] => calling_binary(|x: T, y: T| if y == 0 { x } else { x.wrapping_rem(y) })),
    elementwise!("_XlaPow", broadcast, INTEGER, [i64, u64] => calling_binary(power::<T>)),
    // A negative amount is a very large one.
    elementwise!("_XlaLeftShift", broadcast, INTEGER,
        [i32, u32, i64, u64] => binary(|x: T, y: T| x.unbounded_shl(amount(y)))),
    KernelDef::new("_XlaRightShiftArithmetic", broadcast, |node| right_shift(node, true)),
    KernelDef::new("_XlaRightShiftLogical", broadcast, |node| right_shift(node, false)),
    elementwise!("_XlaMaximum", broadcast, DTypeSet::COMPLEX,
        [Complex64] =>
            calling_binary(|x: T, y: T| if (x.re, x.im) > (y.re, y.im) { x } else { y })),
    elementwise!("_XlaMinimum", broadcast, DTypeSet::COMPLEX,
        [Complex64] =>
            calling_binary(|x: T, y: T| if (x.re, x.im) < (y.re, y.im) { x } else { y })),
    elementwise!("_XlaSign", unchanged, NUMBER,
        [f32, f64] => unary(|x: T| if x == 0.0 { x } else { x.signum() }),
        [i64] => calling(T::signum),
        [u64] => calling(|x: T| x.min(1)),
        [Complex64] => calling(|z: T| if z.is_zero() { z } else { z / z.norm() })),
];

#[inline(always)]
fn amount(bits: impl TryInto<u32>) -> u32 {
    bits.try_into().unwrap_or(u32::MAX)
}

/// The op, and not the type, says whether the top bit is a sign.
fn right_shift(node: &NodeInfo, is_arithmetic: bool) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("T")?;
    let types = if is_arithmetic { DTypeSet::SIGNED } else { DTypeSet::UNSIGNED };
    let read_as =
        types.iter().find(|each| each.width() == dtype.width() && INTEGER.contains(dtype));
    let loops = per_type!(
        [i8, i16, i32, i64, u8, u16, u32, u64] =>
            binary(|x: T, y: T| x.unbounded_shr(amount(y)))
    );
    let shift = read_as.and_then(loops).ok_or_else(|| invalid!("{dtype} cannot be shifted"))?;
    Ok(Box::new(shift.yielding(dtype)))
}

/// A negative exponent gives the truncated reciprocal.
fn power<T: PrimInt + WrappingMul>(mut base: T, mut exponent: T) -> T {
    let is_odd = |x: T| x & T::one() == T::one();
    if exponent < T::zero() {
        let is_unit = base == T::one() || base == !T::zero();
        return match (is_unit, is_odd(exponent)) {
            (false, _) => T::zero(),
            (true, true) => base,
            (true, false) => T::one(),
        };
    }
    let mut power = T::one();
    while exponent > T::zero() {
        if is_odd(exponent) {
            power = power.wrapping_mul(&base);
        }
        base = base.wrapping_mul(&base);
        exponent = exponent >> 1;
    }
    power
}

/// Values beyond the range give its bound, and NaN gives 0.
fn saturating_cast(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let to: DType = node.attrs.get("Tout")?;
    let within = |low: i32, high: i32| {
        Loop::choose(
            node.attrs.get("T")?,
            &per_type!([f32, f64] => map(move |x: T| (x as i32).clamp(low, high))),
        )
    };
    let wide = |loops: Loops| Loop::choose(node.attrs.get("T")?, loops);
    let cast = match to {
        DType::I2 => within(-2, 1),
        DType::U2 => within(0, 3),
        DType::I4 => within(-8, 7),
        DType::U4 => within(0, 15),
        DType::I8 => within(i8::MIN.into(), i8::MAX.into()),
        DType::U8 => within(0, u8::MAX.into()),
        DType::I16 => within(i16::MIN.into(), i16::MAX.into()),
        DType::U16 => within(0, u16::MAX.into()),
        DType::I32 => within(i32::MIN, i32::MAX),
        DType::U32 => wide(&per_type!([f64] => map(|x: T| x as u32))),
        DType::I64 => wide(&per_type!([f64] => map(|x: T| x as i64))),
        DType::U64 => wide(&per_type!([f64] => map(|x: T| x as u64))),
        _ => Err(invalid!("{to} is no integer type")),
    }?;
    let narrowing = (cast.output != to).then(|| converter(cast.output, to)).transpose()?;
    Ok(Box::new(cast.between(None, narrowing)))
}

/// An integer that compares as the float does in IEEE 754's total order.
fn total_order(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let loops = per_type!(
        [f32] => map(|bits: i32| bits ^ (bits >> 31 & i32::MAX)),
        [f64] => map(|bits: i64| bits ^ (bits >> 63 & i64::MAX)),
    );
    let key = Loop::choose(node.attrs.get("T")?, &loops)?;
    require!(key.output == node.attrs.get("Tout")?, "the keys are of type {}", key.output)?;
    Ok(Box::new(key))
}
