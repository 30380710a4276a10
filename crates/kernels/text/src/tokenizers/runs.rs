//! Tokenizers of code points, whose tokens are runs of one script or of anything but white space.
//!
//! Tokens are too short for branches to be predicted. So one pass flags each code and counts, and a
//! second writes to the next free place of every output whatever the flags, which only advance it.

use std::ops::Range;
use std::sync::LazyLock;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::args::splits_within;
use ff_pool::share;
use ff_tensor::{DType, Result, Tensor, try_vec};
use unicode_script::{Script, UnicodeScript};

use super::code_table::CodeTable;
use super::repertoire::is_assigned;
use super::rows::{row_range, splits_of, vectors};

const COST_PER_CODE: usize = 8;
const IS_KEPT: u8 = 1;
const STARTS_TOKEN: u8 = 2;

/// A class is a script's number, with these bits above it.
const SPACE: u16 = 1 << 8;
const NOT_A_CODE_POINT: u16 = 1 << 9;

static CLASSES: LazyLock<CodeTable<u16>> = LazyLock::new(|| {
    CodeTable::new(|character| {
        script(character) as u16 | if character.is_whitespace() { SPACE } else { 0 }
    })
});

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("UnicodeScriptTokenizeWithOffsets", shape, build_by_script),
    KernelDef::new("WhitespaceTokenizeWithOffsets", shape, |_| {
        kernel(|cx| split(cx, SPACE, SPACE))
    }),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    vectors(c)?;
    c.set_output(4, c.input(1).with_rank(1)?)
}

fn build_by_script(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dropped = if node.attrs.get("keep_whitespace")? { 0 } else { SPACE };
    kernel(move |cx| split(cx, !dropped, dropped))
}

fn script(character: char) -> Script {
    match character {
        // These were given to a script after Unicode 12.1.
        '\u{589}' | '\u{16fe2}' | '\u{16fe3}' => Script::Common,
        _ if is_assigned(character) => character.script(),
        _ => Script::Unknown,
    }
}

/// The rows of one task.
#[derive(Default)]
struct Part {
    rows: Range<usize>,
    flags: Vec<u8>,
    tokens_by_row: Vec<usize>,
    kept: usize,
}

/// A part's share of the outputs.
struct Places<'a> {
    first_value: usize,
    values: &'a mut [i32],
    inner_splits: &'a mut [i64],
    starts: &'a mut [i64],
    ends: &'a mut [i64],
}

/// Ends a token wherever the `compared` bits of the class change, and leaves out the codes that
/// have one of the `dropped` bits.
fn split(cx: &mut KernelCtx, compared: u16, dropped: u16) -> Result<()> {
    let codes = cx.input(0).data::<i32>()?;
    let splits = splits_within(cx.input(1), codes.len())?;
    let tasks = cx.pool().tasks_for(codes.len() * COST_PER_CODE);
    let part = |task| Part { rows: share(splits.len() - 1, tasks, task), ..Part::default() };
    let mut parts: Vec<_> = (0..tasks).map(part).collect();
    cx.pool().try_for_each_chunk(&mut parts, 1, |_, parts| {
        parts[0].flag(codes, &splits, compared, dropped)
    })?;

    let lengths = || parts.iter().flat_map(|part| part.tokens_by_row.iter().copied());
    let (kept, tokens) = (parts.iter().map(|part| part.kept).sum(), lengths().sum());
    let mut values = Tensor::alloc(DType::I32, &[kept])?;
    let longs = |len| Tensor::alloc(DType::I64, &[len]);
    let (mut inner_splits, mut starts, mut ends) =
        (longs(tokens + 1)?, longs(tokens)?, longs(tokens)?);
    let mut rest = Places {
        first_value: 0,
        values: values.data_mut()?,
        inner_splits: inner_splits.data_mut()?,
        starts: starts.data_mut()?,
        ends: ends.data_mut()?,
    };
    let mut jobs: Vec<_> = parts.iter().map(|part| (part, rest.split_off(part))).collect();
    rest.inner_splits.fill(kept as i64);
    cx.pool()
        .for_each_chunk(&mut jobs, 1, |_, jobs| jobs[0].0.write(codes, &splits, &mut jobs[0].1));

    let dtype = cx.input(1).dtype();
    if dtype != DType::I64 {
        inner_splits = Tensor::from_indices(dtype, &[tokens + 1], inner_splits.data()?)?;
    }
    cx.set_outputs([values, inner_splits, starts, ends, splits_of(dtype, lengths())?])
}

impl<'a> Places<'a> {
    fn split_off(&mut self, part: &Part) -> Places<'a> {
        let tokens = part.tokens_by_row.iter().sum();
        self.first_value += part.kept;
        Places {
            first_value: self.first_value - part.kept,
            values: self.values.split_off_mut(..part.kept).unwrap_or_default(),
            inner_splits: self.inner_splits.split_off_mut(..tokens).unwrap_or_default(),
            starts: self.starts.split_off_mut(..tokens).unwrap_or_default(),
            ends: self.ends.split_off_mut(..tokens).unwrap_or_default(),
        }
    }
}

impl Part {
    fn flag(&mut self, codes: &[i32], splits: &[usize], compared: u16, dropped: u16) -> Result<()> {
        let (classes, first) = (&*CLASSES, splits[self.rows.start]);
        self.flags = try_vec(0, splits[self.rows.end] - first)?;
        self.tokens_by_row = try_vec(0, self.rows.len())?;
        for (row, tokens) in self.rows.clone().zip(&mut self.tokens_by_row) {
            let flags = &mut self.flags[splits[row] - first..splits[row + 1] - first];
            let (mut previous, mut is_open, mut kept, mut started) = (0, false, 0, 0);
            for (flag, &code) in flags.iter_mut().zip(&codes[row_range(splits, row)]) {
                let class = match char::from_u32(code as u32) {
                    Some(character) => *classes.get(character),
                    None if code as u32 <= char::MAX.into() => Script::Unknown as u16,
                    None => NOT_A_CODE_POINT,
                };
                let (goes_on, is_kept) =
                    (is_open & ((class ^ previous) & compared == 0), class & dropped == 0);
                let starts = is_kept & !goes_on;
                *flag = (u8::from(is_kept) * IS_KEPT) | (u8::from(starts) * STARTS_TOKEN);
                kept += usize::from(is_kept);
                started += usize::from(starts);
                (previous, is_open) = (class, goes_on | is_kept);
            }
            *tokens = started;
            self.kept += kept;
        }
        Ok(())
    }

    fn write(&self, codes: &[i32], splits: &[usize], places: &mut Places) {
        let Places { first_value, values, inner_splits, starts, ends } = places;
        let (first_value, values, starts) = (*first_value, &mut **values, &mut **starts);
        let (inner_splits, ends) = (&mut inner_splits[..starts.len()], &mut ends[..starts.len()]);
        let (mut value, mut token, mut end) = (0, 0, 0);
        for row in self.rows.clone() {
            let flags = &self.flags[splits[row] - splits[self.rows.start]..];
            for (at, (&code, &flag)) in codes[row_range(splits, row)].iter().zip(flags).enumerate()
            {
                let Some(place) = values.get_mut(value) else { return };
                *place = code;
                if token < starts.len() {
                    (starts[token], inner_splits[token]) =
                        (at as i64, (first_value + value) as i64);
                }
                token += usize::from(flag & STARTS_TOKEN != 0);
                value += usize::from(flag & IS_KEPT);
                end = std::hint::select_unpredictable(flag & IS_KEPT != 0, at as i64 + 1, end);
                if let Some(place) = ends.get_mut(token.wrapping_sub(1)) {
                    *place = end;
                }
            }
        }
    }
}
