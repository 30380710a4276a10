//! A permutation of all the elements, by random access and so without a buffer.

use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_kernels_common::permutation::permute;
use ff_tensor::{Result, invalid, status};

use super::parallel::{ELEMENTS_PER_THREAD, side_by_side};
use super::seeds::SeedGenerator;
use crate::access::{Access, Get, Keys, expect_within};
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Outcomes, Stage};
use crate::dataset::{Cardinality, Dataset, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    global_shuffle: "GlobalShuffleDataset";
};

const ROUNDS: usize = 8;

struct Permutation {
    input: Dataset,
    len: usize,
    seeds: SeedGenerator,
}

impl Permutation {
    /// Its own key is the first.
    fn getter(&self, keys: &mut Keys) -> Get {
        let key = keys.next(|| {
            let [[first, second], [third, _]] = [(); 2].map(|()| self.seeds.next_seeds());
            [first, second, third].map(|seed| seed as u32)
        });
        let (get, len) = (self.input.getter(keys), self.len);
        Box::new(move |env, index| {
            expect_within(Cardinality::Finite(len), index)?;
            let last = len as u64 - 1;
            get(env, if last == 0 { 0 } else { permute(index as u64, key, last, ROUNDS) as usize })
        })
    }
}

struct Pass {
    permutation: Arc<Permutation>,
    is_parallel: bool,
    keys: Keys,
    get: Get,
    /// How many elements have been given. `ready` has the next ones.
    given: usize,
    ready: Outcomes,
}

impl Stage for Pass {
    fn next(&mut self, env: &RunEnv) -> Next {
        let left = self.permutation.len - self.given;
        if self.ready.is_empty() && left > 0 {
            let threads = env.device.pool().threads();
            let window = if self.is_parallel { threads * ELEMENTS_PER_THREAD } else { 1 };
            let (get, first) = (&self.get, self.given);
            let made = side_by_side(env, window.min(left), |offset| get(env, first + offset));
            env.cancellation.check()?;
            self.ready.extend(made);
        }
        self.ready.pop_front().inspect(|_| self.given += 1).transpose()
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        // TensorFlow also counts the requests after the end.
        state.int("element_count", &mut self.given)?;
        self.given = self.given.min(self.permutation.len);
        self.permutation.seeds.sync(state)?;
        // Each of the shuffles that it goes through has a path, as it has itself.
        let mut paths = state.descendants("GlobalShuffle", "seed").into_iter();
        let mut drawn = Vec::new();
        for (index, mut key) in self.keys.drawn.iter().copied().enumerate() {
            let mut own = state.at(match index {
                0 => String::new(),
                _ if state.is_foreign() => paths.next().unwrap_or_default(),
                _ => format!("::{index}"),
            });
            for (name, word) in ["seed", "seed2", "seed3"].into_iter().zip(&mut key) {
                let mut seed = i64::from(*word);
                own.int(name, &mut seed)?;
                *word = seed as u32;
            }
            drawn.push(key);
        }
        self.keys = Keys::replaying(drawn);
        self.get = self.permutation.getter(&mut self.keys);
        Ok(())
    }
}

fn global_shuffle(args: &Args) -> Result<Dataset> {
    let input = args.input()?;
    let Some(access) = input.access.as_ref().filter(|access| access.is_shufflable) else {
        let blocks = |it: &&Dataset| it.access.as_ref().is_none_or(|own| !own.is_shufflable);
        let culprits = std::iter::successors(Some(input), |it| it.recipe.sources().find(blocks));
        return Err(status!(
            FailedPrecondition,
            "`global_shuffle` requires all upstream transformations be compatible with random \
             access, and this {} is not",
            culprits.last().unwrap_or(input).recipe.op.name
        ));
    };
    let Cardinality::Finite(len @ 1..) = input.cardinality else {
        return Err(invalid!(
            "`global_shuffle` requires the input dataset to have a non-empty finite cardinality. \
             Got cardinality {}",
            input.cardinality.to_number()
        ));
    };
    let seeds = SeedGenerator::of(args, args.attrs.get("reshuffle_each_iteration")?)?;
    let permutation = Arc::new(Permutation { input: input.clone(), len, seeds: seeds.clone() });
    let is_parallel = access.is_parallel && !input.may_wait;
    let shared = permutation.clone();
    let open = move |_: &RunEnv| {
        let (permutation, mut keys, ready) = (shared.clone(), Keys::default(), Outcomes::new());
        let get = permutation.getter(&mut keys);
        let pass = Pass { permutation, is_parallel, keys, get, given: 0, ready };
        Ok(Cursor::new("GlobalShuffle", pass))
    };
    let access = Access { open: Arc::new(move |keys| permutation.getter(keys)), ..access.clone() };
    Ok(Dataset {
        seeds: Some(seeds),
        access: Some(access),
        ..args.dataset(input.cardinality, Arc::new(open))?
    })
}
