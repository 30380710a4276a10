//! Decodes the attributes of VHLO and of the builtin dialect.

use std::sync::Arc;

use ff_tensor::{DType, Result, bf16, f16};

use crate::limits::Budget;
use crate::reader::Reader;
use crate::sections::{Dialect, Entry, File, abridged};
use crate::table::{Lookup, Table};
use crate::types::{self, Types};
use crate::{Attribute, MAX_ATTRIBUTE_DEPTH, MAX_ATTRIBUTE_SIZE, Type, dense};

/// What an attribute's code says. The two dialects differ in their codes, but not in what follows.
enum Kind {
    Array,
    Dictionary,
    Leaf(Leaf),
}

/// An attribute that contains no other.
enum Leaf {
    Bool,
    Int,
    Float,
    String,
    /// The number of the first case, and the names of the cases.
    Enum(usize, &'static [&'static str]),
    Tensor,
    Type,
    Unsupported(String),
}

pub struct Attributes<'a> {
    strings: &'a [&'a [u8]],
    table: Table<'a, Attribute>,
    pub types: Types<'a>,
    pub budget: Budget,
}

impl<'a> Attributes<'a> {
    pub fn new(file: &'a File<'a>, budget: Budget) -> Attributes<'a> {
        Attributes {
            strings: &file.strings,
            table: Table::new(
                "attribute",
                &file.attributes,
                MAX_ATTRIBUTE_DEPTH,
                MAX_ATTRIBUTE_SIZE,
            ),
            types: Types::new(file),
            budget,
        }
    }

    /// Reads a reference to an attribute.
    pub fn read(&mut self, reader: &mut Reader) -> Result<Attribute> {
        let id = match self.table.start(reader.size()?, reader)? {
            Lookup::Decoded(id) => id,
            Lookup::Started(entry) => {
                let decoded = self.decode(entry);
                self.table.finish(decoded)?
            }
        };
        let attribute = &self.table.values[id];
        self.budget.spend(copy_size(attribute))?;
        Ok(attribute.clone())
    }

    /// Reads a reference to a dictionary, and appends its entries.
    pub fn read_entries(
        &mut self,
        reader: &mut Reader,
        to: &mut Vec<(Arc<str>, Attribute)>,
    ) -> Result<()> {
        let Attribute::Dictionary(entries) = self.read(reader)? else {
            return Err(reader.error("an op's attributes are not a dictionary"));
        };
        self.budget.spend(entries.iter().map(|(_, value)| copy_size(value)).sum())?;
        to.reserve_exact(entries.len());
        to.extend_from_slice(&entries);
        Ok(())
    }

    fn decode(&mut self, mut entry: Entry) -> Result<Attribute> {
        match read_kind(&mut entry)? {
            Kind::Array => self.array(&mut entry.data),
            Kind::Dictionary => self.dictionary(&mut entry.data),
            Kind::Leaf(leaf) => self.leaf(leaf, &mut entry.data),
        }
    }

    fn array(&mut self, reader: &mut Reader) -> Result<Attribute> {
        let mut items = Vec::new();
        for _ in 0..reader.count()? {
            items.push(self.read(reader)?);
        }
        Ok(Attribute::Array(items.into()))
    }

    fn dictionary(&mut self, reader: &mut Reader) -> Result<Attribute> {
        let mut entries = Vec::new();
        for _ in 0..reader.count()? {
            let Attribute::String(key) = self.read(reader)? else {
                return Err(reader.error("a dictionary's key is not a string"));
            };
            entries.push((self.budget.copy_name(&key)?, self.read(reader)?));
        }
        Ok(Attribute::Dictionary(entries.into()))
    }

    fn leaf(&mut self, leaf: Leaf, reader: &mut Reader) -> Result<Attribute> {
        let budget = &mut self.budget;
        match leaf {
            Leaf::Bool => match reader.varint()? {
                value @ (0 | 1) => Ok(Attribute::Bool(value == 1)),
                value => Err(reader.error(format_args!("a boolean is {value}"))),
            },
            Leaf::Int => read_int(self.types.read(reader, budget)?, reader),
            Leaf::Float => read_float(self.types.read(reader, budget)?, reader),
            Leaf::String => {
                let string = *reader.item(self.strings, "string")?;
                budget.spend(string.len())?;
                Ok(Attribute::String(string.into()))
            }
            Leaf::Enum(first, names) => {
                let case = reader.size()?;
                Ok(match case.checked_sub(first).and_then(|i| names.get(i)) {
                    Some(name) => Attribute::Enum(name),
                    None => unsupported(format!("case {case} of an enum")),
                })
            }
            Leaf::Tensor => read_tensor(self.types.read(reader, budget)?, reader, budget),
            Leaf::Type => {
                let value = self.types.read(reader, budget)?;
                budget.spend(types::heap_size(value))?;
                Ok(Attribute::Type(value.clone()))
            }
            Leaf::Unsupported(name) => Ok(unsupported(name)),
        }
    }
}

/// An upper bound on the bytes that a named copy takes.
fn copy_size(attribute: &Attribute) -> usize {
    let heap = match attribute {
        Attribute::Tensor(tensor) => size_of_val(tensor.shape()),
        Attribute::Splat(_, shape) => size_of_val(shape.as_slice()),
        Attribute::Type(value) => types::heap_size(value),
        _ => 0,
    };
    size_of::<(Arc<str>, Attribute)>() + heap
}

fn unsupported(name: String) -> Attribute {
    Attribute::Unsupported(name.into())
}

/// A number or tensor of a type that TensorFlow lacks is skipped; any other mismatch is damage.
fn with_other_type(of: &Type, reader: &Reader) -> Result<Attribute> {
    match of {
        Type::Unsupported(name) => Ok(Attribute::Unsupported(name.clone())),
        _ => Err(reader.error("a value does not suit its type")),
    }
}

fn read_kind(entry: &mut Entry) -> Result<Kind> {
    let reader = &mut entry.data;
    if entry.is_text {
        return Ok(Kind::Leaf(Leaf::Unsupported(abridged(reader.terminated()?))));
    }
    Ok(match entry.dialect {
        Dialect::Vhlo => vhlo_kind(reader.varint()?),
        Dialect::Builtin => builtin_kind(reader.varint()?),
        Dialect::Other(name) => {
            Kind::Leaf(Leaf::Unsupported(format!("attribute of the dialect {}", abridged(name))))
        }
    })
}

fn vhlo_kind(code: u64) -> Kind {
    const API_VERSIONS: &[&str] = &[
        "API_VERSION_UNSPECIFIED",
        "API_VERSION_ORIGINAL",
        "API_VERSION_STATUS_RETURNING",
        "API_VERSION_STATUS_RETURNING_UNIFIED",
        "API_VERSION_TYPED_FFI",
    ];
    Kind::Leaf(match code {
        1 => return Kind::Array,
        2 => Leaf::Bool,
        3 => Leaf::Enum(0, &["EQ", "NE", "GE", "GT", "LE", "LT"]),
        4 => Leaf::Enum(0, &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]),
        5 => Leaf::Enum(0, API_VERSIONS),
        6 => return Kind::Dictionary,
        7 => Leaf::Enum(0, &["FFT", "IFFT", "RFFT", "IRFFT"]),
        8 => Leaf::Float,
        9 => Leaf::Int,
        10 => Leaf::Unsupported("output operand alias".into()),
        11 => Leaf::Enum(0, &["DEFAULT", "HIGH", "HIGHEST"]),
        12 => Leaf::Enum(0, &["DEFAULT", "THREE_FRY", "PHILOX"]),
        13 => Leaf::Enum(1, &["UNIFORM", "NORMAL"]),
        14 => Leaf::String,
        15 => Leaf::Tensor,
        16 => Leaf::Enum(0, &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]),
        17 => Leaf::Type,
        18 => Leaf::Unsupported("bounds".into()),
        19 => Leaf::Enum(0, &["DEFAULT", "HIGHEST", "TOLERANCE"]),
        20 => Leaf::Unsupported("result accuracy".into()),
        21..=25 => Leaf::Unsupported("mesh".into()),
        _ => Leaf::Unsupported(format!("VHLO attribute {code}")),
    })
}

fn builtin_kind(code: u64) -> Kind {
    Kind::Leaf(match code {
        0 => return Kind::Array,
        1 => return Kind::Dictionary,
        // The second has a type after the string.
        2 | 3 => Leaf::String,
        6 => Leaf::Type,
        8 => Leaf::Int,
        9 => Leaf::Float,
        _ => Leaf::Unsupported(format!("builtin attribute {code}")),
    })
}

/// The file has the bits of a number: in a byte if they fit, else as a signed varint.
fn read_int(of: &Type, reader: &mut Reader) -> Result<Attribute> {
    Ok(Attribute::Int(match of {
        Type::Element(DType::Bool) => return Ok(Attribute::Bool(reader.byte()? != 0)),
        Type::Element(DType::I2) => (reader.byte()?.cast_signed() << 6 >> 6).into(),
        Type::Element(DType::I4) => (reader.byte()?.cast_signed() << 4 >> 4).into(),
        Type::Element(DType::I8) => reader.byte()?.cast_signed().into(),
        Type::Element(DType::I16) => (reader.signed()? as i16).into(),
        Type::Element(DType::I32) => (reader.signed()? as i32).into(),
        Type::Element(DType::U2 | DType::U4 | DType::U8) => reader.byte()?.into(),
        Type::Element(DType::U16) => (reader.signed()? as u16).into(),
        Type::Element(DType::U32) => (reader.signed()? as u32).into(),
        Type::Element(DType::I64 | DType::U64) => reader.signed()?,
        _ => return with_other_type(of, reader),
    }))
}

fn read_float(of: &Type, reader: &mut Reader) -> Result<Attribute> {
    Ok(Attribute::Float(match of {
        Type::Element(DType::F16) => f16::from_bits(reader.signed()? as u16).into(),
        Type::Element(DType::BF16) => bf16::from_bits(reader.signed()? as u16).into(),
        Type::Element(DType::F32) => f32::from_bits(reader.signed()? as u32).into(),
        Type::Element(DType::F64) => f64::from_bits(reader.signed()? as u64),
        Type::Element(small) => return Ok(unsupported(format!("scalar of {small}"))),
        _ => return with_other_type(of, reader),
    }))
}

fn read_tensor(of: &Type, reader: &mut Reader, budget: &mut Budget) -> Result<Attribute> {
    budget.spend(types::heap_size(of))?;
    if let Type::Tensor(dtype, shape) = of
        && let Some(shape) = shape.known()
    {
        return dense::decode(*dtype, shape, reader.blob()?.rest());
    }
    with_other_type(of, reader)
}
