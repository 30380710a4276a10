//! Joining checkpoints that were saved apart into one of several shards.

use std::collections::btree_map::Entry;
use std::path::Path;

use ff_proto::BundleEntryProto;
use ff_tensor::{Result, require, status};

use super::index::Index;
use super::{create_directory_of, data_path, index_path, shown};
use crate::fs;

/// Moves the data files of `sources` to `destination`, and replaces their indices with one. Everything is checked
/// before any file is moved.
pub fn merge(sources: &[&Path], destination: &Path, allow_missing: bool) -> Result<()> {
    let mut merged = Index::default();
    let (mut old_indices, mut data_files) = (Vec::new(), Vec::new());
    for &source in sources {
        let path = index_path(source);
        if fs::find(&path)?.is_none() {
            require!(allow_missing, "allow_missing_files was set to false and {} did not exist", path.display())?;
            continue;
        }
        let index = Index::read(source)?;
        for shard in 0..index.shards {
            let data = data_path(source, shard, index.shards);
            fs::of(&data)?.stat(&data)?;
            data_files.push(data);
        }
        for (key, entry) in index.entries {
            let shard_id = entry.shard_id.saturating_add(merged.shards);
            add_entry(&mut merged, key, BundleEntryProto { shard_id, ..entry }, source)?;
        }
        merged.shards += index.shards;
        old_indices.push(path);
    }
    require!(!old_indices.is_empty(), "At least one prefix checkpoint file must exist, but none existed")?;

    create_directory_of(destination)?;
    let index = merged.stage(destination)?;
    let system = fs::of(destination)?;
    for (shard, data) in (0..).zip(&data_files) {
        system.rename(data, &data_path(destination, shard, merged.shards))?;
    }
    // Before the commit, because the destination may be one of the sources.
    for old in &old_indices {
        // An index left behind does no harm.
        let _ = system.remove_file(old);
    }
    index.commit()
}

/// Only a partitioned tensor may be in several sources.
fn add_entry(merged: &mut Index, key: Vec<u8>, entry: BundleEntryProto, source: &Path) -> Result<()> {
    match merged.entries.entry(key) {
        Entry::Vacant(vacant) => drop(vacant.insert(entry)),
        Entry::Occupied(mut occupied) => {
            let problem =
                format!("Duplicate tensor keyed by {} when merging {}", shown(occupied.key()), source.display());
            let earlier = occupied.get_mut();
            require!(!earlier.slices.is_empty(), "{problem}")?;
            if entry.slices.is_empty() || (earlier.dtype, &earlier.shape) != (entry.dtype, &entry.shape) {
                return Err(status!(Internal, "{problem}: it is not a slice of the same tensor"));
            }
            earlier.slices.extend(entry.slices);
        }
    }
    Ok(())
}
