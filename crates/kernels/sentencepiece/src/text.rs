//! Text as bytes that need not be UTF-8.

use ff_tensor::{Result, status};

/// U+2581, which stands for a space in pieces.
pub const SPACE_MARK: &[u8] = "▁".as_bytes();
pub const REPLACEMENT_CHARACTER: &[u8] = "\u{fffd}".as_bytes();

/// The longest string, before or after normalisation, so that a position fits 32 bits.
pub const MAX_TEXT_BYTES: usize = i32::MAX as usize;
/// The longest piece, and the longest side of a normalisation rule. It bounds the work per byte.
pub const MAX_PIECE_BYTES: usize = 8192;

/// What the fuzzers' entry points tokenize.
pub const PROBE: &[u8] = b" A ab  cab\te\xcc\x81 \xef\xbc\xa1<s>\xff\xe2\x96 ";

pub fn check_len(text: &[u8]) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(status!(ResourceExhausted, "a string to tokenize must be shorter than 2 GiB"));
    }
    Ok(())
}

/// The length of the first character, going by its first byte alone. `text` is not empty.
#[inline]
pub fn char_len(text: &[u8]) -> usize {
    const BY_HIGH_BITS: [u8; 16] = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 4];
    usize::from(BY_HIGH_BITS[usize::from(text[0] >> 4)]).min(text.len())
}
