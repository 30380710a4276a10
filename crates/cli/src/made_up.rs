//! Inputs for a call that is only timed.

use ferroflow::{Code, DType, Error, Result, Tensor, TensorSpec};

use crate::call::{Feed, names};
use crate::error::invalid;
use crate::number::convert;

pub fn feed(port: TensorSpec) -> Result<Feed> {
    let value = value(&port).map_err(|error| error.context(format!("input '{}'", port.name)))?;
    let note = (port.dtype == DType::String)
        .then(|| format!("empty strings; to time real ones, give --input {}=FILE", port.name));
    Ok(Feed { port, value, converted_from: None, note, is_made_up: true })
}

/// Floats in [0, 1); and ones for whole numbers, which suit both token ids and masks.
fn value(port: &TensorSpec) -> Result<Tensor> {
    let dims = port.shape.dims().ok_or_else(|| {
        invalid!("its rank is open: give --input {0}=VALUE, or --shape {0}=N,...", port.name)
    })?;
    let shape: Vec<usize> = dims.iter().map(|size| size.unwrap_or(1)).collect();
    if port.dtype == DType::String {
        return Tensor::zeros(DType::String, &shape);
    }
    let mut values = Tensor::zeros(DType::F32, &shape)?;
    let is_float = port.dtype.is_float();
    for (index, value) in values.as_mut_slice::<f32>()?.iter_mut().enumerate() {
        // Multiples of the golden ratio spread evenly, in no order.
        *value = if is_float { (index as f64 * 0.618_033_988_749_895).fract() as f32 } else { 1.0 };
    }
    convert(values, port.dtype)
}

/// Says what to pass, if a run may have failed because of a value that was made up.
pub fn advise(error: Error, feeds: &[Feed]) -> Error {
    let ports = || feeds.iter().filter(|feed| feed.is_made_up).map(|feed| &feed.port);
    let strings: Vec<_> = ports().filter(|port| port.dtype == DType::String).collect();
    let options: Vec<_> =
        strings.iter().map(|port| format!("--input {}=FILE", port.name)).collect();
    let advice = match error.code() {
        Code::Unimplemented | Code::ResourceExhausted | Code::Internal => return error,
        _ if !strings.is_empty() => format!(
            "the model takes bytes or text, which cannot be made up. Pass {}, where FILE is what \
             it expects: an image, a sound or a serialised record, or a .txt file of lines. On \
             empty strings it failed with",
            options.join(" ")
        ),
        _ if ports().next().is_some() => format!(
            "give --input or --shape for {}, since on made-up values the model failed with",
            names(ports())
        ),
        _ => return error,
    };
    error.context(advice)
}
