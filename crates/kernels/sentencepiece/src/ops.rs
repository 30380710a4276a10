//! The ops that keep a model in a resource.

use std::sync::{Arc, OnceLock};

use ff_framework::{
    Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, ResourceHandle, ShapeCtx, kernel,
    shapes,
};
use ff_kernels_common::Grow;
use ff_kernels_common::args::splits_within;
use ff_kernels_common::ragged::{Runs, join_rows};
use ff_pool::fork::Mutex;
use ff_tensor::{DType, Element, Result, TString, Tensor, invalid, require, status};

use crate::batch::{COST_PER_BYTE, COST_PER_TOKEN, detokenize_shape, flags, tokenize_shape};
use crate::decode::Decoder;
use crate::encode::{Encoder, Outputs, Search};
use crate::model::Model;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SentencepieceOp", shapes::scalars, build_resource),
    KernelDef::new("SentencepieceTokenizeOp", tokenize_shape, build_tokenize),
    KernelDef::new("SentencepieceTokenizeWithOffsetsOp", tokenize_shape, build_tokenize),
    KernelDef::new("SentencepieceDetokenizeOp", detokenize_shape, |_| kernel(detokenize)),
    KernelDef::new("SentencepieceVocabSizeOp", shapes::scalars, |_| kernel(vocabulary_size)),
    KernelDef::new("SentencepieceIdToStringOp", lookup_shape, |_| kernel(id_to_string)),
    KernelDef::new("SentencepieceStringToIdOp", lookup_shape, |_| kernel(string_to_id)),
];

/// Filled by the first node that has a valid model. The others that share it never read theirs.
#[derive(Default)]
struct SentencePieceResource(OnceLock<Arc<Model>>);

/// A kernel's own model. It outlasts a resource, which may be made anew on each call.
enum Source {
    Serialized(Vec<u8>),
    Loaded(Arc<Model>),
}

impl Source {
    fn model(&mut self) -> Result<Arc<Model>> {
        let model = match self {
            Source::Serialized(bytes) => Arc::new(Model::load(bytes)?),
            Source::Loaded(model) => model.clone(),
        };
        *self = Source::Loaded(model.clone());
        Ok(model)
    }
}

fn build_resource(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let address = ResourceAddress::of(node)?;
    let mut bytes = Vec::new();
    bytes.try_extend(node.attrs.get::<&[u8]>("model")?)?;
    let source = Mutex::new(Source::Serialized(bytes));
    kernel(move |cx| {
        let handle = address.open(cx.env, SentencePieceResource::default)?;
        let SentencePieceResource(slot) = ResourceHandle::of(&handle)?.get()?;
        if slot.get().is_none() {
            _ = slot.set(source.lock().model()?);
        }
        cx.set_output(0, handle)
    })
}

fn model<'a>(cx: &'a KernelCtx) -> Result<&'a Model> {
    let handle = ResourceHandle::of(cx.input(0))?;
    let SentencePieceResource(slot) = handle.get()?;
    let missing = || status!(NotFound, "no SentencePiece model is loaded as '{}'", handle.name);
    Ok(slot.get().ok_or_else(missing)?)
}

/// An eager call may give an option for each string.
fn option_for<T: Element + Copy>(option: &Tensor, row: usize, name: &str) -> Result<T> {
    if option.rank() != 1 {
        return option.item().copied();
    }
    let value = option.data()?.get(row).copied();
    value.ok_or_else(|| invalid!("{name} has no element for string {row}"))
}

fn build_tokenize(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let values_dtype: DType = node.attrs.get("out_type")?;
    let splits_dtype: DType = node.attrs.get("Tsplits")?;
    let returns_nbest: bool = node.attrs.get("return_nbest")?;
    let offsets = node.op.name.contains("WithOffsets");
    let outputs = Outputs { pieces: values_dtype == DType::String, offsets };
    kernel(move |cx| {
        let (model, strings) = (model(cx)?, cx.input(1).data::<TString>()?);
        let (nbest_size, alpha) = (cx.input(2), cx.input(3));
        let framing = model.framing(flags(cx)?)?;
        if returns_nbest {
            nbest_size.dims::<0>("nbest_size")?;
            let count = nbest_size.to_index()?;
            require!(count >= 1, "return_nbest needs an nbest_size of 1 or more, not {count}")?;
        }
        let mut batch =
            Runs::by_bytes(cx.pool(), strings, COST_PER_BYTE).build(|mut rows, tokens| {
                let mut encoder = Encoder::new(model, framing, outputs);
                rows.try_for_each(|row| {
                    let search = match option_for::<i32>(nbest_size, row, "nbest_size")? {
                        count if returns_nbest => Search::NBest(count as usize),
                        0 | 1 => Search::Best,
                        count => Search::Sample(count, option_for(alpha, row, "alpha")?),
                    };
                    encoder.encode(&strings[row], search, tokens)
                })
            })?;
        for side in 0..if offsets { 2 } else { 0 } {
            let column = batch.fill(|tokens, out: &mut [i64]| {
                let pairs = out.iter_mut().zip(&tokens.extras.offsets);
                pairs.for_each(|(to, ends)| *to = ends[side].into());
                Ok(())
            })?;
            cx.set_output(2 + side, column)?;
        }
        let values = match values_dtype {
            DType::String => batch.fill(|tokens, out| {
                out.swap_with_slice(&mut tokens.extras.pieces);
                Ok(())
            }),
            _ => batch.column(|&id| Ok(id)),
        };
        cx.set_output(0, values?)?;
        cx.set_output(1, batch.row_splits(splits_dtype)?)
    })
}

fn detokenize(cx: &mut KernelCtx) -> Result<()> {
    let (model, values, splits) = (model(cx)?, cx.input(1), cx.input(2));
    let framing = model.framing(flags(cx)?)?;
    let len = values.len();
    // Without values, TensorFlow only counts the splits.
    if len == 0 && !splits.is_empty() {
        return cx.set_output(0, Tensor::alloc(DType::String, &[splits.len() - 1])?);
    }
    if let Some(split) = splits.to_indices()?.into_iter().find(|&split| split > len as i64) {
        return Err(status!(OutOfRange, "split {split} is past the end of the {len} values"));
    }
    let (splits, decoder) = (splits_within(splits, len)?, || Decoder::new(model, framing));
    let out = join_rows(cx.pool(), &splits, COST_PER_TOKEN, decoder, |decoder, row| match values
        .dtype()
    {
        DType::String => decoder.decode_pieces(&values.data()?[row]),
        _ => decoder.decode_ids(&values.data()?[row]),
    })?;
    cx.set_output(0, out)
}

fn vocabulary_size(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(model(cx)?.vocabulary.len() as i32)?)
}

fn lookup_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, c.input(1).with_rank(1)?)
}

fn id_to_string(cx: &mut KernelCtx) -> Result<()> {
    let (vocabulary, ids) = (&model(cx)?.vocabulary, cx.input(1));
    let mut out = Tensor::alloc(DType::String, ids.shape())?;
    for (piece, &id) in out.data_mut()?.iter_mut().zip(ids.data()?) {
        *piece = TString::new(vocabulary.piece(vocabulary.checked_id(id)?))?;
    }
    cx.set_output(0, out)
}

fn string_to_id(cx: &mut KernelCtx) -> Result<()> {
    let (vocabulary, pieces) = (&model(cx)?.vocabulary, cx.input(1));
    let mut out = Tensor::alloc(DType::I32, pieces.shape())?;
    for (id, piece) in out.data_mut()?.iter_mut().zip(pieces.data::<TString>()?) {
        *id = vocabulary.id_of(piece) as i32;
    }
    cx.set_output(0, out)
}
