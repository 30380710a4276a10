//! Whole files, and the names of sharded ones.

use ff_formats::fs;
use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel, shapes};
use ff_tensor::{Element, Result, TString, Tensor};

pub const KERNELS: &[KernelDef] = &[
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
