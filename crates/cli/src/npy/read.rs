use ferroflow::{DType, Result, Tensor};
use npyz::{Endianness, Order, TypeChar, TypeStr};

use super::TYPE_CODES;
use super::header::{self, STRUCTURED};
use crate::error::{invalid, require};
use crate::text::Dims;

/// Reads an array of numbers or strings, in either order and either endianness.
pub fn parse(file: &[u8]) -> Result<Tensor> {
    let (header, data) = header::parse(file)?;
    let npyz::DType::Plain(element) = header.dtype() else { return Err(invalid!("{STRUCTURED}")) };
    let dtype = dtype_of(&element)?;
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let len = Tensor::element_count(&shape)?;
    let width = element.num_bytes().unwrap_or_default();
    let needed = len.saturating_mul(width);
    require!(
        needed <= data.len(),
        "it is cut short: {} of {needed} bytes of data are there",
        data.len()
    )?;
    require!(
        needed == data.len(),
        "it has more data than its one array of shape {}",
        Dims(&shape)
    )?;

    let is_big_endian = element.endianness() == Endianness::Big;
    let stored = (0..len).map(|index| {
        let position =
            if header.order() == Order::Fortran { column_major(index, &shape) } else { index };
        &data[position * width..][..width]
    });
    let mut tensor = Tensor::zeros(dtype, &shape)?;
    if dtype == DType::String {
        for (index, bytes) in stored.enumerate() {
            tensor.set_string(index, &string(bytes, element.type_char(), is_big_endian)?)?;
        }
    } else {
        let out = tensor.as_mut_bytes()?;
        out.chunks_mut(width).zip(stored).for_each(|(out, bytes)| out.copy_from_slice(bytes));
        if is_big_endian {
            let parts = if element.type_char() == TypeChar::Complex { 2 } else { 1 };
            out.chunks_mut(width / parts).for_each(<[u8]>::reverse);
        }
    }
    Ok(tensor)
}

fn dtype_of(element: &TypeStr) -> Result<DType> {
    let code = format!("{}{}", element.type_char().to_str(), element.size_field());
    match element.type_char() {
        TypeChar::ByteStr | TypeChar::UnicodeStr | TypeChar::RawData => Ok(DType::String),
        TypeChar::Object => Err(invalid!(
            "it holds pickled Python objects: save array.astype(str) or another plain type"
        )),
        _ => (TYPE_CODES.iter().find(|(_, own)| *own == code).map(|&(dtype, _)| dtype))
            .ok_or_else(|| invalid!("TensorFlow has no type like NumPy's '{element}'")),
    }
}

/// Where Fortran order puts the element that C order has at `index`.
fn column_major(mut index: usize, shape: &[usize]) -> usize {
    shape.iter().rev().fold(0, |position, &size| {
        let coordinate = index % size;
        index /= size;
        position * size + coordinate
    })
}

/// NumPy pads text and bytes with NULs. Raw (void) elements are taken whole.
fn string(bytes: &[u8], kind: TypeChar, is_big_endian: bool) -> Result<Vec<u8>> {
    match kind {
        TypeChar::UnicodeStr => {
            let decode = if is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            let text: Option<String> =
                bytes.as_chunks().0.iter().map(|&unit| char::from_u32(decode(unit))).collect();
            Ok(text
                .ok_or_else(|| invalid!("it holds invalid Unicode"))?
                .trim_end_matches('\0')
                .into())
        }
        TypeChar::ByteStr => {
            Ok(bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)].into())
        }
        _ => Ok(bytes.into()),
    }
}
