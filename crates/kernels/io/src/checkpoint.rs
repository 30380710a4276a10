//! Saving, restoring and merging checkpoints.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use ff_formats::checkpoint::{self, Reader, SliceSpec, Writer};
use ff_formats::fs;
use ff_formats::pattern::matching_paths;
use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_tensor::{ColdSort, DType, Dims, Result, TString, Tensor, merge_dims, require};

use crate::file::scalar;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SaveV2", |c| check_names(c, c.input_count() - NAMING_INPUTS), |_| kernel(save)),
    KernelDef::new("RestoreV2", restore_shapes, |node| {
        let dtypes: Vec<DType> = node.attrs.get("dtypes")?;
        kernel(move |cx| restore(cx, &dtypes))
    }),
    KernelDef::new("MergeV2Checkpoints", merge_shapes, |node| {
        let delete_old_dirs = node.attrs.get("delete_old_dirs")?;
        let allow_missing = node.attrs.get("allow_missing_files")?;
        kernel(move |cx| merge(cx, delete_old_dirs, allow_missing))
    }),
];

/// SaveV2 and RestoreV2 both start with prefix, tensor_names and shape_and_slices.
const NAMING_INPUTS: usize = 3;

fn check_names(c: &ShapeCtx, count: usize) -> Result<()> {
    c.input(0).with_rank(0)?;
    (1..NAMING_INPUTS).try_for_each(|input| {
        merge_dims(c.input(input).expect_rank::<1>()?[0], Some(count)).map(drop)
    })
}

fn restore_shapes(c: &mut ShapeCtx) -> Result<()> {
    check_names(c, c.output_count())?;
    let Some(specs) = c.value(2) else { return Ok(()) };
    for (output, spec) in specs.data::<TString>()?.iter().enumerate() {
        if let Some(spec) = SliceSpec::parse(spec)? {
            c.set_output(output, &spec.shape[..])?;
        }
    }
    Ok(())
}

fn merge_shapes(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(1)?;
    c.input(1).with_rank(0).map(drop)
}

/// A tensor of a checkpoint, or a slice of one.
struct Target<'a> {
    name: &'a [u8],
    spec: Option<SliceSpec>,
}

/// Reads the naming inputs, which must name `count` tensors.
fn targets<'a>(cx: &'a KernelCtx, count: usize) -> Result<(&'a Path, Vec<Target<'a>>)> {
    let prefix = cx.input(0).item::<TString>().map_err(|error| error.context("prefix"))?;
    for (input, what) in [(1, "tensor_names"), (2, "shape_and_slices")] {
        let [len] = cx.input(input).dims(what)?;
        require!(len == count, "{what} has {len} elements, but the op has {count} tensors")?;
    }
    let names = cx.input(1).data::<TString>()?;
    let specs = cx.input(2).data::<TString>()?;
    let targets = names
        .iter()
        .zip(specs)
        .map(|(name, spec)| Ok(Target { name, spec: SliceSpec::parse(spec)? }));
    Ok((fs::path_from_bytes(prefix), targets.collect::<Result<_>>()?))
}

fn save(cx: &mut KernelCtx) -> Result<()> {
    let tensors = &cx.inputs()[NAMING_INPUTS..];
    let (prefix, targets) = targets(cx, tensors.len())?;
    let mut writer = Writer::create(prefix)?;
    for (Target { name, spec }, tensor) in targets.iter().zip(tensors) {
        match spec {
            Some(spec) => writer.add_slice(name, spec, tensor)?,
            None => writer.add(name, tensor)?,
        }
    }
    writer.finish()
}

impl Target<'_> {
    /// Holds the request against the index, and returns how many elements it reads.
    fn check(&self, reader: &Reader, dtype: DType) -> Result<usize> {
        let (stored, whole) = reader.dtype_and_shape(self.name)?;
        let name = String::from_utf8_lossy(self.name);
        require!(
            stored == dtype,
            "tensor_name = {name}; expected dtype {dtype} does not equal original dtype {stored}"
        )?;
        let Some(spec) = &self.spec else { return Ok(whole.iter().product()) };
        require!(
            spec.whole == whole,
            "tensor_name = {name}; shape in shape_and_slice spec {} does not match the shape \
             stored in checkpoint: {}",
            Dims(&spec.whole),
            Dims(&whole)
        )?;
        Ok(spec.shape.iter().product())
    }

    fn read(&self, reader: &Reader) -> Result<Tensor> {
        self.spec.as_ref().map_or_else(
            || reader.read(self.name),
            |spec| reader.read_slice(self.name, &spec.slice),
        )
    }
}

fn restore(cx: &mut KernelCtx, dtypes: &[DType]) -> Result<()> {
    let (prefix, targets) = targets(cx, dtypes.len())?;
    let pattern = cx.input(0).item::<TString>()?;
    if fs::find(&checkpoint::index_path(prefix))?.is_none() && !matching_paths(pattern)?.is_empty()
    {
        let older = checkpoint::v1::Reader::open(pattern)?;
        let read =
            |(target, &dtype): (&Target, _)| older.read(target.name, dtype, target.spec.as_ref());
        return cx.set_outputs(targets.iter().zip(dtypes).map(read).collect::<Result<Vec<_>>>()?);
    }
    let reader =
        Reader::open_for(prefix, &targets.iter().map(|target| target.name).collect::<Vec<_>>())?;
    let sizes = targets.iter().zip(dtypes).map(|(target, &dtype)| target.check(&reader, dtype));
    let sizes = sizes.collect::<Result<Vec<_>>>()?;

    // Each thread takes the largest tensor left, so that they finish together.
    let mut queue: Vec<usize> = (0..targets.len()).collect();
    queue.cold_sort_by_key(|&index| Reverse(sizes[index]));
    let next = AtomicUsize::new(0);
    let failed = AtomicBool::new(false);
    let results = vec![OnceLock::new(); targets.len()];
    let pool = cx.pool();
    let cost = sizes.iter().copied().fold(0, usize::saturating_add);
    pool.run(pool.tasks_for(cost).min(pool.threads()), |_| {
        while let Some(&index) =
            queue.get(next.fetch_add(1, Relaxed)).filter(|_| !failed.load(Relaxed))
        {
            failed.fetch_or(
                results[index].get_or_init(|| targets[index].read(&reader)).is_err(),
                Relaxed,
            );
        }
    });
    // A result is missing only if another is an error.
    cx.set_outputs(
        results.into_iter().filter_map(OnceLock::into_inner).collect::<Result<Vec<_>>>()?,
    )
}

fn merge(cx: &mut KernelCtx, delete_old_dirs: bool, allow_missing: bool) -> Result<()> {
    cx.input(0).dims::<1>("checkpoint_prefixes")?;
    let sources: Vec<_> =
        cx.input(0).data::<TString>()?.iter().map(|prefix| fs::path_from_bytes(prefix)).collect();
    let destination = fs::path_from_bytes(scalar::<TString>(cx.input(1), "destination_prefix")?);
    checkpoint::merge(&sources, destination, allow_missing)?;
    if delete_old_dirs {
        for dir in sources.into_iter().filter_map(fs::parent) {
            // This fails, as it should, for a directory that holds anything else.
            let _ = fs::of(dir)?.remove_dir(dir);
        }
    }
    Ok(())
}
