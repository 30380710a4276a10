//! How two results differ.

use ferroflow::{DType, Result, Tensor};
use serde_json::{Value, json};

use crate::number::{Number, numbers};
use crate::text::{Dims, dtype_name};

#[derive(Default)]
pub struct Difference {
    /// The other's type and shape, if they are not ours.
    mismatch: Option<String>,
    /// How many elements are unequal. NaN equals NaN.
    unequal: usize,
    /// Infinite where only one side is finite. None for strings.
    largest: Option<f64>,
    /// The other's greatest finite magnitude.
    scale: f64,
    /// The root mean square of the differences, over that of the other's finite values.
    relative: f64,
}

pub fn type_and_shape(tensor: &Tensor) -> String {
    format!("{} {}", dtype_name(tensor.dtype()), Dims(tensor.shape()))
}

fn distance(ours: Number, theirs: Number) -> f64 {
    let apart = |a: f64, b: f64| match a - b {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    match (ours, theirs) {
        (Number::Integer(a), Number::Integer(b)) => a.abs_diff(b) as f64,
        _ => apart(ours.parts().0, theirs.parts().0).hypot(apart(ours.parts().1, theirs.parts().1)),
    }
}

impl Difference {
    pub fn between(ours: &Tensor, theirs: &Tensor) -> Result<Difference> {
        let mut difference = Difference::default();
        if (ours.dtype(), ours.shape()) != (theirs.dtype(), theirs.shape()) {
            difference.mismatch = Some(type_and_shape(theirs));
        } else if ours.dtype() == DType::String {
            let pairs = ours.strings()?.zip(theirs.strings()?);
            difference.unequal = pairs.filter(|(a, b)| a != b).count();
        } else {
            let mut largest = 0.0f64;
            let [mut errors, mut values] = [0.0f64; 2];
            for (a, b) in numbers(ours)?.zip(numbers(theirs)?) {
                let gap = distance(a, b);
                let magnitude = distance(b, Number::Real(0.0));
                difference.unequal += usize::from(gap > 0.0);
                largest = largest.max(gap);
                errors = errors.hypot(gap);
                if magnitude.is_finite() {
                    values = values.hypot(magnitude);
                    difference.scale = difference.scale.max(magnitude);
                }
            }
            difference.largest = Some(largest);
            difference.relative = if errors == 0.0 { 0.0 } else { errors / values };
        }
        Ok(difference)
    }

    pub fn describe(&self) -> String {
        let Difference { mismatch, unequal, largest, scale, relative } = self;
        match (mismatch, unequal, largest) {
            (Some(theirs), ..) => format!("the other gives {theirs}"),
            (_, 0, _) => "identical".into(),
            (.., None) => format!("{unequal} differ"),
            (.., Some(largest)) => {
                format!(
                    "{unequal} differ, by at most {largest:.2e} in values up to {scale:.2e}; \
                     relative RMS error {relative:.1e}"
                )
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let number = |value: f64| if value.is_finite() { json!(value) } else { json!("Infinity") };
        json!({
            "mismatch": self.mismatch,
            "unequal": self.mismatch.is_none().then_some(self.unequal),
            "largest_difference": self.largest.map(number),
            "relative_rms_error": self.largest.map(|_| number(self.relative)),
            "largest_magnitude": self.largest.map(|_| self.scale),
        })
    }
}
