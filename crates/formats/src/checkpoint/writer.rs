//! Writing a checkpoint of one shard.

use std::path::{Path, PathBuf};

use ff_framework::wire;
use ff_proto::BundleEntryProto;
use ff_tensor::{DType, Dims, Result, TString, Tensor, require, status};

use super::index::Index;
use super::publish::publish;
use super::slice::check_slice_count;
use super::{
    CHUNK_LEN, SliceSpec, create_directory_of, data_path, masked, shown, strings, sweep, variants,
};
use crate::fs::{StagedFile, Turn};

/// Nothing at the prefix changes until [`finish`](Self::finish), so a failed save keeps the old
/// checkpoint.
pub struct Writer {
    prefix: PathBuf,
    data: StagedFile,
    data_len: usize,
    index: Index,
}

fn entry_for(dtype: DType, shape: &[usize]) -> BundleEntryProto {
    let shape = Some(wire::shape_to_proto(&shape.into())).into();
    BundleEntryProto { dtype: wire::dtype_to_proto(dtype), shape, ..Default::default() }
}

impl Writer {
    pub fn create(prefix: &Path) -> Result<Writer> {
        Writer::start(prefix, false)
    }

    /// `AlreadyExists` if another writer, of this process or a live one, has the prefix.
    pub fn create_alone(prefix: &Path) -> Result<Writer> {
        Writer::start(prefix, true)
    }

    fn start(prefix: &Path, is_alone: bool) -> Result<Writer> {
        create_directory_of(prefix)?;
        let turn = Turn::take(&[prefix]);
        if sweep(&turn, prefix) && is_alone {
            return Err(status!(AlreadyExists, "{} is being written already", prefix.display()));
        }
        let data = StagedFile::create(&data_path(prefix, 0, 1))?;
        Ok(Writer {
            prefix: prefix.into(),
            data,
            data_len: 0,
            index: Index { shards: 1, ..Index::default() },
        })
    }

    /// Whether this is a forked child's copy of its parent's writer, which cannot be used.
    pub fn is_inherited(&self) -> bool {
        self.data.is_inherited()
    }

    pub fn add(&mut self, name: &[u8], tensor: &Tensor) -> Result<()> {
        require!(!name.is_empty(), "a tensor in a checkpoint needs a name")?;
        require!(!self.index.entries.contains_key(name), "Adding duplicate key: {}", shown(name))?;
        let offset = self.data_len;
        let crc = match tensor.dtype() {
            DType::String => self.append_strings(tensor.data()?)?,
            DType::Variant => {
                let (bytes, crc) = variants::pack(tensor.data()?)?;
                self.data.append(&bytes)?;
                self.data_len += bytes.len();
                crc
            }
            dtype if dtype.is_plain() => self.append(tensor.bytes()?, 0)?,
            dtype => {
                return Err(status!(
                    Unimplemented,
                    "tensor '{}' is a {dtype}, which cannot be saved",
                    shown(name)
                ));
            }
        };
        let (offset, size) = (offset as i64, (self.data_len - offset) as i64);
        let entry = BundleEntryProto {
            offset,
            size,
            crc32c: masked(crc),
            ..entry_for(tensor.dtype(), tensor.shape())
        };
        self.index.entries.insert(name.into(), entry);
        Ok(())
    }

    /// Adds `tensor` as one slice of the tensor `name`.
    pub fn add_slice(&mut self, name: &[u8], spec: &SliceSpec, tensor: &Tensor) -> Result<()> {
        let slice = &spec.slice;
        let shape = Dims(tensor.shape());
        require!(
            spec.shape[..] == *tensor.shape(),
            "the slice {slice} of '{}' does not have the shape {shape}",
            shown(name)
        )?;
        if spec.shape == spec.whole || name.is_empty() {
            return self.add(name, tensor);
        }
        let described = entry_for(tensor.dtype(), &spec.whole);
        if let Some(whole) = self.index.entries.get(name) {
            require!(!whole.slices.is_empty(), "Adding duplicate key: {}", shown(name))?;
            let agrees = (whole.dtype, &whole.shape) == (described.dtype, &described.shape);
            require!(agrees, "the slices of '{}' disagree on its type or shape", shown(name))?;
            check_slice_count(whole.slices.len() + 1)?;
        }
        self.add(&slice.key(name), tensor)?;
        self.index.entries.entry(name.into()).or_insert(described).slices.push(slice.to_proto());
        Ok(())
    }

    /// Returns `crc`, extended over `bytes`.
    fn append(&mut self, bytes: &[u8], crc: u32) -> Result<u32> {
        self.data_len += bytes.len();
        bytes.chunks(CHUNK_LEN).try_fold(crc, |crc, chunk| {
            self.data.append(chunk).map(|()| crc32c::crc32c_append(crc, chunk))
        })
    }

    fn append_strings(&mut self, elements: &[TString]) -> Result<u32> {
        let (preamble, crc) = strings::preamble(elements);
        self.append(&preamble, 0)?;
        elements.iter().try_fold(crc, |crc, string| self.append(string, crc))
    }

    /// Puts the checkpoint in place of whatever is at the prefix, atomically.
    pub fn finish(mut self) -> Result<()> {
        self.data.persist()?;
        let turn = Turn::take(&[&self.prefix]);
        self.data.close()?;
        publish(&turn, &self.prefix, self.index.stage(&self.prefix)?, 1, || self.data.commit())
    }
}
