//! Cuts text, or a list of words, into fragments that may each be a sentence.

mod punctuation;
mod text;
mod words;

use std::ops::Range;

use ff_framework::{KernelDef, kernel};
use ff_kernels_common::ragged::Ragged;
use ff_tensor::{Result, Tensor};
use punctuation::Punctuation;

use super::rows::{offset, vectors};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SentenceFragments", vectors, words::build),
    KernelDef::new("SentenceFragmentsV2", vectors, |_| kernel(text::fragments)),
];

/// The bits of a fragment's properties.
const IS_TERMINATED: i64 = 1;
const HAS_MORE_PUNCTUATION: i64 = 2;
const CLOSES_BRACKET: i64 = 4;
const IS_BRACKETED: i64 = 8;

/// What stands at one position, which is that of a word or of a byte.
#[derive(Clone, Copy)]
struct Mark {
    punctuation: Punctuation,
    is_emoticon: bool,
    /// Such as "U.S.".
    is_acronym: bool,
    /// The number of positions that it takes.
    len: usize,
}

impl Mark {
    fn trails_off(&self) -> bool {
        self.punctuation.is_ellipsis || self.is_emoticon
    }
}

/// The end of a fragment: a run of terminal marks, then one of closing marks.
struct Ending {
    terminal: Range<usize>,
    closing: Range<usize>,
}

impl Ending {
    /// The first one in `positions`.
    fn find(positions: Range<usize>, mark: impl Fn(usize) -> Mark) -> Option<Ending> {
        let run = |mut at: usize, belongs: fn(&Mark) -> bool| {
            while let Some(mark) = (at < positions.end).then(|| mark(at)).filter(belongs) {
                at += mark.len;
            }
            at
        };
        let start = run(positions.start, |mark| {
            !(mark.punctuation.is_terminal || mark.is_emoticon || mark.is_acronym)
        });
        let first = (start < positions.end).then(|| mark(start))?;
        let middle =
            run(start + first.len, |mark| mark.punctuation.is_terminal || mark.is_emoticon);
        let end = run(middle, |mark| mark.punctuation.closes || mark.trails_off());
        Some(Ending { terminal: start..middle, closing: middle..end })
    }
}

struct Fragment {
    span: Range<usize>,
    properties: i64,
    terminal: Option<usize>,
}

impl Fragment {
    fn unterminated(span: Range<usize>) -> Fragment {
        Fragment { span, properties: 0, terminal: None }
    }
}

fn bit(is_set: bool, bit: i64) -> i64 {
    if is_set { bit } else { 0 }
}

fn outputs(mut rows: Ragged<Fragment>) -> Result<[Tensor; 5]> {
    Ok([
        rows.column(|fragment| offset::<i64>(fragment.span.start))?,
        rows.column(|fragment| offset::<i64>(fragment.span.end))?,
        rows.column(|fragment| Ok(fragment.properties))?,
        rows.column(|fragment| fragment.terminal.map_or(Ok(-1), offset::<i64>))?,
        rows.row_lengths()?,
    ])
}
