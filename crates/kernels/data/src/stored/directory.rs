//! The directory of a stored dataset. Each attempt to write it is a run, with a directory of its
//! own, and `snapshot.metadata` names the run to read.
//!
//! ```text
//! snapshot.metadata
//! RUN/00000000.shard/00000000.snapshot
//! ```

use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use ff_formats::fs;
use ff_framework::wire;
pub use ff_proto::SnapshotMetadataRecord as Metadata;
use ff_tensor::{ColdSort, DType, Dims, Result, require, status};

const METADATA: &str = "snapshot.metadata";
/// A thousand components take a kilobyte.
const MAX_METADATA_LEN: u64 = 16 << 20;
const SHARD: &str = ".shard";
const FILE: &str = ".snapshot";

/// Unlike `Path::join`, it puts an absolute path below the prefix too.
pub fn prefixed(prefix: &[u8], path: &Path) -> PathBuf {
    if prefix.is_empty() {
        return path.into();
    }
    let is_root = |part: &Component| matches!(part, Component::Prefix(_) | Component::RootDir);
    fs::path_from_bytes(prefix).join(path.components().skip_while(is_root).collect::<PathBuf>())
}

pub fn microseconds_now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as i64)
}

pub fn read_metadata(dir: &Path) -> Result<Option<Metadata>> {
    let path = dir.join(METADATA);
    if fs::find(&path)?.is_none() {
        return Ok(None);
    }
    let damaged = |error| status!(DataLoss, "{} is damaged: {error}", path.display());
    ff_proto::decode(&fs::read_start(&path, MAX_METADATA_LEN)?).map(Some).map_err(damaged)
}

/// None unless the metadata says that its run is whole.
pub fn read_finished(dir: &Path) -> Result<Option<Metadata>> {
    Ok(read_metadata(dir)?.filter(|metadata| metadata.finalized))
}

/// NotFound otherwise, on which `Dataset.load` waits if it is asked to.
pub fn expect_finished(dir: &Path) -> Result<Metadata> {
    match read_metadata(dir)? {
        Some(metadata) if metadata.finalized => Ok(metadata),
        Some(_) => Err(status!(NotFound, "the dataset in {} is not finished", dir.display())),
        None => Err(status!(NotFound, "Could not find metadata file [{}]", dir.display())),
    }
}

pub fn expect_dtypes(dir: &Path, metadata: &Metadata, wanted: &[DType]) -> Result<()> {
    let stored = metadata.dtype.iter().copied().map(wire::dtype_from_proto);
    let stored = stored.collect::<Result<Vec<_>>>()?;
    require!(
        stored.is_empty() || stored == wanted,
        "the elements in {} have the components {}, not {}",
        dir.display(),
        Dims(&stored),
        Dims(wanted)
    )
}

pub fn write_metadata(dir: &Path, metadata: &Metadata) -> Result<()> {
    let bytes = wire::encode(metadata, METADATA)?;
    create(dir)?;
    fs::replace(&dir.join(METADATA), &mut |append| append(&bytes))?;
    sync(dir)
}

pub fn create(dir: &Path) -> Result<()> {
    fs::if_supported(fs::of(dir)?.create_dir_all(dir))
}

pub fn sync(dir: &Path) -> Result<()> {
    fs::of(dir)?.sync(dir)
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::find(path)? {
        Some(_) => fs::of(path)?.remove_all(path, &mut fs::Leftovers::default()),
        None => Ok(()),
    }
}

/// The run's name comes from a file, and must not lead elsewhere.
pub fn run_dir(dir: &Path, run: &str) -> Result<PathBuf> {
    if matches!(run, "" | "." | "..") || run.contains('/') {
        return Err(status!(DataLoss, "{run:?} cannot be the name of a run in {}", dir.display()));
    }
    Ok(dir.join(run))
}

pub fn shard_dir(run: &Path, shard: u64) -> PathBuf {
    run.join(format!("{shard:08}{SHARD}"))
}

pub fn file_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{number:08}{FILE}"))
}

/// The numbers of a run's shards, in the order of their names, as TensorFlow reads them.
pub fn shards(run: &Path) -> Result<Vec<u64>> {
    let mut shards = numbers(run, SHARD)?;
    shards.cold_sort_by_key(|shard| format!("{shard:08}"));
    Ok(shards)
}

/// The numbers of the files in a directory, in order. TensorFlow skips a number where a shard had
/// no element between two checkpoints.
pub fn files(dir: &Path) -> Result<Vec<u64>> {
    let mut files = numbers(dir, FILE)?;
    files.cold_sort();
    Ok(files)
}

fn numbers(dir: &Path, suffix: &str) -> Result<Vec<u64>> {
    let number = |name: &[u8]| {
        let digits = str::from_utf8(name).ok()?.trim_end_matches('/').strip_suffix(suffix)?;
        digits.parse().ok().filter(|number| format!("{number:08}") == digits)
    };
    Ok(fs::of(dir)?
        .children(dir)?
        .iter()
        .filter_map(|name| number(name.as_encoded_bytes()))
        .collect())
}
