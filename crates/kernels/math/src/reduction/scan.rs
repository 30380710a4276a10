//! Running totals along an axis.

use bytemuck::{cast_slice, cast_slice_mut};
use ff_framework::shapes::unchanged;
use ff_framework::{Kernel, KernelDef, NodeInfo, kernel};
use ff_kernels_common::number::{Number, Ordered, Plain};
use ff_kernels_common::widening::narrowest;
use ff_tensor::{Complex64, DType, Result, Tensor};
use num_traits::{One, Zero};

use super::split_at_axis;
use crate::cast::convert;
use crate::dtypes::{FLOAT, NUMBER, per_type};
use crate::parallel::for_parts;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Cumsum", unchanged, |node| {
        let scans = per_type!(
            [f32, f64, i32, i64, u64, Complex64] => (
                |s, x, out| s.run(x, out, T::zero(), T::plus)
            ) as Run
        );
        build(node, &scans)
    })
    .only(&[("T", NUMBER)]),
    KernelDef::new("Cumprod", unchanged, |node| {
        build(
            node,
            &per_type!(
                [f32, f64, i64, u64, Complex64] => (
                    |s, x, out| s.run(x, out, T::one(), T::times)
                ) as Run
            ),
        )
    })
    .only(&[("T", NUMBER)]),
    KernelDef::new("CumulativeLogsumexp", unchanged, |node| {
        build(
            node,
            &per_type!([f64] => (|s, x, out| s.run(x, out, T::NEG_INFINITY, log_add_exp)) as Run),
        )
    })
    .only(&[("T", FLOAT)]),
];

/// A scan along the middle axis of `[outer, len, inner]`.
#[derive(Clone, Copy)]
struct Scan {
    len: usize,
    inner: usize,
    exclusive: bool,
    reverse: bool,
}

type Run = fn(Scan, &[u8], &mut [u8]);

fn build(node: &NodeInfo, scans: &dyn Fn(DType) -> Option<Run>) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("T")?;
    let (wide, run) = narrowest(dtype, scans)?;
    let exclusive = node.attrs.get("exclusive")?;
    let reverse = node.attrs.get("reverse")?;
    kernel(move |cx| {
        let widened =
            (wide != dtype).then(|| convert(cx.take_input(0), wide, cx.pool())).transpose()?;
        let x = widened.as_ref().unwrap_or(cx.input(0));
        let (_, [_, len, inner]) = split_at_axis(x.shape(), cx.input(1))?;
        let mut out = Tensor::alloc(wide, x.shape())?;
        if !x.is_empty() {
            for_parts(
                cx.pool(),
                out.bytes_mut()?,
                [wide.width(), len * inner, 4],
                &|first, part| {
                    run(
                        Scan { len, inner, exclusive, reverse },
                        &x.bytes()?[first * wide.width()..],
                        part,
                    );
                    Ok(())
                },
            )?;
        }
        cx.set_output(0, convert(out, dtype, cx.pool())?)
    })
}

impl Scan {
    fn run<T: Plain>(self, input: &[u8], out: &mut [u8], identity: T, combine: impl Fn(T, T) -> T) {
        let Scan { len, inner, exclusive, reverse } = self;
        let start_of = |step: usize| inner * if reverse { len - 1 - step } else { step };
        let slabs = cast_slice_mut::<_, T>(out)
            .chunks_mut(len * inner)
            .zip(cast_slice::<_, T>(input).chunks(len * inner));
        for (out, input) in slabs {
            if inner == 1 {
                // The total stays in a register.
                let mut total = identity;
                for index in (0..len).map(start_of) {
                    let next = combine(total, input[index]);
                    (out[index], total) = (if exclusive { total } else { next }, next);
                }
                continue;
            }
            for column in 0..inner {
                let first = start_of(0) + column;
                out[first] = if exclusive { identity } else { combine(identity, input[first]) };
            }
            for step in 1..len {
                let previous = start_of(step - 1);
                let current = start_of(step);
                let values = &input[if exclusive { previous } else { current }..][..inner];
                for (column, &value) in values.iter().enumerate() {
                    out[current + column] = combine(out[previous + column], value);
                }
            }
        }
    }
}

fn log_add_exp(x: f64, y: f64) -> f64 {
    let low = x.smaller(y);
    let high = x.larger(y);
    if high == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}
