//! The position of the largest or smallest element along an axis.

use bytemuck::{cast_slice, cast_slice_mut};
use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_tensor::{DType, DTypeSet, Dims, PartialShape, Result, Shape, Tensor, require, resolve_axis};
use num_traits::Bounded;

use super::split_at_axis;
use crate::cast::convert;
use crate::dtypes::REAL;
use crate::elementwise::tuned;
use crate::number::Plain;
use crate::parallel::for_parts;
use crate::widening::{narrowest, per_type};

const ORDERED: DTypeSet = REAL.with(&[DType::Bool]);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("ArgMax", shape, build::<true>).only(&[("T", ORDERED)]),
    KernelDef::new("ArgMin", shape, build::<false>).only(&[("T", ORDERED)]),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let Some(dims) = c.input(0).dims().map(<[_]>::to_vec) else { return Ok(()) };
    // As in TensorFlow, a scalar input or a vector's wrong axis is left for the kernel to refuse.
    if dims.len() <= 1 {
        return c.set_output(0, PartialShape::scalar());
    }
    let Some(axis) = c.index(1) else { return c.set_output(0, PartialShape::of_rank(dims.len() - 1)) };
    let axis = resolve_axis(axis, dims.len())?;
    c.set_output(0, dims[..axis].iter().chain(&dims[axis + 1..]).copied().collect::<PartialShape>())
}

/// Takes `[outer, len, inner]` as bytes, `len`, `inner`, the first result to compute, and room for the results.
type Search = fn(&[u8], usize, usize, usize, &mut [i64]);

fn build<const LARGEST: bool>(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let searches = per_type!([f32, f64, i64, u64] => search::<T, LARGEST> as Search);
    let (dtype, search) = narrowest(node.attrs.get("T")?, searches)?;
    let output_type = node.attrs.get("output_type")?;
    kernel(move |cx| {
        let x = convert(cx.take_input(0), dtype, cx.pool())?;
        let (axis, [_, len, inner]) = split_at_axis(x.shape(), cx.input(1))?;
        require!(len > 0, "Reduction axis {axis} is empty in shape {}", Dims(x.shape()))?;
        let mut shape = Shape::from_slice(x.shape());
        shape.remove(axis);
        let mut out = Tensor::alloc(DType::I64, &shape)?;
        for_parts(cx.pool(), out.bytes_mut()?, [size_of::<i64>(), 1, len], &|first, part| {
            search(x.bytes()?, len, inner, first, cast_slice_mut(part));
            Ok(())
        })?;
        cx.set_output(0, convert(out, output_type, cx.pool())?)
    })
}

/// The first of equals wins. NaN never does, and where nothing beats the finite bound the answer is 0.
fn search<T: Plain + PartialOrd + Bounded, const LARGEST: bool>(
    input: &[u8],
    len: usize,
    inner: usize,
    first: usize,
    out: &mut [i64],
) {
    const GROUP: usize = 32;
    let beats = |x: T, best: T| if LARGEST { x > best } else { x < best };
    let input: &[T] = cast_slice(input);
    tuned::<T, T>(
        #[inline(always)]
        || {
            for (position, out) in (first..).zip(out) {
                let values = &input[position / inner * len * inner + position % inner..];
                let (mut best, mut winner) = (if LARGEST { T::min_value() } else { T::max_value() }, 0);
                for start in (0..len).step_by(GROUP) {
                    let group = start..len.min(start + GROUP);
                    // Most groups of a long row hold no new best, which one vector comparison shows.
                    if inner == 1 && !values[group.clone()].iter().fold(false, |any, &x| any | beats(x, best)) {
                        continue;
                    }
                    for index in group {
                        if beats(values[index * inner], best) {
                            (best, winner) = (values[index * inner], index);
                        }
                    }
                }
                *out = winner as i64;
            }
        },
    );
}
