//! Ragged results, whose rows are found and written out on several threads.

use std::ops::Range;

use ff_pool::{ThreadPool, share};
use ff_tensor::{DType, Element, Result, TString, Tensor, require};

use crate::Grow;

/// The cost of writing one element of a result, in the units of [`ThreadPool::tasks_for`].
const ELEMENT_COST: usize = 4;

/// A batch, cut into a run of consecutive rows for each task.
pub struct Runs<'a> {
    pool: &'a ThreadPool,
    runs: Vec<Range<usize>>,
}

impl<'a> Runs<'a> {
    /// Runs of about as many bytes each.
    pub fn by_bytes(pool: &'a ThreadPool, strings: &[TString], cost_per_byte: usize) -> Self {
        let size = |string: &TString| string.len() + 1;
        let total: usize = strings.iter().map(size).sum();
        let share = total.div_ceil(pool.tasks_for(total.saturating_mul(cost_per_byte)));
        let (mut runs, mut first, mut bytes) = (Vec::new(), 0, 0);
        for (string, end) in strings.iter().zip(1..) {
            bytes += size(string);
            if bytes >= share || end == strings.len() {
                runs.push(first..end);
                (first, bytes) = (end, 0);
            }
        }
        Runs { pool, runs }
    }

    /// Runs of about as many rows each. `cost` is that of the whole batch.
    pub fn by_rows(pool: &'a ThreadPool, rows: usize, cost: usize) -> Self {
        let tasks = pool.tasks_for(cost).min(rows);
        Runs { pool, runs: (0..tasks).map(|task| share(rows, tasks, task)).collect() }
    }

    /// `find` appends the items of one row.
    pub fn find<T: Send>(
        self,
        find: &(dyn Fn(usize, &mut Vec<T>) -> Result<()> + Sync),
    ) -> Result<Ragged<'a, T>> {
        self.build(|mut run, rows| {
            run.try_for_each(|row| find(row, &mut rows.items).and_then(|()| rows.end_row()))
        })
    }

    /// `task` is given a run, and ends its rows.
    pub fn build<T: Send, X: Default + Send>(
        self,
        task: impl Fn(Range<usize>, &mut Rows<T, X>) -> Result<()> + Sync,
    ) -> Result<Ragged<'a, T, X>> {
        let nothing = &mut vec![(); self.runs.last().map_or(0, |run| run.end)];
        self.build_beside(nothing, |run, _, rows| task(run, rows))
    }

    /// As `build`, and `task` also fills its share of `out`, which has an element for each row.
    pub fn build_beside<T: Send, X: Default + Send, E: Send>(
        self,
        out: &mut [E],
        task: impl Fn(Range<usize>, &mut [E], &mut Rows<T, X>) -> Result<()> + Sync,
    ) -> Result<Ragged<'a, T, X>> {
        let shares = cut(out, self.runs.iter().map(Range::len));
        let mut jobs: Vec<_> = shares.map(|share| (share, Rows::default())).collect();
        self.pool.try_for_each_chunk(&mut jobs, 1, |index, job| -> Result<()> {
            let (run, (share, part)) = (self.runs[index].clone(), &mut job[0]);
            // Parts share cache lines, so each is built apart and then moved in.
            let mut rows = Rows { first: run.start, ..Rows::default() };
            rows.ends.try_reserve_exact(run.len())?;
            task(run, share, &mut rows).map(|()| *part = rows)
        })?;
        Ok(Ragged { pool: self.pool, parts: jobs.into_iter().map(|(_, part)| part).collect() })
    }
}

/// The rows of one task.
pub struct Rows<T, X = ()> {
    pub items: Vec<T>,
    /// What only some calls want to know of the items, and would make them larger for all.
    pub extras: X,
    first: usize,
    ends: Vec<usize>,
}

impl<T, X: Default> Default for Rows<T, X> {
    fn default() -> Self {
        Rows { items: Vec::new(), extras: X::default(), first: 0, ends: Vec::new() }
    }
}

impl<T, X> Rows<T, X> {
    #[inline]
    pub fn end_row(&mut self) -> Result<()> {
        self.ends.try_push(self.items.len())
    }

    fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
    }
}

/// The rows of a whole batch.
pub struct Ragged<'a, T, X = ()> {
    pool: &'a ThreadPool,
    parts: Vec<Rows<T, X>>,
}

impl<T: Send, X: Send> Ragged<'_, T, X> {
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.parts.iter().flat_map(|rows| &rows.items)
    }

    /// A vector with an element for each item. `write` fills the share of one task's rows.
    pub fn fill<E: Element>(
        &mut self,
        write: impl Fn(&mut Rows<T, X>, &mut [E]) -> Result<()> + Sync,
    ) -> Result<Tensor> {
        let lens = || self.parts.iter().map(|rows| rows.items.len());
        let len = lens().sum();
        let mut output = Tensor::alloc(E::DTYPE, &[len])?;
        let shares: Vec<_> = cut(output.data_mut()?, lens()).collect();
        let mut jobs: Vec<_> = self.parts.iter_mut().zip(shares).collect();
        let per_task = jobs.len().div_ceil(self.pool.tasks_for(len * ELEMENT_COST));
        self.pool.try_for_each_chunk(&mut jobs, per_task, |_, jobs| {
            jobs.iter_mut().try_for_each(|(rows, share)| write(rows, share))
        })?;
        Ok(output)
    }

    /// A vector with a value for each item.
    pub fn column<E: Element>(&mut self, value: impl Fn(&T) -> Result<E> + Sync) -> Result<Tensor> {
        self.fill(|rows, out| {
            let mut pairs = out.iter_mut().zip(&rows.items);
            pairs.try_for_each(|(to, item)| value(item).map(|value| *to = value))
        })
    }

    /// A vector with a string for each item. `spell` is also given the index of the item's row, and
    /// room to work in.
    pub fn strings(
        &mut self,
        spell: impl Fn(usize, &T, &mut Vec<u8>) -> Result<TString> + Sync,
    ) -> Result<Tensor> {
        self.fill(|rows, out: &mut [TString]| {
            let mut scratch = Vec::new();
            for (row, range) in (rows.first..).zip(rows.ranges()) {
                for (to, item) in out[range.clone()].iter_mut().zip(&rows.items[range]) {
                    *to = spell(row, item, &mut scratch)?;
                }
            }
            Ok(())
        })
    }

    pub fn row_lengths(&self) -> Result<Tensor> {
        self.partition(0, |_, row| row.len())
    }

    pub fn row_splits(&self, dtype: DType) -> Result<Tensor> {
        let splits = self.partition(1, |before, row| before + row.end)?;
        if dtype == DType::I64 { Ok(splits) } else { splits_as(dtype, splits.data()?) }
    }

    /// A value for each row, after some zeros. `value` is given the number of items in earlier
    /// parts, and where the row lies in its own.
    fn partition(
        &self,
        zeros: usize,
        value: impl Fn(usize, Range<usize>) -> usize,
    ) -> Result<Tensor> {
        let lens = || self.parts.iter().map(|rows| rows.ends.len());
        let mut output = Tensor::alloc(DType::I64, &[zeros + lens().sum::<usize>()])?;
        let (first, rest) = output.data_mut::<i64>()?.split_at_mut(zeros);
        first.fill(0);
        let mut before = 0;
        for (rows, share) in self.parts.iter().zip(cut(rest, lens())) {
            let pairs = share.iter_mut().zip(rows.ranges());
            pairs.for_each(|(to, row)| *to = value(before, row) as i64);
            before += rows.items.len();
        }
        Ok(output)
    }
}

/// Cuts `all` into consecutive slices, whose lengths add up to its own.
fn cut<E>(mut all: &mut [E], lens: impl Iterator<Item = usize>) -> impl Iterator<Item = &mut [E]> {
    lens.map_while(move |len| all.split_off_mut(..len))
}

/// A vector of row splits, if they fit `dtype`.
pub fn splits_as(dtype: DType, splits: &[i64]) -> Result<Tensor> {
    let len = splits.last().copied().unwrap_or(0);
    let fits = dtype == DType::I64 || i32::try_from(len).is_ok();
    require!(fits, "{len} values are too many for int32 row splits")?;
    Tensor::from_indices(dtype, &[splits.len()], splits)
}

/// A string for each row of `splits`, which have been checked. `join` is given the state of its
/// task, and the range of one row.
pub fn join_rows<S>(
    pool: &ThreadPool,
    splits: &[usize],
    cost_per_item: usize,
    new_state: impl Fn() -> S + Sync,
    join: impl Fn(&mut S, Range<usize>) -> Result<TString> + Sync,
) -> Result<Tensor> {
    let rows = splits.len() - 1;
    let mut output = Tensor::alloc(DType::String, &[rows])?;
    let cost = (1 + (splits[rows] - splits[0]) / rows.max(1)) * cost_per_item;
    pool.try_for_rows(output.data_mut()?, 1, cost, |first, strings| -> Result<()> {
        let mut state = new_state();
        for (string, row) in strings.iter_mut().zip(splits[first..].windows(2)) {
            *string = join(&mut state, row[0]..row[1])?;
        }
        Ok(())
    })?;
    Ok(output)
}
