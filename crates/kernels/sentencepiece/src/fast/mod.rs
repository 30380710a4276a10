//! The ops that take their model as a FlatBuffer in a tensor.
//!
//! Opening one reads a few fields and each later read is checked, so nothing is kept between calls.

mod decoder;
mod encoder;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, kernel};
use ff_kernels_common::args::splits_within;
use ff_kernels_common::flatbuffer::Table;
use ff_kernels_common::ragged::{Runs, join_rows};
use ff_tensor::{DType, Result, TString, Tensor, status};

use self::decoder::Decoder;
use self::encoder::{Buffers, Encoder};
use crate::batch::{
    COST_PER_BYTE, COST_PER_TOKEN, Tokens, detokenize_shape, flags, tokenize_shape,
};
use crate::text::PROBE;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("FastSentencepieceTokenize", tokenize_shape, build_tokenize),
    KernelDef::new("FastSentencepieceDetokenize", detokenize_shape, |_| kernel(detokenize)),
];

/// The root table. Both kinds start with a version.
fn open(model: &[u8]) -> Result<Table<'_>> {
    let config = Table::root(model)?;
    match config.scalar(0)? {
        [0] => Ok(config),
        [other] => {
            Err(status!(Internal, "the SentencePiece FlatBuffer has version {other}, not 0"))
        }
    }
}

/// It never samples, whatever `nbest_size` and `alpha` are.
fn build_tokenize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let splits_dtype: DType = node.attrs.get("Tsplits")?;
    if node.attrs.get::<DType>("out_type")? == DType::String {
        return Err(status!(Unimplemented, "FastSentencepieceTokenize gives ids, not strings"));
    }
    kernel(move |cx| {
        let encoder = Encoder::new(cx.input(0).bytes()?)?;
        let (strings, flags) = (cx.input(1).data::<TString>()?, flags(cx)?);
        let mut batch =
            Runs::by_bytes(cx.pool(), strings, COST_PER_BYTE).build(|mut rows, tokens| {
                let mut buffers = Buffers::default();
                rows.try_for_each(|row| encoder.encode(&strings[row], flags, &mut buffers, tokens))
            })?;
        cx.set_outputs([batch.column(|&id| Ok(id))?, batch.row_splits(splits_dtype)?])
    })
}

fn detokenize(cx: &mut KernelCtx) -> Result<()> {
    let (decoder, ids) = (Decoder::new(cx.input(0).bytes()?)?, cx.input(1).data::<i32>()?);
    // Only the lengths of the rows count: the first starts at the first id, whatever its split.
    let mut splits = cx.input(2).to_indices()?;
    let first = splits.first().copied().unwrap_or(0);
    splits.iter_mut().for_each(|split| *split = split.saturating_sub(first));
    let splits = splits_within(&Tensor::vector(&splits)?, ids.len())?;
    let out = join_rows(cx.pool(), &splits, COST_PER_TOKEN, Vec::new, |text, row| {
        decoder.decode(&ids[row], text)
    })?;
    cx.set_output(0, out)
}

/// Whether the bytes are an `EncoderConfig` that can tokenize a short string.
pub fn accepts_fast_sentencepiece_encoders(bytes: &[u8]) -> bool {
    let (mut buffers, mut tokens) = (Buffers::default(), Tokens::default());
    Encoder::new(bytes)
        .and_then(|encoder| encoder.encode(PROBE, [true; 3], &mut buffers, &mut tokens))
        .is_ok()
}

/// Whether the bytes are a `DecoderConfig` that can detokenize the first few ids.
pub fn accepts_fast_sentencepiece_decoders(bytes: &[u8]) -> bool {
    Decoder::new(bytes).and_then(|decoder| decoder.decode(&[3, 0, 1, 2], &mut Vec::new())).is_ok()
}
