//! Reading tensors from a checkpoint.

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ff_framework::wire;
use ff_proto::BundleEntryProto;
use ff_tensor::{
    Code, DType, Dims, Result, Shape, Status, Tensor, element_count, match_cell, require, status,
};

use super::index::Index;
use super::slice::{Region, check_slice_count};
use super::{CHUNK_LEN, Slice, data_path, index_path, masked, shown, strings, variants};
use crate::diagnosis;
use crate::fs::{self, ReadableFile};

/// How many data files a reader keeps open. It opens any others for each read.
const MAX_OPEN_SHARDS: i32 = 64;

/// An open checkpoint, which several threads may read at once.
pub struct Reader {
    prefix: PathBuf,
    index: Index,
    /// Those that have been read from, which a later save to the prefix then does not disturb.
    shards: Vec<OnceLock<Arc<dyn ReadableFile>>>,
}

/// A tensor or slice as it is stored: an entry that has been checked against itself and its data
/// file.
struct Stored<'a> {
    name: &'a [u8],
    entry: &'a BundleEntryProto,
    path: PathBuf,
    file: Arc<dyn ReadableFile>,
}

impl Reader {
    pub fn open(prefix: &Path) -> Result<Reader> {
        Ok(Reader::over(prefix, Index::read(prefix)?))
    }

    /// For reading only these tensors, at a cost that hardly grows with the number of others.
    pub fn open_for(prefix: &Path, names: &[&[u8]]) -> Result<Reader> {
        Index::read_some(prefix, names)
            .map_or_else(|| Reader::open(prefix), |index| Ok(Reader::over(prefix, index)))
    }

    fn over(prefix: &Path, index: Index) -> Reader {
        let shards = (0..index.shards.min(MAX_OPEN_SHARDS)).map(|_| OnceLock::new()).collect();
        Reader { prefix: prefix.into(), index, shards }
    }

    /// The names of the tensors, in the order of their bytes.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        let entries = &self.index.entries;
        let slice_keys: HashSet<_> = entries
            .iter()
            .flat_map(|(name, entry)| {
                entry
                    .slices
                    .iter()
                    .filter_map(|slice| Some(Slice::from_proto(slice).ok()?.key(name)))
            })
            .collect();
        entries.keys().filter(move |key| !slice_keys.contains(*key)).map(Vec::as_slice)
    }

    pub fn dtype_and_shape(&self, name: &[u8]) -> Result<(DType, Shape)> {
        self.describe(name, self.entry(name)?)
    }

    /// Reads a tensor, putting it together if it was saved in slices.
    pub fn read(&self, name: &[u8]) -> Result<Tensor> {
        self.read_slice(name, &Slice::whole(self.entry(name)?.shape.dim.len()))
    }

    /// Reads part of a tensor, however it was divided when saved.
    pub fn read_slice(&self, name: &[u8], slice: &Slice) -> Result<Tensor> {
        let (dtype, whole) = self.dtype_and_shape(name)?;
        if dtype == DType::Resource {
            return Err(status!(
                Unimplemented,
                "tensor '{}' is a {dtype}, which cannot be restored",
                shown(name)
            ));
        }
        let wanted = slice.region(&whole)?;
        let pieces = self.pieces(name, &whole, &wanted)?;
        let covered: usize =
            pieces.iter().map(|(region, _)| region.intersection(&wanted).element_count()).sum();
        require!(
            covered == wanted.element_count(),
            "Does not have sufficient slices for partitioned tensor {} to restore in slice_spec: \
             {slice}",
            shown(name)
        )?;
        // Checking every piece against its file first means that a damaged shape allocates nothing.
        for (region, entry) in &pieces {
            self.stored(name, entry, dtype, region)?;
        }

        let mut out = Tensor::alloc_resident(dtype, &wanted.shape())?;
        for (region, entry) in &pieces {
            let stored = self.stored(name, entry, dtype, region)?;
            let shared = region.intersection(&wanted);
            if shared == *region && wanted.run_len(region) == region.element_count() {
                let start = wanted.locate(region, 0);
                stored.read_into(&mut out, start..start + region.element_count())?;
            } else {
                let mut piece = Tensor::alloc(dtype, &region.shape())?;
                stored.read_into(&mut piece, 0..region.element_count())?;
                copy_region(&shared, (&piece, region), (&mut out, &wanted))?;
            }
        }
        Ok(out)
    }

    fn entry(&self, name: &[u8]) -> Result<&BundleEntryProto> {
        let missing = || {
            status!(
                NotFound,
                "Key {} not found in checkpoint {}",
                shown(name),
                self.prefix.display()
            )
        };
        self.index.entries.get(name).ok_or_else(missing)
    }

    fn bad_entry(&self, name: &[u8], fault: impl std::fmt::Display) -> Status {
        status!(
            DataLoss,
            "{} is damaged: tensor '{}': {fault}",
            index_path(&self.prefix).display(),
            shown(name)
        )
    }

    fn describe(&self, name: &[u8], entry: &BundleEntryProto) -> Result<(DType, Shape)> {
        let describe = || {
            Ok((wire::dtype_from_proto(entry.dtype)?, wire::known_shape_from_proto(&entry.shape)?))
        };
        describe().map_err(|error: Status| self.bad_entry(name, error))
    }

    /// The stored parts of a tensor that overlap `wanted`. No two overlap each other.
    fn pieces(
        &self,
        name: &[u8],
        whole: &[usize],
        wanted: &Region,
    ) -> Result<Vec<(Region, &BundleEntryProto)>> {
        let entry = self.entry(name)?;
        check_slice_count(entry.slices.len())?;
        let mut slices: Vec<_> =
            entry.slices.iter().map(Slice::from_proto).collect::<Result<_>>()?;
        if slices.is_empty() {
            slices.push(Slice::whole(whole.len()));
        }
        let mut pieces: Vec<(Region, _)> = Vec::new();
        for slice in slices {
            let region = slice.region(whole).map_err(|error| self.bad_entry(name, error))?;
            if !region.overlaps(wanted) {
                continue;
            }
            if pieces.iter().any(|(earlier, _)| earlier.overlaps(&region)) {
                return Err(status!(
                    Internal,
                    "Overlapping slices of tensor '{}' at {slice}",
                    shown(name)
                ));
            }
            let own_entry = if entry.slices.is_empty() {
                Some(entry)
            } else {
                self.index.entries.get(&slice.key(name))
            };
            pieces.push((
                region,
                own_entry.ok_or_else(|| self.bad_entry(name, format!("no slice {slice}")))?,
            ));
        }
        Ok(pieces)
    }

    fn shard(&self, shard: i32, path: &Path) -> Result<Arc<dyn ReadableFile>> {
        let slot = usize::try_from(shard).ok().and_then(|shard| self.shards.get(shard));
        if let Some(file) = slot.and_then(OnceLock::get) {
            return Ok(file.clone());
        }
        let file = Arc::<dyn ReadableFile>::from(fs::of(path)?.open(path)?);
        Ok(slot.map_or(&file, |slot| slot.get_or_init(|| file.clone())).clone())
    }

    fn stored<'a>(
        &self,
        name: &'a [u8],
        entry: &'a BundleEntryProto,
        dtype: DType,
        region: &Region,
    ) -> Result<Stored<'a>> {
        let (own_dtype, shape) = self.describe(name, entry)?;
        let len = element_count(&shape)? as u64;
        let (Ok(offset), Ok(size)) = (u64::try_from(entry.offset), u64::try_from(entry.size))
        else {
            return Err(self.bad_entry(name, "its offset or size is negative"));
        };
        let size_fits = if dtype.is_plain() {
            len.checked_mul(dtype.width() as u64) == Some(size)
        } else {
            len <= size
        };
        if own_dtype != dtype || shape != region.shape() || !size_fits {
            let fault = format!(
                "{size} bytes of {own_dtype}{} stand for {dtype}{}",
                Dims(&shape),
                Dims(&region.shape())
            );
            return Err(self.bad_entry(name, fault));
        }

        let path = data_path(&self.prefix, entry.shard_id, self.index.shards);
        let file = self.shard(entry.shard_id, &path).map_err(|error| match error.code() {
            Code::NotFound => {
                status!(NotFound, "{error}: copy the checkpoint's data files along with its index")
            }
            _ => error,
        })?;
        if offset + size > file.size()? {
            let fault =
                format!("is cut short: it has {} bytes, and needs {}", file.size()?, offset + size);
            return Err(status!(
                OutOfRange,
                "Cannot read tensor '{}': {}",
                shown(name),
                diagnosis::explain(&path, &fault)
            ));
        }
        Ok(Stored { name, entry, path, file })
    }
}

impl Stored<'_> {
    /// Reads into a run of `out`'s elements, and verifies the checksum.
    fn read_into(&self, out: &mut Tensor, elements: Range<usize>) -> Result<()> {
        let offset = self.entry.offset as u64;
        let crc = if !out.dtype().is_plain() {
            let mut stored = fs::buffer(self.entry.size as u64, &self.path)?;
            self.file.read_at(offset, &mut stored)?;
            match out.dtype() {
                DType::String => strings::unpack(&stored, &mut out.data_mut()?[elements])?,
                _ => variants::unpack(&stored, &mut out.data_mut()?[elements])?,
            }
        } else {
            let width = out.dtype().width();
            let bytes = &mut out.bytes_mut()?[elements.start * width..elements.end * width];
            let mut crc = 0;
            for (index, chunk) in bytes.chunks_mut(CHUNK_LEN).enumerate() {
                self.file.read_at(offset + (index * CHUNK_LEN) as u64, chunk)?;
                crc = crc32c::crc32c_append(crc, chunk);
            }
            Some(crc)
        };
        if crc.map(masked) != Some(self.entry.crc32c) {
            let cause = diagnosis::explain(
                &self.path,
                "is damaged, or belongs to another checkpoint's index",
            );
            return Err(status!(
                DataLoss,
                "Checksum does not match for tensor '{}': {cause}",
                shown(self.name)
            ));
        }
        Ok(())
    }
}

/// Copies the elements of `shared` between two tensors, each given with the region that it holds.
pub(super) fn copy_region(
    shared: &Region,
    (from, source): (&Tensor, &Region),
    (to, target): (&mut Tensor, &Region),
) -> Result<()> {
    let run = source.run_len(shared).min(target.run_len(shared));
    let runs = (0..shared.element_count())
        .step_by(run)
        .map(|at| (source.locate(shared, at), target.locate(shared, at)));
    match_cell!(from.dtype(), T => {
        let from = from.cells::<T>()?;
        let to = to.cells_mut::<T>()?;
        runs.for_each(|(read, write)| to[write..][..run].clone_from_slice(&from[read..][..run]));
    });
    Ok(())
}
