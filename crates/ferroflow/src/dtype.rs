//! The types of tensors' elements.

use std::fmt;

macro_rules! dtypes {
    ($($(#[$doc:meta])+ $name:ident,)+) => {
        /// The type of a tensor's elements. `Display` prints TensorFlow's name for it, such as
        /// `float`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType { $($(#[$doc])+ $name,)+ }

        impl DType {
            pub(crate) fn from_engine(dtype: ff_tensor::DType) -> DType {
                match dtype { $(ff_tensor::DType::$name => DType::$name,)+ }
            }

            pub(crate) fn to_engine(self) -> ff_tensor::DType {
                match self { $(DType::$name => ff_tensor::DType::$name,)+ }
            }
        }
    };
}

dtypes! {
    /// No type: that of a [`TensorSpec`](crate::TensorSpec) whose type is not known.
    Invalid,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `i32`.
    I32,
    /// `u8`.
    U8,
    /// `i16`.
    I16,
    /// `i8`.
    I8,
    /// Bytes of any length, not necessarily text.
    String,
    /// [`Complex32`](crate::Complex32): two `f32`s.
    C64,
    /// `i64`.
    I64,
    /// `bool`.
    Bool,
    /// Quantised, stored as `i8`.
    QI8,
    /// Quantised, stored as `u8`.
    QU8,
    /// Quantised, stored as `i32`.
    QI32,
    /// [`bf16`](crate::bf16).
    BF16,
    /// Quantised, stored as `i16`.
    QI16,
    /// Quantised, stored as `u16`.
    QU16,
    /// `u16`.
    U16,
    /// [`Complex64`](crate::Complex64): two `f64`s.
    C128,
    /// [`f16`](struct@crate::f16).
    F16,
    /// A handle to a variable, table or the like, which only ops can use.
    Resource,
    /// A list, dataset or the like, which only ops can use.
    Variant,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// The 8-bit float `float8_e5m2`, stored as `u8`.
    F8E5M2,
    /// The 8-bit float `float8_e4m3fn`, stored as `u8`.
    F8E4M3Fn,
    /// The 8-bit float `float8_e4m3fnuz`, stored as `u8`.
    F8E4M3Fnuz,
    /// The 8-bit float `float8_e4m3b11fnuz`, stored as `u8`.
    F8E4M3B11Fnuz,
    /// The 8-bit float `float8_e5m2fnuz`, stored as `u8`.
    F8E5M2Fnuz,
    /// A signed 4-bit integer, stored as `i8`.
    I4,
    /// An unsigned 4-bit integer, stored as `u8`.
    U4,
    /// A signed 2-bit integer, stored as `i8`.
    I2,
    /// An unsigned 2-bit integer, stored as `u8`.
    U2,
    /// The 4-bit float `float4_e2m1fn`, stored as `u8`.
    F4E2M1Fn,
}

impl DType {
    /// The type with this `TF_DataType`.
    pub fn from_number(number: i32) -> Option<DType> {
        ff_tensor::DType::from_number(number).map(DType::from_engine)
    }

    /// Its `TF_DataType`.
    pub fn number(self) -> i32 {
        self.to_engine() as i32
    }

    /// The name in TensorFlow's op signatures and messages, such as `float` or `int32`.
    pub fn name(self) -> &'static str {
        self.to_engine().name()
    }

    /// The bytes in one element; `None` for strings, resources and variants, which have no raw
    /// bytes.
    pub fn size(self) -> Option<usize> {
        let dtype = self.to_engine();
        dtype.is_plain().then(|| dtype.width())
    }

    /// Whether it is `F16`, `BF16`, `F32` or `F64`.
    pub fn is_float(self) -> bool {
        ff_tensor::DTypeSet::FLOAT.contains(self.to_engine())
    }

    /// The type that the elements are read as: an integer for a quantised or narrow type, and
    /// otherwise itself.
    #[must_use]
    pub fn storage(self) -> DType {
        if self.size().is_some() { DType::from_engine(self.to_engine().storage()) } else { self }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
