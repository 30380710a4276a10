//! The histogram of a tensor.

use ff_kernels_common::histogram::Histogram;
use ff_proto::summary::Value;
use ff_tensor::{Result, Tensor, require};

use crate::value::{reals, tagged};

pub fn of_histogram(tag: &[u8], values: &Tensor) -> Result<Value> {
    let mut histogram = Histogram::default();
    for value in reals(values)? {
        let fault = if value.is_nan() { "Nan" } else { "Infinity" };
        require!(value.is_finite(), "{fault} in summary histogram for: {}", tag.escape_ascii())?;
        histogram.add(value);
    }
    Ok(Value { histo: histogram.to_proto().into(), ..tagged(tag) })
}
