//! Spreads a batch of strings over the pool, and joins the ragged rows that the tasks make.

use ff_framework::ShapeCtx;
use ff_pool::ThreadPool;
use ff_tensor::{DType, Dim, Element, Result, TString, Tensor, require};

/// Offsets are kept in 32 bits, as TensorFlow Text's are.
const MAX_TEXT_BYTES: usize = i32::MAX as usize;
/// In the pool's units: that of reading a byte, and of writing one element of an output.
const BYTE_COST: usize = 16;
const ELEMENT_COST: usize = 4;

/// The number of strings, for an op whose inputs are all vectors.
pub fn batch_size(c: &ShapeCtx) -> Result<Dim> {
    (1..c.input_count()).try_for_each(|input| c.input(input).with_rank(1).map(drop))?;
    Ok(c.input(0).expect_rank::<1>()?[0])
}

pub fn text_vector(input: &Tensor) -> Result<&[TString]> {
    input.dims::<1>("input_values")?;
    input.data()
}

/// A row of items for each of some consecutive strings.
pub struct Rows<'a, T> {
    texts: &'a [TString],
    pub items: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Rows<'_, T> {
    #[inline]
    pub fn end_row(&mut self) {
        self.ends.push(self.items.len());
    }

    fn ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
    }
}

/// Adds an item to a list whose length depends on the input.
#[inline]
pub fn append<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}

/// Cuts `texts` into a run for each task, of about equal numbers of bytes.
fn runs<'a>(pool: &ThreadPool, texts: &'a [TString]) -> Result<Vec<&'a [TString]>> {
    let mut total = 0;
    for len in texts.iter().map(|text| text.len()) {
        require!(len <= MAX_TEXT_BYTES, "a string has {len} bytes; the limit is {MAX_TEXT_BYTES}")?;
        total += len + 1;
    }
    let share = total.div_ceil(pool.tasks_for(total.saturating_mul(BYTE_COST)));
    let mut runs = Vec::new();
    let (mut start, mut bytes) = (0, 0);
    for (index, text) in texts.iter().enumerate() {
        bytes += text.len() + 1;
        if bytes >= share || index + 1 == texts.len() {
            runs.push(&texts[start..=index]);
            (start, bytes) = (index + 1, 0);
        }
    }
    Ok(runs)
}

/// The rows of a whole batch.
pub struct Ragged<'a, T> {
    pool: &'a ThreadPool,
    parts: Vec<Rows<'a, T>>,
}

impl<'a, T: Send + Sync> Ragged<'a, T> {
    /// `task` is given a run of strings, and ends a row for each.
    pub fn build(
        pool: &'a ThreadPool,
        texts: &'a [TString],
        task: impl Fn(&[TString], &mut Rows<T>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let nothing = &mut vec![(); texts.len()];
        Ragged::build_beside(pool, texts, nothing, |texts, _, rows| task(texts, rows))
    }

    /// As `build`, and `task` also fills its share of `out`, which has an element for each string.
    pub fn build_beside<E: Send>(
        pool: &'a ThreadPool,
        texts: &'a [TString],
        out: &mut [E],
        task: impl Fn(&[TString], &mut [E], &mut Rows<T>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let empty = |texts| Rows { texts, items: Vec::new(), ends: Vec::new() };
        let runs = runs(pool, texts)?;
        let shares = cut(out, runs.iter().map(|run| run.len()));
        let mut jobs: Vec<_> = runs.into_iter().map(empty).zip(shares).collect();
        pool.try_for_each_chunk(&mut jobs, 1, |_, job| -> Result<()> {
            let (part, share) = &mut job[0];
            // Parts share cache lines, so each is built apart and then moved in.
            let mut rows = empty(part.texts);
            rows.ends.try_reserve_exact(rows.texts.len())?;
            task(rows.texts, share, &mut rows)?;
            *part = rows;
            Ok(())
        })?;
        Ok(Ragged { pool, parts: jobs.into_iter().map(|(part, _)| part).collect() })
    }

    /// A vector with an element for each item.
    pub fn column(&self, value: impl Fn(&T) -> i64 + Sync) -> Result<Tensor> {
        self.fill(&|rows, out: &mut [i64]| {
            out.iter_mut().zip(&rows.items).for_each(|(to, item)| *to = value(item));
            Ok(())
        })
    }

    /// A vector with a string for each item. `spell` is also given the string that the row came
    /// from, and room to work in.
    pub fn strings(
        &self,
        spell: impl Fn(&T, &[u8], &mut Vec<u8>) -> Result<TString> + Sync,
    ) -> Result<Tensor> {
        self.fill(&|rows, out: &mut [TString]| {
            let mut scratch = Vec::new();
            for (text, range) in rows.texts.iter().zip(rows.ranges()) {
                for (to, item) in out[range.clone()].iter_mut().zip(&rows.items[range]) {
                    *to = spell(item, text, &mut scratch)?;
                }
            }
            Ok(())
        })
    }

    fn fill<E: Element>(
        &self,
        write: &(impl Fn(&Rows<T>, &mut [E]) -> Result<()> + Sync),
    ) -> Result<Tensor> {
        let len = self.parts.iter().map(|rows| rows.items.len()).sum();
        let mut output = Tensor::alloc(E::DTYPE, &[len])?;
        let mut shares = cut(output.data_mut()?, self.parts.iter().map(|rows| rows.items.len()));
        let parts_per_task = shares.len().div_ceil(self.pool.tasks_for(len * ELEMENT_COST));
        self.pool.try_for_each_chunk(&mut shares, parts_per_task, |task, shares| {
            let parts = &self.parts[task * parts_per_task..];
            parts.iter().zip(shares).try_for_each(|(rows, share)| write(rows, share))
        })?;
        Ok(output)
    }

    pub fn row_lengths(&self) -> Result<Tensor> {
        self.partition(false)
    }

    pub fn row_splits(&self) -> Result<Tensor> {
        self.partition(true)
    }

    fn partition(&self, is_cumulative: bool) -> Result<Tensor> {
        let count: usize = self.parts.iter().map(|rows| rows.ends.len()).sum();
        let mut output = Tensor::alloc(DType::I64, &[count + usize::from(is_cumulative)])?;
        let (first, rest) = output.data_mut::<i64>()?.split_at_mut(is_cumulative.into());
        first.fill(0);
        let mut total = 0;
        let shares = cut(rest, self.parts.iter().map(|rows| rows.ends.len()));
        for (rows, share) in self.parts.iter().zip(shares) {
            for (to, range) in share.iter_mut().zip(rows.ranges()) {
                total += range.len();
                *to = if is_cumulative { total } else { range.len() } as i64;
            }
        }
        Ok(output)
    }
}

/// Cuts `all` into consecutive slices, whose lengths add up to its own.
fn cut<E>(mut all: &mut [E], lens: impl Iterator<Item = usize>) -> Vec<&mut [E]> {
    lens.map_while(|len| all.split_off_mut(..len)).collect()
}
