//! Splits strings at the matches of a regular expression.

use std::ops::Range;
use std::sync::OnceLock;

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::Runs;
use ff_tensor::{DType, Result, TString, invalid, require};
use regex_automata::Input;
use regex_automata::meta::Cache;

use super::rows::{tokens_and_offsets, until_nul, vectors};
use crate::elements::scalar_string;
use crate::pattern::{Compiled, Pattern};

const COST_PER_BYTE: usize = 32;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("RegexSplitWithOffsets", shape, build)];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let [rows] = c.input(0).expect_rank()?;
    (1..3).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    vectors(c)?;
    c.set_output(3, [rows.map(|rows| rows + 1)])
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (delimiter, kept) = (Pattern::new(node, false)?, Pattern::new(node, true)?);
    kernel(move |cx| {
        let delimiter = delimiter.get(Some(scalar_string(cx.input(1), "the pattern")?))?;
        let source = scalar_string(cx.input(2), "the pattern of kept delimiters")?;
        let kept = (!source.is_empty()).then(|| kept.get(Some(source))).transpose()?;
        let kept = kept
            .as_deref()
            .map(|pattern| Kept { pattern, ascii: [const { OnceLock::new() }; 128] });
        let strings = cx.input(0).data::<TString>()?;
        let mut rows = Runs::by_bytes(cx.pool(), strings, COST_PER_BYTE).find(&|row, tokens| {
            split(until_nul(&strings[row]), &delimiter, kept.as_ref(), tokens)
        })?;
        let [tokens, starts, ends] = tokens_and_offsets::<i64>(&mut rows, strings)?;
        cx.set_outputs([tokens, starts, ends, rows.row_splits(DType::I64)?])
    })
}

/// Says which delimiters are tokens too.
struct Kept<'a> {
    pattern: &'a Compiled,
    /// The answers for single characters, which most delimiters are.
    ascii: [OnceLock<bool>; 128],
}

impl Kept<'_> {
    fn keeps(&self, delimiter: &[u8], cache: &mut Cache) -> bool {
        let mut matches =
            || self.pattern.regex.search_half_with(cache, &Input::new(delimiter)).is_some();
        match *delimiter {
            [byte @ ..0x80] => *self.ascii[usize::from(byte)].get_or_init(matches),
            _ => matches(),
        }
    }
}

/// Each search sees only the rest of the string, so `^` matches after every delimiter.
fn split(
    string: &[u8],
    delimiter: &Compiled,
    kept: Option<&Kept>,
    tokens: &mut Vec<Range<usize>>,
) -> Result<()> {
    let mut cache = delimiter.caches.get();
    let mut kept = kept.map(|kept| (kept, kept.pattern.caches.get()));
    let mut at = 0;
    while let Some((found, end)) = find(delimiter, &mut cache, &string[at..])? {
        let found = at + found.start..at + found.end;
        if found.start > at {
            tokens.try_push(at..found.start)?;
        }
        if kept.as_mut().is_some_and(|(kept, cache)| kept.keeps(&string[found.clone()], cache)) {
            tokens.try_push(found)?;
        }
        at += end;
    }
    if at < string.len() {
        tokens.try_push(at..string.len())?;
    }
    Ok(())
}

/// The first group of the first match, and where the match ends.
fn find(
    pattern: &Compiled,
    cache: &mut Cache,
    text: &[u8],
) -> Result<Option<(Range<usize>, usize)>> {
    if pattern.groups == 0 {
        return Ok(None);
    }
    let input = Input::new(text);
    let (group, end) = if pattern.is_one_group {
        let Some(found) = pattern.regex.search_with(cache, &input) else { return Ok(None) };
        (found.range(), found.end())
    } else {
        let mut slots = [None; 4];
        pattern.regex.search_slots_with(cache, &input, &mut slots);
        match slots.map(|slot| slot.map(|offset| offset.get())) {
            [_, None, ..] => return Ok(None),
            [_, Some(end), Some(from), Some(to)] => (from..to, end),
            _ => return Err(invalid!("the delimiter pattern matched without its first group")),
        }
    };
    require!(end > 0, "the delimiter pattern matches the empty string, so splitting cannot end")?;
    Ok(Some((group, end)))
}
