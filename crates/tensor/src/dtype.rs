//! Element types, and sets of them.

use std::fmt;

macro_rules! dtypes {
    ($($variant:ident = $number:literal, $name:literal, $width:literal;)+) => {
        /// An element type, numbered as `TF_DataType`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum DType { $($variant = $number,)+ }

        impl DType {
            /// Every type, in the order of their numbers.
            pub const ALL: &[DType] = &[$(DType::$variant,)+];

            /// The name in op signatures and messages, such as `float`.
            pub const fn name(self) -> &'static str {
                match self { $(DType::$variant => $name,)+ }
            }

            /// Bytes that one element takes in a buffer.
            #[inline]
            pub const fn width(self) -> usize {
                match self { $(DType::$variant => $width,)+ }
            }
        }
    };
}

dtypes! {
    Invalid = 0, "invalid", 0;
    F32 = 1, "float", 4;
    F64 = 2, "double", 8;
    I32 = 3, "int32", 4;
    U8 = 4, "uint8", 1;
    I16 = 5, "int16", 2;
    I8 = 6, "int8", 1;
    String = 7, "string", 24;
    C64 = 8, "complex64", 8;
    I64 = 9, "int64", 8;
    Bool = 10, "bool", 1;
    QI8 = 11, "qint8", 1;
    QU8 = 12, "quint8", 1;
    QI32 = 13, "qint32", 4;
    BF16 = 14, "bfloat16", 2;
    QI16 = 15, "qint16", 2;
    QU16 = 16, "quint16", 2;
    U16 = 17, "uint16", 2;
    C128 = 18, "complex128", 16;
    F16 = 19, "half", 2;
    Resource = 20, "resource", 16;
    Variant = 21, "variant", 16;
    U32 = 22, "uint32", 4;
    U64 = 23, "uint64", 8;
    F8E5M2 = 24, "float8_e5m2", 1;
    F8E4M3Fn = 25, "float8_e4m3fn", 1;
    F8E4M3Fnuz = 26, "float8_e4m3fnuz", 1;
    F8E4M3B11Fnuz = 27, "float8_e4m3b11fnuz", 1;
    F8E5M2Fnuz = 28, "float8_e5m2fnuz", 1;
    I4 = 29, "int4", 1;
    U4 = 30, "uint4", 1;
    I2 = 31, "int2", 1;
    U2 = 32, "uint2", 1;
    F4E2M1Fn = 33, "float4_e2m1fn", 1;
}

impl DType {
    pub fn from_number(number: i32) -> Option<DType> {
        DType::ALL.get(usize::try_from(number).ok()?).copied()
    }

    /// Whether elements are just bytes, owning nothing.
    #[inline]
    pub const fn is_plain(self) -> bool {
        !matches!(self, DType::Invalid | DType::String | DType::Resource | DType::Variant)
    }

    /// The type whose Rust element stores this one: a quantised type is stored as its integer.
    #[inline]
    pub const fn storage(self) -> DType {
        use DType::*;
        match self {
            QI8 | I4 | I2 => I8,
            QU8 | U4 | U2 | F4E2M1Fn => U8,
            F8E5M2 | F8E4M3Fn | F8E4M3Fnuz | F8E4M3B11Fnuz | F8E5M2Fnuz => U8,
            QI16 => I16,
            QU16 => U16,
            QI32 => I32,
            Resource => Variant,
            other => other,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DTypeSet(u64);

impl DTypeSet {
    pub const FLOAT: DTypeSet = DTypeSet::of(&[DType::F16, DType::BF16, DType::F32, DType::F64]);
    pub const FLOAT8: DTypeSet = DTypeSet::of(&[
        DType::F8E5M2,
        DType::F8E4M3Fn,
        DType::F8E4M3Fnuz,
        DType::F8E4M3B11Fnuz,
        DType::F8E5M2Fnuz,
    ]);
    /// The floats of at most eight bits. Each takes a byte.
    pub const MINIFLOAT: DTypeSet = DTypeSet::FLOAT8.with(&[DType::F4E2M1Fn]);
    /// The integers of fewer than eight bits. Each takes a byte, of which it uses the low bits.
    pub const SUB_BYTE: DTypeSet = DTypeSet::of(&[DType::I4, DType::U4, DType::I2, DType::U2]);
    pub const COMPLEX: DTypeSet = DTypeSet::of(&[DType::C64, DType::C128]);
    pub const SIGNED: DTypeSet = DTypeSet::of(&[DType::I8, DType::I16, DType::I32, DType::I64]);
    pub const UNSIGNED: DTypeSet = DTypeSet::of(&[DType::U8, DType::U16, DType::U32, DType::U64]);
    pub const QUANTIZED: DTypeSet =
        DTypeSet::of(&[DType::QI8, DType::QU8, DType::QI16, DType::QU16, DType::QI32]);
    pub const INDEX: DTypeSet = DTypeSet::of(&[DType::I32, DType::I64]);
    pub const INTEGER: DTypeSet = DTypeSet::SIGNED.union(DTypeSet::UNSIGNED);
    pub const REAL: DTypeSet = DTypeSet::INTEGER.union(DTypeSet::FLOAT);
    pub const NUMBER: DTypeSet = DTypeSet::REAL.union(DTypeSet::COMPLEX);

    pub const fn of(dtypes: &[DType]) -> DTypeSet {
        match dtypes {
            [] => DTypeSet(0),
            [first, rest @ ..] => DTypeSet(1 << *first as u8 | DTypeSet::of(rest).0),
        }
    }

    pub const fn union(self, other: DTypeSet) -> DTypeSet {
        DTypeSet(self.0 | other.0)
    }

    pub const fn with(self, dtypes: &[DType]) -> DTypeSet {
        self.union(DTypeSet::of(dtypes))
    }

    pub const fn without(self, dtypes: &[DType]) -> DTypeSet {
        DTypeSet(self.0 & !DTypeSet::of(dtypes).0)
    }

    pub const fn contains(self, dtype: DType) -> bool {
        self.0 >> dtype as u8 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = DType> {
        DType::ALL.iter().copied().filter(move |&dtype| self.contains(dtype))
    }
}
