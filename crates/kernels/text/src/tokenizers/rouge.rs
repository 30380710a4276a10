//! ROUGE-L, which scores a hypothesis by its longest common subsequence with a reference.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::args::splits_within;
use ff_kernels_common::ragged::Runs;
use ff_tensor::{DType, DTypeSet, Element, Result, TString, require, try_vec};

use super::rows::row_range;

/// Keeps the scores of empty sequences at zero.
const EPSILON: f64 = 1e-12;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("RougeL", shape, |_| kernel(rouge))
    .only(&[("Tvalues", DTypeSet::INDEX.with(&[DType::String]))])];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let [splits] = c.input(1).merge(c.input(3))?.expect_rank()?;
    (0..3).try_for_each(|output| c.set_output(output, [splits.and_then(|len| len.checked_sub(1))]))
}

fn rouge(cx: &mut KernelCtx) -> Result<()> {
    cx.input(4).dims::<0>("alpha")?;
    let alpha = *cx.input(4).item::<f32>()?;
    require!(alpha <= 1.0, "alpha must be at most 1, but is {alpha}")?;
    let hypotheses = splits_within(cx.input(1), cx.input(0).dims::<1>("the hypotheses")?[0])?;
    let references = splits_within(cx.input(3), cx.input(2).dims::<1>("the references")?[0])?;
    let (count, other) = (hypotheses.len() - 1, references.len() - 1);
    require!(count == other, "there are {count} hypotheses but {other} references")?;
    let lengths = |row| (row_range(&hypotheses, row).len(), row_range(&references, row).len());
    let cost =
        (0..count).map(lengths).fold(0, |sum, (a, b)| a.saturating_mul(b).saturating_add(sum));
    let inputs = cx.inputs();
    let mut rows = Runs::by_rows(cx.pool(), count, cost).find(&|row, scores| {
        let (a, b) = (row_range(&hypotheses, row), row_range(&references, row));
        let common = match inputs[0].dtype() {
            DType::I32 => common_len::<i32>(&inputs[0].data()?[a], &inputs[2].data()?[b]),
            DType::I64 => common_len::<i64>(&inputs[0].data()?[a], &inputs[2].data()?[b]),
            _ => common_len::<TString>(&inputs[0].data()?[a], &inputs[2].data()?[b]),
        }? as f32;
        let (precision, recall) =
            (ratio(common, lengths(row).0 as f32), ratio(common, lengths(row).1 as f32));
        scores.try_push([f_measure(precision, recall, alpha), precision, recall])
    })?;
    let mut column = |index: usize| rows.column(|scores| Ok(scores[index]));
    cx.set_outputs([column(0)?, column(1)?, column(2)?])
}

fn common_len<T: Element>(a: &[T], b: &[T]) -> Result<usize> {
    let mut lengths = try_vec(0, b.len())?;
    for x in a {
        let (mut diagonal, mut left) = (0, 0);
        for (above, y) in lengths.iter_mut().zip(b) {
            left = if x == y { diagonal + 1 } else { left.max(*above) };
            diagonal = std::mem::replace(above, left);
        }
    }
    Ok(lengths.last().copied().unwrap_or(0))
}

fn ratio(a: f32, b: f32) -> f32 {
    (f64::from(a) / (f64::from(b) + EPSILON)) as f32
}

/// A negative `alpha` asks for Tensor2Tensor's weighting.
fn f_measure(precision: f32, recall: f32, alpha: f32) -> f32 {
    let (numerator, denominator) = if alpha < 0.0 {
        let weight = ratio(precision, recall).powi(2);
        ((1.0 + weight) * recall * precision, recall + weight * precision)
    } else {
        (precision * recall, alpha * recall + (1.0 - alpha) * precision)
    };
    if denominator > 0.0 { numerator / denominator } else { 0.0 }
}
