//! `Dataset.save`: as an op that makes the whole pass, and as a stage that can be checkpointed.

use std::sync::Arc;

use ff_formats::fs;
use ff_framework::shapes::{scalars, unknown};
use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{DType, Result, TString, Tensor, require};

use super::file::{Format, VERSION};
use super::writer::{Target, Writer};
use crate::args::{Args, Function, ops};
use crate::cursor::Cursor;
use crate::dataset::{Dataset, Element, Next};

pub const KERNELS: &[KernelDef] = ops! {
    unknown, save => "SaveDataset";
    scalars, |args| Ok(vec![saving(args)?.into_tensor()?]) => "SaveDatasetV2";
};

/// Without a function there is one shard.
fn shard_of(function: Option<&Function>, element: &[Tensor], env: &RunEnv) -> Result<u64> {
    let Some(function) = function else { return Ok(0) };
    let results = function.call(env, element.to_vec())?;
    let is_number = matches!(&results[..], [only] if only.dtype() == DType::I64 && only.len() == 1);
    require!(is_number, "`shard_func` must return a scalar int64, not {results:?}")?;
    Ok(results[0].data::<i64>()?[0] as u64)
}

/// Hands on the next element once it is written, and finishes the run at the end. After the writer
/// has failed, and said so, the elements only pass.
pub fn record(
    input: &mut Cursor,
    writer: &mut Writer,
    sharding: Option<&Function>,
    env: &RunEnv,
) -> Next {
    let element = input.next(env)?;
    match &element {
        _ if writer.has_failed() => {}
        Some(element) => match shard_of(sharding, element, env) {
            Ok(shard) => writer.write(shard, element)?,
            Err(error) => return Err(writer.fail(error)),
        },
        None => writer.finish()?,
    }
    Ok(element)
}

fn settings(args: &Args) -> Result<(Arc<Target>, Option<Function>)> {
    let path = fs::path_from_bytes(args.scalar::<TString>("path")?);
    require!(!path.as_os_str().is_empty(), "the path to save a dataset to is empty")?;
    let target = Target {
        metadata_dir: path.into(),
        runs_dir: path.into(),
        format: Format::new(VERSION, args.attrs.get("compression")?)?,
        dtypes: args.input()?.signature.dtypes.clone(),
        graph_hash: String::new(),
        fixed_run: None,
    };
    let sharding = args.function("shard_func", "shard_func_other_args")?;
    Ok((Arc::new(target), args.attrs.get::<bool>("use_shard_func")?.then_some(sharding)))
}

fn save(args: &Args) -> Result<Element> {
    let (target, sharding) = settings(args)?;
    let mut writer = Writer::new(target);
    let saved = args.input()?.with_cursor(args.env, |input| {
        while record(input, &mut writer, sharding.as_ref(), args.env)?.is_some() {}
        Ok(Vec::new())
    });
    saved.inspect_err(|_| writer.abandon())
}

fn saving(args: &Args) -> Result<Dataset> {
    let (target, sharding) = settings(args)?;
    let input = args.input()?.clone();
    args.source(
        input.cardinality,
        move |env| Ok((input.cursor(env)?, Writer::new(target.clone()))),
        move |(input, writer), env| record(input, writer, sharding.as_ref(), env),
        |(input, writer), state| {
            writer.sync(state)?;
            state.input("", input)
        },
    )
}
