//! Borrowed matrices of 8-bit integers.

use std::ops::Range;

use super::assert_holds;
use super::multiplier::Multiplier;
use super::words::Words;
use crate::{OutOfMemory, vectorize};

/// A dense matrix of `i8` or `u8`, by rows or by columns.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a> {
    values: &'a [u8],
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) is_signed: bool,
    transposed: bool,
}

impl<'a> Bytes<'a> {
    /// Row-major. Panics if `values` is too short.
    pub fn new(values: &'a [u8], rows: usize, columns: usize, is_signed: bool) -> Self {
        assert_holds(values.len(), rows, columns, columns);
        Bytes { values, rows, columns, is_signed, transposed: false }
    }

    /// The transpose if `transpose`, and otherwise the same matrix. Nothing is copied.
    #[must_use]
    pub fn transposed_if(self, transpose: bool) -> Self {
        let Bytes { rows, columns, transposed, .. } = self;
        match transpose {
            true => Bytes { rows: columns, columns: rows, transposed: !transposed, ..self },
            false => self,
        }
    }

    /// Some rows as the multiplier's words, filled up with zeros. Quads that `are_unsigned` have
    /// 128 added to signed terms.
    pub(crate) fn words(
        &self,
        rows: Range<usize>,
        multiplier: Multiplier,
        are_unsigned: bool,
    ) -> Result<Words, OutOfMemory> {
        let depth = self.columns;
        let words = Words::new(rows.len(), depth.div_ceil(multiplier.terms_per_word()))?;
        let shift = if are_unsigned && self.is_signed { 0x80 } else { 0 };
        let mut gathered = vec![0; if self.transposed { depth } else { 0 }];
        for (index, row) in rows.enumerate() {
            let terms = if self.transposed {
                let column = self.values[row..].iter().step_by(self.rows);
                gathered.iter_mut().zip(column).for_each(|(term, &value)| *term = value);
                &gathered
            } else {
                &self.values[row * depth..][..depth]
            };
            let target = words.row(index);
            // SAFETY: the row has `stride` words, which is at least one, and enough for the terms.
            vectorize(
                #[inline(always)]
                || unsafe {
                    target.add(words.stride - 1).write(0.0);
                    for (at, &term) in terms.iter().enumerate() {
                        match (multiplier, self.is_signed) {
                            (Multiplier::FusedQuads, _) => {
                                target.cast::<u8>().add(at).write(term ^ shift)
                            }
                            (_, true) => target.cast::<i16>().add(at).write((term as i8).into()),
                            (_, false) => target.cast::<i16>().add(at).write(term.into()),
                        }
                    }
                },
            );
        }
        Ok(words)
    }
}
