//! NumPy's .npy and .npz files. npyz handles the header; the data is moved here, because its type
//! is known only at run time.

mod bundle;
mod header;
mod read;
mod write;

pub use bundle::unbundle;
use ferroflow::DType;
pub use read::parse;
pub use write::to_bytes;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The numeric types that both sides have, with NumPy's codes for them.
const TYPE_CODES: [(DType, &str); 14] = [
    (DType::Bool, "b1"),
    (DType::I8, "i1"),
    (DType::I16, "i2"),
    (DType::I32, "i4"),
    (DType::I64, "i8"),
    (DType::U8, "u1"),
    (DType::U16, "u2"),
    (DType::U32, "u4"),
    (DType::U64, "u8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
    (DType::C64, "c8"),
    (DType::C128, "c16"),
];
