//! What both families of ops do with a batch: share it among threads, and read and write its
//! ragged tensors.

use std::ops::Range;

use ff_framework::{KernelCtx, ShapeCtx};
use ff_pool::ThreadPool;
use ff_tensor::{Bool, DType, Element, Result, TString, Tensor, invalid, require};

use crate::text::Grow;

/// In the pool's simple operations.
const COST_PER_BYTE: usize = 40;
const COST_PER_TOKEN: usize = 30;

/// The rows of one task.
#[derive(Default)]
pub struct Tokens {
    pub ids: Vec<i32>,
    /// This and `offsets` are empty unless they are wanted.
    pub pieces: Vec<TString>,
    pub offsets: Vec<[u32; 2]>,
    row_ends: Vec<usize>,
}

impl Tokens {
    pub fn end_row(&mut self) -> Result<()> {
        self.row_ends.try_push(self.ids.len())
    }

    pub fn reverse_from(&mut self, first: usize) {
        self.ids[first..].reverse();
        self.pieces.get_mut(first..).unwrap_or_default().reverse();
        self.offsets.get_mut(first..).unwrap_or_default().reverse();
    }
}

/// The rows of a whole batch.
pub struct Batch(Vec<Tokens>);

impl Batch {
    /// Gives `task` runs of strings that have about as many bytes each.
    pub fn tokenize(
        pool: &ThreadPool,
        strings: &[TString],
        task: &(dyn Fn(Range<usize>, &mut Tokens) -> Result<()> + Sync),
    ) -> Result<Batch> {
        let size = |string: &TString| string.len() + 1;
        let total: usize = strings.iter().map(size).sum();
        let share = total.div_ceil(pool.tasks_for(total.saturating_mul(COST_PER_BYTE)));
        let (mut parts, mut first, mut bytes) = (Vec::new(), 0, 0);
        for (string, end) in strings.iter().zip(1..) {
            bytes += size(string);
            if bytes >= share || end == strings.len() {
                parts.push((first..end, Tokens::default()));
                (first, bytes) = (end, 0);
            }
        }
        pool.try_for_each_chunk(&mut parts, 1, |_, part| {
            // On the stack, so that tasks do not write to one cache line.
            let mut tokens = Tokens::default();
            task(part[0].0.clone(), &mut tokens).map(|()| part[0].1 = tokens)
        })?;
        Ok(Batch(parts.into_iter().map(|(_, tokens)| tokens).collect()))
    }

    fn len(&self) -> usize {
        self.0.iter().map(|part| part.ids.len()).sum()
    }

    /// A vector with an element for each token, of which `fill` writes one task's.
    fn gather<T: Element>(
        &mut self,
        dtype: DType,
        fill: impl Fn(&mut Tokens, &mut [T]),
    ) -> Result<Tensor> {
        let mut out = Tensor::alloc(dtype, &[self.len()])?;
        let mut rest = out.data_mut::<T>()?;
        for part in &mut self.0 {
            let own;
            (own, rest) = rest.split_at_mut(part.ids.len());
            fill(part, own);
        }
        Ok(out)
    }

    /// The pieces or the ids.
    pub fn take_values(&mut self, dtype: DType) -> Result<Tensor> {
        match dtype {
            DType::String => self.gather(dtype, |part, out| out.swap_with_slice(&mut part.pieces)),
            _ => self.gather(dtype, |part, out| out.copy_from_slice(&part.ids)),
        }
    }

    /// The starts for side 0, and the limits for side 1.
    pub fn offsets(&mut self, side: usize) -> Result<Tensor> {
        self.gather(DType::I64, |part, out| {
            out.iter_mut().zip(&part.offsets).for_each(|(out, ends)| *out = i64::from(ends[side]));
        })
    }

    pub fn splits(&self, dtype: DType) -> Result<Tensor> {
        let len = self.len();
        let fits = dtype == DType::I64 || i32::try_from(len).is_ok();
        require!(fits, "{len} tokens are too many for int32 row splits")?;
        let (mut splits, mut before) = (vec![0], 0);
        for part in &self.0 {
            splits.try_reserve(part.row_ends.len())?;
            splits.extend(part.row_ends.iter().map(|end| (before + end) as i64));
            before += part.ids.len();
        }
        Tensor::from_indices(dtype, &[splits.len()], &splits)
    }
}

/// A string for each row. `task` is given the splits of a run of rows, and their strings.
pub fn detokenize(
    pool: &ThreadPool,
    splits: &[usize],
    task: impl Fn(&[usize], &mut [TString]) -> Result<()> + Sync,
) -> Result<Tensor> {
    let rows = splits.len() - 1;
    let mut out = Tensor::alloc(DType::String, &[rows])?;
    if let Some(mean_len) = (splits[rows] - splits[0]).checked_div(rows) {
        let cost = (1 + mean_len) * COST_PER_TOKEN;
        pool.try_for_rows(out.data_mut()?, 1, cost, |first, strings| {
            task(&splits[first..=first + strings.len()], strings)
        })?;
    }
    Ok(out)
}

/// The inputs `add_bos`, `add_eos` and `reverse`, which come last.
pub fn flags(cx: &KernelCtx) -> Result<[bool; 3]> {
    let first = cx.inputs().len() - 3;
    let flag = |index| cx.input(first + index).item::<Bool>().map(|flag| flag.get());
    Ok([flag(0)?, flag(1)?, flag(2)?])
}

fn expect_scalars_from(c: &ShapeCtx, first: usize) -> Result<()> {
    (first..c.input_count()).try_for_each(|input| c.input(input).with_rank(0).map(drop))
}

pub fn tokenize_shape(c: &mut ShapeCtx) -> Result<()> {
    let [strings] = c.input(1).expect_rank()?;
    expect_scalars_from(c, 2)?;
    (0..c.output_count()).try_for_each(|output| c.set_output(output, [None]))?;
    let has_row_each = !c.attrs.optional("return_nbest")?.unwrap_or(false);
    c.set_output(1, [strings.filter(|_| has_row_each).and_then(|rows| rows.checked_add(1))])
}

pub fn detokenize_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(1).with_rank(1)?;
    let [splits] = c.input(2).expect_rank()?;
    expect_scalars_from(c, 3)?;
    let rows = |len: usize| len.checked_sub(1).ok_or_else(|| invalid!("the splits are empty"));
    c.set_output(0, [splits.map(rows).transpose()?])
}
