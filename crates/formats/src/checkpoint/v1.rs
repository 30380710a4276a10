//! The older checkpoint format: each shard is one sorted table, with a list of its tensors under
//! the key "", and a message of values for each slice.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use ff_framework::wire;
use ff_proto::saved_tensor_slices::{Data, Meta, TensorMeta};
use ff_proto::{SavedTensorSlices, TensorProto, VersionDef};
use ff_tensor::{DType, Dims, Result, Shape, Status, TString, Tensor, require, status};

use super::index::PREFIX_ADVICE;
use super::reader::copy_region;
use super::slice::{Region, check_slice_count};
use super::table::{self, Table};
use super::{Slice, SliceSpec, shown};
use crate::pattern::matching_paths;
use crate::{diagnosis, fs};

/// Writes one shard: tensors, each with its name and with its place if it is a slice.
pub fn write(path: &Path, tensors: &[(&[u8], Option<&SliceSpec>, &Tensor)]) -> Result<()> {
    let mut table = Table::new();
    let mut metas = BTreeMap::new();
    for &(name, spec, tensor) in tensors {
        let (whole, slice) = match spec {
            Some(spec) => (&spec.whole[..], spec.slice.clone()),
            None => (tensor.shape(), Slice::whole(tensor.rank())),
        };
        let fits = *slice.region(whole)?.shape() == *tensor.shape();
        require!(
            fits,
            "the slice {slice} of '{}' does not have the shape {}",
            shown(name),
            Dims(tensor.shape())
        )?;
        let shape = wire::shape_to_proto(&whole.into());
        let dtype = wire::dtype_to_proto(tensor.dtype());
        let new = || TensorMeta {
            name: name.into(),
            shape: shape.clone().into(),
            r#type: dtype,
            ..Default::default()
        };
        let meta = metas.entry(name).or_insert_with(new);
        if *meta.shape != shape || meta.r#type != dtype {
            return Err(status!(
                Internal,
                "the slices of '{}' differ in type or in whole shape",
                shown(name)
            ));
        }
        meta.slice.push(slice.to_proto());
        let data = typed_list(tensor)?.into();
        let data =
            Data { name: name.into(), slice: slice.to_proto().into(), data, ..Default::default() };
        table.insert(
            slice.key(name),
            encode(SavedTensorSlices { data: data.into(), ..Default::default() })?,
        );
    }
    let versions = VersionDef { producer: 1, ..Default::default() }.into();
    let meta = Meta { tensor: metas.into_values().collect(), versions, ..Default::default() };
    table
        .insert(Vec::new(), encode(SavedTensorSlices { meta: meta.into(), ..Default::default() })?);
    fs::replace(path, &mut |append| append(&table::serialize(&table)))
}

fn encode(value: SavedTensorSlices) -> Result<Vec<u8>> {
    wire::encode(&value, "a tensor of a checkpoint")
}

/// The format has no raw bytes.
fn typed_list(tensor: &Tensor) -> Result<TensorProto> {
    let mut proto = TensorProto::default();
    let parts = |dtype: DType| tensor.clone().bitcast(dtype, &[tensor.byte_len() / dtype.width()]);
    match tensor.dtype().storage() {
        DType::F32 => proto.float_val = tensor.data()?.to_vec(),
        DType::F64 => proto.double_val = tensor.data()?.to_vec(),
        DType::I64 => proto.int64_val = tensor.data()?.to_vec(),
        DType::C64 => proto.scomplex_val = parts(DType::F32)?.data()?.to_vec(),
        DType::C128 => proto.dcomplex_val = parts(DType::F64)?.data()?.to_vec(),
        DType::Bool => proto.bool_val = tensor.bytes()?.iter().map(|&byte| byte != 0).collect(),
        DType::F16 => {
            proto.half_val = tensor.cells::<u16>()?.iter().map(|&bits| bits.into()).collect()
        }
        DType::String => {
            proto.string_val = tensor.data::<TString>()?.iter().map(|text| text.to_vec()).collect()
        }
        narrow @ (DType::I8 | DType::I16 | DType::I32 | DType::U8 | DType::U16) => {
            proto.int_val =
                parts(narrow)?.to_indices()?.iter().map(|&value| value as i32).collect();
        }
        _ => {
            return Err(status!(
                Unimplemented,
                "Saving data type {} not yet supported",
                tensor.dtype()
            ));
        }
    }
    Ok(proto)
}

fn is_part_of_bundle(extension: &OsStr) -> bool {
    extension == "index" || extension.as_encoded_bytes().starts_with(b"data-")
}

/// Whether the pattern matches files that could be the shards of such a checkpoint.
pub(super) fn may_be_at(pattern: &[u8]) -> Result<bool> {
    let is_shard = |path: &Path| {
        !path.extension().is_some_and(is_part_of_bundle)
            && fs::find(path).is_ok_and(|stat| stat.is_some_and(|stat| !stat.is_dir))
    };
    Ok(matching_paths(pattern)?.iter().any(|path| is_shard(fs::path_from_bytes(path))))
}

struct Stored {
    dtype: DType,
    whole: Shape,
    /// Each with its message of values.
    slices: Vec<(Region, Vec<u8>)>,
}

/// All shards of a checkpoint, in memory.
pub struct Reader(BTreeMap<Vec<u8>, Stored>);

impl Reader {
    /// Reads the files that match `pattern`.
    pub fn open(pattern: &[u8]) -> Result<Reader> {
        let mut reader = Reader(BTreeMap::new());
        let paths = matching_paths(pattern)?;
        if paths.is_empty() {
            return Err(status!(
                NotFound,
                "Failed to find any matching files for {}",
                shown(pattern)
            ));
        }
        for path in paths.iter().map(|path| fs::path_from_bytes(path)) {
            let file = path.display();
            let is_newer = path.extension().is_some_and(is_part_of_bundle);
            let advice = if is_newer { PREFIX_ADVICE } else { "" };
            let damaged = |fault: Status| {
                let fault = diagnosis::identify(path).unwrap_or_else(|| fault.to_string());
                status!(DataLoss, "Unable to open table file {file}: {fault}{advice}")
            };
            reader.add_shard(&fs::read(path)?).map_err(damaged)?;
        }
        Ok(reader)
    }

    fn add_shard(&mut self, file: &[u8]) -> Result<()> {
        let mut table = table::parse(file).map_err(|fault| status!(DataLoss, "{fault}"))?;
        let mut take =
            |key: &[u8]| table.remove(key).ok_or_else(|| status!(DataLoss, "an entry is missing"));
        for meta in &wire::decode::<SavedTensorSlices>(&take(b"")?, "list of tensors")?.meta.tensor
        {
            let dtype = wire::dtype_from_proto(meta.r#type)?;
            let whole = wire::known_shape_from_proto(&meta.shape)?;
            let new = || Stored { dtype, whole: whole.clone(), slices: Vec::new() };
            let stored = self.0.entry(meta.name.clone()).or_insert_with(new);
            let name = shown(&meta.name);
            require!(
                stored.dtype == dtype && stored.whole == whole,
                "the shards disagree about '{name}'"
            )?;
            check_slice_count(stored.slices.len() + meta.slice.len())?;
            for slice in &meta.slice {
                let slice = Slice::from_proto(slice)?;
                let region = slice.region(&whole)?;
                let values = take(&slice.key(&meta.name))?;
                // A value takes at least a byte, so a damaged shape allocates little.
                require!(region.element_count() <= values.len(), "'{name}' has too few values")?;
                require!(
                    stored.slices.iter().all(|(own, _)| !own.overlaps(&region)),
                    "slices of '{name}' overlap"
                )?;
                stored.slices.push((region, values));
            }
        }
        Ok(())
    }

    /// The names of the tensors, in the order of their bytes.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys().map(Vec::as_slice)
    }

    pub fn dtype_and_shape(&self, name: &[u8]) -> Result<(DType, Shape)> {
        self.stored(name).map(|stored| (stored.dtype, stored.whole.clone()))
    }

    fn stored(&self, name: &[u8]) -> Result<&Stored> {
        self.0.get(name).ok_or_else(|| {
            status!(NotFound, "Tensor name \"{}\" not found in checkpoint files", shown(name))
        })
    }

    /// Reads a tensor that must have the type `dtype`, or the part of it that `spec` gives.
    pub fn read(&self, name: &[u8], dtype: DType, spec: Option<&SliceSpec>) -> Result<Tensor> {
        let Stored { dtype: stored, whole, slices } = self.stored(name)?;
        let name = shown(name);
        require!(
            *stored == dtype,
            "Expected to restore a tensor of type {dtype}, but '{name}' has the type {stored}"
        )?;
        let is_same = spec.is_none_or(|spec| spec.whole == *whole);
        require!(
            is_same,
            "Shape in shape_and_slice spec does not match the shape {} of '{name}'",
            Dims(whole)
        )?;
        let wanted =
            spec.map_or(Slice::whole(whole.len()), |spec| spec.slice.clone()).region(whole)?;
        let pieces = || slices.iter().filter(|(region, _)| region.overlaps(&wanted));
        let covered: usize =
            pieces().map(|(region, _)| region.intersection(&wanted).element_count()).sum();
        require!(
            covered == wanted.element_count(),
            "the checkpoint lacks some slices of '{name}'"
        )?;

        let mut out = Tensor::alloc(dtype, &wanted.shape())?;
        for (region, values) in pieces() {
            let mut message: SavedTensorSlices = wire::decode(values, "tensor of a checkpoint")?;
            let proto = message.data.get_or_insert_default().data.get_or_insert_default();
            proto.dtype = wire::dtype_to_proto(dtype);
            proto.tensor_shape = wire::shape_to_proto(&region.shape()[..].into()).into();
            let piece = wire::tensor_from_proto(proto)?;
            copy_region(&region.intersection(&wanted), (&piece, region), (&mut out, &wanted))?;
        }
        Ok(out)
    }
}
