//! The contents of a checkpoint's index file.

use std::collections::BTreeMap;
use std::path::Path;

use ff_framework::wire;
use ff_proto::bundle_header_proto::Endianness;
use ff_proto::{BundleEntryProto, BundleHeaderProto, VersionDef};
use ff_tensor::{Code, ColdSort, Result, Status, require, status};

use super::table::{self, Table};
use super::{index_path, shown};
use crate::diagnosis;
use crate::fs::{self, StagedFile};

const FORMAT_VERSION: i32 = 1;
const HEADER_KEY: &[u8] = b"";

#[derive(Default)]
pub(super) struct Index {
    pub shards: i32,
    pub entries: BTreeMap<Vec<u8>, BundleEntryProto>,
}

impl Index {
    pub fn read(prefix: &Path) -> Result<Index> {
        let path = index_path(prefix);
        let bytes = fs::read(&path).map_err(|error| explain_missing(prefix, error))?;
        Index::decode(table::parse(&bytes).map_err(|fault| damaged(&path, fault))?, &path)
    }

    /// The entries of these tensors, without reading the rest. `None` unless each is there, sound
    /// and not sliced.
    pub fn read_some(prefix: &Path, names: &[&[u8]]) -> Option<Index> {
        let mut keys = [names, &[HEADER_KEY]].concat();
        keys.cold_sort();
        let path = index_path(prefix);
        let file = fs::of(&path).ok()?.open(&path).ok()?;
        let size = usize::try_from(file.size().ok()?).ok()?;
        let source = |offset: usize, len: usize| {
            offset.checked_add(len).filter(|&end| end <= size)?;
            let mut bytes = fs::buffer(len as u64, &path).ok()?;
            file.read_at(offset as u64, &mut bytes).ok().map(|()| bytes.into())
        };
        let index = Index::decode(table::read(size, &source, Some(&keys)).ok()?, &path).ok()?;
        let is_whole =
            |name: &&[u8]| index.entries.get(*name).is_some_and(|entry| entry.slices.is_empty());
        names.iter().all(is_whole).then_some(index)
    }

    fn decode(mut table: Table, path: &Path) -> Result<Index> {
        let damaged = |fault: &str| damaged(path, fault);
        let header = table
            .remove(HEADER_KEY)
            .and_then(|bytes| ff_proto::decode::<BundleHeaderProto>(&bytes).ok());
        let header = header
            .filter(|header| header.num_shards > 0)
            .ok_or_else(|| damaged("it has no valid header"))?;
        let version = &header.version;
        let is_readable = version.min_consumer <= FORMAT_VERSION
            && !version.bad_consumers.contains(&FORMAT_VERSION);
        require!(
            is_readable,
            "{} has format version {}, which is too new",
            path.display(),
            version.producer
        )?;
        if header.endianness != Endianness::LITTLE {
            return Err(status!(Unimplemented, "{} is a big-endian checkpoint", path.display()));
        }

        let decode = |(key, bytes): (Vec<u8>, Vec<u8>)| match ff_proto::decode(&bytes) {
            Ok(entry) => Ok((key, entry)),
            Err(error) => {
                Err(damaged(&format!("the entry of '{}' is malformed: {error}", shown(&key))))
            }
        };
        Ok(Index {
            shards: header.num_shards,
            entries: table.into_iter().map(decode).collect::<Result<_>>()?,
        })
    }

    /// Writes the index under a temporary name, and syncs it. It is still open.
    pub fn stage(&self, prefix: &Path) -> Result<StagedFile> {
        let header = BundleHeaderProto {
            num_shards: self.shards,
            version: Some(VersionDef { producer: FORMAT_VERSION, ..Default::default() }).into(),
            ..Default::default()
        };
        let mut table =
            Table::from([(HEADER_KEY.to_vec(), wire::encode(&header, "a checkpoint header")?)]);
        for (key, entry) in &self.entries {
            table.insert(key.clone(), wire::encode(entry, "a checkpoint entry")?);
        }
        let mut staged = StagedFile::create(&index_path(prefix))?;
        staged.append(&table::serialize(&table))?;
        staged.persist().map(|()| staged)
    }
}

fn damaged(path: &Path, fault: &str) -> Status {
    let cause = diagnosis::explain(path, &format!("is damaged: {fault}"));
    status!(DataLoss, "Unable to read the checkpoint's index: {cause}")
}

pub(super) const PREFIX_ADVICE: &str = ". Give the prefix that the .index and .data files share";

fn explain_missing(prefix: &Path, error: Status) -> Status {
    if error.code() != Code::NotFound {
        return error;
    }
    let is_file = fs::find(prefix).is_ok_and(|stat| stat.is_some_and(|stat| !stat.is_dir));
    let advice = if is_file { PREFIX_ADVICE } else { "" };
    status!(NotFound, "Failed to find any matching files for {}: {error}{advice}", prefix.display())
}
