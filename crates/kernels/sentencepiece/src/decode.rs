//! From a row of tokens to a string.

use ff_kernels_common::Grow;
use ff_tensor::{Result, TString};

use crate::model::{Framing, Model};
use crate::normalizer::Normalized;
use crate::schema::Kind;
use crate::text::{REPLACEMENT_CHARACTER, SPACE_MARK};
use crate::vocabulary::byte_of;

/// Keeps its buffers from one row to the next.
pub struct Decoder<'a> {
    model: &'a Model,
    framing: Framing,
    text: Vec<u8>,
    /// A run of byte pieces that has not ended yet.
    bytes: Vec<u8>,
    denormalized: Normalized,
}

impl<'a> Decoder<'a> {
    pub fn new(model: &'a Model, framing: Framing) -> Decoder<'a> {
        let (text, bytes, denormalized) = Default::default();
        Decoder { model, framing, text, bytes, denormalized }
    }

    pub fn decode_ids(&mut self, ids: &[i32]) -> Result<TString> {
        let vocabulary = &self.model.vocabulary;
        self.decode(ids.iter().map(|&id| {
            let id = vocabulary.checked_id(id)?;
            let piece = vocabulary.piece(id);
            Ok((vocabulary.reserved.get(piece).unwrap_or(id), piece))
        }))
    }

    pub fn decode_pieces(&mut self, pieces: &[TString]) -> Result<TString> {
        let vocabulary = &self.model.vocabulary;
        self.decode(pieces.iter().map(|piece| Ok((vocabulary.id_of(piece), piece.as_bytes()))))
    }

    fn decode<'t>(
        &mut self,
        tokens: impl DoubleEndedIterator<Item = Result<(u32, &'t [u8])>>,
    ) -> Result<TString>
    where
        'a: 't,
    {
        self.text.clear();
        self.bytes.clear();
        // The markers are added here too. That shows if they are not control pieces.
        let (model, Framing { bos, eos, reverse }) = (self.model, self.framing);
        let marker = |id: Option<u32>| id.map(|id| Ok((id, model.vocabulary.piece(id))));
        let mut tokens = marker(bos).into_iter().chain(tokens).chain(marker(eos));
        while let Some(token) = if reverse { tokens.next_back() } else { tokens.next() } {
            let (id, piece) = token?;
            self.add(id, piece)?;
        }
        self.end_bytes()?;
        let Some(denormalizer) = &model.denormalizer else { return TString::new(&self.text) };
        denormalizer.normalize(&self.text, false, &mut self.denormalized)?;
        TString::new(&self.denormalized.text)
    }

    fn add(&mut self, id: u32, piece: &[u8]) -> Result<()> {
        let vocabulary = &self.model.vocabulary;
        let kind = vocabulary.entry(id).kind;
        if kind == Kind::Byte
            && let Some(byte) = byte_of(piece)
        {
            return self.bytes.try_push(byte);
        }
        self.end_bytes()?;
        match kind {
            Kind::Control => Ok(()),
            Kind::Unknown if piece == vocabulary.piece(id) => {
                self.text.try_extend(&self.model.unknown_surface)
            }
            Kind::Unknown => self.text.try_extend(piece),
            _ => self.add_unescaped(piece),
        }
    }

    fn add_unescaped(&mut self, mut piece: &[u8]) -> Result<()> {
        let whitespace = self.model.normalizer.whitespace;
        if self.text.is_empty() && (whitespace.add_dummy || whitespace.remove_extra) {
            piece = piece.strip_prefix(SPACE_MARK).unwrap_or(piece);
        }
        self.text.try_reserve(piece.len())?;
        while let [first, rest @ ..] = piece {
            let (byte, rest) = piece.strip_prefix(SPACE_MARK).map_or((*first, rest), |r| (b' ', r));
            self.text.push(byte);
            piece = rest;
        }
        Ok(())
    }

    /// Each byte that is not part of a character becomes U+FFFD.
    #[inline]
    fn end_bytes(&mut self) -> Result<()> {
        for chunk in self.bytes.utf8_chunks() {
            self.text.try_extend(chunk.valid().as_bytes())?;
            chunk.invalid().iter().try_for_each(|_| self.text.try_extend(REPLACEMENT_CHARACTER))?;
        }
        self.bytes.clear();
        Ok(())
    }
}
