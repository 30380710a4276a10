//! Message types from a serialised `FileDescriptorSet`.

use ff_tensor::{DType, Result, invalid, require};

use super::field::{FieldDef, Presence, Schema, TYPES, Type};
use crate::fields::{Field, Fields};

const REQUIRED: u64 = 2;
const REPEATED: u64 = 3;

/// The fields of a descriptor, of which those that matter here are named where they are read.
struct Descriptor<'a>(Vec<Field<'a>>);

impl<'a> Descriptor<'a> {
    fn new(bytes: &'a [u8]) -> Result<Descriptor<'a>> {
        let mut reader = Fields(bytes);
        let mut fields = Vec::new();
        while let Some(field) = reader.read()? {
            fields.push(field);
        }
        Ok(Descriptor(fields))
    }

    fn get(&self, number: u32) -> Option<&Field<'a>> {
        self.0.iter().rfind(|field| field.number == number)
    }

    fn text(&self, number: u32) -> &'a str {
        self.get(number).and_then(|field| str::from_utf8(field.bytes).ok()).unwrap_or_default()
    }

    fn integer(&self, number: u32) -> u64 {
        self.get(number).map_or(0, |field| field.bits)
    }

    fn children(&self, number: u32) -> Result<Vec<Descriptor<'a>>> {
        self.0
            .iter()
            .filter(|field| field.number == number)
            .map(|field| Descriptor::new(field.bytes))
            .collect()
    }

    /// Every kind of descriptor has its name first.
    fn name_in(&self, scope: &str) -> String {
        if scope.is_empty() { self.text(1).into() } else { format!("{scope}.{}", self.text(1)) }
    }
}

/// The numbers under which a file or a message lists what it defines.
struct Scope {
    messages: u32,
    enums: u32,
    extensions: u32,
}

const FILE: Scope = Scope { messages: 4, enums: 5, extensions: 7 };
const MESSAGE: Scope = Scope { messages: 3, enums: 4, extensions: 6 };

/// Where a field is declared.
#[derive(Clone, Copy)]
struct Context {
    /// Later syntaxes than proto2 pack repeated numbers unless told otherwise.
    packs: bool,
    is_proto3: bool,
    /// Extensions, and the key and value of a map's entry, are written even if they are zero.
    keeps_zeros: bool,
}

pub fn schema(set: &[u8]) -> Result<Schema> {
    let mut schema = Schema::default();
    // Each with its message and its name. They are defined last, when all enums are known.
    let mut fields = Vec::new();
    for file in Descriptor::new(set)?.children(1)? {
        let packs = !matches!(file.text(12), "" | "proto2");
        let context = Context { packs, is_proto3: file.text(12) == "proto3", keeps_zeros: true };
        let mut pending = vec![(file.text(2).to_owned(), &FILE, file, 0)];
        while let Some((name, scope, descriptor, depth)) = pending.pop() {
            require!(
                depth <= ff_proto::MAX_NESTING,
                "messages are nested more than {} deep",
                ff_proto::MAX_NESTING
            )?;
            if depth > 0 {
                schema.messages.entry(name.clone()).or_default();
                let keeps_zeros =
                    descriptor.children(7)?.iter().any(|options| options.integer(7) != 0);
                for field in descriptor.children(2)? {
                    let context = Context { keeps_zeros, ..context };
                    fields.push((name.clone(), field.name_in(""), field, context));
                }
            }
            for field in descriptor.children(scope.extensions)? {
                let extended = field.text(2).trim_start_matches('.').to_owned();
                fields.push((extended, field.name_in(&name), field, context));
            }
            for inner in descriptor.children(scope.enums)? {
                let value = |value: &Descriptor| (value.name_in(""), value.integer(2) as i32);
                let values = inner.children(2)?.iter().map(value).collect();
                schema.enums.insert(inner.name_in(&name), values);
            }
            let messages = descriptor.children(scope.messages)?.into_iter();
            pending
                .extend(messages.map(|inner| (inner.name_in(&name), &MESSAGE, inner, depth + 1)));
        }
    }
    for (message, name, field, context) in fields {
        let definition = define(&name, &field, context, &schema)?;
        schema.messages.entry(message).and_modify(|fields| fields.push(definition));
    }
    Ok(schema.sorted())
}

fn define(name: &str, field: &Descriptor, context: Context, schema: &Schema) -> Result<FieldDef> {
    let number = field.integer(3);
    let label = field.integer(4);
    let kind = field.integer(5);
    let kind = TYPES
        .get(kind.wrapping_sub(1) as usize)
        .ok_or_else(|| invalid!("the field {name} has the type {kind}"))?;
    let options = field.children(8)?.pop();
    let packs =
        options.and_then(|options| Some(options.get(2)?.bits != 0)).unwrap_or(context.packs);
    let mut definition = FieldDef::new(name, number as u32, *kind, label == REPEATED, packs);
    definition.type_name = field.text(6).trim_start_matches('.').into();
    definition.is_text = context.is_proto3 && kind.name == "string";
    definition.presence = match field.get(9) {
        Some(oneof) => Presence::OneOf(oneof.bits),
        None if label == REQUIRED => Presence::Required,
        None if context.is_proto3 && !context.keeps_zeros => Presence::Implicit,
        None => Presence::Optional,
    };
    let default = field.text(7);
    match kind.name {
        "enum" => {
            let value =
                schema.enum_value(&definition, Some(default).filter(|name| !name.is_empty()));
            definition.default_bits = value.unwrap_or(0) as u64;
        }
        "string" => definition.default_bytes = default.into(),
        "bytes" => definition.default_bytes = unescape(default.as_bytes()),
        _ if default.is_empty() => {}
        _ => {
            definition.default_bits = default_bits(*kind, default)
                .ok_or_else(|| invalid!("{name} has the default '{default}'"))?
        }
    }
    Ok(definition)
}

fn default_bits(kind: Type, text: &str) -> Option<u64> {
    let bits = match kind.dtype {
        DType::F32 => text.parse::<f32>().ok()?.to_bits().into(),
        DType::F64 => text.parse::<f64>().ok()?.to_bits(),
        DType::Bool => text.parse::<bool>().ok()?.into(),
        _ => text.parse::<i128>().ok()? as u64,
    };
    Some(kind.encode(bits, kind.dtype))
}

/// Undoes the C escapes that `protoc` writes.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (byte, len) = match *text {
            [] => return bytes,
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        text = &text[len..];
    }
}
