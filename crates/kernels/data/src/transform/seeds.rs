//! The random sequences of stages, which are TensorFlow's own.

use std::sync::Arc;

use ff_framework::shapes::{scalars, unknown};
use ff_framework::{KernelDef, ResourceHandle};
use ff_kernels_common::philox::{Block, Philox, or_fresh};
use ff_pool::fork::Mutex;
use ff_tensor::{Result, Tensor};

use super::settings::Absent;
use crate::args::{Args, ops};
use crate::checkpoint::State;
use crate::dataset::Element;
use crate::iterator::with_deleter;

pub const HANDLES: &[KernelDef] = ops! {
    scalars, make_generator => "AnonymousRandomSeedGenerator" "AnonymousSeedGenerator";
    unknown, |args| SeedGenerator::at(&args.inputs[0]).map(|_| Vec::new())
        => "DeleteRandomSeedGenerator" "DeleteSeedGenerator";
};

/// A position in a sequence of random words.
#[derive(Clone, Copy)]
pub struct Words {
    seeds: [i64; 2],
    drawn: u64,
    /// The block that the last word came from, unless the position has been set since.
    block: Option<Block>,
}

impl Words {
    pub fn new(seeds: [i64; 2]) -> Words {
        Words { seeds, drawn: 0, block: None }
    }

    pub fn next(&mut self) -> u32 {
        let [key, stream] = self.seeds.map(|seed| seed as u64);
        let (blocks, word) = (self.drawn / 4, (self.drawn % 4) as usize);
        self.block.take_if(|_| word == 0);
        self.drawn += 1;
        self.block.get_or_insert_with(|| Philox::new(key, [0, stream]).skip(blocks).block())[word]
    }

    pub fn sync(&mut self, state: &mut State) -> Result<()> {
        state.int("seed", &mut self.seeds[0])?;
        state.int("seed2", &mut self.seeds[1])?;
        self.sync_position("num_random_samples", state)
    }

    fn sync_position(&mut self, key: &str, state: &mut State) -> Result<()> {
        self.block = None;
        state.int(key, &mut self.drawn)
    }
}

/// Gives each pass its seeds.
#[derive(Clone)]
pub struct SeedGenerator {
    pub seeds: [i64; 2],
    /// None if every pass gets those.
    changing: Option<Arc<Mutex<Words>>>,
}

impl SeedGenerator {
    /// From the inputs `seed` and `seed2`. Both zero, or none, ask for fresh seeds.
    fn new(args: &Args, changes: bool) -> Result<SeedGenerator> {
        let seeds = if args.has("seed") { [args.int("seed")?, args.int("seed2")?] } else { [0, 0] };
        let seeds = or_fresh(seeds.map(|seed| seed as u64)).map(|seed| seed as i64);
        let changing = changes.then(|| Arc::new(Mutex::new(Words::new(seeds))));
        Ok(SeedGenerator { seeds, changing })
    }

    fn at(handle: &Tensor) -> Result<Option<SeedGenerator>> {
        let handle = ResourceHandle::of(handle)?;
        if handle.get::<Absent>().is_ok() { Ok(None) } else { handle.get().cloned().map(Some) }
    }

    /// The op's generator if it is given one, and otherwise a new one.
    pub fn of(args: &Args, changes: bool) -> Result<SeedGenerator> {
        let given = if args.has("seed_generator") {
            SeedGenerator::at(args.tensor("seed_generator")?)?
        } else {
            None
        };
        given.map_or_else(|| SeedGenerator::new(args, changes), Ok)
    }

    pub fn next_seeds(&self) -> [i64; 2] {
        let Some(words) = &self.changing else { return self.seeds };
        let mut words = words.lock();
        [words.next().into(), words.next().into()]
    }

    pub fn next_pass(&self) -> Words {
        Words::new(self.next_seeds())
    }

    /// With its position, later passes get the seeds that they would have.
    pub fn sync(&self, state: &mut State) -> Result<()> {
        let Some(words) = &self.changing else { return Ok(()) };
        words.lock().sync_position("epoch_num_random_samples", state)
    }
}

fn make_generator(args: &Args) -> Result<Element> {
    let generator = SeedGenerator::new(args, !args.has("reshuffle") || args.flag("reshuffle")?)?;
    with_deleter(args, args.env.device.resources().anonymous(generator)?)
}
