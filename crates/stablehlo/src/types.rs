//! Decodes the types of VHLO and of the builtin dialect.

use ff_tensor::{DType, Dim, MAX_RANK, PartialShape, Result, element_count};

use crate::limits::Budget;
use crate::reader::Reader;
use crate::sections::{Dialect, Entry, File, abridged};
use crate::table::{Lookup, Table};
use crate::{MAX_TUPLE_SIZE, MAX_TYPE_DEPTH, Type};

/// What a type's code says. The two dialects differ in their codes, but not in what follows them.
enum Kind {
    Simple(Type),
    Complex,
    Tensor { has_encoding: bool },
    UnrankedTensor,
    Tuple,
    Quantized,
}

pub struct Types<'a>(Table<'a, Type>);

impl<'a> Types<'a> {
    pub fn new(file: &'a File<'a>) -> Types<'a> {
        Types(Table::new("type", &file.types, MAX_TYPE_DEPTH, MAX_TUPLE_SIZE))
    }

    /// The decoded types, which the results of `decode` index.
    pub fn into_values(self) -> Vec<Type> {
        self.0.values
    }

    /// Decodes the type that `reader` has just referred to.
    pub fn decode(&mut self, index: usize, reader: &Reader, budget: &mut Budget) -> Result<usize> {
        match self.0.start(index, reader)? {
            Lookup::Decoded(id) => Ok(id),
            Lookup::Started(entry) => {
                let decoded = self.decode_entry(entry, budget);
                self.0.finish(decoded)
            }
        }
    }

    /// Reads a reference to a type.
    pub fn read(&mut self, reader: &mut Reader, budget: &mut Budget) -> Result<&Type> {
        let id = self.decode(reader.size()?, reader, budget)?;
        Ok(&self.0.values[id])
    }

    fn decode_entry(&mut self, mut entry: Entry, budget: &mut Budget) -> Result<Type> {
        let kind = read_kind(&mut entry)?;
        let reader = &mut entry.data;
        match kind {
            Kind::Simple(simple) => Ok(simple),
            Kind::Complex => self.read(reader, budget).map(complex_of),
            Kind::Tensor { has_encoding } => self.tensor(reader, has_encoding, budget),
            Kind::UnrankedTensor => {
                self.read(reader, budget).map(|element| tensor_of(element, PartialShape::UNKNOWN))
            }
            Kind::Tuple => self.tuple(reader, budget),
            Kind::Quantized => {
                let _flags = reader.varint()?;
                self.read(reader, budget).map(|stored| unsupported_of("quantized", stored))
            }
        }
    }

    fn tensor(
        &mut self,
        reader: &mut Reader,
        has_encoding: bool,
        budget: &mut Budget,
    ) -> Result<Type> {
        if has_encoding {
            let _bounds = reader.varint()?;
        }
        let shape = read_shape(reader)?;
        if let Some(known) = shape.known() {
            element_count(&known)?;
        }
        Ok(tensor_of(self.read(reader, budget)?, shape))
    }

    fn tuple(&mut self, reader: &mut Reader, budget: &mut Budget) -> Result<Type> {
        let mut items = Vec::new();
        for _ in 0..reader.count()? {
            let item = self.read(reader, budget)?;
            budget.spend(size_of::<Type>() + heap_size(item))?;
            items.push(item.clone());
        }
        Ok(Type::Tuple(items.into()))
    }
}

/// An upper bound on what a clone allocates.
pub fn heap_size(of: &Type) -> usize {
    if let Type::Tensor(_, shape) = of { shape.dims().map_or(0, size_of_val) } else { 0 }
}

fn unsupported(name: &str) -> Type {
    Type::Unsupported(name.into())
}

/// A part that is no element type goes unnamed, since spelling out a tuple could take long.
fn unsupported_of(whole: &str, part: &Type) -> Type {
    match part {
        Type::Element(_) | Type::Unsupported(_) => unsupported(&format!("{whole} {part}")),
        _ => unsupported(&format!("{whole} another type")),
    }
}

fn read_kind(entry: &mut Entry) -> Result<Kind> {
    let reader = &mut entry.data;
    if entry.is_text {
        return Ok(Kind::Simple(from_text(reader.terminated()?)));
    }
    match entry.dialect {
        Dialect::Vhlo => Ok(vhlo_kind(reader.varint()?)),
        Dialect::Builtin => builtin_kind(reader),
        Dialect::Other(name) => {
            Ok(Kind::Simple(unsupported(&format!("type of the dialect {}", abridged(name)))))
        }
    }
}

fn vhlo_kind(code: u64) -> Kind {
    let element = |dtype| Kind::Simple(Type::Element(dtype));
    let lacking = |name: &str| Kind::Simple(unsupported(name));
    match code {
        0 => element(DType::Bool),
        1 => Kind::Complex,
        2 => element(DType::BF16),
        3 => element(DType::F16),
        4 => element(DType::F32),
        5 => element(DType::F64),
        6 => element(DType::F8E4M3Fn),
        7 => element(DType::F8E5M2),
        8 => lacking("function"),
        9 | 14 => element(DType::I64),
        10 => element(DType::I4),
        11 => element(DType::I8),
        12 => element(DType::I16),
        13 => element(DType::I32),
        15 => element(DType::U4),
        16 => element(DType::U8),
        17 => element(DType::U16),
        18 => element(DType::U32),
        19 => element(DType::U64),
        20 | 21 => Kind::Tensor { has_encoding: code == 21 },
        22 => Kind::Simple(Type::Token),
        23 => Kind::Tuple,
        24 | 30 => Kind::Quantized,
        25 => Kind::UnrankedTensor,
        26 => lacking("witness"),
        27 => element(DType::F8E4M3Fnuz),
        28 => element(DType::F8E5M2Fnuz),
        29 => element(DType::F8E4M3B11Fnuz),
        31 => element(DType::I2),
        32 => element(DType::U2),
        33 => Kind::Simple(Type::None),
        34 => lacking("tf32"),
        35 => lacking("f8E4M3"),
        36 => lacking("f8E3M4"),
        37 => element(DType::F4E2M1Fn),
        38 => lacking("f6E2M3FN"),
        39 => lacking("f6E3M2FN"),
        40 => lacking("f8E8M0FNU"),
        41 => lacking("buffer"),
        42 => lacking("future"),
        _ => lacking(&format!("VHLO type {code}")),
    }
}

fn builtin_kind(reader: &mut Reader) -> Result<Kind> {
    let element = |dtype| Kind::Simple(Type::Element(dtype));
    Ok(match reader.varint()? {
        0 => Kind::Simple(builtin_integer(reader.varint()?)),
        1 => element(DType::I64),
        2 => Kind::Simple(unsupported("function")),
        3 => element(DType::BF16),
        4 => element(DType::F16),
        5 => element(DType::F32),
        6 => element(DType::F64),
        9 => Kind::Complex,
        12 => Kind::Simple(Type::None),
        code @ (13 | 14) => Kind::Tensor { has_encoding: code == 14 },
        15 => Kind::Tuple,
        18 => Kind::UnrankedTensor,
        22 => element(DType::F8E5M2),
        24 => element(DType::F8E4M3Fn),
        25 => element(DType::F8E5M2Fnuz),
        26 => element(DType::F8E4M3Fnuz),
        27 => element(DType::F8E4M3B11Fnuz),
        code => Kind::Simple(unsupported(&format!("builtin type {code}"))),
    })
}

/// The two lowest bits say whether it is signless, signed or unsigned, and the rest its width.
fn builtin_integer(fields: u64) -> Type {
    let width = fields >> 2;
    let is_unsigned = fields & 3 == 2;
    let (signed, unsigned) = match width {
        1 => (DType::Bool, DType::Bool),
        2 => (DType::I2, DType::U2),
        4 => (DType::I4, DType::U4),
        8 => (DType::I8, DType::U8),
        16 => (DType::I16, DType::U16),
        32 => (DType::I32, DType::U32),
        64 => (DType::I64, DType::U64),
        _ => return unsupported(&format!("{}i{width}", if is_unsigned { "u" } else { "" })),
    };
    Type::Element(if is_unsigned { unsigned } else { signed })
}

/// Before MLIR gave the small floats codes, it wrote them as text.
fn from_text(text: &[u8]) -> Type {
    match text {
        b"f4E2M1FN" => Type::Element(DType::F4E2M1Fn),
        b"f8E4M3FN" => Type::Element(DType::F8E4M3Fn),
        b"f8E5M2" => Type::Element(DType::F8E5M2),
        b"f8E4M3FNUZ" => Type::Element(DType::F8E4M3Fnuz),
        b"f8E5M2FNUZ" => Type::Element(DType::F8E5M2Fnuz),
        b"f8E4M3B11FNUZ" => Type::Element(DType::F8E4M3B11Fnuz),
        _ => unsupported(&abridged(text)),
    }
}

fn read_shape(reader: &mut Reader) -> Result<PartialShape> {
    const DYNAMIC: i64 = i64::MIN;
    let rank = reader.count()?;
    if rank > MAX_RANK {
        return Err(reader.error(format_args!("a rank of {rank} is above {MAX_RANK}")));
    }
    let read_dim = |_| -> Result<Dim> {
        match reader.signed()? {
            DYNAMIC => Ok(None),
            size => usize::try_from(size)
                .map(Some)
                .map_err(|_| reader.error(format_args!("a dimension has the size {size}"))),
        }
    };
    (0..rank).map(read_dim).collect()
}

fn complex_of(part: &Type) -> Type {
    match part {
        Type::Element(DType::F32) => Type::Element(DType::C64),
        Type::Element(DType::F64) => Type::Element(DType::C128),
        _ => unsupported_of("complex", part),
    }
}

fn tensor_of(element: &Type, shape: PartialShape) -> Type {
    match element {
        Type::Element(dtype) => Type::Tensor(*dtype, shape),
        _ => unsupported_of("tensor of", element),
    }
}
