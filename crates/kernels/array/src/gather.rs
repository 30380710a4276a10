//! Ops that pick slices of a tensor by index.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_simd::ThreadPool;
use ff_tensor::{Cell, Dims, PartialShape, Result, Shape, Tensor};
use ff_tensor::{element_count, invalid, match_cell, merge_dims, require, resolve_axis};

use crate::args::{int_scalar, place, set_tracked, spliced};
use crate::moves::for_rows;

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("Gather", gather_shape, gather_kernel), KernelDef::new("GatherV2", gather_shape, gather_kernel)];

/// Picks positions along `axis`. The first `batch_dims` axes of `params` and `indices` go in step.
pub fn gather(params: &Tensor, indices: &Tensor, axis: usize, batch_dims: usize, pool: &ThreadPool) -> Result<Tensor> {
    let (sizes, index_sizes) = (params.shape(), indices.shape());
    require!(axis < sizes.len(), "params must be at least {}-dimensional, but is {}", axis + 1, Dims(sizes))?;
    require!(batch_dims <= axis, "batch_dims ({batch_dims}) must be less than or equal to axis ({axis})")?;
    require!(
        index_sizes.starts_with(&sizes[..batch_dims]),
        "params {} and indices {} must share their first {batch_dims} dimensions",
        Dims(sizes),
        Dims(index_sizes)
    )?;
    let shape: Shape = spliced(sizes, axis..axis + 1, &index_sizes[batch_dims..]);
    if element_count(&shape)? == 0 {
        return Tensor::alloc(params.dtype(), &shape);
    }
    let (picks, limit) = (indices.to_indices()?, sizes[axis]);
    if let Some(bad) = picks.iter().position(|&index| index as u64 >= limit as u64) {
        return Err(invalid!("indices{} = {} is not in [0, {limit})", place(bad, index_sizes), picks[bad]));
    }
    let picking = Picking {
        picks: &picks,
        per_batch: index_sizes[batch_dims..].iter().product(),
        outer: sizes[batch_dims..axis].iter().product(),
        limit,
        inner: sizes[axis + 1..].iter().product(),
    };
    picking.read(params, &shape, pool)
}

/// Picks positions along `axis` that are known to be in range.
pub fn take(input: &Tensor, axis: usize, picks: &[i64], pool: &ThreadPool) -> Result<Tensor> {
    let sizes = input.shape();
    let (outer, inner) = (sizes[..axis].iter().product(), sizes[axis + 1..].iter().product());
    let shape: Shape = spliced(sizes, axis..axis + 1, &[picks.len()]);
    Picking { picks, per_batch: picks.len(), outer, limit: sizes[axis], inner }.read(input, &shape, pool)
}

/// Takes `[batch, outer, limit, inner]` to `[batch, outer, per_batch, inner]`, by `picks` of `[batch, per_batch]`.
struct Picking<'a> {
    picks: &'a [i64],
    per_batch: usize,
    outer: usize,
    limit: usize,
    inner: usize,
}

impl Picking<'_> {
    fn read(&self, input: &Tensor, shape: &[usize], pool: &ThreadPool) -> Result<Tensor> {
        if let (&[only], 1) = (self.picks, self.outer) {
            return input.view(only as usize * self.inner..(only as usize + 1) * self.inner, shape);
        }
        let mut out = Tensor::alloc(input.dtype(), shape)?;
        match_cell!(input.dtype(), T => {
            let source = input.cells::<T>()?;
            for_rows(pool, out.cells_mut()?, self.inner, &|first, out| self.copy(source, first, out));
        });
        Ok(out)
    }

    /// Writes the slices from `first` on.
    fn copy<T: Cell>(&self, source: &[T], first: usize, mut out: &mut [T]) {
        let &Picking { per_batch, outer, limit, inner, .. } = self;
        let (mut group, mut skipped) = (first / per_batch, first % per_batch);
        while !out.is_empty() {
            let picks = &self.picks[group / outer * per_batch..][skipped..per_batch];
            let table = &source[group * limit * inner..][..limit * inner];
            let slices;
            (slices, out) = out.split_at_mut(out.len().min(picks.len() * inner));
            if inner == 1 {
                slices.iter_mut().zip(picks).for_each(|(out, &pick)| out.clone_from(&table[pick as usize]));
            } else {
                for (out, &pick) in slices.chunks_mut(inner).zip(picks) {
                    out.clone_from_slice(&table[pick as usize * inner..][..inner]);
                }
            }
            (group, skipped) = (group + 1, 0);
        }
    }
}

/// A negative count goes back from the rank of the indices.
fn resolve_batch_dims(batch_dims: i64, rank: usize) -> Result<usize> {
    require!(batch_dims.unsigned_abs() <= rank as u64, "batch_dims {batch_dims} is not in [-{rank}, {rank}]")?;
    Ok(if batch_dims < 0 { batch_dims + rank as i64 } else { batch_dims } as usize)
}

fn gather_shape(c: &mut ShapeCtx) -> Result<()> {
    let has_axis = c.input_count() > 2;
    if has_axis {
        c.input(2).with_rank(0)?;
    }
    c.input(0).with_rank_at_least(1)?;
    let Some((params, indices)) = c.input(0).dims().zip(c.input(1).dims()) else { return Ok(()) };
    let batch_dims = resolve_batch_dims(c.attrs.optional("batch_dims")?.unwrap_or(0), indices.len())?;
    c.input(0).with_rank_at_least(batch_dims + 1)?;
    let Some(axis) = (if has_axis { c.index(2) } else { Some(0) }).or((params.len() == 1).then_some(0)) else {
        return c.set_output(0, PartialShape::of_rank(params.len() - 1 + indices.len() - batch_dims));
    };
    let axis = resolve_axis(axis, params.len())?;
    require!(batch_dims <= axis, "batch_dims ({batch_dims}) must be less than or equal to axis ({axis})")?;
    let mut dims: Vec<_> = spliced(params, axis..axis + 1, &indices[batch_dims..]);
    for (dim, &other) in dims.iter_mut().zip(&indices[..batch_dims]) {
        *dim = merge_dims(*dim, other)?;
    }
    let elements = c
        .fact(0)
        .partial_elements()
        .zip(c.fact(1).partial_elements())
        .map(|(all, picks)| picks.into_iter().map(|pick| *all.get(usize::try_from(pick?).ok()?)?).collect());
    set_tracked(c, 0, dims.into_iter().collect(), elements)
}

fn gather_kernel(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let batch_dims: i64 = node.attrs.optional("batch_dims")?.unwrap_or(0);
    kernel(move |cx: &mut KernelCtx| {
        let (params, indices) = (cx.input(0), cx.input(1));
        require!(params.rank() > 0, "params must be at least 1 dimensional")?;
        let axis = cx.inputs().get(2).map_or(Ok(0), |axis| resolve_axis(int_scalar(axis, "axis")?, params.rank()))?;
        cx.set_output(0, gather(params, indices, axis, resolve_batch_dims(batch_dims, indices.rank())?, cx.pool())?)
    })
}
