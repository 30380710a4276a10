//! The tries that models carry ready-made, in the layout of Darts-clone, and the normalisation
//! rules that are stored in one.
//!
//! Every read is checked, so they are used where they lie and need no pass to verify them.

use ff_tensor::{Result, status};

use crate::text::MAX_PIECE_BYTES;

/// Marks a unit that holds a value, so that no byte matches it as a label.
const IS_VALUE: u32 = 1 << 31;
const HAS_VALUE: u32 = 1 << 8;
const HAS_FAR_OFFSET: u32 = 1 << 9;

/// Little-endian units. A state is the index from which its children are found.
#[derive(Clone, Copy, Default)]
pub struct DoubleArray<'a>(pub &'a [[u8; 4]]);

fn offset(unit: u32) -> u32 {
    (unit >> 10) << if unit & HAS_FAR_OFFSET == 0 { 0 } else { 8 }
}

impl DoubleArray<'_> {
    #[inline]
    fn unit(self, index: u32) -> Option<u32> {
        self.0.get(index as usize).copied().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn root(self) -> Option<u32> {
        self.unit(0).map(offset)
    }

    /// The state after `byte`, and whether a key ends there.
    #[inline]
    pub fn step(self, state: u32, byte: u8) -> Option<(u32, bool)> {
        let index = state ^ u32::from(byte);
        let unit = self.unit(index).filter(|unit| unit & (IS_VALUE | 0xff) == u32::from(byte))?;
        Some((index ^ offset(unit), unit & HAS_VALUE != 0))
    }

    /// The length and value of each key that `text` starts with, shortest first.
    #[inline]
    pub fn prefixes(self, text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        // A damaged trie may have a cycle.
        let text = &text[..text.len().min(MAX_PIECE_BYTES)];
        let (mut state, mut len) = (self.root().unwrap_or(0), 0);
        std::iter::from_fn(move || {
            loop {
                let ends_key;
                (state, ends_key) = self.step(state, *text.get(len)?)?;
                len += 1;
                if ends_key {
                    return Some((len, (self.unit(state)? & !IS_VALUE) as usize));
                }
            }
        })
    }
}

/// Rules that replace one string with another.
#[derive(Clone, Copy, Default)]
pub struct Charsmap<'a> {
    /// Its values are positions in `replacements`.
    pub patterns: DoubleArray<'a>,
    /// Each ends with a zero byte.
    pub replacements: &'a [u8],
}

impl<'a> Charsmap<'a> {
    /// Splits a `precompiled_charsmap`: the size of the trie, the trie, then the replacements.
    pub fn parse(blob: &'a [u8]) -> Result<Charsmap<'a>> {
        if blob.is_empty() {
            return Ok(Charsmap::default());
        }
        let (trie, replacements) = blob
            .split_first_chunk()
            .filter(|(_, rest)| !rest.is_empty())
            .and_then(|(size, rest)| rest.split_at_checked(u32::from_le_bytes(*size) as usize))
            .ok_or_else(|| status!(Internal, "the SentencePiece model's charsmap is cut short"))?;
        Ok(Charsmap { patterns: DoubleArray(trie.as_chunks().0), replacements })
    }

    /// The length of the longest pattern that `text` starts with, and what replaces it.
    #[inline]
    pub fn longest_match(self, text: &[u8]) -> Result<Option<(usize, &'a [u8])>> {
        let Some((len, position)) = self.patterns.prefixes(text).last() else {
            return Ok(None);
        };
        let rest = self.replacements.get(position..).unwrap_or_default();
        match rest.iter().take(MAX_PIECE_BYTES + 1).position(|&byte| byte == 0) {
            Some(end) => Ok(Some((len, &rest[..end]))),
            None => Err(status!(
                Internal,
                "the SentencePiece model's charsmap has no valid replacement at byte {position}"
            )),
        }
    }
}
