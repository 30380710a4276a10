//! Files that are read from start to end, a record at a time.

mod fixed;
mod input;
mod output;
pub mod snappy;
pub mod tfrecord;

use ff_tensor::{Result, invalid};
pub use fixed::{FixedLayout, FixedRecords};
pub use input::Input;
pub use output::Output;

/// How a whole file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Zlib,
    Gzip,
    Snappy,
}

impl Compression {
    /// For TFRecord files, TensorFlow takes any name that it does not know, such as `NONE`, for no
    /// compression.
    pub fn parse_for_tfrecords(name: &[u8]) -> Result<Compression> {
        Ok(match name {
            b"SNAPPY" => Compression::Snappy,
            _ => Compression::parse(name).unwrap_or(Compression::None),
        })
    }

    /// Reads the `compression_type` of an op that reads text or records of one length.
    pub fn parse(name: &[u8]) -> Result<Compression> {
        match name {
            b"" => Ok(Compression::None),
            b"ZLIB" => Ok(Compression::Zlib),
            b"GZIP" => Ok(Compression::Gzip),
            _ => Err(invalid!(
                "Unsupported compression_type \"{}\": use GZIP, ZLIB or none",
                name.escape_ascii()
            )),
        }
    }
}
