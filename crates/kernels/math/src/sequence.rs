//! Evenly spaced numbers.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::number::Plain;
use ff_tensor::{DType, DTypeSet, Dims, Result, Tensor, bf16, f16, invalid, match_dtype, require};
use num_traits::{AsPrimitive, Float};

use crate::dtypes::{FLOAT, FULL_FLOAT};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Range", range_shape, |_| kernel(range))
        .only(&[("Tidx", FLOAT.union(DTypeSet::INTEGER))]),
    KernelDef::new("LinSpace", lin_space_shape, |_| kernel(lin_space)).only(&[("T", FULL_FLOAT)]),
];

fn range_shape(c: &mut ShapeCtx) -> Result<()> {
    (0..3).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    let (Some(start), Some(limit), Some(delta)) = (c.value(0), c.value(1), c.value(2)) else {
        return c.set_output(0, [None]);
    };
    let len = range_len([start, limit, delta])?;
    c.set_output(0, [Some(len)])?;
    match (c.index(0), c.index(2)) {
        (Some(start), Some(delta)) if len <= ff_framework::MAX_TRACKED_ELEMENTS => {
            c.set_elements(0, integer_steps(start, delta).take(len).map(Some).collect())
        }
        _ => Ok(()),
    }
}

fn integer_steps(start: i64, delta: i64) -> impl Iterator<Item = i64> {
    (0i64..).map(move |index| start.wrapping_add(index.wrapping_mul(delta)))
}

fn check_direction<T: PartialOrd + Default + std::fmt::Display>(
    start: T,
    limit: T,
    delta: T,
) -> Result<()> {
    require!(delta != T::default(), "Requires delta != 0: {delta}")?;
    if delta > T::default() {
        require!(start <= limit, "Requires start <= limit when delta > 0: {start}/{limit}")
    } else {
        require!(start >= limit, "Requires start >= limit when delta < 0: {start}/{limit}")
    }
}

/// The only element of a tensor of any integer type.
fn integer(x: &Tensor) -> Result<i128> {
    if x.dtype() == DType::U64 { Ok((*x.item::<u64>()?).into()) } else { Ok(x.to_index()?.into()) }
}

fn range_len(bounds: [&Tensor; 3]) -> Result<usize> {
    for (name, bound) in ["start", "limit", "delta"].into_iter().zip(bounds) {
        let is_scalar = bound.len() == 1 && bound.rank() <= 1;
        require!(is_scalar, "{name} must be a scalar, not shape {}", Dims(bound.shape()))?;
    }
    let [start, limit, delta] = bounds;
    let len = if DTypeSet::INTEGER.contains(start.dtype()) {
        let [start, limit, delta] = [integer(start)?, integer(limit)?, integer(delta)?];
        check_direction(start, limit, delta)?;
        i64::try_from(limit.abs_diff(start).div_ceil(delta.unsigned_abs())).ok()
    } else {
        match_dtype!(start.dtype(), [f32, f64, f16, bf16], T => {
            let [start, limit, delta]: [T; 3] = [*start.item()?, *limit.item()?, *delta.item()?];
            check_direction(start, limit, delta)?;
            Ok(num_traits::cast(((limit - start) / delta).abs().ceil()))
        })?
    };
    len.map(|len| len as usize)
        .ok_or_else(|| invalid!("Requires ((limit - start) / delta) <= {}", i64::MAX))
}

fn fill_steps<T: Plain + Float>(out: &mut [T], start: T, delta: T)
where
    usize: AsPrimitive<T>,
{
    for (index, out) in out.iter_mut().enumerate() {
        *out = if index == 0 { start } else { start + index.as_() * delta };
    }
}

fn range(cx: &mut KernelCtx) -> Result<()> {
    let [start, limit, delta] = [0, 1, 2].map(|index| cx.input(index));
    let mut out = Tensor::alloc(start.dtype(), &[range_len([start, limit, delta])?])?;
    if DTypeSet::INTEGER.contains(start.dtype()) {
        // The steps wrap, so the bits of a uint64 come out right.
        let steps = integer_steps(integer(start)? as i64, integer(delta)? as i64);
        match_dtype!(start.dtype(), [i8, i16, i32, i64, u16, u32, u64], T => {
            out.data_mut()
                .map(|data| data.iter_mut().zip(steps).for_each(|(out, step)| *out = step as T))
        })?;
    } else {
        match_dtype!(start.dtype(), [f32, f64, f16, bf16], T => {
            let start = *start.item()?;
            let delta = *delta.item()?;
            out.data_mut().map(|data| fill_steps::<T>(data, start, delta))
        })?;
    }
    cx.set_output(0, out)
}

fn lin_space_len(num: i64) -> Result<usize> {
    require!(num > 0, "Requires num > 0: {num}")?;
    Ok(num as usize)
}

fn lin_space_shape(c: &mut ShapeCtx) -> Result<()> {
    (0..3).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    c.set_output(0, [c.index(2).map(lin_space_len).transpose()?])
}

fn lin_space(cx: &mut KernelCtx) -> Result<()> {
    for (name, input) in ["start", "stop", "num"].into_iter().zip(cx.inputs()) {
        input.dims::<0>(name)?;
    }
    let len = lin_space_len(cx.input(2).to_index()?)?;
    let mut out = Tensor::alloc(cx.input(0).dtype(), &[len])?;
    match_dtype!(out.dtype(), [f32, f64], T => {
        let start: T = *cx.input(0).item()?;
        let stop: T = *cx.input(1).item()?;
        let data = out.data_mut()?;
        fill_steps(data, start, (stop - start) / (len - 1) as T);
        if let [_, .., last] = data {
            *last = stop;
        }
        Ok(())
    })?;
    cx.set_output(0, out)
}
