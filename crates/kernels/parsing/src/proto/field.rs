//! What a schema says about a field, and how its values are stored in a message and in a tensor.

use ff_tensor::{ColdSort, DType, Result, require};
use foldhash::HashMap;

use crate::fields::{DELIMITED, FIXED32, FIXED64, GROUP, VARINT};

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub name: &'static str,
    pub wire_type: u8,
    /// The narrowest type that holds a value.
    pub dtype: DType,
}

/// In the order of their numbers in descriptors, which start at one.
pub const TYPES: [Type; 18] = {
    const fn of(name: &'static str, wire_type: u8, dtype: DType) -> Type {
        Type { name, wire_type, dtype }
    }
    [
        of("double", FIXED64, DType::F64),
        of("float", FIXED32, DType::F32),
        of("int64", VARINT, DType::I64),
        of("uint64", VARINT, DType::U64),
        of("int32", VARINT, DType::I32),
        of("fixed64", FIXED64, DType::U64),
        of("fixed32", FIXED32, DType::U32),
        of("bool", VARINT, DType::Bool),
        of("string", DELIMITED, DType::String),
        of("group", GROUP, DType::String),
        of("message", DELIMITED, DType::String),
        of("bytes", DELIMITED, DType::String),
        of("uint32", VARINT, DType::U32),
        of("enum", VARINT, DType::I32),
        of("sfixed32", FIXED32, DType::I32),
        of("sfixed64", FIXED64, DType::I64),
        of("sint32", VARINT, DType::I32),
        of("sint64", VARINT, DType::I64),
    ]
};

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        TYPES.into_iter().find(|kind| kind.name == name)
    }

    pub fn is_number(self) -> bool {
        self.dtype != DType::String
    }

    pub fn is_message(self) -> bool {
        matches!(self.name, "message" | "group")
    }

    fn is_zigzag(self) -> bool {
        self.name.starts_with("sint")
    }

    /// The bits of a `dtype` element, from those in a message.
    pub fn decode(self, bits: u64, dtype: DType) -> u64 {
        let bits = if self.dtype.width() == 4 { bits & u64::from(u32::MAX) } else { bits };
        let bits = if self.is_zigzag() { bits >> 1 ^ (bits & 1).wrapping_neg() } else { bits };
        match (self.dtype, dtype) {
            (DType::F32, DType::F64) => f64::from(f32::from_bits(bits as u32)).to_bits(),
            (DType::I32, _) => bits as i32 as u64,
            (DType::Bool, _) => bits.min(1),
            _ => bits,
        }
    }

    /// The inverse of `decode`.
    pub fn encode(self, bits: u64, dtype: DType) -> u64 {
        let bits = match (self.dtype, dtype) {
            (DType::F32, DType::F64) => (f64::from_bits(bits) as f32).to_bits().into(),
            (DType::I32, _) => bits as i32 as u64,
            (DType::U32, _) => bits & u64::from(u32::MAX),
            (DType::Bool, _) => bits.min(1),
            _ => bits,
        };
        if self.is_zigzag() { bits << 1 ^ (bits as i64 >> 63) as u64 } else { bits }
    }
}

/// Types by their full names.
#[derive(Default)]
pub struct Schema {
    /// The fields and the extensions, in the order of their numbers.
    pub messages: HashMap<String, Vec<FieldDef>>,
    /// The names and the numbers of the values, the default first.
    pub enums: HashMap<String, Vec<(String, i32)>>,
}

impl Schema {
    /// A type that the schema lacks has no known fields.
    pub fn fields(&self, message: &str) -> &[FieldDef] {
        self.messages.get(message).map_or(&[], Vec::as_slice)
    }

    pub fn enum_value(&self, field: &FieldDef, name: Option<&str>) -> Option<i32> {
        let mut values = self.enums.get(&field.type_name)?.iter();
        Some(values.find(|(own, _)| name.is_none_or(|name| name == own))?.1)
    }

    pub fn sorted(mut self) -> Schema {
        self.messages.values_mut().for_each(|fields| fields.cold_sort_by_key(|field| field.number));
        self
    }
}

/// What a message knows of whether a field has been set.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Optional,
    Required,
    /// A field of proto3 that counts as unset while it is zero.
    Implicit,
    /// Setting it clears the others with this number.
    OneOf(u64),
}

#[derive(Clone)]
pub struct FieldDef {
    /// The full name, for an extension.
    pub name: String,
    pub number: u32,
    pub kind: Type,
    /// Of a message, a group or an enum.
    pub type_name: String,
    pub presence: Presence,
    /// Whether the value must be UTF-8, as the strings of proto3 must.
    pub is_text: bool,
    pub is_repeated: bool,
    pub is_packed: bool,
    /// The default of a number, as a message would hold it.
    pub default_bits: u64,
    pub default_bytes: Vec<u8>,
}

impl FieldDef {
    pub fn new(name: &str, number: u32, kind: Type, is_repeated: bool, packs: bool) -> FieldDef {
        let is_packed = packs && is_repeated && kind.is_number();
        FieldDef {
            name: name.into(),
            number,
            kind,
            type_name: String::new(),
            presence: Presence::Optional,
            is_text: false,
            is_repeated,
            is_packed,
            default_bits: 0,
            default_bytes: Vec::new(),
        }
    }

    /// A number of 32 bits may be held in 64, unless it is an enum.
    pub fn check_dtype(&self, dtype: DType) -> Result<()> {
        use DType::*;
        let is_wider = matches!((self.kind.dtype, dtype), (F32, F64) | (I32, I64) | (U32, U64));
        let fits = self.kind.dtype == dtype || is_wider && self.kind.name != "enum";
        require!(fits, "Incompatible type for field {}: {dtype} for {}", self.name, self.kind.name)
    }
}
