//! Whole files, and their names.

use ff_formats::fs;
use ff_formats::pattern::matching_paths;
use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_tensor::{
    ColdSort, DType, Element, PartialShape, Result, TString, Tensor, invalid, require, status,
};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new(
        "ImmutableConst",
        |c| c.set_output(0, c.attrs.get::<PartialShape>("shape")?),
        build_stored_constant,
    ),
    KernelDef::new("FileSystemSetConfiguration", all_scalars, |_| kernel(configure)),
    KernelDef::new("MatchingFiles", |c| c.set_output(0, [None]), |_| kernel(matching_files)),
    KernelDef::new("ReadFile", all_scalars, |_| kernel(read_file)),
    KernelDef::new("WriteFile", all_scalars, |_| kernel(write_file)),
    KernelDef::new("ShardedFilename", all_scalars, |_| kernel(sharded_filename)),
    KernelDef::new("ShardedFilespec", all_scalars, |_| kernel(sharded_filespec)),
];

fn all_scalars(c: &mut ShapeCtx) -> Result<()> {
    (0..c.input_count()).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    shapes::scalars(c)
}

/// The value of an input that must have rank 0.
pub fn scalar<'a, T: Element>(input: &'a Tensor, what: &str) -> Result<&'a T> {
    input.dims::<0>(what)?;
    input.item()
}

fn set_string(cx: &mut KernelCtx, bytes: &[u8]) -> Result<()> {
    cx.set_output(0, Tensor::scalar(TString::new(bytes)?)?)
}

fn read_file(cx: &mut KernelCtx) -> Result<()> {
    let contents = fs::read(fs::path_from_bytes(scalar::<TString>(cx.input(0), "filename")?))?;
    set_string(cx, &contents)
}

fn write_file(cx: &mut KernelCtx) -> Result<()> {
    let path = fs::path_from_bytes(scalar::<TString>(cx.input(0), "filename")?);
    fs::write(path, scalar::<TString>(cx.input(1), "contents")?)
}

/// As in TensorFlow, no file system has an option that is one string.
fn configure(cx: &mut KernelCtx) -> Result<()> {
    let scheme = scalar::<TString>(cx.input(0), "scheme")?;
    let key = scalar::<TString>(cx.input(1), "key")?.escape_ascii();
    scalar::<TString>(cx.input(2), "value")?;
    fs::of(fs::path_from_bytes(&[scheme, &b"://"[..]].concat()))?;
    Err(status!(Unimplemented, "the file system '{}' has no option '{key}'", scheme.escape_ascii()))
}

fn matching_files(cx: &mut KernelCtx) -> Result<()> {
    require!(
        cx.input(0).rank() <= 1,
        "the patterns must be a scalar or a vector, but are {:?}",
        cx.input(0)
    )?;
    let mut paths = Vec::new();
    for pattern in cx.input(0).data::<TString>()? {
        paths.extend(matching_paths(pattern)?);
    }
    paths.cold_sort();
    let paths = paths.iter().map(|path| TString::new(path)).collect::<Result<Vec<_>>>()?;
    cx.set_output(0, Tensor::vector(&paths)?)
}

/// A constant whose raw elements start a file.
fn build_stored_constant(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype: DType = node.attrs.get("dtype")?;
    let shape: PartialShape = node.attrs.get("shape")?;
    let shape = shape.known().ok_or_else(|| invalid!("the shape must be known, but is {shape}"))?;
    if !dtype.is_plain() {
        return Err(status!(Unimplemented, "a {dtype} tensor cannot be stored as raw elements"));
    }
    let path = fs::path_from_bytes(node.attrs.get("memory_region_name")?).to_owned();
    kernel(move |cx| {
        let mut out = Tensor::alloc(dtype, &shape)?;
        fs::of(&path)?.open(&path)?.read_at(0, out.bytes_mut()?)?;
        cx.set_output(0, out)
    })
}

fn sharded_filename(cx: &mut KernelCtx) -> Result<()> {
    let shard = format!("{:05}", scalar::<i32>(cx.input(1), "shard")?);
    set_sharded_name(cx, &shard, 2)
}

fn sharded_filespec(cx: &mut KernelCtx) -> Result<()> {
    set_sharded_name(cx, "?????", 1)
}

fn set_sharded_name(cx: &mut KernelCtx, shard: &str, count_input: usize) -> Result<()> {
    let suffix = format!("-{shard}-of-{:05}", scalar::<i32>(cx.input(count_input), "num_shards")?);
    let name = [scalar::<TString>(cx.input(0), "basename")?.as_bytes(), suffix.as_bytes()].concat();
    set_string(cx, &name)
}
