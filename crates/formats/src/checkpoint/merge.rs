//! Joining checkpoints that were saved apart into one of several shards.

use std::collections::btree_map::Entry;
use std::path::Path;

use ff_proto::BundleEntryProto;
use ff_tensor::{Result, require, status};

use super::index::Index;
use super::publish::{duplicate, publish};
use super::{create_directory_of, data_paths, index_path, shown, sweep, sync};
use crate::fs::{self, Turn};

/// Each source that is locked holds a descriptor.
const MAX_LOCKED_SOURCES: usize = 256;

/// Moves the data files of `sources` to `destination`, and replaces their indices with one.
/// Everything is checked before any file is moved, and the checkpoint at `destination` is replaced
/// atomically.
pub fn merge(sources: &[&Path], destination: &Path, allow_missing: bool) -> Result<()> {
    create_directory_of(destination)?;
    // Processes that save to one prefix also share the prefixes of its parts, so those must keep
    // still too.
    let turn =
        Turn::take(&[&[destination], &sources[..sources.len().min(MAX_LOCKED_SOURCES)]].concat());
    let mut merged = Index::default();
    // Each with its number of shards.
    let mut found = Vec::new();
    for &source in sources {
        let path = index_path(source);
        if fs::find(&path)?.is_none() {
            require!(
                allow_missing,
                "allow_missing_files was set to false and {} did not exist",
                path.display()
            )?;
            continue;
        }
        let index = Index::read(source)?;
        for data in data_paths(source, index.shards) {
            fs::of(&data)?.stat(&data)?;
            sync(&data)?;
        }
        for (key, entry) in index.entries {
            let shard_id = entry.shard_id.saturating_add(merged.shards);
            add_entry(&mut merged, key, BundleEntryProto { shard_id, ..entry }, source)?;
        }
        merged.shards += index.shards;
        found.push((source, index.shards));
    }
    require!(
        !found.is_empty(),
        "At least one prefix checkpoint file must exist, but none existed"
    )?;

    sweep(&turn, destination);
    let index = merged.stage(destination)?;
    // However its path is spelt, only the destination has the staged index beside it.
    let mark = String::from_utf8_lossy(
        &index.path().as_os_str().as_encoded_bytes()[destination.as_os_str().len()..],
    );
    let is_destination =
        |&(source, _): &(&Path, i32)| Ok(fs::find(&fs::with_suffix(source, &mark))?.is_some());
    let are_destination = found.iter().map(is_destination).collect::<Result<Vec<_>>>()?;
    if are_destination == [true] {
        return Ok(());
    }
    let system = fs::of(destination)?;
    publish(&turn, destination, index, merged.shards, || {
        let mut targets = data_paths(destination, merged.shards);
        for (&(source, shards), &is_in_use) in found.iter().zip(&are_destination) {
            for (from, to) in data_paths(source, shards).zip(&mut targets) {
                if is_in_use { duplicate(&from, &to) } else { system.rename(&from, &to) }?;
            }
        }
        Ok(())
    })?;
    for ((source, _), _) in
        found.iter().zip(are_destination).filter(|(_, is_destination)| !is_destination)
    {
        // An index left behind does no harm.
        let _ = system.remove_file(&index_path(source));
    }
    Ok(())
}

/// Only a partitioned tensor may be in several sources.
fn add_entry(
    merged: &mut Index,
    key: Vec<u8>,
    entry: BundleEntryProto,
    source: &Path,
) -> Result<()> {
    match merged.entries.entry(key) {
        Entry::Vacant(vacant) => drop(vacant.insert(entry)),
        Entry::Occupied(mut occupied) => {
            let problem = format!(
                "Duplicate tensor keyed by {} when merging {}",
                shown(occupied.key()),
                source.display()
            );
            let earlier = occupied.get_mut();
            require!(!earlier.slices.is_empty(), "{problem}")?;
            if entry.slices.is_empty()
                || (earlier.dtype, &earlier.shape) != (entry.dtype, &entry.shape)
            {
                return Err(status!(Internal, "{problem}: it is not a slice of the same tensor"));
            }
            earlier.slices.extend(entry.slices);
        }
    }
    Ok(())
}
