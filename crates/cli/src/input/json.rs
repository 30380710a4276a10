//! Nested lists in JSON. Numbers are read from their digits, so that all 64 bits are kept.

use std::collections::BTreeMap;

use ferroflow::{DType, Result, Tensor};
use serde_json::value::RawValue;

use crate::error::{invalid, require};
use crate::number::{Kind, Number, collect};
use crate::text::{Dims, dtype_name};

/// NumPy's own limit.
const MAX_RANK: usize = 64;

/// Valid JSON, with quotes around the words that Python writes, such as `NaN` and `True`.
pub fn standardise(text: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        let len = match first {
            '"' => string_len(rest),
            _ if is_in_word(first) => rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(len);
        match token {
            "NaN" | "Infinity" | "-Infinity" | "nan" | "inf" | "-inf" | "True" | "False" => {
                out.extend(["\"", token, "\""]);
            }
            _ => out.push_str(token),
        }
    }
    serde_json::from_str::<&RawValue>(&out).map_err(|error| invalid!("it is not JSON: {error}"))?;
    Ok(out)
}

/// Of the string that `text` opens, with its quotes.
fn string_len(text: &str) -> usize {
    let mut is_escaped = false;
    let closes = |byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    };
    text.bytes().skip(1).position(closes).map_or(text.len(), |at| at + 2)
}

/// The names and values of an object, unless it stands for one string.
pub fn fields(text: &str) -> Option<Vec<(String, String)>> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    let fields = fields.into_iter().map(|(name, value)| (name, value.get().into()));
    hex_string(text).is_none().then(|| fields.collect())
}

/// A number or a boolean, in any spelling.
pub fn number(word: &str) -> Option<Number> {
    let boolean = ["false", "true"].iter().position(|name| name.eq_ignore_ascii_case(word));
    let integer = boolean.map(|value| value as i128).or_else(|| word.parse().ok());
    // Digits that overflow are no way to write infinity.
    let is_meant = |value: &f64| value.is_finite() || !word.contains(|c: char| c.is_ascii_digit());
    integer.map(Number::Integer).or_else(|| word.parse().ok().filter(is_meant).map(Number::Real))
}

/// `{"hex": "ff00"}`, as outputs have it.
fn hex_string(text: &str) -> Option<Vec<u8>> {
    let fields: BTreeMap<String, String> = serde_json::from_str(text).ok()?;
    let digits = fields.get("hex").filter(|_| fields.len() == 1)?.as_bytes();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    digits
        .chunks(2)
        .map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8))
        .collect()
}

/// The shape of nested lists, and the text of each element.
fn flatten(text: &str) -> Result<(Vec<usize>, Vec<&str>)> {
    let (mut shape, mut items) = (Vec::new(), vec![text.trim()]);
    while items.iter().any(|item| item.starts_with('[')) {
        require!(shape.len() < MAX_RANK, "its lists are nested over {MAX_RANK} deep")?;
        let (mut inner, mut size) = (Vec::new(), None);
        for (index, item) in items.iter().enumerate() {
            let list: Vec<&RawValue> = serde_json::from_str(item)
                .map_err(|_| invalid!("it has both lists and values at depth {}", shape.len()))?;
            let first = *size.get_or_insert(list.len());
            require!(
                list.len() == first,
                "its lists must be of one length, but at depth {} list 0 has {first} items and \
                 list {index} has {}",
                shape.len(),
                list.len()
            )?;
            inner.extend(list.into_iter().map(RawValue::get));
        }
        shape.extend(size);
        items = inner;
    }
    Ok((shape, items))
}

pub fn tensor(text: &str, dtype: DType) -> Result<Tensor> {
    let (shape, items) = flatten(text)?;
    let unfit = |index: usize| {
        let start: String = items[index].chars().take(40).collect();
        invalid!("the model takes {}, but element {index} is {start}", dtype_name(dtype))
    };
    if dtype == DType::String {
        let mut tensor = Tensor::zeros(dtype, &shape)?;
        for (index, item) in items.iter().enumerate() {
            let text = serde_json::from_str(item).ok().map(String::into_bytes);
            let bytes = text.or_else(|| hex_string(item)).ok_or_else(|| unfit(index))?;
            tensor.set_string(index, &bytes)?;
        }
        return Ok(tensor);
    }
    let read = |index: usize| number(items[index].trim_matches('"')).ok_or_else(|| unfit(index));
    if !matches!(Kind::of(dtype)?, Kind::Complex(_)) {
        return collect(dtype, &shape, (0..items.len()).map(read));
    }
    let Some((2, outer)) = shape.split_last() else {
        let shape = Dims(&shape);
        return Err(invalid!("a complex value is [real, imaginary], but the shape is {shape}"));
    };
    let pair = |at| Ok(Number::Complex(read(at)?.parts().0, read(at + 1)?.parts().0));
    collect(dtype, outer, (0..items.len()).step_by(2).map(pair))
}
