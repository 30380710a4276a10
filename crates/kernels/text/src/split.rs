//! Splits each string of a vector into a row of a sparse matrix.

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_tensor::{Result, TString, Tensor};
use memchr::memmem;

use crate::elements::{generate, is_space, scalar_string};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("StringSplit", shape, build_by_bytes),
    KernelDef::new("StringSplitV2", shape, build_by_separator),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    c.input(1).with_rank(0)?;
    c.set_output(0, [None, Some(2)])?;
    c.set_output(1, [None])?;
    c.set_output(2, [Some(2)])
}

type Tokens<'a> = Box<dyn Iterator<Item = &'a [u8]> + 'a>;

/// `tokens` is given a string and the op's delimiter.
fn split(
    cx: &mut KernelCtx,
    tokens: impl for<'a> Fn(&'a [u8], &'a [u8]) -> Tokens<'a>,
) -> Result<()> {
    let [rows] = cx.input(0).dims("input")?;
    let delimiter = scalar_string(cx.input(1), "the delimiter")?;
    let mut places = Vec::new();
    let mut values = Vec::new();
    let mut columns = 0;
    for (row, string) in (0i64..).zip(cx.input(0).data::<TString>()?) {
        for (column, token) in (0..).zip(tokens(string, delimiter)) {
            places.try_push([row, column])?;
            values.try_push(token)?;
            columns = columns.max(column + 1);
        }
    }
    let places = Tensor::from_slice(&[places.len(), 2], places.as_flattened())?;
    let values = generate(&[values.len()], &mut |index, text| text.push(values[index]))?;
    cx.set_outputs([places, values, Tensor::vector(&[rows as i64, columns])?])
}

/// Each byte of the delimiter splits. Without any, each byte of the string is a token.
fn build_by_bytes(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let skips_empty: bool = node.attrs.get("skip_empty")?;
    kernel(move |cx| {
        split(cx, |string, delimiters| {
            if string.is_empty() || delimiters.is_empty() {
                return Box::new(string.chunks(1));
            }
            Box::new(
                string
                    .split(|byte| delimiters.contains(byte))
                    .filter(move |token| !(skips_empty && token.is_empty())),
            )
        })
    })
}

/// As Python's `split`, but a `maxsplit` of 0 does not split at all.
fn build_by_separator(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let limit = usize::try_from(node.attrs.get::<i64>("maxsplit")?).unwrap_or(usize::MAX);
    kernel(move |cx| {
        split(cx, |string, separator| match separator {
            [] if limit > 0 => Box::new(split_on_spaces(string, limit)),
            _ => Box::new(split_on(string, separator, limit)),
        })
    })
}

/// What lies around the first `limit` occurrences of `separator`.
pub fn split_on<'a>(
    string: &'a [u8],
    separator: &'a [u8],
    limit: usize,
) -> impl Iterator<Item = &'a [u8]> {
    let ends = memmem::find_iter(string, separator).take(limit).chain([string.len()]);
    ends.scan(0, move |start, end| {
        Some(&string[std::mem::replace(start, end + separator.len())..end])
    })
}

/// The first `limit` words, then whatever follows the spaces after them.
fn split_on_spaces(string: &[u8], limit: usize) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(string);
    let mut words = 0;
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let text = &text[text.iter().take_while(|&&byte| is_space(byte)).count()..];
        if words == limit {
            return Some(text);
        }
        words += 1;
        let (word, after) = text.split_at(text.iter().take_while(|&&byte| !is_space(byte)).count());
        rest = Some(after);
        Some(word).filter(|word| !word.is_empty())
    })
}
