//! Checks a batch of strings, and cuts it into tasks.

use ff_framework::ShapeCtx;
use ff_kernels_common::ragged::Runs;
use ff_pool::ThreadPool;
use ff_tensor::{Dim, Result, TString, Tensor, require};

/// Offsets are kept in 32 bits, as TensorFlow Text's are.
const MAX_TEXT_BYTES: usize = i32::MAX as usize;
/// The cost of reading a byte, in the pool's units.
const BYTE_COST: usize = 16;

/// The number of strings, for an op whose inputs are all vectors.
pub fn batch_size(c: &ShapeCtx) -> Result<Dim> {
    (1..c.input_count()).try_for_each(|input| c.input(input).with_rank(1).map(drop))?;
    Ok(c.input(0).expect_rank::<1>()?[0])
}

pub fn text_vector(input: &Tensor) -> Result<&[TString]> {
    input.dims::<1>("input_values")?;
    input.data()
}

pub fn runs<'a>(pool: &'a ThreadPool, texts: &[TString]) -> Result<Runs<'a>> {
    let len = texts.iter().map(|text| text.len()).max().unwrap_or(0);
    require!(len <= MAX_TEXT_BYTES, "a string has {len} bytes; the limit is {MAX_TEXT_BYTES}")?;
    Ok(Runs::by_bytes(pool, texts, BYTE_COST))
}
