//! Reads UTF-8 that may be malformed.

/// Whether a byte belongs to a character that began earlier.
#[inline]
pub fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The character at the start of `bytes` and its length, or `None` and the length of the longest
/// prefix of a character, as ICU has it. Empty input reads as one malformed byte.
#[inline(always)]
pub fn first_char(bytes: &[u8]) -> (Option<char>, usize) {
    match *bytes {
        [byte @ ..0x80, ..] => (Some(byte.into()), 1),
        [lead @ 0xc2..=0xdf, last, ..] if is_continuation(last) => decode(lead & 0x1f, [last]),
        [lead @ (0xe1..=0xec | 0xee | 0xef), second @ 0x80..=0xbf, last @ 0x80..=0xbf, ..]
        | [lead @ 0xe0, second @ 0xa0..=0xbf, last @ 0x80..=0xbf, ..]
        | [lead @ 0xed, second @ 0x80..=0x9f, last @ 0x80..=0xbf, ..] => {
            decode(lead & 0xf, [second, last])
        }
        _ => rare_char(bytes),
    }
}

#[inline(always)]
fn decode<const N: usize>(high_bits: u8, rest: [u8; N]) -> (Option<char>, usize) {
    let code = rest.iter().fold(high_bits.into(), |code, byte| code << 6 | u32::from(byte & 0x3f));
    (char::from_u32(code), 1 + N)
}

fn rare_char(bytes: &[u8]) -> (Option<char>, usize) {
    if let [0xf0, second @ 0x90..=0xbf, third @ 0x80..=0xbf, last @ 0x80..=0xbf, ..] = *bytes {
        return decode(0, [second, third, last]);
    }
    let Some(chunk) = bytes[..bytes.len().min(4)].utf8_chunks().next() else { return (None, 1) };
    let first = chunk.valid().chars().next();
    (first, first.map_or(chunk.invalid().len(), char::len_utf8))
}

/// The characters of `bytes`, with `None` for each malformed sequence.
#[inline]
pub fn chars(mut bytes: &[u8]) -> impl Iterator<Item = Option<char>> {
    std::iter::from_fn(move || {
        let (character, len) = first_char(bytes);
        bytes = bytes.get(len..)?;
        Some(character)
    })
}
