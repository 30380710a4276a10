//! Checkpoints in the tensor bundle format.
//!
//! `PREFIX.index` is a sorted table from each tensor's name to its type, shape, place and checksum;
//! the key "" holds a header. The bytes are in `PREFIX.data-00000-of-0000N`. A partitioned tensor's
//! entry lists its slices, each of which has an entry of its own.

mod either;
mod index;
mod merge;
mod publish;
mod reader;
mod slice;
mod strings;
mod table;
pub mod v1;
mod variants;
mod writer;

use std::path::{Path, PathBuf};

pub use either::EitherReader;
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

fn data_paths(prefix: &Path, shards: i32) -> impl Iterator<Item = PathBuf> {
    (0..shards).map(move |shard| data_path(prefix, shard, shards))
}

/// Removes the temporary files of killed saves to `prefix`, and says whether another save to it is
/// in progress.
fn sweep(turn: &fs::Turn, prefix: &Path) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    fs::sweep(turn, prefix, &|ending| {
        let shard = str::from_utf8(ending)
            .ok()
            .and_then(|ending| ending.strip_prefix(".data-")?.split_once("-of-"));
        ending == b".index"
            || shard.is_some_and(|(shard, shards)| is_number(shard) && is_number(shards))
    })
}

/// The stored form of a checksum, scrambled so that data which holds checksums is itself checked
/// well.
pub fn masked(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// Creates the directory that holds `prefix`, though not that directory's parents.
fn create_directory_of(prefix: &Path) -> Result<()> {
    let Some(dir) = fs::parent(prefix) else { return Ok(()) };
    match fs::of(dir)?.create_dir(dir) {
        Err(error) if error.code() == Code::AlreadyExists => Ok(()),
        created => fs::if_supported(created).and_then(|()| sync_directory_of(dir)),
    }
}

fn sync(path: &Path) -> Result<()> {
    fs::of(path)?.sync(path)
}

fn sync_directory_of(path: &Path) -> Result<()> {
    fs::of(path)?.sync(fs::parent(path).unwrap_or(Path::new(".")))
}

/// A key as text, for messages.
fn shown(key: &[u8]) -> String {
    String::from_utf8_lossy(key).escape_debug().to_string()
}
