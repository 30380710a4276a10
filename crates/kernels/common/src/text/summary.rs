//! Abridged text for the values of a tensor.

use ff_tensor::{Bool, DType, Dims, Object, Result, TString, Tensor, bf16, f16, match_dtype};

use super::Text;
use super::printf::format_exactly;

/// One element as text. Types without a spelling are `?`.
pub fn format_element(tensor: &Tensor, index: usize) -> Result<String> {
    Ok(match tensor.dtype() {
        DType::F16 | DType::BF16 | DType::F32 | DType::F64 => {
            format_exactly(float_at(tensor, index)?, tensor.dtype() != DType::F64)
        }
        DType::Bool => u8::from(tensor.data::<Bool>()?[index].get()).to_string(),
        DType::String => escaped(&tensor.data::<TString>()?[index]),
        DType::Variant => describe_variant(&tensor.data()?[index]),
        _ => integer_at(tensor, index).map_or_else(|_| "?".into(), |value| value.to_string()),
    })
}

/// As in `Variant<type: int value: 1>`. The tensors that it holds appear as types and shapes.
fn describe_variant(variant: &Object) -> String {
    let Ok(encoded) = variant.encoded() else { return "Variant<type: ? value: ?>".into() };
    let name = &encoded.type_name[..];
    let value = match (name, &encoded.metadata[..]) {
        ("", _) => "[empty]".into(),
        ("tensorflow::TensorList", _) => "TensorList".into(),
        ("tensorflow::TensorMap", _) => "TensorMap".into(),
        ("tensorflow::data::Optional", [0]) => "OptionalVariant<None>".into(),
        ("bool", &[byte]) => byte.to_string(),
        ("int", &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]).to_string(),
        ("float", &[a, b, c, d]) => format_exactly(f32::from_le_bytes([a, b, c, d]).into(), true),
        ("double", &[a, b, c, d, e, f, g, h]) => {
            format_exactly(f64::from_le_bytes([a, b, c, d, e, f, g, h]), false)
        }
        _ => {
            let outline = |each: &Tensor| format!("{}{}", each.dtype(), Dims(each.shape()));
            format!("({})", encoded.tensors.iter().map(outline).collect::<Vec<_>>().join(", "))
        }
    };
    format!("Variant<type: {name} value: {value}>")
}

pub fn float_at(tensor: &Tensor, index: usize) -> Result<f64> {
    if tensor.dtype() == DType::F64 {
        return Ok(tensor.data()?[index]);
    }
    match_dtype!(tensor.dtype(), [f16, bf16, f32], T => {
        tensor.data::<T>().map(|data| f64::from(data[index]))
    })
}

pub fn integer_at(tensor: &Tensor, index: usize) -> Result<i128> {
    match_dtype!(tensor.dtype(), [i8, i16, i32, i64, u8, u16, u32, u64], T => {
        tensor.data::<T>().map(|data| data[index].into())
    })
}

/// With C's escapes for quotes and control characters. UTF-8 is kept.
fn escaped(bytes: &[u8]) -> String {
    let mut text = Vec::new();
    for &byte in bytes {
        match byte {
            b'\t' | b'\n' | b'\r' | b' '..=b'~' => text.extend(byte.escape_ascii()),
            0x80.. => text.push(byte),
            _ => text.extend(format!("\\{byte:03o}").bytes()),
        }
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// The first `limit` elements on one line, as in `[1 2][3...]...`.
pub fn summarize_start(tensor: &Tensor, limit: usize) -> Result<String> {
    let shown = limit.min(tensor.len());
    let shape = tensor.shape();
    // The elements in one slice of each axis but the first. Each slice has brackets.
    let spans: Vec<usize> = (1..shape.len()).map(|axis| shape[axis..].iter().product()).collect();
    let boundaries =
        |index: usize| spans.iter().filter(|&&span| index.is_multiple_of(span)).count();
    let mut text = Text::default();
    for index in 0..shown {
        let opened = boundaries(index);
        text.push(if opened == 0 && index > 0 { " ".into() } else { "[".repeat(opened) })?;
        text.push(format_element(tensor, index)?)?;
        let is_last = index + 1 == shown;
        if is_last && !spans.is_empty() && boundaries(shown) == 0 {
            text.push("...")?;
        }
        text.push("]".repeat(if is_last { spans.len() } else { boundaries(index + 1) }))?;
    }
    if shown < tensor.len() {
        text.push("...")?;
    }
    Ok(String::from_utf8_lossy(text.as_bytes()).into_owned())
}
