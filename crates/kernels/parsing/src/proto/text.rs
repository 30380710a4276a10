//! Turns a message of any type from the text format into the binary one.

use buffa::text::{ParseError, TextDecoder, Token, TokenKind, Tokenizer};
use ff_tensor::{DType, Result, Status, invalid, require};
use foldhash::HashSet;

use super::field::{FieldDef, Schema};
use crate::fields::{Field, Writer};

pub fn to_binary(schema: &Schema, message: &str, text: &[u8]) -> Result<Vec<u8>> {
    let text = str::from_utf8(text).map_err(|error| invalid!("{error}"))?;
    Parser { schema, tokens: Tokenizer::new(text) }.message(message, 0)
}

fn malformed(error: ParseError) -> Status {
    invalid!("{error}")
}

/// An extension is named in brackets, and a group by its type.
fn is_named(field: &FieldDef, name: &str) -> bool {
    let name = name.trim_start_matches('[').trim_end_matches(']').trim();
    field.name == name || field.kind.name == "group" && field.name.eq_ignore_ascii_case(name)
}

struct Parser<'a> {
    schema: &'a Schema,
    tokens: Tokenizer<'a>,
}

impl<'a> Parser<'a> {
    fn token(&mut self) -> Result<Token<'a>> {
        self.tokens.read().map_err(malformed)
    }

    /// Reads up to the end of the message, which the tokenizer matches with its start.
    fn message(&mut self, message: &str, depth: u32) -> Result<Vec<u8>> {
        require!(depth <= ff_proto::MAX_NESTING, "its messages are nested too deep")?;
        let mut out = Writer::default();
        let mut seen = HashSet::default();
        while let name @ Token { kind: TokenKind::Name, raw, .. } = self.token()? {
            let field = self.schema.fields(message).iter().find(|field| is_named(field, raw));
            let field = field.ok_or_else(|| invalid!("{message} has no field {raw}"))?;
            require!(name.has_separator || field.kind.is_message(), "{raw} needs a colon")?;
            require!(field.is_repeated || seen.insert(field.number), "{raw} is given twice")?;
            let first = self.token()?;
            if first.kind != TokenKind::ListOpen || !field.is_repeated {
                self.value(&mut out, field, first, depth)?;
                continue;
            }
            loop {
                match self.token()? {
                    Token { kind: TokenKind::ListClose, .. } => break,
                    first => self.value(&mut out, field, first, depth)?,
                }
            }
        }
        Ok(out.0)
    }

    fn value(
        &mut self,
        out: &mut Writer,
        field: &FieldDef,
        first: Token,
        depth: u32,
    ) -> Result<()> {
        let FieldDef { ref name, number, kind, .. } = *field;
        let (bits, bytes) = match first.kind {
            TokenKind::MessageOpen if kind.is_message() => {
                (0, self.message(&field.type_name, depth + 1)?)
            }
            TokenKind::Scalar if !kind.is_message() => {
                let named = self.schema.enum_value(field, Some(first.raw));
                let spelt = || scalar(kind.dtype, first.raw).map_err(malformed);
                named.map_or_else(spelt, |value| Ok((value as u64, Vec::new())))?
            }
            _ => return Err(invalid!("'{}' cannot start a value of {name}", first.raw)),
        };
        let bits = kind.encode(bits, kind.dtype);
        out.field(&Field { number, wire_type: kind.wire_type, bits, bytes: &bytes });
        Ok(())
    }
}

/// The bits of a number, or the bytes of a string.
fn scalar(dtype: DType, spelling: &str) -> Result<(u64, Vec<u8>), ParseError> {
    // The decoder reads a value only after a name.
    let field = format!("value: {spelling}");
    let mut decoder = TextDecoder::new(&field);
    decoder.read_field_name()?;
    let bits = match dtype {
        DType::String => return Ok((0, decoder.read_bytes()?)),
        DType::F32 => decoder.read_f32()?.to_bits().into(),
        DType::F64 => decoder.read_f64()?.to_bits(),
        DType::Bool => decoder.read_bool()?.into(),
        DType::I32 => decoder.read_i32()? as u64,
        DType::I64 => decoder.read_i64()? as u64,
        DType::U32 => decoder.read_u32()?.into(),
        _ => decoder.read_u64()?,
    };
    Ok((bits, Vec::new()))
}
