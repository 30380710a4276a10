//! Cuts bytes into characters as ICU does, and says which of them end a word.
//!
//! Where the bytes are not UTF-8, the longest start of a valid sequence counts as one character,
//! and any other byte is a character alone.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

/// As of Unicode 12.1, which the ICU of TensorFlow Text 2.19 has. TensorFlow's own is newer.
static PUNCTUATION: LazyLock<ClassUnicode> = LazyLock::new(|| {
    match regex_syntax::parse(r"[\p{P}&&\p{Age=12.1}]").map(|class| class.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        _ => unreachable!("the tables have categories and ages"),
    }
});

fn is_punctuation(character: char) -> bool {
    let ranges = PUNCTUATION.ranges();
    let index = ranges.partition_point(|range| range.end() < character);
    ranges.get(index).is_some_and(|range| range.start() <= character)
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The character that starts at `at`, which is inside `text`.
#[inline]
pub fn character_at(text: &[u8], at: usize) -> &[u8] {
    let rest = &text[at..];
    let (len, second) = match rest[0] {
        ..0xc2 | 0xf5.. => return &rest[..1],
        0xc2..0xe0 => (2, 0x80..0xc0),
        0xe0 => (3, 0xa0..0xc0),
        0xed => (3, 0x80..0xa0),
        0xe1..0xf0 => (3, 0x80..0xc0),
        0xf0 => (4, 0x90..0xc0),
        0xf1..0xf4 => (4, 0x80..0xc0),
        0xf4 => (4, 0x80..0x90),
    };
    if !rest.get(1).is_some_and(|byte| second.contains(byte)) {
        return &rest[..1];
    }
    let mut end = 2;
    while end < len && rest.get(end).is_some_and(|&byte| is_continuation(byte)) {
        end += 1;
    }
    &rest[..end]
}

/// `text` without its last character. It is not empty.
#[inline]
pub fn without_last(text: &[u8]) -> &[u8] {
    let lead = (text.len().saturating_sub(4)..text.len()).rfind(|&at| !is_continuation(text[at]));
    let start = lead.filter(|&at| at + character_at(text, at).len() == text.len());
    &text[..start.unwrap_or(text.len() - 1)]
}

/// Decodes what [`character_at`] gave. `None` if it is malformed.
#[inline]
pub fn decode(character: &[u8]) -> Option<char> {
    let (lead, rest) = match *character {
        [byte @ ..0x80] => return Some(byte.into()),
        [lead @ ..0xe0, _] => (lead & 0x1f, &character[1..]),
        [lead @ ..0xf0, _, _] => (lead & 0x0f, &character[1..]),
        [lead, _, _, _] => (lead & 0x07, &character[1..]),
        _ => return None,
    };
    char::from_u32(rest.iter().fold(lead.into(), |code, &byte| code << 6 | u32::from(byte & 0x3f)))
}

#[inline]
pub fn is_space(character: &[u8]) -> bool {
    decode(character).is_some_and(char::is_whitespace)
}

/// Whether BERT makes a word of this character alone: punctuation, ASCII symbols and the Chinese
/// characters of Unicode 8.
#[inline]
pub fn stands_alone(character: &[u8]) -> bool {
    decode(character).is_some_and(|character| match character {
        '\0'..='\x7f' => character.is_ascii_punctuation(),
        '\u{3400}'..='\u{4dbf}'
        | '\u{4e00}'..='\u{9fff}'
        | '\u{f900}'..='\u{faff}'
        | '\u{20000}'..='\u{2a6df}'
        | '\u{2a700}'..='\u{2ceaf}'
        | '\u{2f800}'..='\u{2fa1f}' => true,
        _ => is_punctuation(character),
    })
}
