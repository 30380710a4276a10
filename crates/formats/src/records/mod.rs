//! Files that are read from start to end, a record at a time.

mod fixed;
mod input;
pub mod tfrecord;

use ff_tensor::{Result, invalid, status};

pub use fixed::{FixedLayout, FixedRecords};
pub use input::Input;

/// How a whole file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Zlib,
    Gzip,
}

impl Compression {
    /// Reads the `compression_type` of an op.
    pub fn parse(name: &[u8]) -> Result<Compression> {
        match name {
            b"" => Ok(Compression::None),
            b"ZLIB" => Ok(Compression::Zlib),
            b"GZIP" => Ok(Compression::Gzip),
            b"SNAPPY" => Err(status!(Unimplemented, "ferroflow does not support the compression_type SNAPPY")),
            _ => Err(invalid!("Unsupported compression_type \"{}\": use GZIP, ZLIB or none", name.escape_ascii())),
        }
    }
}
