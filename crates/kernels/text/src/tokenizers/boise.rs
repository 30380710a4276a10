//! Converts between labelled spans and the Begin, Outside, Inside, Single and End tags of tokens.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::args::checked_splits;
use ff_kernels_common::ragged::Runs;
use ff_tensor::{Bool, DType, Result, TString, Tensor, require};

use super::rows::{row_range, until_nul, vectors};
use crate::elements::generate;

const COST_PER_TOKEN: usize = 16;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("BoiseTagsToOffsets", vectors, |_| kernel(to_spans)),
    KernelDef::new("OffsetsToBoiseTags", tags_shape, |_| kernel(to_tags)),
];

fn tags_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(0).with_rank(1)?)
}

/// The row splits of ragged tensors that must all have the same shape.
fn shared_splits(values: &[Tensor], splits: &[Tensor]) -> Result<Vec<usize>> {
    let [len] = values[0].dims("offsets")?;
    let agree = values.iter().all(|other| other.shape() == [len])
        && splits[1..].iter().all(|other| *other == splits[0]);
    require!(agree, "begin offsets, end offsets and labels must have the same ragged shape")?;
    checked_splits(&splits[0], len)
}

fn to_tags(cx: &mut KernelCtx) -> Result<()> {
    let inputs = cx.inputs();
    let token_splits = shared_splits(&inputs[..2], &inputs[5..7])?;
    let span_splits = shared_splits(&inputs[2..5], &inputs[7..10])?;
    let (rows, span_rows) = (token_splits.len() - 1, span_splits.len() - 1);
    require!(rows <= span_rows, "{rows} rows of tokens have {span_rows} rows of spans")?;
    let is_strict = inputs[10].item::<Bool>()?.get();
    let offsets = |input: usize| inputs[input].data::<i32>();
    let (starts, ends, span_starts, span_ends) =
        (offsets(0)?, offsets(1)?, offsets(2)?, offsets(3)?);
    let mut tags = Vec::new();
    for row in 0..rows {
        let mut spans = row_range(&span_splits, row);
        for token in row_range(&token_splits, row) {
            let (start, end) = (starts[token], ends[token]);
            // A token that runs past a span may yet be claimed by a later one.
            let mut tag = None;
            while !spans.is_empty() && end > span_starts[spans.start] {
                let span = spans.start;
                let (from, to) = (span_starts[span], span_ends[span]);
                let (prefix, ends_span, ends_token) = if start >= to {
                    (None, true, false)
                } else if (start, end) == (from, to) {
                    (Some("S-"), true, true)
                } else if start <= from && end <= to {
                    ((!is_strict || start == from).then_some("B-"), false, true)
                } else if start >= from && end >= to {
                    let is_refused = is_strict && end != to;
                    ((!is_refused).then_some("E-"), true, is_refused)
                } else if start >= from {
                    (Some("I-"), false, true)
                } else {
                    (Some("B-"), true, false)
                };
                tag = prefix.map(|prefix| (prefix, span)).or(tag);
                spans.start += usize::from(ends_span);
                if ends_token {
                    break;
                }
            }
            tags.try_push(tag)?;
        }
    }
    let labels = inputs[4].data::<TString>()?;
    let output = generate(&[tags.len()], &mut |token, text| match tags[token] {
        Some((prefix, span)) => text.push(prefix).and_then(|()| text.push(labels[span].as_bytes())),
        None => text.push("O"),
    })?;
    cx.set_output(0, output)
}

/// Indices of tokens.
struct Span {
    first: usize,
    last: usize,
    labelled_by: usize,
}

fn to_spans(cx: &mut KernelCtx) -> Result<()> {
    let inputs = cx.inputs();
    let splits = shared_splits(&inputs[..3], &inputs[3..])?;
    let (starts, ends) = (inputs[0].data::<i32>()?, inputs[1].data::<i32>()?);
    let tags = inputs[2].data::<TString>()?;
    let runs = Runs::by_rows(cx.pool(), splits.len() - 1, tags.len() * COST_PER_TOKEN);
    let mut rows = runs.find(&|row, spans| {
        let mut open: Option<Span> = None;
        for token in row_range(&splits, row) {
            let first = open.as_ref().map_or(token, |span| span.first);
            let extended = Span { first, last: token, labelled_by: token };
            match tags[token].as_bytes() {
                [b'B' | b'I', b'-', ..] => open = Some(extended),
                [b'E' | b'S', b'-', ..] => {
                    open = None;
                    spans.try_push(extended)?;
                }
                [b'O', ..] => open.take().map_or(Ok(()), |span| spans.try_push(span))?,
                _ => open.iter_mut().for_each(|span| span.last = token),
            }
        }
        open.map_or(Ok(()), |span| spans.try_push(span))
    })?;
    cx.set_outputs([
        rows.column(|span| Ok(starts[span.first]))?,
        rows.column(|span| Ok(ends[span.last]))?,
        rows.column(|span| TString::new(until_nul(&tags[span.labelled_by]["B-".len()..])))?,
        rows.row_splits(DType::I64)?,
    ])
}
