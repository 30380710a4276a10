//! The detokenizer of a `DecoderConfig`, which joins strings that its converter prepared.

use ff_kernels_common::Grow;
use ff_kernels_common::flatbuffer::{Strings, Table};
use ff_tensor::{Result, TString, invalid, status};

use super::open;

mod field {
    pub const ENCODING_OFFSET: usize = 1;
    pub const DECODE_PIECES: usize = 2;
    pub const REMOVE_DUMMY_PREFIX: usize = 5;
}

pub struct Decoder<'a> {
    id_offset: i32,
    pieces: Strings<'a>,
    remove_dummy_prefix: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(model: &'a [u8]) -> Result<Decoder<'a>> {
        let config = open(model)?;
        let lacks = || invalid!("the SentencePiece FlatBuffer has no pieces to detokenize with");
        Ok(Decoder {
            id_offset: config.int(field::ENCODING_OFFSET)?,
            pieces: config.optional(field::DECODE_PIECES, Table::strings)?.ok_or_else(lacks)?,
            remove_dummy_prefix: config.flag(field::REMOVE_DUMMY_PREFIX)?,
        })
    }

    pub fn decode(&self, ids: &[i32], text: &mut Vec<u8>) -> Result<TString> {
        text.clear();
        let len = self.pieces.len;
        for (position, &id) in ids.iter().enumerate() {
            let index = usize::try_from(id.wrapping_sub(self.id_offset)).ok();
            let index = index.filter(|&index| index < len).ok_or_else(|| {
                status!(Internal, "id {id} is not in the vocabulary of {len} pieces")
            })?;
            let mut piece = self.pieces.get(index)?;
            if position == 0 && self.remove_dummy_prefix {
                piece = piece.strip_prefix(b" ").unwrap_or(piece);
            }
            text.try_extend(piece)?;
        }
        TString::new(text)
    }
}
