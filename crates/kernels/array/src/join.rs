//! Ops that join tensors along an axis.

use std::ops::Range;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_simd::ThreadPool;
use ff_tensor::{Cell, Dim, Dims, PartialShape, Result, Shape, Tensor};
use ff_tensor::{invalid, match_cell, merge_dims, require, resolve_axis};
use smallvec::SmallVec;

use crate::args::{Elements, add_dims, add_sizes, set_tracked, spliced};
use crate::moves::{copy_run, for_rows};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Pack", pack_shape, pack),
    KernelDef::new(
        "Concat",
        |c| concat_shape(c, 0, 1..c.input_count()),
        |_| kernel(|cx| concat_inputs(cx, 0, 1..cx.inputs().len())),
    ),
    KernelDef::new(
        "ConcatV2",
        |c| concat_shape(c, c.input_count() - 1, 0..c.input_count() - 1),
        |_| kernel(|cx| concat_inputs(cx, cx.inputs().len() - 1, 0..cx.inputs().len() - 1)),
    ),
];

/// Rows are written in blocks of about this many elements, which stay in cache while each part adds its columns.
const BLOCK_LEN: usize = 4096;

/// Joins tensors of one type and shape along a new axis.
pub fn stack(parts: &[Tensor], axis: usize, pool: &ThreadPool) -> Result<Tensor> {
    let first = first_part(parts)?.shape();
    require!(axis <= first.len(), "cannot stack tensors of shape {} along axis {axis}", Dims(first))?;
    for (index, part) in parts.iter().enumerate() {
        let (first, own) = (Dims(first), Dims(part.shape()));
        require!(
            own.0 == first.0,
            "Shapes of all inputs must match: values[0].shape = {first} != values[{index}].shape = {own}"
        )?;
    }
    join(parts, axis, &spliced::<_, Shape>(first, axis..axis, &[parts.len()]), pool)
}

/// Joins tensors of one type along an axis; their other dimensions must agree.
pub fn concat(parts: &[Tensor], axis: usize, pool: &ThreadPool) -> Result<Tensor> {
    let first = first_part(parts)?.shape();
    require!(axis < first.len(), "cannot concatenate tensors of shape {} along axis {axis}", Dims(first))?;
    let mut shape = Shape::from_slice(first);
    for (index, part) in parts.iter().enumerate().skip(1) {
        let own = part.shape();
        require!(
            own.len() == first.len() && (0..own.len()).all(|each| each == axis || own[each] == first[each]),
            "Dimensions of inputs should match except along axis {axis}: shape[0] = {} vs. shape[{index}] = {}",
            Dims(first),
            Dims(own)
        )?;
        shape[axis] = add_sizes(shape[axis], own[axis])?;
    }
    join(parts, axis, &shape, pool)
}

/// The first of some tensors, which must have one type.
fn first_part(parts: &[Tensor]) -> Result<&Tensor> {
    let first = parts.first().ok_or_else(|| invalid!("there are no tensors to join"))?;
    match parts.iter().find(|part| part.dtype() != first.dtype()) {
        Some(other) => Err(invalid!("cannot join {} and {} tensors", first.dtype(), other.dtype())),
        None => Ok(first),
    }
}

/// Sees each part as a matrix whose rows are the axes before `axis`, and puts these side by side.
fn join(parts: &[Tensor], axis: usize, shape: &[usize], pool: &ThreadPool) -> Result<Tensor> {
    let occupied = || parts.iter().filter(|part| !part.is_empty());
    if let (Some(only), None) = (occupied().next(), occupied().nth(1)) {
        return only.clone().reshape(shape);
    }
    let mut out = Tensor::alloc(parts[0].dtype(), shape)?;
    let row_len: usize = shape[axis..].iter().product();
    match_cell!(out.dtype(), T => {
        let mut matrices = SmallVec::<[(&[T], usize); 8]>::new();
        for part in occupied() {
            matrices.push((part.cells()?, part.shape()[axis..].iter().product()));
        }
        let out = out.cells_mut()?;
        if out.len() == row_len {
            for_rows(pool, out, 1, &|first, out| join_runs(&matrices, first, out));
        } else {
            for_rows(pool, out, row_len, &|first_row, out| join_rows(&matrices, row_len, first_row, out));
        }
    });
    Ok(out)
}

/// Writes the elements from `first` on of parts laid end to end.
fn join_runs<T: Cell>(parts: &[(&[T], usize)], mut first: usize, mut out: &mut [T]) {
    for &(part, len) in parts {
        let skipped = first.min(len);
        let run;
        (run, out) = out.split_at_mut(out.len().min(len - skipped));
        copy_run(run, &part[skipped..]);
        first -= skipped;
    }
}

fn join_rows<T: Cell>(parts: &[(&[T], usize)], row_len: usize, first_row: usize, out: &mut [T]) {
    let block_rows = BLOCK_LEN.div_ceil(row_len);
    for (index, block) in out.chunks_mut(block_rows * row_len).enumerate() {
        let mut column = 0;
        for &(part, width) in parts {
            let rows = part[(first_row + index * block_rows) * width..].chunks(width);
            for (out, row) in block[column..].chunks_mut(row_len).zip(rows) {
                copy_run(&mut out[..width], row);
            }
            column += width;
        }
    }
}

/// The elements of some inputs in a row, if all are integer scalars or short vectors.
fn joined_elements(c: &ShapeCtx, inputs: Range<usize>) -> Option<Elements> {
    Some(inputs.map(|input| c.fact(input).partial_elements()).collect::<Option<Vec<_>>>()?.concat())
}

fn pack_shape(c: &mut ShapeCtx) -> Result<()> {
    let count = c.input_count();
    let part = (0..count).try_fold(PartialShape::UNKNOWN, |shape, input| shape.merge(c.input(input)))?;
    let Some(dims) = part.dims() else { return Ok(()) };
    let axis = resolve_axis(c.attrs.get("axis")?, dims.len() + 1)?;
    // A part of unknown shape must be a scalar like the others, and so need not hide their elements.
    let element = |input| c.fact(input).partial_elements().and_then(|elements| elements[0]);
    let elements = dims.is_empty().then(|| (0..count).map(element).collect());
    set_tracked(c, 0, spliced(dims, axis..axis, &[Some(count)]), elements)
}

fn pack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let axis: i64 = node.attrs.get("axis")?;
    kernel(move |cx| cx.set_output(0, stack(cx.inputs(), resolve_axis(axis, cx.input(0).rank() + 1)?, cx.pool())?))
}

fn concat_shape(c: &mut ShapeCtx, axis_input: usize, parts: Range<usize>) -> Result<()> {
    c.input(axis_input).with_rank_at_most(1)?;
    let Some(rank) = parts.clone().find_map(|input| c.input(input).rank()) else { return Ok(()) };
    require!(rank > 0, "Can't concatenate scalars")?;
    let shapes = parts.clone().map(|input| c.input(input).with_rank(rank)).collect::<Result<Vec<_>>>()?;
    let Some(axis) = c.index(axis_input).or((rank == 1).then_some(0)) else {
        return c.set_output(0, PartialShape::of_rank(rank));
    };
    let axis = resolve_axis(axis, rank)?;
    let joined_dim = |each: usize| -> Result<Dim> {
        let mut dims = shapes.iter().map(|shape| shape.dim(each));
        if each == axis { dims.try_fold(Some(0), add_dims) } else { dims.try_fold(None, merge_dims) }
    };
    set_tracked(c, 0, (0..rank).map(joined_dim).collect::<Result<_>>()?, joined_elements(c, parts))
}

fn concat_inputs(cx: &mut KernelCtx, axis_input: usize, parts: Range<usize>) -> Result<()> {
    let (axis, parts) = (cx.input(axis_input), &cx.inputs()[parts]);
    require!(axis.rank() <= 1, "axis must be a scalar, but has the shape {}", Dims(axis.shape()))?;
    let rank = first_part(parts)?.rank();
    require!(rank > 0, "Can't concatenate scalars")?;
    cx.set_output(0, concat(parts, resolve_axis(axis.to_index()?, rank)?, cx.pool())?)
}
