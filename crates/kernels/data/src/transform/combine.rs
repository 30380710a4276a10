//! Stages that join several passes into one.

use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Result, invalid, require};

use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::Cardinality::{Finite, Infinite, Unknown};
use crate::dataset::{Cardinality, Dataset, single};

pub const KERNELS: &[KernelDef] = datasets! {
    concatenate: "ConcatenateDataset";
    directed_interleave: "DirectedInterleaveDataset" "ExperimentalDirectedInterleaveDataset";
    repeat: "RepeatDataset";
    weighted: "WeightedFlatMapDataset";
    zip: "ZipDataset";
};

fn concatenate(args: &Args) -> Result<Dataset> {
    let first = args.input()?;
    let second = Dataset::of(args.tensor("another_dataset")?)?.at(1);
    let own = &first.signature.dtypes;
    let other = &second.signature.dtypes;
    require!(own == other, "datasets of the types {own:?} and {other:?} cannot be concatenated")?;
    let cardinality = match (first.cardinality, second.cardinality) {
        (Infinite, _) | (_, Infinite) => Infinite,
        (Finite(len), other) => other.map(|other| len.saturating_add(other)),
        (Unknown, _) => Unknown,
    };
    let parts = vec![(first.clone(), usize::MAX), (second.clone(), usize::MAX)];
    let len = first.cardinality.to_number() as usize;
    Ok(chain(args, cardinality, parts)?.indexed(&[first, &second], move |inputs, env, index| {
        index.checked_sub(len).map_or_else(|| inputs[0](env, index), |rest| inputs[1](env, rest))
    }))
}

/// One dataset after another, and of each at most so many elements.
fn chain(args: &Args, cardinality: Cardinality, parts: Vec<(Dataset, usize)>) -> Result<Dataset> {
    let parts = Arc::<[_]>::from(parts);
    let (first, saved) = (parts[0].0.clone(), parts.clone());
    args.source(
        cardinality,
        move |env| Ok((0, 0, first.cursor(env)?)),
        move |(index, taken, cursor): &mut (usize, usize, Cursor), env| loop {
            if *taken < parts[*index].1
                && let Some(element) = cursor.next(env)?
            {
                *taken += 1;
                return Ok(Some(element));
            }
            let Some((next, _)) = parts.get(*index + 1) else { return Ok(None) };
            cursor.finish(env);
            (*index, *taken) = (*index + 1, 0);
            *cursor = next.cursor(env)?;
        },
        move |(index, taken, cursor), state| {
            if !state.has("i") {
                return Err(state.unreadable());
            }
            state.index("i", index, saved.len() + 1)?;
            state.optional_int("taken", taken)?;
            *index = (*index).min(saved.len() - 1);
            if !state.is_saving() && *index > 0 {
                *cursor = saved[*index].0.cursor(state.env)?;
            }
            state.input(format_args!("[{index}]"), cursor)
        },
    )
}

/// Each input gives its first elements, in numbers that are in the proportion of their weights.
fn weighted(args: &Args) -> Result<Dataset> {
    let inputs = args.datasets("input_datasets")?;
    let weights = args.list("weights")?.chunks(1).map(|it| single::<f64>(it, "a weight").copied());
    let weights = weights.collect::<Result<Vec<_>>>()?;
    require!(weights.len() == inputs.len(), "`input_datasets` and `weights` differ in size")?;
    let mut lens = Vec::new();
    for (index, (input, weight)) in inputs.iter().zip(&weights).enumerate() {
        args.signature.expect_compatible(&input.signature)?;
        require!(*weight > 0.0, "`weights` must be greater than 0.0, but one is {weight}")?;
        let Finite(len) = input.cardinality else {
            return Err(invalid!("Cardinalities of the inputs must be known, unlike {index}'s"));
        };
        lens.push(len);
    }
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let scaled = lens.iter().zip(&weights).map(|(&len, &own)| (len as f64 * own / heaviest, own));
    let (least, its_weight) = scaled.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let shares: Vec<_> = weights.iter().map(|own| (least * own / its_weight) as usize).collect();
    for (index, (share, len)) in shares.iter().zip(lens).enumerate() {
        require!(
            *share <= len,
            "Input {index} needs to have at least {share} elements. It only has {len} elements."
        )?;
    }
    let total = shares.iter().copied().fold(0, usize::saturating_add);
    let parts = inputs.iter().cloned().zip(shares.clone()).collect();
    let inputs: Vec<_> = inputs.iter().collect();
    Ok(chain(args, Finite(total), parts)?.indexed(&inputs, move |inputs, env, mut index| {
        let mut part = 0;
        while index >= shares[part] {
            (index, part) = (index - shares[part], part + 1);
        }
        inputs[part](env, index)
    }))
}

fn repeat(args: &Args) -> Result<Dataset> {
    match args.int("count")? {
        1 => args.unchanged(),
        count => repeated(args, args.input()?.clone(), count),
    }
}

/// `count` passes over `input`, or endless ones if that is negative. Endless passes stop at one
/// that is empty.
pub fn repeated(args: &Args, input: Dataset, count: i64) -> Result<Dataset> {
    let cardinality = match (count, input.cardinality) {
        (0, _) | (_, Finite(0)) => Finite(0),
        (..0, _) => Infinite,
        (_, other) => other.map(|len| len.saturating_mul(count as usize)),
    };
    // TensorFlow starts one more pass than it makes, which moves a shuffle further up on to its
    // next seeds.
    let starts_spare = input.kind != "Shuffle";
    let [first, source] = [input.clone(), input.clone()];
    let dataset = args.source(
        cardinality,
        move |env| Ok(if count == 0 { (0, Cursor::default()) } else { (1, first.cursor(env)?) }),
        move |(started, cursor): &mut (i64, Cursor), env| {
            let mut is_fresh = false;
            loop {
                match cursor.next(env)? {
                    None if count >= 0 && *started >= count => {
                        return if count > 0 && starts_spare {
                            input.cursor(env).map(|_| None)
                        } else {
                            Ok(None)
                        };
                    }
                    None if !is_fresh || count > 0 => {
                        (*started, is_fresh) = (started.saturating_add(1), true);
                        *cursor = input.cursor(env)?;
                    }
                    element => return Ok(element),
                }
            }
        },
        |(started, cursor), state| {
            if state.saved_as == "ShuffleAndRepeat" {
                state.fused_with = Some("Shuffle");
                state.int("epoch", started)?;
                *started = (*started).max(1);
                return state.input("", cursor);
            }
            let mut pass = *started - 1;
            state.int("i", &mut pass)?;
            *started = pass.saturating_add(1);
            state.input(format_args!("[{pass}]"), cursor)
        },
    )?;
    let len = source.cardinality.to_number() as usize;
    Ok(dataset.selecting(&source, move |index| index % len).shufflable_if(count > 0))
}

fn sync_each(cursors: &mut [Cursor], state: &mut State) -> Result<()> {
    let mut cursors = cursors.iter_mut().enumerate();
    cursors.try_for_each(|(index, cursor)| state.input(format_args!("[{index}]"), cursor))
}

fn cursors(datasets: &[Dataset], env: &RunEnv) -> Result<Vec<Cursor>> {
    datasets.iter().map(|dataset| dataset.cursor(env)).collect()
}

fn zip(args: &Args) -> Result<Dataset> {
    let inputs = args.datasets("input_datasets")?;
    let cardinality =
        inputs.iter().fold(Infinite, |shortest, input| match (shortest, input.cardinality) {
            (Unknown, _) | (_, Unknown) => Unknown,
            (Finite(len), Finite(other)) => Finite(len.min(other)),
            (Infinite, other) | (other, Infinite) => other,
        });
    let sources = inputs.clone();
    let dataset = args.source(
        cardinality,
        move |env| cursors(&sources, env),
        |cursors: &mut Vec<Cursor>, env| {
            if cursors.iter().any(Cursor::is_finished) {
                return Ok(None);
            }
            // Every input moves on even if one fails or ends, so that they stay in step and a cache
            // sees its end.
            let mut joined = Ok(Some(Vec::new()));
            for cursor in cursors {
                let next = cursor.next(env);
                if let Ok(Some(components)) = &mut joined {
                    match next {
                        Ok(Some(element)) => components.extend(element),
                        other => joined = other,
                    }
                }
            }
            joined
        },
        |cursors, state| sync_each(cursors, state),
    )?;
    Ok(dataset.indexed(&inputs.iter().collect::<Vec<_>>(), |inputs, env, index| {
        Ok(inputs.iter().map(|get| get(env, index)).collect::<Result<Vec<_>>>()?.concat())
    }))
}

fn directed_interleave(args: &Args) -> Result<Dataset> {
    let inputs = args.datasets("data_input_datasets")?;
    let stops_at_first_end = args.attrs.optional("stop_on_empty_dataset")?.unwrap_or(false);
    let cardinality =
        if inputs.iter().any(|input| input.cardinality == Infinite) { Infinite } else { Unknown };
    let selector = args.input()?.clone();
    args.source(
        cardinality,
        move |env| Ok((selector.cursor(env)?, cursors(&inputs, env)?)),
        move |(selector, cursors), env| {
            while let Some(choice) = selector.next(env)? {
                let choice = *single::<i64>(&choice, "a selector's element")?;
                let count = cursors.len();
                require!(
                    (0..count as i64).contains(&choice),
                    "Selector index out of range: {choice} >= {count}"
                )?;
                match cursors[choice as usize].next(env)? {
                    None if !stops_at_first_end && !cursors.iter().all(Cursor::is_finished) => {}
                    element => return Ok(element),
                }
            }
            Ok(None)
        },
        |(selector, cursors), state| {
            state.input("", selector)?;
            sync_each(cursors, state)
        },
    )
}
