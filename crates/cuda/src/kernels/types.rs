//! The sets of types that kernels take, and their names in C++.

use ff_tensor::{DType, DTypeSet, Result, Tensor, invalid};

pub const NARROW: DTypeSet = DTypeSet::of(&[DType::F16, DType::BF16]);
/// Those that are computed with as `float`.
pub const SINGLE: DTypeSet = NARROW.with(&[DType::F32]);
pub const FLOATS: DTypeSet = SINGLE.with(&[DType::F64]);
pub const NUMBERS: DTypeSet = FLOATS.with(&[DType::I64]);
/// What can be moved as words of up to eight bytes.
pub const MOVABLE: DTypeSet =
    DTypeSet::REAL.with(&[DType::Bool, DType::C64]).without(&[DType::I32]);

pub fn c_type(dtype: DType) -> Result<&'static str> {
    Ok(match dtype {
        DType::F16 => "Half",
        DType::BF16 => "Bfloat16",
        DType::F32 => "float",
        DType::F64 => "double",
        DType::I8 => "signed char",
        DType::I16 => "short",
        DType::I32 => "int",
        DType::I64 => "long long",
        DType::U8 | DType::Bool => "unsigned char",
        DType::U16 => "unsigned short",
        DType::U32 => "unsigned",
        DType::U64 => "unsigned long long",
        _ => return Err(invalid!("the GPU does not compute with {dtype}")),
    })
}

/// The type in which an element is computed with.
pub fn wide_type(dtype: DType) -> Result<&'static str> {
    c_type(if NARROW.contains(dtype) { DType::F32 } else { dtype })
}

/// The tensor as unsigned integers, which move unchanged.
pub fn as_words(tensor: &Tensor) -> Result<Tensor> {
    let width = tensor.dtype().width();
    let is_aligned = !tensor.is_on_device() || tensor.as_ptr().addr().is_multiple_of(width);
    let words = [DType::U8, DType::U16, DType::U32, DType::U64];
    let word = words.into_iter().find(|word| word.width() == width && is_aligned);
    tensor.clone().bitcast(word.ok_or_else(|| invalid!("misfit elements"))?, tensor.shape())
}
