//! The normalisation rules that a model carries ready-made in a trie.

use ff_kernels_common::double_array::DoubleArray;
use ff_tensor::{Result, status};

use crate::text::MAX_PIECE_BYTES;

/// The length and value of each key that `text` starts with, shortest first. A broken link ends
/// them.
#[inline]
pub fn prefixes(trie: DoubleArray, text: &[u8]) -> impl Iterator<Item = (usize, usize)> {
    // A damaged trie may have a cycle.
    let text = &text[..text.len().min(MAX_PIECE_BYTES)];
    let (mut node, mut len) = (trie.root, 0);
    std::iter::from_fn(move || {
        loop {
            node = trie.child(node, *text.get(len)?).ok()??;
            len += 1;
            if let Some(value) = trie.value(node).ok()? {
                return Some((len, value as usize));
            }
        }
    })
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
        let patterns = DoubleArray::new(trie.as_chunks().0).unwrap_or_default();
        Ok(Charsmap { patterns, replacements })
    }

    /// The length of the longest pattern that `text` starts with, and what replaces it.
    #[inline]
    pub fn longest_match(self, text: &[u8]) -> Result<Option<(usize, &'a [u8])>> {
        let Some((len, position)) = prefixes(self.patterns, text).last() else {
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
