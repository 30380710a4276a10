//! The QuantizeAndDequantize ops, which round floats to multiples of a step.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, kernel, shapes};
use ff_tensor::{DType, DTypeSet, Dims, Element, Result, Tensor, match_dtype, require, try_vec};
use num_traits::{AsPrimitive, Float};

use crate::channels::{Channels, confine, extremes};
use crate::fake::{gradient_shape, require_like_input};

const TYPES: &[(&str, DTypeSet)] = &[("T", DTypeSet::of(&[DType::F32, DType::F64]))];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("QuantizeAndDequantize", shapes::unchanged, build).only(TYPES),
    KernelDef::new("QuantizeAndDequantizeV2", shapes::unchanged, build).only(TYPES),
    KernelDef::new("QuantizeAndDequantizeV3", shapes::unchanged, build).only(TYPES),
    KernelDef::new("QuantizeAndDequantizeV4", shapes::unchanged, build).only(TYPES),
    KernelDef::new("QuantizeAndDequantizeV4Grad", gradient_shape, build_gradient).only(TYPES),
];

struct Settings {
    is_signed: bool,
    is_narrow: bool,
    is_range_given: bool,
    rounds_up: bool,
    axis: i64,
    /// Unless an input gives them.
    bits: Option<i64>,
    /// The same.
    range: Option<(f32, f32)>,
}

/// The ranges of the channels, from an input and the next.
fn given_ranges<T: Element + Copy>(
    cx: &KernelCtx,
    input: usize,
    axis: i64,
    count: usize,
) -> Result<Vec<[T; 2]>> {
    let ends = &cx.inputs()[input..][..2];
    let shape = if axis == -1 { &[][..] } else { &[count] };
    for end in ends {
        require!(
            end.shape() == shape,
            "input_min and input_max must have shape {}, not {}",
            Dims(shape),
            Dims(end.shape())
        )?;
    }
    Ok(ends[0].data()?.iter().zip(ends[1].data()?).map(|(&min, &max)| [min, max]).collect())
}

impl Settings {
    fn from_attrs(attrs: &Attrs) -> Result<Settings> {
        Ok(Settings {
            is_signed: attrs.get("signed_input")?,
            is_narrow: attrs.optional("narrow_range")? == Some(true),
            is_range_given: attrs.get("range_given")?,
            rounds_up: attrs.optional("round_mode")? == Some("HALF_UP"),
            axis: attrs.optional("axis")?.unwrap_or(-1),
            bits: attrs.optional("num_bits")?,
            range: attrs.optional("input_min")?.zip(attrs.optional("input_max")?),
        })
    }

    /// The lowest and the highest level.
    fn levels(&self, cx: &KernelCtx) -> Result<[f64; 2]> {
        let bits = match self.bits {
            Some(bits) => bits,
            None => {
                let shape = Dims(cx.input(3).shape());
                require!(
                    shape.0.is_empty(),
                    "The `num_bits` tensor should be a scalar. Got {shape}"
                )?;
                cx.input(3).to_index()?
            }
        };
        let most = if self.is_signed { 61 } else { 62 };
        require!((1..=most).contains(&bits), "num_bits must be from 1 to {most}, got {bits}")?;
        let half = 1i64 << (bits - 1);
        let levels = if self.is_signed {
            [i64::from(self.is_narrow) - half, half - 1]
        } else {
            [0, 2 * half - 1]
        };
        Ok(levels.map(|level| level as f64))
    }

    fn round<T: Element + Float + std::fmt::Display>(
        &self,
        cx: &KernelCtx,
        to_even: impl Fn(T) -> T + Sync,
    ) -> Result<Tensor>
    where
        f64: AsPrimitive<T>,
    {
        let x = cx.input(0);
        let [lowest, highest]: [T; 2] = self.levels(cx)?.map(|level| level.as_());
        let channels = Channels::along(x.shape(), self.axis)?;
        let unbounded = [T::neg_infinity(), T::infinity()];
        let mut ranges = match self.range {
            _ if !self.is_range_given => try_vec([unbounded[1], unbounded[0]], channels.count)?,
            Some((min, max)) => vec![[min, max].map(|end| f64::from(end).as_())],
            None => given_ranges(cx, 1, self.axis, channels.count)?,
        };
        if !self.is_range_given {
            channels
                .runs(x.data()?)
                .for_each(|(channel, run)| ranges[channel] = extremes(run, ranges[channel]));
        } else if let ([[min, max]], -1) = (&ranges[..], self.axis) {
            require!(min <= max, "Invalid range: input_min {min} > input_max {max}")?;
        }
        // The end that needs the coarser step stays, and the other moves out.
        let grid = |[min, max]: [T; 2]| {
            let scale = |level: T, end: T| {
                if level * end > T::zero() { level / end } else { T::max_value() }
            };
            let (scale, step, bounds) = match (scale(lowest, min), scale(highest, max)) {
                (scale, other) if scale < other => {
                    (scale, min / lowest, [min, highest * (min / lowest)])
                }
                (_, scale) => (scale, max / highest, [lowest * (max / highest), max]),
            };
            (scale, step, if self.is_range_given { bounds } else { unbounded })
        };
        let grids: Vec<_> = ranges.into_iter().map(grid).collect();
        let rounds_up = self.rounds_up;
        channels.map(cx, x, &grids, |value: T, &(scale, step, [min, max])| {
            let exact = confine(value, min, max) * scale;
            step * if rounds_up { (exact + 0.5.as_()).floor() } else { to_even(exact) }
        })
    }
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let settings = Settings::from_attrs(node.attrs)?;
    kernel(move |cx| {
        cx.set_output(
            0,
            match_dtype!(cx.input(0).dtype(), [f32, f64], T => {
                settings.round(cx, T::round_ties_even)
            })?,
        )
    })
}

/// The gradient passes where the input is inside the range. The ends have none.
fn build_gradient(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let axis: i64 = node.attrs.get("axis")?;
    kernel(move |cx| {
        require_like_input(cx)?;
        let channels = Channels::along(cx.input(1).shape(), axis)?;
        let mut through = cx.take_input(0);
        match_dtype!(through.dtype(), [f32, f64], T => {
            let ranges = given_ranges::<T>(cx, 2, axis, channels.count)?;
            let elements = through.data_mut::<T>()?.iter_mut().zip(cx.input(1).data::<T>()?);
            for ((gradient, value), channel) in elements.zip(channels.of_elements()) {
                *gradient *= T::from((ranges[channel][0]..=ranges[channel][1]).contains(value));
            }
            Ok(())
        })?;
        let none = Tensor::zeros(through.dtype(), cx.input(2).shape())?;
        cx.set_outputs([through, none.clone(), none])
    })
}
