//! The fields of a binary protocol buffer, read in place and written without a schema.

use buffa::encoding::{Tag, skip_field, varint_len};
use ff_proto::varint;
use ff_tensor::{Result, Status, invalid};

pub const VARINT: u8 = 0;
pub const FIXED64: u8 = 1;
pub const DELIMITED: u8 = 2;
pub const GROUP: u8 = 3;
const GROUP_END: u8 = 4;
pub const FIXED32: u8 = 5;

/// The bytes are not a protocol buffer.
pub struct Malformed;

impl From<Malformed> for Status {
    fn from(_: Malformed) -> Status {
        invalid!("the protocol buffer is malformed")
    }
}

#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    pub wire_type: u8,
    /// The value of a field that is a number.
    pub bits: u64,
    /// The contents of a delimited field or a group.
    pub bytes: &'a [u8],
}

#[inline(always)]
fn take_varint(input: &mut &[u8]) -> Result<u64, Malformed> {
    match **input {
        [byte @ ..0x80, ref rest @ ..] => {
            *input = rest;
            Ok(byte.into())
        }
        _ => varint::take(input).ok_or(Malformed),
    }
}

#[inline(always)]
fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (first, rest) = input.split_first_chunk().ok_or(Malformed)?;
    *input = rest;
    Ok(*first)
}

/// Reads a value without a tag.
#[inline(always)]
pub fn take_number(input: &mut &[u8], wire_type: u8) -> Result<u64, Malformed> {
    match wire_type {
        VARINT => take_varint(input),
        FIXED64 => take_array(input).map(u64::from_le_bytes),
        FIXED32 => take_array(input).map(|bytes| u32::from_le_bytes(bytes).into()),
        _ => Err(Malformed),
    }
}

/// `from_tag` starts with the tag of a group. Returns its contents, and what follows it.
#[cold]
fn split_group(mut from_tag: &[u8]) -> Result<(&[u8], &[u8]), Malformed> {
    let tag = Tag::decode(&mut from_tag).map_err(|_| Malformed)?;
    let mut rest = from_tag;
    skip_field(tag, &mut rest).map_err(|_| Malformed)?;
    let end_tag_len = varint_len(u64::from(tag.field_number()) << 3);
    Ok((&from_tag[..from_tag.len() - rest.len() - end_tag_len], rest))
}

/// The fields of a message that are still to be read.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Field<'a>>, Malformed> {
        let from_tag = self.0;
        if from_tag.is_empty() {
            return Ok(None);
        }
        let tag = u32::try_from(take_varint(&mut self.0)?)
            .ok()
            .filter(|tag| tag >> 3 != 0)
            .ok_or(Malformed)?;
        let mut field = Field { number: tag >> 3, wire_type: tag as u8 & 7, bits: 0, bytes: &[] };
        match field.wire_type {
            DELIMITED => {
                let len = take_varint(&mut self.0)?;
                field.bytes = self.0.split_off(..len as usize).ok_or(Malformed)?;
            }
            GROUP => (field.bytes, self.0) = split_group(from_tag)?,
            wire_type => field.bits = take_number(&mut self.0, wire_type)?,
        }
        Ok(Some(field))
    }

    /// The contents of the next delimited field with that number.
    #[inline(always)]
    pub fn find(&mut self, number: u32) -> Result<Option<&'a [u8]>, Malformed> {
        while let Some(field) = self.read()? {
            if (field.number, field.wire_type) == (number, DELIMITED) {
                return Ok(Some(field.bytes));
            }
        }
        Ok(None)
    }
}

/// A message being written.
#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    fn tag(&mut self, number: u32, wire_type: u8) {
        varint::put(&mut self.0, u64::from(number) << 3 | u64::from(wire_type));
    }

    /// A value without a tag, as in a packed field.
    pub fn bare_number(&mut self, wire_type: u8, bits: u64) {
        match wire_type {
            VARINT => varint::put(&mut self.0, bits),
            FIXED32 => self.0.extend((bits as u32).to_le_bytes()),
            _ => self.0.extend(bits.to_le_bytes()),
        }
    }

    pub fn number(&mut self, number: u32, wire_type: u8, bits: u64) {
        self.tag(number, wire_type);
        self.bare_number(wire_type, bits);
    }

    pub fn delimited(&mut self, number: u32, bytes: &[u8]) {
        self.tag(number, DELIMITED);
        varint::put(&mut self.0, bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    pub fn field(&mut self, field: &Field) {
        match field.wire_type {
            DELIMITED => self.delimited(field.number, field.bytes),
            GROUP => self.group(field.number, field.bytes),
            wire_type => self.number(field.number, wire_type, field.bits),
        }
    }

    pub fn group(&mut self, number: u32, bytes: &[u8]) {
        self.tag(number, GROUP);
        self.0.extend_from_slice(bytes);
        self.tag(number, GROUP_END);
    }
}
