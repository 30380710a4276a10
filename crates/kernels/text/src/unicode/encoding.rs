//! Character encodings.

use ff_kernels_common::text::Text;
use ff_tensor::Result;

use super::legacy::{Charset, decode_iso_2022_jp};

const BYTE_ORDER_MARK: u32 = 0xfeff;

#[derive(Clone, Copy, PartialEq)]
pub enum ByteOrder {
    Big,
    Little,
    /// Big, unless a byte order mark says otherwise.
    Marked,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    /// Each byte up to this one is that code point.
    Bytes {
        highest: u8,
    },
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
    Legacy(&'static Charset),
    Iso2022Jp,
}

/// Is given the offset of each character, or `None` and that of each malformed sequence.
pub type Visitor<'a> = &'a mut dyn FnMut(Option<char>, usize) -> Result<()>;

impl Encoding {
    pub fn decode(self, bytes: &[u8], visit: Visitor) -> Result<()> {
        match self {
            Encoding::Bytes { highest } => bytes
                .iter()
                .enumerate()
                .try_for_each(|(at, &byte)| visit((byte <= highest).then_some(byte.into()), at)),
            Encoding::Utf8 => decode_utf8(bytes, visit),
            Encoding::Utf16(order) => decode_units(bytes, 2, order, visit),
            Encoding::Utf32(order) => decode_units(bytes, 4, order, visit),
            Encoding::Legacy(charset) => charset.decode(bytes, visit),
            Encoding::Iso2022Jp => decode_iso_2022_jp(bytes, visit),
        }
    }

    /// Output is always UTF-8, or big-endian UTF-16 or UTF-32.
    pub fn encode(self, character: char, text: &mut Text) -> Result<()> {
        match self {
            Encoding::Utf16(_) => character
                .encode_utf16(&mut [0; 2])
                .iter()
                .try_for_each(|unit| text.push(unit.to_be_bytes())),
            Encoding::Utf32(_) => text.push(u32::from(character).to_be_bytes()),
            _ => text.push(character.encode_utf8(&mut [0; 4])),
        }
    }
}

fn decode_utf8(bytes: &[u8], visit: Visitor) -> Result<()> {
    let mut start = 0;
    for chunk in bytes.utf8_chunks() {
        chunk
            .valid()
            .char_indices()
            .try_for_each(|(at, character)| visit(Some(character), start + at))?;
        start += chunk.valid().len();
        if !chunk.invalid().is_empty() {
            visit(None, start)?;
            start += chunk.invalid().len();
        }
    }
    Ok(())
}

fn decode_units(bytes: &[u8], width: usize, order: ByteOrder, visit: Visitor) -> Result<()> {
    let unit_in = |order, at: usize| {
        let unit = bytes.get(at..at + width)?.iter();
        let shift_in = |value: u32, &byte: &u8| value << 8 | u32::from(byte);
        Some(if order == ByteOrder::Little {
            unit.rfold(0, shift_in)
        } else {
            unit.fold(0, shift_in)
        })
    };
    let is_marked = |&marked: &ByteOrder| {
        order == ByteOrder::Marked && unit_in(marked, 0) == Some(BYTE_ORDER_MARK)
    };
    let marked = [ByteOrder::Big, ByteOrder::Little].into_iter().find(is_marked);
    let unit = |at| unit_in(marked.unwrap_or(order), at);
    // A mark counts as part of the first character.
    let mut start = 0;
    let mut at = marked.map_or(0, |_| width);
    while at < bytes.len() {
        let (character, units) = match (unit(at), unit(at + width)) {
            (Some(high @ 0xd800..0xdc00), Some(low @ 0xdc00..0xe000)) if width == 2 => {
                (char::decode_utf16([high as u16, low as u16]).find_map(Result::ok), 2)
            }
            // A pair that is cut short is one fault.
            (Some(0xd800..0xdc00), None) if width == 2 => (None, 2),
            (single, _) => (single.and_then(char::from_u32), 1),
        };
        visit(character, start)?;
        at += units * width;
        start = at;
    }
    Ok(())
}
