//! Random numbers and sampling, in TensorFlow's own sequences.

use ff_framework::KernelDef;
use ff_tensor::{Result, Tensor};

use super::seeds::{SeedGenerator, Words};
use crate::args::{Args, datasets};
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset};

pub const KERNELS: &[KernelDef] = datasets! {
    random: "RandomDataset" "RandomDatasetV2" "ExperimentalRandomDataset";
    sample: "SamplingDataset";
};

fn random(args: &Args) -> Result<Dataset> {
    let changes = args.attrs.optional("rerandomize_each_iteration")?.unwrap_or(false);
    let seeds = SeedGenerator::of(args, changes)?;
    let [drawn, saved] = [seeds.clone(), seeds.clone()];
    let dataset = args.source(
        Cardinality::Infinite,
        move |_| Ok(drawn.next_pass()),
        |words, _| Ok(Some(vec![Tensor::scalar(i64::from(words.next()))?])),
        move |words, state| saved.sync(state).and_then(|()| words.sync(state)),
    )?;
    Ok(Dataset { seeds: Some(seeds), ..dataset })
}

fn sample(args: &Args) -> Result<Dataset> {
    const MANTISSA: u32 = 1 << 23;
    let rate = *args.scalar::<f32>("rate")?;
    let seeds = SeedGenerator::of(args, false)?;
    let input = args.input()?.clone();
    args.source(
        Cardinality::Unknown,
        move |env| Ok((seeds.next_pass(), input.cursor(env)?)),
        move |(words, input): &mut (Words, Cursor), env| {
            while let Some(element) = input.next(env)? {
                if ((words.next() % MANTISSA) as f32 / MANTISSA as f32) < rate {
                    return Ok(Some(element));
                }
            }
            Ok(None)
        },
        |(words, input), state| words.sync(state).and_then(|()| state.input("", input)),
    )
}
