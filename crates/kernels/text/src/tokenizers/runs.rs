//! Tokenizers whose tokens are runs of like characters: not white space, or of one script.

use std::ops::Range;
use std::sync::LazyLock;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::args::splits_within;
use ff_tensor::{DType, Result, TString, Tensor};
use unicode_script::{Script, UnicodeScript};

use super::code_table::CodeTable;
use super::repertoire::is_assigned;
use super::rows::{Rows, offset, reading_cost, row_range, splits_of, tokens_shape, vectors};
use super::utf8::first_char;
use crate::elements::{append, scalar_string};

const COST_PER_CHARACTER: usize = 8;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("UnicodeScriptTokenizeWithOffsets", codes_shape, build_by_script),
    KernelDef::new("WhitespaceTokenizeWithOffsets", codes_shape, |_| kernel(split_codes_at_spaces)),
    KernelDef::new("WhitespaceTokenizeWithOffsetsV2", tokens_shape, |_| kernel(split_at_spaces)),
];

fn codes_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    vectors(c)?;
    c.set_output(4, c.input(1).with_rank(1)?)
}

/// Input 1 has a bit for each code point, which is set for white space.
fn split_at_spaces(cx: &mut KernelCtx) -> Result<()> {
    cx.input(0).dims::<1>("the input")?;
    let strings = cx.input(0).data::<TString>()?;
    let spaces = scalar_string(cx.input(1), "the config")?;
    let is_space =
        |c: char| spaces.get(c as usize / 8).is_some_and(|bits| bits >> (c as u8 % 8) & 1 == 1);
    let cost = reading_cost(strings, COST_PER_CHARACTER);
    let rows = Rows::find(cx.pool(), strings.len(), cost, &|row, tokens| {
        let string = strings[row].as_bytes();
        let (mut start, mut at) = (0, 0);
        while at < string.len() {
            let (character, len) = first_char(&string[at..]);
            if character.is_some_and(is_space) {
                if start < at {
                    // TensorFlow Text leaves all but the last byte of the space on the token.
                    append(tokens, start..at + len - 1)?;
                }
                start = at + len;
            }
            at += len;
        }
        if start < at { append(tokens, start..at) } else { Ok(()) }
    })?;
    let [starts, ends] = rows.offsets::<i32>()?;
    cx.set_outputs([rows.tokens(strings)?, rows.splits(DType::I64)?, starts, ends])
}

#[inline]
fn is_space(code: i32) -> bool {
    char::from_u32(code as u32).is_some_and(char::is_whitespace)
}

fn split_codes_at_spaces(cx: &mut KernelCtx) -> Result<()> {
    split_codes(cx, false, |_, is_space| is_space)
}

fn build_by_script(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    static SCRIPTS: LazyLock<CodeTable<Script>> = LazyLock::new(|| CodeTable::new(script));
    let keeps_spaces: bool = node.attrs.get("keep_whitespace")?;
    kernel(move |cx| {
        let scripts = &*SCRIPTS;
        split_codes(cx, keeps_spaces, |code, is_space| {
            let script = match char::from_u32(code as u32) {
                Some(character) => Some(*scripts.get(character)),
                None => (code as u32 <= char::MAX.into()).then_some(Script::Unknown),
            };
            (script, is_space && keeps_spaces)
        })
    })
}

struct Run {
    span: Range<usize>,
    /// Without the spaces that are dropped from inside it.
    len: usize,
}

/// Cuts rows of code points wherever `kind`, which is told if a code is white space, changes.
fn split_codes<K: PartialEq>(
    cx: &mut KernelCtx,
    keeps_spaces: bool,
    kind: impl Fn(i32, bool) -> K + Sync,
) -> Result<()> {
    let codes = cx.input(0).data::<i32>()?;
    let splits = splits_within(cx.input(1), codes.len())?;
    let count = splits.len() - 1;
    let rows = Rows::find(cx.pool(), count, codes.len() * COST_PER_CHARACTER, &|row, runs| {
        let (mut run, mut run_kind) = (Run { span: 0..0, len: 0 }, None);
        for (at, &code) in codes[row_range(&splits, row)].iter().enumerate() {
            let is_space = is_space(code);
            let kind = Some(kind(code, is_space));
            if kind != run_kind && run.len > 0 {
                append(runs, std::mem::replace(&mut run, Run { span: 0..0, len: 0 }))?;
            }
            run_kind = kind;
            if keeps_spaces || !is_space {
                let start = if run.len == 0 { at } else { run.span.start };
                run = Run { span: start..at + 1, len: run.len + 1 };
            }
        }
        if run.len > 0 { append(runs, run) } else { Ok(()) }
    })?;
    let used = splits[0]..splits[count];
    let values = if keeps_spaces {
        Tensor::vector(&codes[used])?
    } else {
        without_spaces(&codes[used], rows.items().map(|run| run.len).sum())?
    };
    let dtype = cx.input(1).dtype();
    cx.set_outputs([
        values,
        splits_of(dtype, rows.items().map(|run| run.len))?,
        rows.column(|_, run| offset::<i64>(run.span.start))?,
        rows.column(|_, run| offset::<i64>(run.span.end))?,
        rows.splits(dtype)?,
    ])
}

/// The `len` codes that are not white space.
fn without_spaces(codes: &[i32], len: usize) -> Result<Tensor> {
    let mut output = Tensor::alloc(DType::I32, &[len])?;
    let (values, mut at) = (output.data_mut::<i32>()?, 0);
    for &code in codes {
        // A space is written too and then overwritten, which saves an unpredictable branch.
        let Some(value) = values.get_mut(at) else { break };
        *value = code;
        at += usize::from(!is_space(code));
    }
    Ok(output)
}

fn script(character: char) -> Script {
    match character {
        // These were given to a script after Unicode 12.1.
        '\u{589}' | '\u{16fe2}' | '\u{16fe3}' => Script::Common,
        _ if is_assigned(character) => character.script(),
        _ => Script::Unknown,
    }
}
