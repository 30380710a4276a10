//! Ragged results, which are found and written out on several threads.

use std::ops::Range;

use ff_framework::ShapeCtx;
use ff_pool::{ThreadPool, share};
use ff_tensor::{DType, Element, Result, TString, Tensor, invalid, try_collect};

use crate::elements::append;

/// The cost of writing one element of a result, in the units of `ThreadPool::tasks_for`.
const ELEMENT_COST: usize = 4;

/// The rows of one task.
struct Part<T> {
    rows: Range<usize>,
    items: Vec<T>,
    /// Where each row's items end.
    ends: Vec<usize>,
}

/// A list of items for each row of a batch.
pub struct Rows<'a, T> {
    pool: &'a ThreadPool,
    parts: Vec<Part<T>>,
}

impl<'a, T: Send + Sync> Rows<'a, T> {
    /// `find` appends the items of one row. `cost` is that of the whole batch.
    pub fn find(
        pool: &'a ThreadPool,
        rows: usize,
        cost: usize,
        find: &(dyn Fn(usize, &mut Vec<T>) -> Result<()> + Sync),
    ) -> Result<Self> {
        let tasks = pool.tasks_for(cost).min(rows.max(1));
        let part = |task| Part { rows: share(rows, tasks, task), items: vec![], ends: vec![] };
        let mut parts: Vec<_> = (0..tasks).map(part).collect();
        pool.try_for_each_chunk(&mut parts, 1, |_, parts| -> Result<()> {
            // The lists of neighbouring parts share a cache line, so they grow elsewhere.
            let mut items = Vec::new();
            let ends = parts[0].rows.clone().map(|row| find(row, &mut items).map(|()| items.len()));
            parts[0].ends = try_collect(ends)?;
            parts[0].items = items;
            Ok(())
        })?;
        Ok(Rows { pool, parts })
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.parts.iter().flat_map(|part| &part.items)
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        let ends = self.parts.iter().map(|part| part.ends.iter());
        ends.flat_map(|ends| ends.scan(0, |start, &end| Some(end - std::mem::replace(start, end))))
    }

    pub fn splits(&self, dtype: DType) -> Result<Tensor> {
        splits_of(dtype, self.lengths())
    }

    /// A vector with a value for each item, which is given with the index of its row.
    pub fn column<E: Element>(
        &self,
        value: impl Fn(usize, &T) -> Result<E> + Sync,
    ) -> Result<Tensor> {
        let len = self.parts.iter().map(|part| part.items.len()).sum();
        let mut column = Tensor::alloc(E::DTYPE, &[len])?;
        let mut rest = column.data_mut::<E>()?;
        let piece = |part: &Part<T>| rest.split_off_mut(..part.items.len()).unwrap_or_default();
        let mut pieces: Vec<_> = self.parts.iter().zip(self.parts.iter().map(piece)).collect();
        let per_task = pieces.len().div_ceil(self.pool.tasks_for(len * ELEMENT_COST));
        self.pool.try_for_each_chunk(&mut pieces, per_task, |_, pieces| -> Result<()> {
            for (part, piece) in pieces {
                let mut start = 0;
                for (row, &end) in part.rows.clone().zip(&part.ends) {
                    for (to, item) in piece[start..end].iter_mut().zip(&part.items[start..end]) {
                        *to = value(row, item)?;
                    }
                    start = end;
                }
            }
            Ok(())
        })?;
        Ok(column)
    }
}

impl Rows<'_, Range<usize>> {
    /// The bytes of each range, of which `strings` has one source for each row.
    pub fn tokens(&self, strings: &[TString]) -> Result<Tensor> {
        self.column(|row, token| TString::new(&strings[row][token.clone()]))
    }

    /// The starts and the ends.
    pub fn offsets<E: Element + TryFrom<usize>>(&self) -> Result<[Tensor; 2]> {
        let starts = self.column(|_, token| offset::<E>(token.start))?;
        Ok([starts, self.column(|_, token| offset::<E>(token.end))?])
    }
}

#[inline]
pub fn offset<E: Element + TryFrom<usize>>(offset: usize) -> Result<E> {
    E::try_from(offset).map_err(|_| invalid!("the offset {offset} overflows {}", E::DTYPE.name()))
}

/// The row splits for rows of the given lengths.
pub fn splits_of(dtype: DType, lengths: impl Iterator<Item = usize>) -> Result<Tensor> {
    let (mut splits, mut end) = (vec![0], 0);
    for len in lengths {
        end += len;
        append(&mut splits, end as i64)?;
    }
    if dtype == DType::I32 {
        offset::<i32>(end)?;
    }
    Tensor::from_indices(dtype, &[splits.len()], &splits)
}

pub fn row_range(splits: &[usize], row: usize) -> Range<usize> {
    splits[row]..splits[row + 1]
}

/// The cost of reading a batch, at `per_byte` for each byte.
pub fn reading_cost(strings: &[TString], per_byte: usize) -> usize {
    strings.iter().map(|string| string.len() + 1).sum::<usize>().saturating_mul(per_byte)
}

/// The shape function of an op whose outputs are vectors of unknown length.
pub fn vectors(c: &mut ShapeCtx) -> Result<()> {
    (0..c.output_count()).try_for_each(|output| c.set_output(output, [None]))
}

/// As `vectors`, but output 1 has the row splits for the strings of input 0.
pub fn tokens_shape(c: &mut ShapeCtx) -> Result<()> {
    let [rows] = c.input(0).expect_rank()?;
    vectors(c)?;
    c.set_output(1, [rows.map(|rows| rows + 1)])
}
