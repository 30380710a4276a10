//! Strings as bytes, as ranges of bytes and as bits.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::args::checked_splits;
use ff_kernels_common::text::utf8::chars;
use ff_tensor::{DType, Result, TString, Tensor, invalid, require};

use super::rows::{offset, splits_of, tokens_shape};

const COST_PER_TOKEN: usize = 16;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("ByteSplitByOffsets", by_offsets_shape, |_| kernel(split_by_offsets)),
    KernelDef::new("ByteSplitWithOffsets", tokens_shape, |_| kernel(split_bytes)),
    KernelDef::new("Utf8Binarize", binarize_shape, build_binarize),
];

fn split_bytes(cx: &mut KernelCtx) -> Result<()> {
    cx.input(0).dims::<1>("the input")?;
    let strings = cx.input(0).data::<TString>()?;
    let lengths = || strings.iter().map(|string| string.len());
    offset::<i32>(lengths().max().unwrap_or(0))?;
    let vector = |dtype| Tensor::alloc(dtype, &[lengths().sum()]);
    let (mut bytes, mut starts, mut ends) =
        (vector(DType::U8)?, vector(DType::I32)?, vector(DType::I32)?);
    let (to_bytes, to_starts, to_ends) =
        (bytes.data_mut::<u8>()?, starts.data_mut()?, ends.data_mut()?);
    let mut at = 0;
    for string in strings {
        let row = at..at + string.len();
        at = row.end;
        to_bytes[row.clone()].copy_from_slice(string);
        for (index, (start, end)) in
            to_starts[row.clone()].iter_mut().zip(&mut to_ends[row]).enumerate()
        {
            (*start, *end) = (index as i32, index as i32 + 1);
        }
    }
    let splits = splits_of(DType::I64, lengths())?;
    cx.set_outputs([bytes, splits, starts, ends])
}

fn by_offsets_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    c.input(2).with_rank(1)?;
    c.set_output(0, c.input(1).with_rank(1)?)?;
    c.set_output(1, c.input(3).with_rank(1)?)
}

fn split_by_offsets(cx: &mut KernelCtx) -> Result<()> {
    let [count] = cx.input(0).dims("the input")?;
    let ([len], [end_count]) = (cx.input(1).dims("starts")?, cx.input(2).dims("ends")?);
    require!(len == end_count, "there are {len} start offsets but {end_count} end offsets")?;
    let splits = checked_splits(cx.input(3), len)?;
    require!(splits.len() == count + 1, "{count} strings have {} row splits", splits.len())?;
    let strings = cx.input(0).data::<TString>()?;
    let (starts, ends) = (cx.input(1).data::<i32>()?, cx.input(2).data::<i32>()?);
    let mut output = Tensor::alloc(DType::String, &[len])?;
    cx.pool().try_for_rows(
        output.data_mut::<TString>()?,
        1,
        COST_PER_TOKEN,
        |first, tokens| -> Result<()> {
            let mut row = splits.partition_point(|&split| split <= first) - 1;
            for (index, token) in (first..).zip(tokens) {
                while splits[row + 1] <= index {
                    row += 1;
                }
                let (string, start, end) = (strings[row].as_bytes(), starts[index], ends[index]);
                let outside =
                    || invalid!("[{start}, {end}) is not a range in {} bytes", string.len());
                *token =
                    TString::new(string.get(start as usize..end as usize).ok_or_else(outside)?)?;
            }
            Ok(())
        },
    )?;
    cx.set_outputs([output, cx.input(3).clone()])
}

/// The bits for each character and for each token.
fn bit_counts(attrs: &Attrs) -> Result<(usize, usize)> {
    let (length, bits): (i64, i64) = (attrs.get("word_length")?, attrs.get("bits_per_char")?);
    let width =
        length.checked_mul(bits).filter(|&width| length.min(bits) >= 0 && width <= i32::MAX.into());
    let width = width.ok_or_else(|| invalid!("cannot write {length} characters of {bits} bits"))?;
    Ok((bits as usize, width as usize))
}

fn binarize_shape(c: &mut ShapeCtx) -> Result<()> {
    let [tokens] = c.input(0).expect_rank()?;
    c.set_output(0, [tokens, Some(bit_counts(c.attrs)?.1)])
}

/// Writes the code points that begin each token, least significant bit first.
fn build_binarize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let (bits, width) = bit_counts(node.attrs)?;
    let replacement = node.attrs.get::<i64>("replacement_char")? as i32;
    let masks: [i32; 32] = std::array::from_fn(|bit| 1 << bit);
    kernel(move |cx| {
        let [count] = cx.input(0).dims("the tokens")?;
        let tokens = cx.input(0).data::<TString>()?;
        let mut output = Tensor::alloc(DType::F32, &[count, width])?;
        if !output.is_empty() {
            cx.pool().for_rows(output.data_mut::<f32>()?, width, width, |first, rows| {
                for (row, token) in rows.chunks_mut(width).zip(&tokens[first..]) {
                    row.fill(0.0);
                    for (cells, character) in row.chunks_mut(bits).zip(chars(token)) {
                        let code = character.map_or(replacement, |character| character as i32);
                        let (low, high) = cells.split_at_mut(bits.min(masks.len()));
                        for (cell, mask) in low.iter_mut().zip(&masks) {
                            *cell = f32::from(code & mask != 0);
                        }
                        high.fill(f32::from(code < 0));
                    }
                }
            });
        }
        cx.set_output(0, output)
    })
}
