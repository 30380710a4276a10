//! Cuts bytes into characters as ICU does, and says which of them end a word.

use std::sync::LazyLock;

use ff_kernels_common::text::utf8::{first_char, is_continuation};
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

/// The character that starts at `at`, which is inside `text`.
#[inline(always)]
pub fn character_at(text: &[u8], at: usize) -> &[u8] {
    let rest = &text[at..];
    // A length that is known lets callers unroll their loops over the bytes.
    if rest[0].is_ascii() { &rest[..1] } else { &rest[..first_char(rest).1] }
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
    first_char(character).0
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
