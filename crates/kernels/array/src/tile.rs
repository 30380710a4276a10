//! Ops that repeat a tensor.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_simd::ThreadPool;
use ff_tensor::{Dims, PartialShape, Result, Shape, Tensor, merge_dims, require};

use crate::args::{elements_per_axis, int_per_axis, multiply_dims, multiply_sizes};
use crate::args::{shape_vector, size_from, spelled_shape};
use crate::moves::{Layout, strides_of};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Tile", tile_shape, |_| kernel(tile)),
    KernelDef::new("BroadcastTo", broadcast_to_shape, |_| {
        kernel(|cx| cx.set_output(0, broadcast_to(cx.input(0), &shape_vector(cx.input(1), "shape")?, cx.pool())?))
    }),
];

fn tile_shape(c: &mut ShapeCtx) -> Result<()> {
    let Some((dims, multiples)) = elements_per_axis(c, 1)? else { return Ok(()) };
    let tiled = |(dim, times): (_, Option<i64>)| {
        multiply_dims(dim, times.map(|times| size_from(times, "a multiple")).transpose()?)
    };
    c.set_output(0, dims.into_iter().zip(multiples).map(tiled).collect::<Result<PartialShape>>()?)
}

fn tile(cx: &mut KernelCtx) -> Result<()> {
    let input = cx.input(0);
    let multiples = int_per_axis(cx.input(1), input.rank(), "multiples")?;
    let (mut layout, mut shape) = (Layout::default(), Shape::new());
    for ((&size, stride), times) in input.shape().iter().zip(strides_of(input.shape())).zip(multiples) {
        let times = size_from(times, "a multiple")?;
        shape.push(multiply_sizes(size, times)?);
        layout.push(times, 0);
        layout.push(size, stride);
    }
    cx.set_output(0, layout.read(input, &shape, cx.pool())?)
}

fn broadcast_to_shape(c: &mut ShapeCtx) -> Result<()> {
    let target = spelled_shape(c, 1)?;
    let Some((own, dims)) = c.input(0).dims().zip(target.dims()) else { return c.set_output(0, target) };
    c.input(0).with_rank_at_most(dims.len())?;
    let own = std::iter::repeat_n(None, dims.len() - own.len()).chain(own.iter().copied());
    let merged = own.zip(dims).map(|(own, &dim)| merge_dims(own.filter(|&size| size != 1), dim));
    c.set_output(0, merged.collect::<Result<PartialShape>>()?)
}

/// Stretches `input` to `shape` by NumPy's rule.
pub fn broadcast_to(input: &Tensor, shape: &[usize], pool: &ThreadPool) -> Result<Tensor> {
    let own = input.shape();
    let stretches = own.iter().rev().zip(shape.iter().rev()).all(|(&own, &size)| own == size || own == 1);
    require!(
        stretches && own.len() <= shape.len(),
        "Unable to broadcast tensor of shape {} to tensor of shape {}",
        Dims(own),
        Dims(shape)
    )?;
    let (added, kept) = shape.split_at(shape.len() - own.len());
    let mut layout = Layout::default();
    added.iter().for_each(|&size| layout.push(size, 0));
    for ((&size, &own), stride) in kept.iter().zip(own).zip(strides_of(own)) {
        layout.push(size, if own == 1 { 0 } else { stride });
    }
    layout.read(input, shape, pool)
}
