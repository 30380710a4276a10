//! Shuffling through a buffer.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::{Result, require, try_collect};

use super::combine::repeated;
use super::seeds::{SeedGenerator, Words};
use crate::args::{Args, datasets};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Outcomes, Stage};
use crate::dataset::{Cardinality, Dataset, Element, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    shuffle_and_repeat: "ShuffleAndRepeatDataset" "ShuffleAndRepeatDatasetV2";
    shuffle: "ShuffleDataset" "ShuffleDatasetV2" "ShuffleDatasetV3";
};

struct Shuffle {
    capacity: usize,
    seeds: SeedGenerator,
    words: Words,
    buffer: VecDeque<Element>,
    /// The rest of earlier passes, in their order, from a checkpoint of TensorFlow's.
    earlier: Outcomes,
    input: Cursor,
}

impl Shuffle {
    fn draw(&mut self) -> Option<Element> {
        let chosen = (self.words.next() as usize).checked_rem(self.buffer.len())?;
        self.buffer.swap_remove_front(chosen)
    }

    /// TensorFlow's buffer is a ring. If a `repeat` follows, it has a slice for each pass whose
    /// elements it holds, and the input belongs to the last.
    fn read_ring(&mut self, state: &mut State) -> Result<()> {
        let mut ring = std::mem::take(&mut self.buffer);
        let len = if self.capacity == usize::MAX { ring.len() } else { self.capacity };
        state.list("slices_size", &mut VecDeque::new(), (), |state, slice, ()| {
            if slice > 0 {
                while let Some(element) = self.draw() {
                    self.earlier.push_back(Ok(element));
                }
                self.words = self.seeds.next_pass();
            }
            let [mut start, mut end] = [0usize; 2];
            state.int(&format!("slices_start_{slice}"), &mut start)?;
            state.int(&format!("slices_end_{slice}"), &mut end)?;
            for place in start..end {
                let element = place.checked_rem(len).and_then(|place| ring.get_mut(place));
                let element = element.map(std::mem::take).filter(|element| !element.is_empty());
                self.buffer.push_back(element.ok_or_else(|| state.damaged("slices_size"))?);
            }
            Ok(())
        })
    }
}

impl Stage for Shuffle {
    fn next(&mut self, env: &RunEnv) -> Next {
        if let Some(outcome) = self.earlier.pop_front() {
            return outcome.map(Some);
        }
        while self.buffer.len() < self.capacity
            && let Some(element) = self.input.next(env)?
        {
            self.buffer.try_reserve(1)?;
            self.buffer.push_back(element);
        }
        Ok(self.draw())
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.seeds.sync(state)?;
        self.words.sync(state)?;
        state.outcomes("earlier", &mut self.earlier)?;
        // TensorFlow opens its input only for the first element.
        let mut passes = 1u64;
        state.int("epoch", &mut passes)?;
        if passes == 0 {
            return Ok(());
        }
        state.at(":buffer").elements(&mut self.buffer)?;
        if state.is_foreign() {
            self.read_ring(state)?;
        }
        state.input("", &mut self.input)
    }
}

/// A `buffer_size` that is the unknown cardinality asks for the whole dataset.
fn shuffle(args: &Args) -> Result<Dataset> {
    let is_whole = args.int("buffer_size")? == Cardinality::Unknown.to_number();
    let capacity = if is_whole { usize::MAX } else { args.at_least("buffer_size", 1)? };
    let seeds =
        SeedGenerator::of(args, args.attrs.optional("reshuffle_each_iteration")?.unwrap_or(true))?;
    let (first_seeds, own_seeds) = (seeds.seeds, Some(seeds.clone()));
    let (input, source) = (args.input()?, args.input()?.clone());
    let open = move |env: &RunEnv| {
        let (seeds, words) = (seeds.clone(), seeds.next_pass());
        let (buffer, earlier) = Default::default();
        let input = source.cursor(env)?;
        Ok(Cursor::new("Shuffle", Shuffle { capacity, seeds, words, buffer, earlier, input }))
    };
    let dataset = Dataset { seeds: own_seeds, ..args.dataset(input.cardinality, Arc::new(open))? };
    let len = input.cardinality.to_number() as usize;
    let order = OnceLock::new();
    let dataset = dataset.indexed(&[input], move |inputs, env, index| {
        let order = order.get_or_init(|| whole_order(len, Words::new(first_seeds)));
        inputs[0](env, order.as_ref().map_err(Clone::clone)?[index])
    });
    Ok(dataset.shufflable_if(false))
}

/// Random access sees one permutation of the whole input.
fn whole_order(len: usize, mut words: Words) -> Result<Vec<usize>> {
    let mut order = try_collect((0..len).map(Ok))?;
    (0..len).for_each(|index| order.swap(index, index + words.next() as usize % (len - index)));
    Ok(order)
}

fn shuffle_and_repeat(args: &Args) -> Result<Dataset> {
    let count = args.int("count")?;
    require!(
        count > 0 || count == -1,
        "count must be greater than zero or equal to -1, but is {count}"
    )?;
    let shuffled = shuffle(&Args { kind: "Shuffle", ..*args })?;
    Ok(Dataset { seeds: shuffled.seeds.clone(), ..repeated(args, shuffled, count)? })
}
