//! Reads UTF-8 that may be malformed.

use crate::elements::is_continuation;

/// The character at the start of `bytes` and its length, or `None` and the length of the longest
/// prefix of a character, as ICU has it. Empty input reads as one malformed byte.
#[inline(always)]
pub fn first_char(bytes: &[u8]) -> (Option<char>, usize) {
    let low = |byte: u8| u32::from(byte & 0x3f);
    match *bytes {
        [byte @ ..0x80, ..] => (Some(byte.into()), 1),
        [lead @ 0xc2..=0xdf, last, ..] if is_continuation(last) => {
            (char::from_u32(low(lead) << 6 | low(last)), 2)
        }
        [lead @ (0xe1..=0xec | 0xee | 0xef), second @ 0x80..=0xbf, last @ 0x80..=0xbf, ..]
        | [lead @ 0xe0, second @ 0xa0..=0xbf, last @ 0x80..=0xbf, ..]
        | [lead @ 0xed, second @ 0x80..=0x9f, last @ 0x80..=0xbf, ..] => {
            (char::from_u32(low(lead & 0xf) << 12 | low(second) << 6 | low(last)), 3)
        }
        _ => rare_char(bytes),
    }
}

fn rare_char(bytes: &[u8]) -> (Option<char>, usize) {
    let Some(chunk) = bytes[..bytes.len().min(4)].utf8_chunks().next() else { return (None, 1) };
    let first = chunk.valid().chars().next();
    (first, first.map_or(chunk.invalid().len(), char::len_utf8))
}

/// The characters of `bytes`, with `None` for each malformed sequence.
pub fn chars(mut bytes: &[u8]) -> impl Iterator<Item = Option<char>> {
    std::iter::from_fn(move || {
        let (character, len) = first_char(bytes);
        bytes = bytes.get(len..)?;
        Some(character)
    })
}

/// What comes before the first NUL, for the ops in which TensorFlow Text reads a C string.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
