//! Ops that calculate with shapes, permutations and indices, mostly for gradients.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::args::{Ints, int_vector};
use ff_tensor::{
    DType, Dims, PartialShape, Result, Tensor, element_count, invalid, require, resolve_axis,
    try_vec,
};

use crate::args::{int_list, int_scalar, shape_vector};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("BroadcastArgs", broadcast_args_shape, |_| kernel(broadcast_args)),
    KernelDef::new("BroadcastGradientArgs", gradient_args_shape, |_| kernel(gradient_args)),
    KernelDef::new("ConcatOffset", concat_offset_shape, |_| kernel(concat_offset)),
    KernelDef::new(
        "InvertPermutation",
        |c| c.set_output(0, c.input(0).with_rank(1)?),
        |_| kernel(invert_permutation),
    ),
    KernelDef::new("UnravelIndex", unravel_index_shape, |_| kernel(unravel_index)),
];

/// A vector of the same type as `like`.
fn vector_like(like: &Tensor, values: &[i64]) -> Result<Tensor> {
    Tensor::from_indices(like.dtype(), &[values.len()], values)
}

/// The sizes of two shapes side by side, the shorter led by ones. They must broadcast.
fn aligned(a: &[i64], b: &[i64]) -> Result<impl Iterator<Item = [i64; 2]> + Clone> {
    let rank = a.len().max(b.len());
    let pairs = (0..rank).map(move |axis| {
        [a, b].map(|own| (axis + own.len()).checked_sub(rank).map_or(1, |at| own[at]))
    });
    let broadcasts = pairs.clone().all(|[a, b]| a == b || a == 1 || b == 1);
    require!(broadcasts, "Incompatible shapes: {} vs. {}", Dims(a), Dims(b))?;
    Ok(pairs)
}

fn broadcast_args_shape(c: &mut ShapeCtx) -> Result<()> {
    let [a] = c.input(0).expect_rank()?;
    let [b] = c.input(1).expect_rank()?;
    c.set_output(0, [a.zip(b).map(|(a, b)| a.max(b))])
}

fn broadcast_args(cx: &mut KernelCtx) -> Result<()> {
    let a = int_vector(cx.input(0), "s0")?;
    let b = int_vector(cx.input(1), "s1")?;
    let sizes: Ints = aligned(&a, &b)?.map(|[a, b]| if a == 1 { b } else { a }).collect();
    cx.set_output(0, vector_like(cx.input(0), &sizes)?)
}

/// The axes along which each shape may have been stretched.
fn stretched_axes(a: &[i64], b: &[i64]) -> Result<[Ints; 2]> {
    let pairs = aligned(a, b)?.zip(0..).filter(|_| a != b);
    Ok([0, 1].map(|side| {
        pairs.clone().filter(|(pair, _)| pair[side] == 1).map(|(_, axis)| axis).collect()
    }))
}

fn gradient_args_shape(c: &mut ShapeCtx) -> Result<()> {
    let axes = c.indices(0).zip(c.indices(1)).map(|(a, b)| stretched_axes(&a, &b)).transpose()?;
    (0..2).try_for_each(|side| {
        c.input(side).with_rank(1)?;
        c.set_output(side, [axes.as_ref().map(|axes| axes[side].len())])
    })
}

fn gradient_args(cx: &mut KernelCtx) -> Result<()> {
    let [a, b] = stretched_axes(&int_vector(cx.input(0), "s0")?, &int_vector(cx.input(1), "s1")?)?;
    cx.set_outputs([vector_like(cx.input(0), &a)?, vector_like(cx.input(0), &b)?])
}

fn concat_offset_shape(c: &mut ShapeCtx) -> Result<()> {
    let shape = (1..c.input_count())
        .try_fold(PartialShape::of_rank(1), |shape, input| shape.merge(c.input(input)))?;
    (0..c.output_count()).try_for_each(|output| c.set_output(output, shape.clone()))
}

fn concat_offset(cx: &mut KernelCtx) -> Result<()> {
    let first = int_vector(cx.input(1), "a shape")?;
    let axis = resolve_axis(int_scalar(cx.input(0), "concat_dim")?, first.len())?;
    let mut offset: Ints = try_vec(0, first.len())?.into();
    for output in 0..cx.output_count() {
        let own = int_vector(cx.input(output + 1), "a shape")?;
        let matches = own.len() == first.len()
            && own[..axis] == first[..axis]
            && own[axis + 1..] == first[axis + 1..];
        require!(
            matches,
            "shapes {} and {} must match except along axis {axis}",
            Dims(&first),
            Dims(&own)
        )?;
        cx.set_output(output, vector_like(cx.input(1), &offset)?)?;
        offset[axis] = offset[axis].wrapping_add(own[axis]);
    }
    Ok(())
}

fn invert_permutation(cx: &mut KernelCtx) -> Result<()> {
    let order = int_vector(cx.input(0), "the permutation")?;
    let mut inverse = try_vec(-1, order.len())?;
    for (&to, from) in order.iter().zip(0..) {
        let slot = usize::try_from(to).ok().and_then(|to| inverse.get_mut(to));
        let slot = slot.ok_or_else(|| invalid!("{to} is not between 0 and {}", order.len()))?;
        require!(std::mem::replace(slot, from) < 0, "{to} is duplicated in the input.")?;
    }
    cx.set_output(0, vector_like(cx.input(0), &inverse)?)
}

fn unravel_index_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(1).with_rank(1)?.concat(&c.input(0).with_rank_at_most(1)?))
}

fn unravel_index(cx: &mut KernelCtx) -> Result<()> {
    let mut rests = int_list(cx.input(0), "indices")?;
    let sizes = shape_vector(cx.input(1), "dims")?;
    require!(!rests.is_empty(), "indices cannot be empty")?;
    let len = element_count(&sizes)? as i64;
    require!(
        cx.input(0).dtype() == DType::I64 || len <= i32::MAX.into(),
        "the product of the dims {} is causing integer overflow",
        Dims(&sizes)
    )?;
    if let Some(bad) = rests.iter().find(|&&index| index >= len || len == 0) {
        return Err(invalid!("the index {bad} is out of bounds for the shape {}", Dims(&sizes)));
    }
    let mut coordinates = try_vec(0, sizes.len() * rests.len())?;
    for (row, &size) in coordinates.chunks_mut(rests.len()).zip(&sizes).rev() {
        for (at, rest) in row.iter_mut().zip(&mut rests) {
            (*at, *rest) = (*rest % size as i64, *rest / size as i64);
        }
    }
    let shape = [&[sizes.len()], cx.input(0).shape()].concat();
    cx.set_output(0, Tensor::from_indices(cx.input(0).dtype(), &shape, &coordinates)?)
}
