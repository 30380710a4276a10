//! One element of any numeric type, for converting inputs and describing outputs.

use std::fmt;

use ferroflow::{DType, Result, Tensor, bf16, f16};

use crate::error::{error, invalid};
use crate::text::dtype_name;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    /// Also a boolean, as 0 or 1.
    Integer(i128),
    Real(f64),
    Complex(f64, f64),
}

/// How the elements of a type are laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Real,
    /// Two values of this type.
    Complex(DType),
}

impl Kind {
    pub fn of(dtype: DType) -> Result<Kind> {
        use DType::*;
        Ok(match dtype {
            Bool => Kind::Bool,
            I8 | I16 | I32 | I64 | QI8 | QI16 | QI32 => Kind::Signed,
            U8 | U16 | U32 | U64 | QU8 | QU16 => Kind::Unsigned,
            F16 | BF16 | F32 | F64 => Kind::Real,
            C64 => Kind::Complex(F32),
            C128 => Kind::Complex(F64),
            _ => {
                return Err(error!(
                    Unimplemented,
                    "{} tensors have no form in NumPy",
                    dtype_name(dtype)
                ));
            }
        })
    }
}

/// The bytes in an element of a numeric type.
fn width(dtype: DType) -> usize {
    dtype.size().unwrap_or_default()
}

fn read_bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn read_real(dtype: DType, bytes: &[u8]) -> f64 {
    let bits = read_bits(bytes);
    match dtype {
        DType::F16 => f16::from_bits(bits as u16).into(),
        DType::BF16 => bf16::from_bits(bits as u16).into(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to the nearest value of the type. None if that makes a finite value infinite.
fn write_real(value: f64, dtype: DType, out: &mut [u8]) -> Option<()> {
    match dtype {
        DType::F16 => out.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
        DType::BF16 => out.copy_from_slice(&bf16::from_f64(value).to_le_bytes()),
        DType::F32 => out.copy_from_slice(&(value as f32).to_le_bytes()),
        _ => out.copy_from_slice(&value.to_le_bytes()),
    }
    (read_real(dtype, out).is_finite() == value.is_finite()).then_some(())
}

/// The elements of a numeric tensor.
pub fn numbers(tensor: &Tensor) -> Result<impl Iterator<Item = Number> + Clone> {
    let dtype = tensor.dtype();
    let kind = Kind::of(dtype)?;
    let unused_bits = 64usize.saturating_sub(8 * width(dtype));
    Ok(tensor.as_bytes()?.chunks(width(dtype)).map(move |bytes| match kind {
        Kind::Bool => Number::Integer((bytes[0] != 0).into()),
        Kind::Signed => {
            Number::Integer((((read_bits(bytes) << unused_bits) as i64) >> unused_bits).into())
        }
        Kind::Unsigned => Number::Integer(read_bits(bytes).into()),
        Kind::Real => Number::Real(read_real(dtype, bytes)),
        Kind::Complex(part) => {
            let (re, im) = bytes.split_at(width(part));
            Number::Complex(read_real(part, re), read_real(part, im))
        }
    }))
}

impl Number {
    pub fn parts(self) -> (f64, f64) {
        match self {
            Number::Integer(value) => (value as f64, 0.0),
            Number::Real(value) => (value, 0.0),
            Number::Complex(re, im) => (re, im),
        }
    }

    fn whole(self) -> Option<i128> {
        match (self, self.parts()) {
            (Number::Integer(value), _) => Some(value),
            (_, (re, im)) => (im == 0.0 && re.fract() == 0.0).then_some(re as i128),
        }
    }

    /// None if the type cannot hold the value, other than by rounding to a float.
    fn write(self, dtype: DType, kind: Kind, out: &mut [u8]) -> Option<()> {
        let bits = 8 * out.len();
        let (re, im) = self.parts();
        let range = match kind {
            Kind::Bool => 0..2,
            Kind::Signed => -(1 << (bits - 1))..1 << (bits - 1),
            Kind::Unsigned => 0..1 << bits,
            Kind::Real => return write_real(re, dtype, out).filter(|()| im == 0.0),
            Kind::Complex(part) => {
                let (first, second) = out.split_at_mut(width(part));
                return write_real(re, part, first).and(write_real(im, part, second));
            }
        };
        let value = self.whole().filter(|value| range.contains(value))?;
        out.copy_from_slice(&value.to_le_bytes()[..bits / 8]);
        Some(())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Integer(value) => write!(f, "{value}"),
            Number::Real(value) => write!(f, "{value:?}"),
            Number::Complex(re, im) => write!(f, "{re:?}{im:+?}j"),
        }
    }
}

/// The same values as another type. Floats are rounded; any other change of value is an error.
pub fn convert(tensor: Tensor, dtype: DType) -> Result<Tensor> {
    if tensor.dtype() == dtype {
        return Ok(tensor);
    }
    let own = dtype_name(tensor.dtype());
    let (Ok(_), Ok(values)) = (Kind::of(dtype), numbers(&tensor)) else {
        return Err(invalid!("it holds {own}, but the model takes {}", dtype_name(dtype)));
    };
    collect(dtype, tensor.shape(), values.map(Ok))
}

/// A tensor of `values`, which are rounded if it is of floats, and must otherwise fit exactly.
pub fn collect(
    dtype: DType,
    shape: &[usize],
    values: impl Iterator<Item = Result<Number>>,
) -> Result<Tensor> {
    let (kind, name) = (Kind::of(dtype)?, dtype_name(dtype));
    let mut tensor = Tensor::zeros(dtype, shape)?;
    let elements = tensor.as_mut_bytes()?.chunks_mut(width(dtype));
    for (index, (out, value)) in elements.zip(values).enumerate() {
        let value = value?;
        value.write(dtype, kind, out).ok_or_else(|| {
            invalid!("the model takes {name}, which cannot hold {value} (element {index})")
        })?;
    }
    Ok(tensor)
}
