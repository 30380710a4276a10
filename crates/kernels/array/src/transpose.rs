//! Ops that reorder a tensor's axes.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_simd::ThreadPool;
use ff_tensor::{Complex32, Complex64, DType, Dims, PartialShape, Result, Shape, Tensor, require, resolve_axis};
use smallvec::SmallVec;

use crate::args::{elements_per_axis, int_per_axis};
use crate::moves::Layout;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Transpose", transpose_shape, |_| kernel(|cx| cx.set_output(0, transpose_input(cx)?))),
    KernelDef::new("ConjugateTranspose", transpose_shape, |_| kernel(conjugate_transpose)),
];

/// Axis `i` of the result is axis `order[i]` of `input`.
pub fn transpose(input: &Tensor, order: &[usize], pool: &ThreadPool) -> Result<Tensor> {
    let rank = input.rank();
    let mut is_taken = SmallVec::<[bool; 8]>::from_elem(false, rank);
    let is_fresh = |&axis: &usize| axis < rank && !std::mem::replace(&mut is_taken[axis], true);
    let is_permutation = order.len() == rank && order.iter().all(is_fresh);
    require!(is_permutation, "{} is not a permutation of {rank} axes", Dims(order))?;
    let shape: Shape = order.iter().map(|&axis| input.shape()[axis]).collect();
    Layout::permuted(input.shape(), order.iter().copied()).read(input, &shape, pool)
}

fn transpose_shape(c: &mut ShapeCtx) -> Result<()> {
    let Some((dims, order)) = elements_per_axis(c, 1)? else { return Ok(()) };
    let whichever = dims.first().copied().flatten().filter(|&size| dims.iter().all(|&dim| dim == Some(size)));
    let dim_of = |axis: Option<i64>| axis.map_or(Ok(whichever), |axis| Ok(dims[resolve_axis(axis, dims.len())?]));
    c.set_output(0, order.into_iter().map(dim_of).collect::<Result<PartialShape>>()?)
}

fn transpose_input(cx: &KernelCtx) -> Result<Tensor> {
    let rank = cx.input(0).rank();
    let order = int_per_axis(cx.input(1), rank, "perm")?.into_iter().map(|axis| resolve_axis(axis, rank));
    transpose(cx.input(0), &order.collect::<Result<SmallVec<[usize; 8]>>>()?, cx.pool())
}

fn conjugate_transpose(cx: &mut KernelCtx) -> Result<()> {
    let mut out = transpose_input(cx)?;
    match out.dtype() {
        DType::C64 => out.data_mut::<Complex32>()?.iter_mut().for_each(|value| *value = value.conj()),
        DType::C128 => out.data_mut::<Complex64>()?.iter_mut().for_each(|value| *value = value.conj()),
        _ => {}
    }
    cx.set_output(0, out)
}
