//! The fields of a serialized `ModelProto` that tokenizing needs.
//!
//! They are read in place, because a model may have hundreds of thousands of pieces. As in any
//! proto2 reader, a repeated message merges into the earlier one, and a field of the wrong wire
//! type or an unknown member of an enum is passed over.

use buffa::DecodeError;
use buffa::encoding::{Tag, WireType, decode_varint, skip_field};
use buffa::types::{borrow_bytes, decode_float};
use ff_kernels_common::Grow;
use ff_tensor::{Result, Status, status};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Normal,
    Unknown,
    Control,
    UserDefined,
    Unused,
    Byte,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    Unigram,
    Bpe,
    Word,
    Char,
}

#[derive(Clone, Copy, Default)]
pub struct Piece<'a> {
    pub text: &'a [u8],
    pub score: f32,
    pub kind: Kind,
}

#[derive(Default)]
pub struct TrainerSpec<'a> {
    pub algorithm: Algorithm,
    pub whitespace_as_suffix: bool,
    pub byte_fallback: bool,
    pub unknown_surface: Option<&'a [u8]>,
    pub bos_piece: &'a [u8],
    pub eos_piece: &'a [u8],
}

#[derive(Clone, Copy)]
pub struct Whitespace {
    pub add_dummy: bool,
    pub remove_extra: bool,
    pub escape: bool,
}

impl Default for Whitespace {
    fn default() -> Whitespace {
        Whitespace { add_dummy: true, remove_extra: true, escape: true }
    }
}

#[derive(Default)]
pub struct NormalizerSpec<'a> {
    pub charsmap: &'a [u8],
    pub whitespace: Whitespace,
}

/// A string, and its pieces joined by spaces.
#[derive(Clone, Copy, Default)]
pub struct Sample<'a> {
    pub input: &'a [u8],
    pub expected: &'a [u8],
}

#[derive(Default)]
pub struct ModelProto<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub trainer: TrainerSpec<'a>,
    pub normalizer: NormalizerSpec<'a>,
    pub denormalizer: NormalizerSpec<'a>,
    pub samples: Vec<Sample<'a>>,
}

enum Value<'a> {
    Int(u64),
    Float(f32),
    Bytes(&'a [u8]),
    Other,
}
use Value::{Bytes, Float, Int};

fn next_field<'a>(message: &mut &'a [u8]) -> Result<(u32, Value<'a>), DecodeError> {
    let tag = Tag::decode(message)?;
    let value = match tag.wire_type() {
        WireType::Varint => Int(decode_varint(message)?),
        WireType::Fixed32 => Float(decode_float(message)?),
        WireType::LengthDelimited => Bytes(borrow_bytes(message)?),
        _ => skip_field(tag, message).map(|()| Value::Other)?,
    };
    Ok((tag.field_number(), value))
}

fn malformed(error: DecodeError) -> Status {
    status!(Internal, "the SentencePiece model is not a valid protocol buffer: {error}")
}

fn for_each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut((u32, Value<'a>)) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        visit(next_field(&mut message).map_err(malformed)?)?;
    }
    Ok(())
}

/// Stores the fields of a message that holds no others.
fn merge<'a>(message: &'a [u8], mut store: impl FnMut((u32, Value<'a>))) -> Result<()> {
    for_each_field(message, |field| {
        store(field);
        Ok(())
    })
}

impl<'a> ModelProto<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<ModelProto<'a>> {
        let mut model = ModelProto::default();
        for_each_field(bytes, |field| match field {
            (1, Bytes(piece)) => model.pieces.try_push(Piece::parse(piece)?),
            (2, Bytes(spec)) => model.trainer.merge(spec),
            (3, Bytes(spec)) => model.normalizer.merge(spec),
            (4, Bytes(self_test)) => for_each_field(self_test, |field| match field {
                (1, Bytes(sample)) => model.samples.try_push(Sample::parse(sample)?),
                _ => Ok(()),
            }),
            (5, Bytes(spec)) => model.denormalizer.merge(spec),
            _ => Ok(()),
        })?;
        Ok(model)
    }
}

impl<'a> Piece<'a> {
    fn parse(message: &'a [u8]) -> Result<Piece<'a>> {
        use Kind::*;
        const KINDS: [Kind; 6] = [Normal, Unknown, Control, UserDefined, Unused, Byte];
        let mut piece = Piece::default();
        merge(message, |field| match field {
            (1, Bytes(text)) => piece.text = text,
            (2, Float(score)) => piece.score = score,
            (3, Int(number @ 1..=6)) => piece.kind = KINDS[number as usize - 1],
            _ => {}
        })?;
        Ok(piece)
    }
}

impl<'a> Sample<'a> {
    fn parse(message: &'a [u8]) -> Result<Sample<'a>> {
        let mut sample = Sample::default();
        merge(message, |field| match field {
            (1, Bytes(text)) => sample.input = text,
            (2, Bytes(text)) => sample.expected = text,
            _ => {}
        })?;
        Ok(sample)
    }
}

impl<'a> TrainerSpec<'a> {
    fn merge(&mut self, message: &'a [u8]) -> Result<()> {
        use Algorithm::*;
        const ALGORITHMS: [Algorithm; 4] = [Unigram, Bpe, Word, Char];
        merge(message, |field| match field {
            (3, Int(number @ 1..=4)) => self.algorithm = ALGORITHMS[number as usize - 1],
            (24, Int(flag)) => self.whitespace_as_suffix = flag != 0,
            (35, Int(flag)) => self.byte_fallback = flag != 0,
            (44, Bytes(text)) => self.unknown_surface = Some(text),
            (46, Bytes(text)) => self.bos_piece = text,
            (47, Bytes(text)) => self.eos_piece = text,
            _ => {}
        })
    }
}

impl<'a> NormalizerSpec<'a> {
    fn merge(&mut self, message: &'a [u8]) -> Result<()> {
        merge(message, |field| match field {
            (2, Bytes(charsmap)) => self.charsmap = charsmap,
            (3, Int(flag)) => self.whitespace.add_dummy = flag != 0,
            (4, Int(flag)) => self.whitespace.remove_extra = flag != 0,
            (5, Int(flag)) => self.whitespace.escape = flag != 0,
            _ => {}
        })
    }
}
