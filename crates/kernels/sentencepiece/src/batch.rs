//! What both families of ops share: their rows of tokens, their flags and their shapes.

use ff_framework::{KernelCtx, ShapeCtx};
use ff_kernels_common::ragged::Rows;
use ff_tensor::{Bool, Result, TString, invalid};

/// In the pool's simple operations.
pub const COST_PER_BYTE: usize = 40;
pub const COST_PER_TOKEN: usize = 30;

/// The rows of ids of one task.
pub type Tokens = Rows<i32, Details>;

/// Each has an element for each id if it is wanted, and is empty otherwise.
#[derive(Default)]
pub struct Details {
    pub pieces: Vec<TString>,
    pub offsets: Vec<[u32; 2]>,
}

pub fn reverse_from(tokens: &mut Tokens, first: usize) {
    tokens.items[first..].reverse();
    tokens.extras.pieces.get_mut(first..).unwrap_or_default().reverse();
    tokens.extras.offsets.get_mut(first..).unwrap_or_default().reverse();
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
