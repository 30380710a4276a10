//! Checks a message against its type, and writes it again as a protobuf library would.

use std::collections::BTreeMap;

use ff_tensor::{DType, Result, require};
use foldhash::HashMap;

use super::field::{FieldDef, Presence, Schema};
use crate::fields::{DELIMITED, Field, Fields, Writer, take_number};

pub fn sanitize(schema: &Schema, message: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    merge(schema, message, &[bytes], 0)
}

/// The one message that several make. Its known fields are in order, and the others follow.
fn merge(schema: &Schema, message: &str, parts: &[&[u8]], depth: u32) -> Result<Vec<u8>> {
    require!(depth <= ff_proto::MAX_NESTING, "its messages are nested too deep")?;
    let definitions = schema.fields(message);
    let mut values = BTreeMap::<usize, Vec<Field>>::new();
    let mut chosen = HashMap::default();
    let mut unknown = Writer::default();
    for mut reader in parts.iter().map(|part| Fields(part)) {
        while let Some(mut field) = reader.read()? {
            let position = definitions.binary_search_by_key(&field.number, |known| known.number);
            let Some(position) = position.ok().filter(|&at| suits(&definitions[at], &field)) else {
                unknown.field(&field);
                continue;
            };
            let FieldDef { kind, presence, .. } = definitions[position];
            if let Presence::OneOf(oneof) = presence
                && let Some(other) = chosen.insert(oneof, position).filter(|&at| at != position)
            {
                values.remove(&other);
            }
            let own = values.entry(position).or_default();
            if field.wire_type == kind.wire_type {
                own.push(field);
                continue;
            }
            own.try_reserve(field.bytes.len())?;
            field.wire_type = kind.wire_type;
            while !field.bytes.is_empty() {
                field.bits = take_number(&mut field.bytes, kind.wire_type)?;
                own.push(field);
            }
        }
    }
    for (position, FieldDef { name, presence, .. }) in definitions.iter().enumerate() {
        let is_missing = *presence == Presence::Required && !values.contains_key(&position);
        require!(!is_missing, "the required field {name} is missing")?;
    }
    let mut out = Writer::default();
    for (position, values) in values {
        write(&mut out, schema, &definitions[position], &values, depth)?;
    }
    out.0.extend(unknown.0);
    Ok(out.0)
}

/// A field of another wire type counts as an unknown one.
fn suits(definition: &FieldDef, field: &Field) -> bool {
    let may_be_packed = definition.is_repeated && definition.kind.is_number();
    field.wire_type == definition.kind.wire_type || may_be_packed && field.wire_type == DELIMITED
}

fn write(
    out: &mut Writer,
    schema: &Schema,
    definition: &FieldDef,
    values: &[Field],
    depth: u32,
) -> Result<()> {
    let FieldDef { ref name, number, kind, is_repeated, .. } = *definition;
    let is_text = |value: &Field| str::from_utf8(value.bytes).is_ok();
    require!(!definition.is_text || values.iter().all(is_text), "{name} is not UTF-8")?;
    let mut packed = Writer::default();
    // All values of a field that is not repeated make one: the last, or for messages their union.
    for parts in values.chunks(if is_repeated { 1 } else { values.len().max(1) }) {
        let mut value = parts[parts.len() - 1];
        if kind.is_message() {
            let parts: Vec<_> = parts.iter().map(|part| part.bytes).collect();
            let bytes = &merge(schema, &definition.type_name, &parts, depth + 1)?;
            out.field(&Field { bytes, ..value });
            continue;
        }
        let is_zero = if kind.dtype == DType::String {
            value.bytes.is_empty()
        } else {
            value.bits = kind.encode(kind.decode(value.bits, kind.dtype), kind.dtype);
            value.bits == 0
        };
        if definition.is_packed {
            packed.bare_number(kind.wire_type, value.bits);
        } else if is_repeated || !is_zero || definition.presence != Presence::Implicit {
            out.field(&value);
        }
    }
    if !packed.0.is_empty() {
        out.delimited(number, &packed.0);
    }
    Ok(())
}
