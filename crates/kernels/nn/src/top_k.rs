//! TopK, TopKV2 and ApproxTopK: the largest elements of each row, in falling order. Of equal ones,
//! the first comes first.
//!
//! Unsorted results, and those of rows with a NaN, depend on the order of TensorFlow's comparisons,
//! and so take its steps.

use std::cmp::{Ordering, Reverse};

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::unstable;
use ff_kernels_common::widening::{convert, narrow, widen};
use ff_pool::ThreadPool;
use ff_tensor::{
    DType, Dims, Element, PartialShape, Result, Shape, Tensor, invalid, match_dtype, require,
    resolve_axis, try_vec,
};

use crate::layout::rotate;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("TopK", |c| shape(c, Some(c.attrs.get("k")?)), build),
    KernelDef::new("TopKV2", shape_v2, build_v2),
    KernelDef::new("ApproxTopK", approximate_shape, build_approximate),
];

/// The fewest candidates that are gathered beyond `k` before the worst are dropped.
const MIN_SPARE: usize = 64;
/// In the pool's simple operations.
const COST_PER_VALUE: usize = 4;
/// Of the AVX vectors that TensorFlow is built for.
const VECTOR_BYTES: usize = 32;

fn checked_count(k: i64, width: Option<usize>) -> Result<usize> {
    let k = usize::try_from(k).map_err(|_| invalid!("Need k >= 0, got {k}"))?;
    let width = width.unwrap_or(k);
    require!(k <= width, "input must have at least k columns. Had {width}, needed {k}")?;
    Ok(k)
}

fn shape(c: &mut ShapeCtx, k: Option<i64>) -> Result<()> {
    let x = c.input(0).with_rank_at_least(1)?;
    let k = k.map(|k| checked_count(k, x.last_dim())).transpose()?;
    let shape = x.dims().map_or(PartialShape::UNKNOWN, |dims| {
        dims[..dims.len() - 1].iter().copied().chain([k]).collect()
    });
    (0..2).try_for_each(|output| c.set_output(output, shape.clone()))
}

fn shape_v2(c: &mut ShapeCtx) -> Result<()> {
    c.input(1).with_rank(0)?;
    shape(c, c.index(1))
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let k = node.attrs.get("k")?;
    let is_sorted = node.attrs.optional("sorted")?.unwrap_or(true);
    kernel(move |cx| compute(cx, k, is_sorted, DType::I32))
}

/// Without `aggregate_to_topk`, TensorFlow records more than `k` results.
fn approximate_shape(c: &mut ShapeCtx) -> Result<()> {
    let input = c.input(0).with_rank_at_least(1)?;
    let aggregates: bool = c.attrs.get("aggregate_to_topk")?;
    let Some(mut dims) = input.dims().filter(|_| aggregates).map(<[_]>::to_vec) else {
        return Ok(());
    };
    let axis = resolve_axis(c.attrs.get("reduction_dimension")?, dims.len())?;
    dims[axis] = Some(checked_count(c.attrs.get("k")?, dims[axis])?);
    let shape: PartialShape = dims.into_iter().collect();
    (0..2).try_for_each(|output| c.set_output(output, shape.clone()))
}

/// The result is exact. The least elements are the largest of the negated input.
fn build_approximate(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let k = node.attrs.get("k")?;
    let axis = node.attrs.get("reduction_dimension")?;
    let is_max: bool = node.attrs.get("is_max_k")?;
    kernel(move |cx| {
        let dtype = cx.input(0).dtype();
        let x = widen(cx.take_input(0))?;
        let rank = x.rank();
        let axis = resolve_axis(axis, rank)?;
        let signed = |x: Tensor| if is_max { Ok(x) } else { convert(&x, |value: f32| -value) };
        let moved =
            |x: Tensor, split| if axis + 1 == rank { Ok(x) } else { rotate(&x, axis, split) };
        let rows = signed(moved(x, axis + 1)?)?;
        let [values, indices] = largest(&rows, k, true, DType::I32, cx.pool())?;
        cx.set_outputs([
            narrow(signed(moved(values, rank - 1)?)?, dtype)?,
            moved(indices, rank - 1)?,
        ])
    })
}

fn build_v2(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let index_type = node.attrs.get("index_type")?;
    let is_sorted = node.attrs.get("sorted")?;
    kernel(move |cx| {
        require!(
            cx.input(1).rank() == 0,
            "k must be scalar, got shape {}",
            Dims(cx.input(1).shape())
        )?;
        compute(cx, cx.input(1).to_index()?, is_sorted, index_type)
    })
}

fn compute(cx: &mut KernelCtx, k: i64, is_sorted: bool, index_type: DType) -> Result<()> {
    let dtype = cx.input(0).dtype();
    let x = widen(cx.take_input(0))?;
    let [values, indices] = largest(&x, k, is_sorted, index_type, cx.pool())?;
    cx.set_outputs([narrow(values, dtype)?, indices])
}

/// The values and the indices, of a tensor that has been widened.
fn largest(
    x: &Tensor,
    k: i64,
    is_sorted: bool,
    index_type: DType,
    pool: &ThreadPool,
) -> Result<[Tensor; 2]> {
    let (&width, outer) =
        x.shape().split_last().ok_or_else(|| invalid!("input must be >= 1-D, got a scalar"))?;
    let k = checked_count(k, Some(width))?;
    require!(
        width < 1 << (8 * index_type.width() - 1),
        "{index_type} cannot index a row of {width} elements"
    )?;
    let shape: Shape = outer.iter().copied().chain([k]).collect();
    let mut values = Tensor::alloc(x.dtype(), &shape)?;
    let mut indices = Tensor::alloc(DType::I64, &shape)?;
    if !values.is_empty() {
        match_dtype!(x.dtype(), [f32, f64, i32, i64, u32, u64], T => {
            select::<T>(
                x.data()?, width, k, is_sorted, values.data_mut()?, indices.data_mut()?, pool
            )
        })?;
    }
    if index_type != DType::I64 {
        indices = narrow(convert(&indices, |index: i64| index as i32)?, index_type)?;
    }
    Ok([values, indices])
}

pub trait Ranked: Element + Copy + PartialOrd {
    /// An integer that is in the same order as the values, with NaN above all.
    fn rank(self) -> i64;
}

macro_rules! ranked {
    ($($($type:ty),+: |$value:ident| $rank:expr;)+) => {$($(
        impl Ranked for $type {
            #[inline(always)]
            fn rank(self) -> i64 {
                let $value = self;
                $rank
            }
        }
    )+)+};
}

ranked! {
    i32, u32: |value| value.into();
    i64: |value| value;
    u64: |value| value as i64 ^ i64::MIN;
    f32, f64: |value| {
        if value.is_nan() {
            i64::MAX
        } else {
            value.abs().to_bits() as i64 * if value < 0.0 { -1 } else { 1 }
        }
    };
}

/// A rank and an index. The better candidate is the lesser.
type Candidate = (Reverse<i64>, usize);

fn select<T: Ranked>(
    x: &[T],
    width: usize,
    k: usize,
    is_sorted: bool,
    values: &mut [T],
    indices: &mut [i64],
    pool: &ThreadPool,
) -> Result<()> {
    pool.try_for_rows(indices, k, width * COST_PER_VALUE, |first, indices| -> Result<()> {
        let mut candidates = try_vec(Candidate::default(), width.min(k + k.max(MIN_SPARE)))?;
        for (indices, row) in indices.chunks_exact_mut(k).zip(x.chunks_exact(width).skip(first)) {
            if !is_sorted || row.iter().fold(false, |any, value| any | is_nan(value)) {
                select_by_comparing(row, is_sorted, indices)?;
                continue;
            }
            let mut count = 0;
            let mut threshold = None;
            for (index, rank) in row.iter().map(|value| value.rank()).enumerate() {
                if Some(rank) <= threshold {
                    continue;
                }
                if count == candidates.len() {
                    (threshold, count) = (Some(keep_best(&mut candidates, k)), k);
                }
                candidates[count] = (Reverse(rank), index);
                count += 1;
            }
            write_best(&mut candidates[..count], indices);
        }
        Ok(())
    })?;
    for ((values, indices), row) in
        values.chunks_exact_mut(k).zip(indices.chunks_exact(k)).zip(x.chunks_exact(width))
    {
        values.iter_mut().zip(indices).for_each(|(value, &index)| *value = row[index as usize]);
    }
    Ok(())
}

#[inline(always)]
fn is_nan<T: PartialOrd>(value: &T) -> bool {
    value.partial_cmp(value).is_none()
}

/// TensorFlow passes over a NaN in each whole vector of a row, but in the rest a NaN hides the
/// values before it. It gives the first index if the maximum is then NaN.
fn first_maximum<T: Ranked>(row: &[T]) -> usize {
    let (whole, rest) = row.split_at(row.len() - row.len() % (VECTOR_BYTES / size_of::<T>()));
    let larger = |earlier: T, later: T| if later < earlier { earlier } else { later };
    let maximum = whole
        .iter()
        .filter(|value| !is_nan(*value))
        .copied()
        .chain(rest.iter().copied().reduce(larger));
    let maximum = maximum.reduce(larger);
    row.iter().position(|&value| Some(value) == maximum).unwrap_or(0)
}

/// Selects with a heap whose top is the worst that is kept. A NaN ties with everything.
fn select_by_comparing<T: Ranked>(row: &[T], is_sorted: bool, best: &mut [i64]) -> Result<()> {
    let value = |index: i64| row[index as usize];
    let is_better = |a: i64, b: i64| {
        value(a) > value(b) || (a < b && value(a).partial_cmp(&value(b)) != Some(Ordering::Less))
    };
    let k = best.len();
    best.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
    if k == 1 {
        best[0] = first_maximum(row) as i64;
    } else if k == row.len() {
        unstable::sort(best, &|a, b| value(a) > value(b));
        best.chunk_by_mut(|&a, &b| value(a) == value(b)).for_each(<[i64]>::sort_unstable);
    } else {
        let mut first = try_vec(k as i64, k + 1)?;
        first[..k].copy_from_slice(best);
        unstable::make_heap(&mut first, &is_better);
        unstable::pop_heap(&mut first, &is_better);
        best.copy_from_slice(&first[..k]);
        for index in k as i64 + 1..row.len() as i64 {
            if is_better(index, best[0]) {
                unstable::pop_heap(best, &is_better);
                best[k - 1] = index;
                unstable::push_heap(best, &is_better);
            }
        }
        if is_sorted {
            unstable::sort_heap(best, &is_better);
        }
    }
    Ok(())
}

/// Moves the best `k` to the front, and returns the rank of the last of them.
fn keep_best(candidates: &mut [Candidate], k: usize) -> i64 {
    let (_, &mut (Reverse(rank), _), _) = candidates.select_nth_unstable(k - 1);
    rank
}

fn write_best(candidates: &mut [Candidate], indices: &mut [i64]) {
    keep_best(candidates, indices.len());
    let best = &mut candidates[..indices.len()];
    best.sort_unstable();
    indices.iter_mut().zip(best).for_each(|(index, candidate)| *index = candidate.1 as i64);
}
