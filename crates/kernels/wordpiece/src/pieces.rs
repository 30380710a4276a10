//! The word pieces that both WordPiece tokenizers find, and how they are spelled.

use ff_tensor::{Result, TString};

#[derive(Clone, Copy, Default)]
pub struct Piece {
    /// Byte offsets in the string.
    pub start: u32,
    pub end: u32,
    pub id: i32,
    /// It continues a word, so is spelled with the suffix indicator.
    pub is_suffix: bool,
    /// It is spelled as the unknown token, and not as its own bytes.
    pub is_unknown: bool,
}

pub struct Spelling<'a> {
    pub suffix_indicator: &'a [u8],
    pub unknown_token: &'a [u8],
}

impl Spelling<'_> {
    #[inline]
    pub fn spell(&self, piece: &Piece, text: &[u8], scratch: &mut Vec<u8>) -> Result<TString> {
        let [start, end] = [piece.start, piece.end].map(|at| text.len().min(at as usize));
        let body = if piece.is_unknown { self.unknown_token } else { &text[start..end] };
        if !piece.is_suffix {
            return TString::new(body);
        }
        scratch.clear();
        scratch.try_reserve(self.suffix_indicator.len() + body.len())?;
        scratch.extend_from_slice(self.suffix_indicator);
        scratch.extend_from_slice(body);
        TString::new(scratch)
    }
}
