//! What the ops share in reading rows of text and writing ragged results.

use std::ops::Range;

use ff_framework::ShapeCtx;
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::{Ragged, splits_as};
use ff_tensor::{DType, Element, Result, TString, Tensor, invalid};

/// The bytes, starts and ends of ranges in `strings`, which has one source for each row.
pub fn tokens_and_offsets<E: Element + TryFrom<usize>>(
    rows: &mut Ragged<Range<usize>>,
    strings: &[TString],
) -> Result<[Tensor; 3]> {
    Ok([
        rows.strings(|row, token, _| TString::new(&strings[row][token.clone()]))?,
        rows.column(|token| offset::<E>(token.start))?,
        rows.column(|token| offset::<E>(token.end))?,
    ])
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
        splits.try_push(end as i64)?;
    }
    splits_as(dtype, &splits)
}

pub fn row_range(splits: &[usize], row: usize) -> Range<usize> {
    splits[row]..splits[row + 1]
}

/// What comes before the first NUL, for the ops in which TensorFlow Text reads a C string.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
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
