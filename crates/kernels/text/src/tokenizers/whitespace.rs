//! Splits UTF-8 text at white space.

use ff_framework::{KernelCtx, KernelDef, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::Runs;
use ff_kernels_common::text::utf8::first_char;
use ff_tensor::{DType, Result, TString};

use super::rows::{tokens_and_offsets, tokens_shape};
use crate::elements::scalar_string;

const COST_PER_BYTE: usize = 8;

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("WhitespaceTokenizeWithOffsetsV2", tokens_shape, |_| kernel(split_at_spaces))];

/// Input 1 has a bit for each code point, which is set for white space.
fn split_at_spaces(cx: &mut KernelCtx) -> Result<()> {
    cx.input(0).dims::<1>("the input")?;
    let strings = cx.input(0).data::<TString>()?;
    let spaces = scalar_string(cx.input(1), "the config")?;
    let is_space =
        |c: char| spaces.get(c as usize / 8).is_some_and(|bits| bits >> (c as u8 % 8) & 1 == 1);
    let mut rows = Runs::by_bytes(cx.pool(), strings, COST_PER_BYTE).find(&|row, tokens| {
        let string = strings[row].as_bytes();
        let (mut start, mut at) = (0, 0);
        while at < string.len() {
            let (character, len) = first_char(&string[at..]);
            if character.is_some_and(is_space) {
                if start < at {
                    // TensorFlow Text leaves all but the last byte of the space on the token.
                    tokens.try_push(start..at + len - 1)?;
                }
                start = at + len;
            }
            at += len;
        }
        if start < at { tokens.try_push(start..at) } else { Ok(()) }
    })?;
    let [tokens, starts, ends] = tokens_and_offsets::<i32>(&mut rows, strings)?;
    cx.set_outputs([tokens, rows.row_splits(DType::I64)?, starts, ends])
}
