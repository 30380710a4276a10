//! Describing the value of an output.

use ferroflow::{DType, Tensor};
use serde_json::{Value, json};

use crate::number::{Kind, Number, numbers};
use crate::text::Dims;

const SHOWN_VALUES: usize = 10;
const SHOWN_CHARACTERS: usize = 80;

/// Of the finite elements of a real or integer tensor.
pub struct Statistics {
    min: Number,
    max: Number,
    mean: Number,
    /// The index of the first largest element.
    argmax: Vec<usize>,
}

/// A value with no more digits than its type has: 0.1, not 0.10000000149011612.
pub fn shortest(number: Number, dtype: DType) -> Number {
    let shorten = |value: f64| (value as f32).to_string().parse().unwrap_or(value);
    match number {
        Number::Real(value) if dtype != DType::F64 => Number::Real(shorten(value)),
        Number::Complex(re, im) if dtype == DType::C64 => Number::Complex(shorten(re), shorten(im)),
        exact => exact,
    }
}

fn is_finite(number: &Number) -> bool {
    let (re, im) = number.parts();
    re.is_finite() && im.is_finite()
}

pub fn non_finite_count(tensor: &Tensor) -> usize {
    numbers(tensor).map_or(0, |values| values.filter(|value| !is_finite(value)).count())
}

impl Statistics {
    pub fn of(tensor: &Tensor) -> Option<Statistics> {
        if matches!(Kind::of(tensor.dtype()).ok()?, Kind::Complex(_)) {
            return None;
        }
        let finite = numbers(tensor).ok()?.enumerate().filter(|(_, value)| is_finite(value));
        let (mut position, max) =
            finite.clone().reduce(|best, next| if next.1 > best.1 { next } else { best })?;
        let (_, min) =
            finite.clone().reduce(|best, next| if next.1 < best.1 { next } else { best })?;
        let count = finite.clone().count() as f64;
        let mean = Number::Real(finite.map(|(_, value)| value.parts().0 / count).sum());
        let mut argmax = tensor.shape().to_vec();
        for size in argmax.iter_mut().rev() {
            (position, *size) = (position / *size, position % *size);
        }
        let [min, max, mean] = [min, max, mean].map(|number| shortest(number, tensor.dtype()));
        Some(Statistics { min, max, mean, argmax })
    }

    pub fn to_json(&self) -> Value {
        let [min, max, mean] = [self.min, self.max, self.mean].map(number_json);
        json!({ "min": min, "max": max, "mean": mean, "argmax": self.argmax })
    }
}

/// The first few values and, if there are more, statistics.
pub fn lines(tensor: &Tensor) -> Vec<String> {
    let dtype = tensor.dtype();
    let show_number = |number| match number {
        Number::Integer(value) if dtype == DType::Bool => (value != 0).to_string(),
        _ => shortest(number, dtype).to_string(),
    };
    let shown: Vec<String> = match (tensor.strings(), numbers(tensor)) {
        (Ok(strings), _) => strings.take(SHOWN_VALUES).map(show_string).collect(),
        (_, Ok(values)) => values.take(SHOWN_VALUES).map(show_number).collect(),
        _ => return Vec::new(),
    };
    if shown.len() == tensor.len() {
        return Vec::from_iter((!shown.is_empty()).then(|| shown.join(" ")));
    }
    let mut lines = vec![shown.join(" ") + " ..."];
    if let Some(Statistics { min, max, mean, argmax }) = Statistics::of(tensor) {
        lines.push(format!("min {min}, mean {mean}, max {max} at {}", Dims(&argmax)));
    }
    match non_finite_count(tensor) {
        0 => {}
        count => lines.push(format!("NaN or infinite: {count} of {}", tensor.len())),
    }
    lines
}

fn show_string(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let start: String = text.chars().take(SHOWN_CHARACTERS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// JSON has no NaN or infinity, so those become strings.
pub fn number_json(number: Number) -> Value {
    match number {
        Number::Integer(value) => {
            i64::try_from(value).map_or_else(|_| (value as u64).into(), Value::from)
        }
        Number::Real(value) if value.is_nan() => "NaN".into(),
        Number::Real(f64::INFINITY) => "Infinity".into(),
        Number::Real(f64::NEG_INFINITY) => "-Infinity".into(),
        Number::Real(value) => value.into(),
        Number::Complex(re, im) => {
            [re, im].into_iter().map(Number::Real).map(number_json).collect()
        }
    }
}

/// Every value, in row-major order; null for a type that has no printed form.
pub fn values_json(tensor: &Tensor) -> Value {
    let string_json = |bytes: &[u8]| match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => {
            json!({ "hex": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() })
        }
    };
    match (tensor.strings(), numbers(tensor)) {
        (Ok(strings), _) => strings.map(string_json).collect(),
        (_, Ok(values)) if tensor.dtype() == DType::Bool => {
            values.map(|value| value != Number::Integer(0)).collect()
        }
        (_, Ok(values)) => {
            values.map(|value| number_json(shortest(value, tensor.dtype()))).collect()
        }
        _ => Value::Null,
    }
}
