//! Checkpoints in the tensor bundle format.
//!
//! `PREFIX.index` is a sorted table from each tensor's name to its type, shape, place and checksum; the key "" holds
//! a header. The bytes are in `PREFIX.data-00000-of-0000N`. A partitioned tensor's entry lists its slices, each of
//! which has an entry of its own.

mod index;
mod merge;
mod reader;
mod slice;
mod strings;
mod table;
mod writer;

use std::path::{Path, PathBuf};

use ff_tensor::{Code, Result};

pub use merge::merge;
pub use reader::Reader;
pub use slice::{MAX_SLICES, Slice, SliceSpec};
pub use writer::Writer;

use crate::fs;

/// Data is read and written in pieces that are still in cache when their checksum is taken.
const CHUNK_LEN: usize = 256 << 10;

pub fn index_path(prefix: &Path) -> PathBuf {
    fs::with_suffix(prefix, ".index")
}

pub fn data_path(prefix: &Path, shard: i32, shards: i32) -> PathBuf {
    fs::with_suffix(prefix, &format!(".data-{shard:05}-of-{shards:05}"))
}

/// The stored form of a checksum, scrambled so that data which holds checksums is itself checked well.
fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Creates the directory that holds `prefix`, though not that directory's parents.
fn create_directory_of(prefix: &Path) -> Result<()> {
    match fs::parent(prefix).map(|dir| fs::of(dir)?.create_dir(dir)) {
        Some(Err(error)) if error.code() != Code::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// A key as text, for messages.
fn shown(key: &[u8]) -> String {
    String::from_utf8_lossy(key).escape_debug().to_string()
}
