//! Text as protobuf's C++ parser takes it, respelt for buffa's, which wants UTF-8 and knows fewer
//! escapes. Lines keep their numbers.

use std::borrow::Cow;
use std::fmt::Write;

use buffa::text::{ParseError, TextDecoder};

/// Whether a file starts with the byte-order mark of UTF-16, as PowerShell writes text.
pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// Drops a byte-order mark, and gives UTF-8 for UTF-16.
pub(crate) fn without_mark(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !is_utf16(bytes) {
        return bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).into();
    }
    let unit = if bytes[0] == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
    let units = bytes[2..].as_chunks().0.iter().copied().map(unit);
    let letters = char::decode_utf16(units).map(|letter| letter.unwrap_or('\u{fffd}'));
    letters.collect::<String>().into_bytes().into()
}

/// The text in ASCII, with only the escapes that buffa knows. It is copied only if it changes.
pub(crate) fn respell(text: &[u8]) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    // What ends the string or comment that the scan is in.
    let mut closer = None;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let is_in_string = matches!(closer, Some(b'"' | b'\''));
        let (len, replacement) = match byte {
            b'\\' if is_in_string => unknown_escape(&text[at..]),
            // In a comment this is harmless, and elsewhere as much an error as the byte.
            0x80.. => (1, Some(vec![byte])),
            _ => {
                closer = match (closer, byte) {
                    (None, b'"' | b'\'') => Some(byte),
                    (None, b'#') => Some(b'\n'),
                    _ => closer.filter(|&closer| closer != byte),
                };
                (1, None)
            }
        };
        if let Some(bytes) = replacement {
            out += &String::from_utf8_lossy(&text[copied..at]);
            bytes.iter().for_each(|byte| _ = write!(out, "\\{byte:03o}"));
            copied = at + len;
        }
        at += len;
    }
    let rest = String::from_utf8_lossy(&text[copied..]);
    if copied == 0 { rest } else { (out + &rest).into() }
}

/// For the escape that starts `text`: how much to pass over, and its bytes if buffa refuses it.
fn unknown_escape(text: &[u8]) -> (usize, Option<Vec<u8>>) {
    let respelt = match text.get(1) {
        Some(b'4'..=b'7') => digits(&text[1..], 8, 3).map(|code| (4, vec![code as u8])),
        Some(b'X') => [2, 1]
            .into_iter()
            .find_map(|len| Some((2 + len, vec![digits(&text[2..], 16, len)? as u8]))),
        Some(b'u' | b'U') => surrogates(text),
        _ => None,
    };
    respelt.map_or((2, None), |(len, bytes)| (len, Some(bytes)))
}

/// A pair gives its character. One alone is encoded as if it were a character.
fn surrogates(text: &[u8]) -> Option<(usize, Vec<u8>)> {
    let (len, first) = surrogate(text)?;
    let pair = surrogate(&text[len..]).and_then(|(more, second)| {
        let letter = char::decode_utf16([first, second]).next()?.ok()?;
        Some((len + more, letter.to_string().into_bytes()))
    });
    let continuation = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    Some(pair.unwrap_or_else(|| (len, vec![0xed, continuation(first >> 6), continuation(first)])))
}

fn surrogate(text: &[u8]) -> Option<(usize, u16)> {
    let len = match text {
        [b'\\', b'u', ..] => 4,
        [b'\\', b'U', ..] => 8,
        _ => return None,
    };
    let code = digits(&text[2..], 16, len).filter(|code| (0xd800..0xe000).contains(code))?;
    Some((2 + len, code as u16))
}

/// The number in the first `len` bytes, if all are digits.
fn digits(text: &[u8], radix: u32, len: usize) -> Option<u32> {
    let append = |sum: u32, &digit: &u8| Some(sum * radix + char::from(digit).to_digit(radix)?);
    text.get(..len)?.iter().try_fold(0, append)
}

/// The value of a `string` field. The C++ parser takes any bytes for one; here those that are not
/// UTF-8 become U+FFFD.
pub(crate) fn read_string(decoder: &mut TextDecoder<'_>) -> Result<String, ParseError> {
    let string = String::from_utf8(decoder.read_bytes()?);
    Ok(string.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
