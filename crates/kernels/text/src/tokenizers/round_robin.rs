//! Trims the segments of each example to a shared budget, dealt out to them in turn.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::args::{checked_splits, splits_within};
use ff_kernels_common::moves::take;
use ff_tensor::{Bool, DType, DTypeSet, Result, Tensor, require, try_collect, try_vec};

use super::rows::{row_range, splits_of};

const TYPES: &[(&str, DTypeSet)] =
    &[("T", DTypeSet::INTEGER.with(&[DType::F32, DType::F64, DType::Bool, DType::String]))];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RoundRobinGenerateMasks", masks_shape, |_| kernel(masks)).only(TYPES),
    KernelDef::new("RoundRobinTrim", trim_shape, |_| kernel(trim)).only(TYPES),
];

fn masks_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(0)?;
    (0..c.output_count()).try_for_each(|mask| c.set_output(mask, c.input(1 + mask).with_rank(1)?))
}

fn trim_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(0)?;
    let count = c.output_count() / 2;
    (0..count).try_for_each(|values| c.set_output(values, [None]))?;
    (count..2 * count)
        .try_for_each(|splits| c.set_output(splits, c.input(1 + splits).with_rank(1)?))
}

struct Segment<'a> {
    values: &'a Tensor,
    splits: Vec<usize>,
    /// How much of each row fits.
    kept: Vec<usize>,
}

fn segments<'a>(
    cx: &'a KernelCtx,
    read_splits: fn(&Tensor, usize) -> Result<Vec<usize>>,
) -> Result<Vec<Segment<'a>>> {
    let budget = cx.input(0).to_index()?.max(0) as usize;
    let (values, splits) = cx.inputs()[1..].split_at(cx.inputs().len() / 2);
    let first_len = splits.first().map_or(0, Tensor::len);
    let mut segments = try_collect(values.iter().zip(splits).map(|(values, splits)| {
        let splits = read_splits(splits, values.len())?;
        let len = splits.len();
        require!(len == first_len, "one segment has {first_len} row splits, another {len}")?;
        Ok(Segment { values, splits, kept: try_vec(0, len - 1)? })
    }))?;
    let mut sorted = try_vec(0, segments.len())?;
    for row in 0..first_len.saturating_sub(1) {
        let len = |segment: &Segment| row_range(&segment.splits, row).len();
        sorted.iter_mut().zip(&segments).for_each(|(to, segment)| *to = len(segment));
        sorted.sort_unstable();
        let (rounds, mut spare) = full_rounds(&sorted, budget);
        for segment in &mut segments {
            let extra = usize::from(spare > 0 && len(segment) > rounds);
            spare -= extra;
            segment.kept[row] = len(segment).min(rounds) + extra;
        }
    }
    Ok(segments)
}

/// How many whole rounds the budget pays for, and what is then left, given ascending lengths.
fn full_rounds(lengths: &[usize], mut budget: usize) -> (usize, usize) {
    for (done, &len) in lengths.iter().enumerate() {
        let waiting = lengths.len() - done;
        if len.saturating_mul(waiting) > budget {
            return (budget / waiting, budget % waiting);
        }
        budget -= len;
    }
    (usize::MAX, 0)
}

fn masks(cx: &mut KernelCtx) -> Result<()> {
    let masks = try_collect(segments(cx, checked_splits)?.into_iter().map(|segment| {
        let mut output = Tensor::zeros(DType::Bool, &[segment.values.len()])?;
        let mask = output.data_mut::<Bool>()?;
        for (&start, &kept) in segment.splits.iter().zip(&segment.kept) {
            mask[start..start + kept].fill(true.into());
        }
        Ok(output)
    }))?;
    cx.set_outputs(masks)
}

fn trim(cx: &mut KernelCtx) -> Result<()> {
    let segments = segments(cx, splits_within)?;
    let dtype = cx.input(cx.inputs().len() - 1).dtype();
    let values = try_collect(segments.iter().map(|Segment { values, splits, kept }| {
        let mut picks = Vec::new();
        picks.try_reserve_exact(kept.iter().sum())?;
        for (&start, &kept) in splits.iter().zip(kept) {
            picks.extend(start as i64..(start + kept) as i64);
        }
        take(&(*values).clone().reshape(&[values.len()])?, 0, &picks, cx.pool())
    }))?;
    let splits =
        try_collect(segments.iter().map(|segment| splits_of(dtype, segment.kept.iter().copied())))?;
    cx.set_outputs(values.into_iter().chain(splits))
}
