//! Tokenizers that are told, for each character, whether it starts a token.

use std::ops::Range;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::args::splits_within;
use ff_kernels_common::ragged::Runs;
use ff_kernels_common::text::Text;
use ff_kernels_common::text::utf8::first_char;
use ff_tensor::{Bool, DType, Result, TString, Tensor, require, status};

use super::rows::{offset, row_range, tokens_shape};

const COST_PER_BYTE: usize = 8;
const SPLIT_LABEL: i32 = 0;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SplitMergeTokenizeWithOffsets", tokens_shape, build_from_labels),
    KernelDef::new("TokenizerFromLogits", tokens_shape, |_| kernel(from_logits)),
];

fn build_from_labels(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let splits_at_spaces = node.attrs.get("force_split_at_break_character")?;
    kernel(move |cx| {
        let ([count], [len]) = (cx.input(0).dims("the input")?, cx.input(1).dims("labels")?);
        let splits = splits_within(cx.input(2), len)?;
        require!(splits.len() == count + 1, "{count} strings have {} row splits", splits.len())?;
        let labels = cx.input(1).data::<i32>()?;
        let outputs = tokenize(cx, splits_at_spaces, |row| {
            labels[row_range(&splits, row)].iter().map(|&label| label == SPLIT_LABEL)
        })?;
        cx.set_outputs(outputs)
    })
}

fn from_logits(cx: &mut KernelCtx) -> Result<()> {
    let ([count], [rows, steps, classes]) =
        (cx.input(0).dims("strings")?, cx.input(1).dims("logits")?);
    require!(count == rows, "{count} strings have {rows} rows of logits")?;
    if classes != 2 {
        return Err(status!(Internal, "each character needs 2 logits, but has {classes}"));
    }
    let (logits, _) = cx.input(1).data::<f32>()?.as_chunks::<2>();
    let splits_at_spaces = cx.input(2).item::<Bool>()?.get();
    let outputs = tokenize(cx, splits_at_spaces, |row| {
        logits[row * steps..][..steps].iter().map(|[split, merge]| split > merge)
    })?;
    cx.set_outputs(outputs)
}

struct Token {
    span: Range<usize>,
    /// Whether white space lies inside the span, which the token's text leaves out.
    has_gaps: bool,
}

/// `decisions` says of each character of a row whether it starts a token.
fn tokenize<I: Iterator<Item = bool>>(
    cx: &KernelCtx,
    splits_at_spaces: bool,
    decisions: impl Fn(usize) -> I + Sync,
) -> Result<[Tensor; 4]> {
    let strings = cx.input(0).data::<TString>()?;
    let runs = Runs::by_bytes(cx.pool(), strings, COST_PER_BYTE);
    let mut rows = runs.find(&|row, tokens: &mut Vec<Token>| {
        let (first, mut decisions) = (tokens.len(), decisions(row));
        for (span, is_space) in characters(&strings[row]) {
            let splits = decisions.next();
            require!(splits.is_some(), "string {row} has more characters than labels")?;
            match tokens[first..].last_mut() {
                _ if is_space => {}
                Some(last)
                    if splits == Some(false)
                        && !(splits_at_spaces && last.span.end < span.start) =>
                {
                    last.has_gaps |= last.span.end < span.start;
                    last.span.end = span.end;
                }
                _ => tokens.try_push(Token { span, has_gaps: false })?,
            }
        }
        Ok(())
    })?;
    Ok([
        rows.strings(|row, token, _| {
            let bytes = &strings[row][token.span.clone()];
            if token.has_gaps { without_spaces(bytes) } else { TString::new(bytes) }
        })?,
        rows.row_splits(DType::I64)?,
        rows.column(|token| offset::<i64>(token.span.start))?,
        rows.column(|token| offset::<i64>(token.span.end))?,
    ])
}

fn without_spaces(bytes: &[u8]) -> Result<TString> {
    let mut text = Text::default();
    let mut kept = characters(bytes).filter(|(_, is_space)| !is_space);
    kept.try_for_each(|(span, _)| text.push(&bytes[span]))?;
    TString::new(text.as_bytes())
}

/// Each character's bytes, going by its first byte alone, and whether it is white space.
fn characters(bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, bool)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = bytes.len().min(start + (bytes.get(start)?.leading_ones() as usize).clamp(1, 4));
        Some((start..end, first_char(&bytes[start..end]).0.is_some_and(char::is_whitespace)))
    })
}
