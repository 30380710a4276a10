//! Stages that tell TensorFlow how to run a pipeline, and leave its elements as they are.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ff_framework::{FuncRef, KernelDef, shapes::scalars};
use ff_tensor::{Result, TString, require};

use crate::args::{Args, Function, datasets, ops};
use crate::dataset::Dataset;

pub const KERNELS: &[KernelDef] = datasets! {
    first_branch: "ChooseFastestBranchDataset";
    options: "OptionsDataset";
    rewrite: "RewriteDataset";
    sleep: "SleepDataset" "ExperimentalSleepDataset";
    thread_limit: "MaxIntraOpParallelismDataset" "ExperimentalMaxIntraOpParallelismDataset"
        "PrivateThreadPoolDataset" "ExperimentalPrivateThreadPoolDataset";
    input: "ChooseFastestDataset" "ExperimentalChooseFastestDataset" "FinalizeDataset"
        "ModelDataset" "OptimizeDataset" "OptimizeDatasetV2" "ThreadPoolDataset"
        "ExperimentalThreadPoolDataset" "UnwrapDatasetVariant" "WrapDatasetVariant";
    Args::unchanged: "NonSerializableDataset" "ExperimentalNonSerializableDataset";
};

/// The handle of a resource that does not exist, with which a stage is asked to make its own or use
/// the device's.
pub struct Absent;

pub const HANDLES: &[KernelDef] = ops! {
    scalars, |args| Ok(vec![args.env.device.resources().anonymous(Absent)?])
        => "DummyMemoryCache" "DummySeedGenerator" "ThreadPoolHandle"
        "ExperimentalThreadPoolHandle";
};

/// The stage leaves no trace, not even in the dataset's graph.
fn input(args: &Args) -> Result<Dataset> {
    args.input().cloned()
}

/// The one rewrite that exists concerns how the data service splits a source. It shows in the
/// fingerprint of `enumerate`, and so in that of most snapshots.
fn rewrite(args: &Args) -> Result<Dataset> {
    let name = args.scalar::<TString>("rewrite_name")?;
    require!(**name == *b"replicate_on_split", "there is no rewrite {name:?}")?;
    let mut recipe = (*args.input()?.recipe).clone();
    let Some(attr) = recipe.op.attr("replicate_on_split") else { return input(args) };
    recipe.attrs.set(attr.name, true);
    recipe.make(args.env)
}

fn thread_limit(args: &Args) -> Result<Dataset> {
    args.at_least(args.op.inputs[1].name, 0)?;
    input(args)
}

/// One message after another reads as the two merged, with the later taking precedence.
fn options(args: &Args) -> Result<Dataset> {
    let input = args.unchanged()?;
    Ok(Dataset {
        options: [&input.options, args.attrs.get::<&[u8]>("serialized_options")?].concat().into(),
        ..input
    })
}

/// The branches are equivalent, and differ only in speed.
fn first_branch(args: &Args) -> Result<Dataset> {
    let function = args.attrs.get::<Vec<&FuncRef>>("branches")?[0];
    let count = args.attrs.get::<Vec<usize>>("other_arguments_lengths")?[0];
    let all = args.list("other_arguments")?;
    require!(
        count <= all.len(),
        "the first branch takes {count} other arguments of {}",
        all.len()
    )?;
    let branch = Function::new(args.env, function, &all[..count]);
    let input = args.inputs[0].clone();
    let numerator = args.at_least("ratio_numerator", 1)?;
    let denominator = args.at_least("ratio_denominator", 1)?;
    let cardinality =
        args.input()?.cardinality.map(|count| count.saturating_mul(numerator) / denominator);
    args.dataset(cardinality, Arc::new(move |env| branch.open(env, vec![input.clone()])))
}

fn sleep(args: &Args) -> Result<Dataset> {
    let pause = Duration::from_micros(args.at_least("sleep_microseconds", 0)? as u64);
    args.stateless(args.input()?.cardinality, move |input, env| {
        let start = Instant::now();
        let is_over = || Ok((start.elapsed() >= pause).then_some(()));
        env.cancellation.wait_until(start.checked_add(pause), is_over)?;
        input.next(env)
    })
}
