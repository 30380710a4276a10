//! Stages that choose elements by their position or value.

use std::collections::{HashSet, VecDeque};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{DType, Result, TString, Tensor, require, status};

use crate::args::{Args, datasets};
use crate::cursor::Cursor;
use crate::dataset::Cardinality::{Finite, Infinite, Unknown};
use crate::dataset::Dataset;

pub const KERNELS: &[KernelDef] = datasets! {
    ignore_errors: "IgnoreErrorsDataset" "ExperimentalIgnoreErrorsDataset";
    shard: "ShardDataset";
    skip: "SkipDataset";
    take: "TakeDataset";
    take_while: "TakeWhileDataset" "ExperimentalTakeWhileDataset";
    unique: "UniqueDataset" "ExperimentalUniqueDataset";
};

/// As `num_shards`, it leaves the sharding to `AutoShardDataset`.
pub const SHARD_HINT: i64 = -1;

/// A negative count means all.
fn take(args: &Args) -> Result<Dataset> {
    let Ok(count) = usize::try_from(args.int("count")?) else { return args.unchanged() };
    let cardinality = match args.input()?.cardinality {
        Infinite => Finite(count),
        other => other.map(|len| len.min(count)),
    };
    let dataset = args.stage(
        cardinality,
        move |taken: &mut usize, input, env| {
            if *taken >= count { Ok(None) } else { input.next(env).inspect(|_| *taken += 1) }
        },
        |taken, _, state| state.int("i", taken),
    )?;
    Ok(dataset.selecting(args.input()?, |index| index))
}

fn skip(args: &Args) -> Result<Dataset> {
    let count = usize::try_from(args.int("count")?).ok();
    if count == Some(0) {
        return args.unchanged();
    }
    let input = args.input()?;
    let cardinality =
        input.cardinality.map(|len| count.map_or(0, |count| len.saturating_sub(count)));
    let dataset = args.stage(
        cardinality,
        move |skipped: &mut usize, input, env| {
            // As in TensorFlow, the count starts again after an error.
            let Some(count) = count else { return Ok(None) };
            let mut left = count.saturating_sub(*skipped);
            while left > 0 && input.next(env)?.is_some() {
                left -= 1;
            }
            *skipped = count;
            input.next(env)
        },
        |skipped, _, state| state.int("i", skipped),
    )?;
    let dataset = dataset.selecting(input, move |index| index + count.unwrap_or(0));
    Ok(dataset.shufflable_if(count.is_some()))
}

fn shard(args: &Args) -> Result<Dataset> {
    if args.int("num_shards")? == SHARD_HINT {
        let refusal = "`SHARD_HINT` can only be used with the auto-sharding policy `HINT`";
        let open = move |_: &RunEnv| Err(status!(FailedPrecondition, "{refusal}"));
        return args.dataset(Unknown, Arc::new(open));
    }
    let shards = args.at_least("num_shards", 1)?;
    let index = args.at_least("index", 0)?;
    require!(index < shards, "index must be between 0 and {}, but is {index}", shards - 1)?;
    if shards == 1 {
        return args.unchanged();
    }
    let needs_one_each: bool = args.attrs.get("require_non_empty")?;
    let cardinality =
        args.input()?.cardinality.map(|len| len / shards + usize::from(index < len % shards));
    let step = move |seen: &mut usize, input: &mut Cursor, env: &RunEnv| {
        let mut own = None;
        while own.is_none() || needs_one_each && *seen < shards {
            let Some(element) = input.next(env)? else {
                require!(
                    own.is_none(),
                    "the dataset has {seen} elements, which is not enough for {shards} shards"
                )?;
                break;
            };
            if *seen % shards == index {
                own = Some(element);
            }
            *seen += 1;
        }
        Ok(own)
    };
    let dataset =
        args.stage(cardinality, step, |seen, _, state| state.optional_int("next_index", seen))?;
    Ok(dataset.selecting(args.input()?, move |own| own * shards + index))
}

fn take_while(args: &Args) -> Result<Dataset> {
    let predicate = args.function("predicate", "other_arguments")?;
    args.stateless(Unknown, move |input, env| {
        let Some(element) = input.next(env)? else { return Ok(None) };
        Ok(predicate.test(env, &element)?.then_some(element))
    })
}

/// A tensor of numbers or strings, which is compared by its shape and contents.
struct Distinct(Tensor);

impl Distinct {
    fn contents(&self) -> (&[usize], &[u8], &[TString]) {
        match self.0.dtype() {
            DType::String => (self.0.shape(), &[], self.0.data().unwrap_or_default()),
            _ => (self.0.shape(), self.0.bytes().unwrap_or_default(), &[]),
        }
    }
}

impl PartialEq for Distinct {
    fn eq(&self, other: &Distinct) -> bool {
        self.contents() == other.contents()
    }
}

impl Eq for Distinct {}

impl Hash for Distinct {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let (shape, bytes, strings) = self.contents();
        (shape, bytes).hash(hasher);
        strings.iter().for_each(|string| <[u8]>::hash(string, hasher));
    }
}

fn unique(args: &Args) -> Result<Dataset> {
    let dtypes = &args.input()?.signature.dtypes[..];
    let is_supported = matches!(dtypes, [DType::I32 | DType::I64 | DType::String]);
    require!(
        is_supported,
        "UniqueDataset needs one int32, int64 or string component, but has {dtypes:?}"
    )?;
    args.stage(
        Unknown,
        |seen: &mut HashSet<Distinct>, input, env| {
            while let Some(element) = input.next(env)? {
                let count = element.len();
                require!(count == 1, "UniqueDataset needs one component, but has {count}")?;
                seen.try_reserve(1)?;
                if seen.insert(Distinct(element[0].clone().seal()?)) {
                    return Ok(Some(element));
                }
            }
            Ok(None)
        },
        |seen, _, state| {
            let mut all: VecDeque<_> = seen.iter().map(|each| each.0.clone()).collect();
            state.list(
                "unique_elements_size",
                &mut all,
                Tensor::default(),
                |state, index, each| state.tensor(&format!("unique_elements[{index}]"), each),
            )?;
            seen.extend(all.into_iter().map(Distinct));
            Ok(())
        },
    )
}

fn ignore_errors(args: &Args) -> Result<Dataset> {
    let warns: bool = args.attrs.get("log_warning")?;
    args.stateless(Unknown, move |input, env| {
        loop {
            let error = match input.next(env) {
                Err(error) => error,
                made => return made,
            };
            env.cancellation.check()?;
            if warns {
                fs::emit(
                    std::io::stderr(),
                    format!("Error raised with error message {error}\n").as_bytes(),
                );
            }
        }
    })
}
