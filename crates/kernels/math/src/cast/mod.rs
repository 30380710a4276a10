//! Conversion between dtypes. Only five types convert to all others; the rest go through one of
//! them.

mod float8;

use bytemuck::cast_slice_mut;
use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::number::Plain;
use ff_kernels_common::widening::wider;
use ff_pool::ThreadPool;
use ff_tensor::{Complex32, Complex64, DType, DTypeSet, Result, Tensor, bf16, status};

use crate::dtypes::per_type;
use crate::elementwise::{Loop, map, predicate};

pub const KERNELS: &[KernelDef] = &[KernelDef::new("Cast", cast_shape, build)];

const MINIFLOAT: DTypeSet = DTypeSet::MINIFLOAT;
const SUB_BYTE: DTypeSet = DTypeSet::SUB_BYTE;

fn cast_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(0).clone())?;
    let Some(elements) = c.fact(0).partial_elements() else { return Ok(()) };
    let dtype = c.attrs.get("DstT")?;
    c.set_elements(
        0,
        elements.into_iter().map(|element| Some(wrap_index(element?, dtype))).collect(),
    )
}

/// What becomes of `value` in an int32 or int64 tensor.
pub fn wrap_index(value: i64, dtype: DType) -> i64 {
    if dtype == DType::I32 { i64::from(value as i32) } else { value }
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let from: DType = node.attrs.get("SrcT")?;
    let to: DType = node.attrs.get("DstT")?;
    if from == to {
        return kernel(|cx| {
            let x = cx.take_input(0);
            cx.set_output(0, x)
        });
    }
    let bits = mantissa_bits(to).filter(|&bits| Some(bits) < mantissa_bits(from));
    Ok(Box::new(match bits {
        Some(bits) if node.attrs.get("Truncate")? => truncating_converter(from, to, bits)?,
        _ => converter(from, to)?,
    }))
}

fn mantissa_bits(dtype: DType) -> Option<u32> {
    match dtype {
        DType::F64 | DType::C128 => Some(52),
        DType::F32 | DType::C64 => Some(23),
        DType::F16 => Some(10),
        DType::BF16 => Some(7),
        DType::F8E4M3Fn | DType::F8E4M3Fnuz | DType::F8E4M3B11Fnuz => Some(3),
        DType::F8E5M2 | DType::F8E5M2Fnuz => Some(2),
        DType::F4E2M1Fn => Some(1),
        _ => None,
    }
}

/// Rounds towards zero, by clearing all but `bits` bits of the mantissa beforehand.
fn truncating_converter(from: DType, to: DType, bits: u32) -> Result<Loop> {
    let truncate = move |x: f64| {
        if x.is_nan() { x } else { f64::from_bits(x.to_bits() & (u64::MAX << (52 - bits))) }
    };
    let cleared = match from {
        DType::C128 => map(move |z: Complex64| Complex64::new(truncate(z.re), truncate(z.im))),
        _ => map(truncate).after(converter(from, DType::F64)?),
    };
    let rounding = converter(cleared.output, to)?;
    Ok(cleared.then(rounding))
}

/// The tensor in another dtype, or itself if it has that one.
#[inline]
pub fn convert(tensor: Tensor, dtype: DType, pool: &ThreadPool) -> Result<Tensor> {
    if tensor.dtype() == dtype {
        Ok(tensor)
    } else {
        converter(tensor.dtype(), dtype)?.apply(&mut [tensor], pool)
    }
}

pub fn converter(from: DType, to: DType) -> Result<Loop> {
    let ordinary = DTypeSet::NUMBER.union(DTypeSet::QUANTIZED).with(&[DType::Bool]);
    let families = [ordinary, DTypeSet::FLOAT.union(MINIFLOAT), DTypeSet::INTEGER.union(SUB_BYTE)];
    let is_supported = families.iter().any(|family| family.contains(from) && family.contains(to));
    let route = if is_supported { route(from, to) } else { None };
    Ok(route
        .ok_or_else(|| status!(Unimplemented, "Cast {from} to {to} is not supported"))?
        .yielding(to))
}

fn route(from: DType, to: DType) -> Option<Loop> {
    if let Some(step) = direct(from, to) {
        return Some(step);
    }
    let hub = |dtype| match dtype {
        _ if MINIFLOAT.contains(dtype) => DType::F64,
        DType::C128 => DType::F64,
        DType::C64 => DType::F32,
        DType::F32 | DType::I32 => dtype,
        _ => wider(dtype).unwrap_or(dtype),
    };
    if hub(from) == from {
        Some(direct(from, hub(to))?.then(direct(hub(to), to)?))
    } else {
        Some(direct(from, hub(from))?.then(route(hub(from), to)?))
    }
}

/// As x86 does it: NaN and values out of range give the lowest integer.
macro_rules! float_to_int {
    ($x:expr, $float:ty => $int:ty) => {
        if $x.abs() < <$int>::MAX as $float + 1.0 { $x as $int } else { <$int>::MIN }
    };
}

fn f64_to_i32(x: f64) -> i32 {
    float_to_int!(x, f64 => i32)
}

/// Works on the bits, because the compiler does not vectorise `as`.
#[inline(always)]
fn f32_to_i32(x: f32) -> i32 {
    const EXPONENT_OF_2_TO_31: u32 = 158;
    let exponent = x.to_bits() >> 23 & 0xff;
    let shift = EXPONENT_OF_2_TO_31.saturating_sub(exponent);
    let magnitude = (x.to_bits() << 8 | 1 << 31).unbounded_shr(shift) as i32;
    match shift {
        0 => i32::MIN,
        _ if x.is_sign_negative() => -magnitude,
        _ => magnitude,
    }
}

macro_rules! from_integer {
    ($type:ty) => {
        per_type!([f32, f64, i8, i16, i32, i64, u8, u16, u32, u64] => map(|x: $type| x as T))
    };
}

macro_rules! from_float {
    ($type:ty, $to_i32:expr) => {
        per_type!(
            [f32, f64] => map(|x: $type| x as T),
            [i8, i16, i32, u8, u16] => map(|x: $type| $to_i32(x) as T),
            [i64, u32] => map(|x: $type| float_to_int!(x, $type => i64) as T),
            [u64] => map(|x: $type| {
                if x >= 0.0 { x as u64 } else { float_to_int!(x, $type => i64) as u64 }
            }),
        )
    };
}

fn direct(from: DType, to: DType) -> Option<Loop> {
    use DType::*;
    let canonical =
        |dtype: DType| if DTypeSet::QUANTIZED.contains(dtype) { dtype.storage() } else { dtype };
    match (canonical(from), canonical(to)) {
        (F16, F32) => Some(slices(ff_simd::widen_halves)),
        (F32, F16) => Some(slices(ff_simd::narrow_to_halves)),
        (BF16, F32) => Some(map(|bits: u16| f32::from_bits(u32::from(bits) << 16))),
        (F32, BF16) => Some(map(bf16::from_f32)),
        (C64, F32) => Some(map(|z: Complex32| z.re)),
        (C128, F64) => Some(map(|z: Complex64| z.re)),
        (F32, C64) => Some(map(|x: f32| Complex32::from(x))),
        (F64, C128) => Some(map(|x: f64| Complex64::from(x))),
        (C64, C128) => Some(map(|z: Complex32| Complex64::new(z.re.into(), z.im.into()))),
        (C128, C64) => Some(map(|z: Complex64| Complex32::new(z.re as f32, z.im as f32))),
        (C128, C128) => Some(map(|z: Complex64| z)),
        (F4E2M1Fn, F64) => Some(map(float8::decode_float4)),
        (F64, F4E2M1Fn) => Some(map(float8::encode_float4)),
        (_, F64) if MINIFLOAT.contains(from) => {
            Some(map(move |code| float8::Format::of(from).decode(code)))
        }
        (F64, _) if MINIFLOAT.contains(to) => Some(map(move |x| float8::Format::of(to).encode(x))),
        (I4, I32) => Some(map(|x: i8| i32::from(x << 4 >> 4))),
        (U4, I32) => Some(map(|x: u8| i32::from(x & 15))),
        (I32, I4 | U4) => Some(map(|x: i32| x as u8 & 15)),
        (I2, I32) => Some(map(|x: i8| i32::from(x << 6 >> 6))),
        (U2, I32) => Some(map(|x: u8| i32::from(x & 3))),
        (I32, I2 | U2) => Some(map(|x: i32| x as u8 & 3)),
        _ if MINIFLOAT.union(SUB_BYTE).contains(to) => None,
        (Bool, I32) => Some(map(|x: u8| i32::from(x != 0))),
        (Bool, F32) => Some(map(|x: u8| f32::from(x != 0))),
        (U8, F32) => Some(map(|x: u8| f32::from(x))),
        (I8 | I16 | U8 | U16, I32) => {
            per_type!([i8, i16, u8, u16] => map(|x: T| i32::from(x)))(from)
        }
        (U32, I64) => Some(map(|x: u32| i64::from(x))),
        (_, Bool) => {
            per_type!([f32, f64, i32, i64, u64] => predicate(|x: T| x != T::default()))(from)
        }
        (I32, _) => from_integer!(i32)(to),
        (I64, _) => from_integer!(i64)(to),
        (U64, _) => from_integer!(u64)(to),
        (F32, _) => from_float!(f32, f32_to_i32)(to),
        (F64, _) => from_float!(f64, f64_to_i32)(to),
        _ => None,
    }
}

fn slices<T: Plain, U: Plain>(convert: fn(&[T], &mut [U])) -> Loop {
    Loop::new(U::DTYPE, move |operands, out| {
        convert(operands[0].elements(), cast_slice_mut(out));
        Ok(())
    })
}
