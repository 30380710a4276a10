//! The elements of a tensor attribute.

use ff_tensor::{DType, Dims, Element, Result, Shape, Tensor, element_count, require};

use crate::Attribute;

/// `data` holds every element, or one that stands for them all.
pub fn decode(dtype: DType, shape: Shape, data: &[u8]) -> Result<Attribute> {
    let count = element_count(&shape)?;
    if dtype == DType::Bool && is_packed(count, data) {
        let mut tensor = Tensor::alloc(dtype, &shape)?;
        for (i, element) in tensor.bytes_mut()?.iter_mut().enumerate() {
            *element = data[i / 8] >> (i % 8) & 1;
        }
        return Ok(Attribute::Tensor(tensor.seal()?));
    }
    let is_one = data.len() == dtype.width();
    if is_one && count > 1 {
        return Ok(Attribute::Splat(copy(dtype, &[], data)?, shape));
    }
    require!(
        is_one || count.checked_mul(dtype.width()) == Some(data.len()),
        "{} bytes do not make a {dtype} tensor of shape {}",
        data.len(),
        Dims(&shape)
    )?;
    Ok(Attribute::Tensor(copy(dtype, &shape, if count == 0 { &[] } else { data })?))
}

/// Booleans are bits, except from some writers that gave each a byte. A lone byte whose bits agree
/// is a splat.
fn is_packed(count: usize, data: &[u8]) -> bool {
    count > 1 && data.len() == count.div_ceil(8) && !matches!(data, [0 | 0xff])
}

fn copy(dtype: DType, shape: &[usize], data: &[u8]) -> Result<Tensor> {
    let mut tensor = Tensor::alloc(dtype, shape)?;
    let bytes = tensor.bytes_mut()?;
    bytes.copy_from_slice(data);
    match dtype {
        DType::Bool => bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0)),
        // As `Cast` leaves them.
        DType::I4 | DType::U4 => bytes.iter_mut().for_each(|byte| *byte &= 15),
        DType::I2 | DType::U2 => bytes.iter_mut().for_each(|byte| *byte &= 3),
        _ => {}
    }
    tensor.seal()
}

/// The elements of an integer or boolean tensor.
pub fn to_ints(tensor: &Tensor) -> Option<Vec<i64>> {
    fn widen<T: Element + Copy>(tensor: &Tensor, to_int: impl Fn(T) -> i64) -> Option<Vec<i64>> {
        Some(tensor.data::<T>().ok()?.iter().copied().map(to_int).collect())
    }
    match tensor.dtype() {
        DType::Bool => Some(tensor.bytes().ok()?.iter().map(|&byte| byte.into()).collect()),
        DType::I2 => widen(tensor, |x: i8| (x << 6 >> 6).into()),
        DType::I4 => widen(tensor, |x: i8| (x << 4 >> 4).into()),
        DType::I8 => widen::<i8>(tensor, i64::from),
        DType::I16 => widen::<i16>(tensor, i64::from),
        DType::I32 => widen::<i32>(tensor, i64::from),
        DType::I64 => widen::<i64>(tensor, i64::from),
        DType::U2 | DType::U4 | DType::U8 => widen::<u8>(tensor, i64::from),
        DType::U16 => widen::<u16>(tensor, i64::from),
        DType::U32 => widen::<u32>(tensor, i64::from),
        DType::U64 => widen(tensor, u64::cast_signed),
        _ => None,
    }
}
