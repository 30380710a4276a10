//! Where in which sequence a run of an op starts.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

use ff_framework::{KernelCtx, NodeInfo, ResourceHandle};
use ff_tensor::{DType, Result};

use crate::philox::Philox;
use crate::stream::Stream;
use crate::{generator, stateless};

/// How far a run moves along the sequence for each sample, which is enough for any distribution.
pub const BLOCKS_PER_SAMPLE: u64 = 256;
/// Where a device keeps the state of each node.
const CONTAINER: &str = "_random";

pub fn blocks_for(samples: usize) -> u64 {
    (samples as u64).wrapping_mul(BLOCKS_PER_SAMPLE)
}

/// What lasts from one run of an op to the next. A node has a kernel in each plan, so they share it through the device.
/// An eager op has one kernel, and starts again when that is dropped.
pub enum Lasting<T> {
    Own(T),
    Named(String),
}

impl<T: Any + Default + Send + Sync> Lasting<T> {
    /// `detail` tells apart the states of one node, and nodes of one name in different functions.
    pub fn new(node: &NodeInfo, detail: &str) -> Lasting<T> {
        if node.is_eager {
            Self::Own(T::default())
        } else {
            Self::Named(format!("{}:{}:{detail}", node.name, node.op.name))
        }
    }

    pub fn with<R>(&self, cx: &KernelCtx, body: impl FnOnce(&T) -> R) -> Result<R> {
        match self {
            Self::Own(state) => Ok(body(state)),
            Self::Named(name) => {
                let handle = cx.env.device.resources().named(CONTAINER, name, T::default)?;
                Ok(body(ResourceHandle::of(&handle)?.get()?))
            }
        }
    }
}

pub enum Source {
    /// The sequence that the attributes `seed` and `seed2` choose, and how many of its blocks earlier runs have taken.
    Node { seeds: [u64; 2], taken: Lasting<AtomicU64> },
    /// A pair of seeds in this input.
    Seeds(usize),
    /// A key, a counter and an algorithm, from this input on.
    Key(usize),
    /// A variable and an algorithm in the first two inputs.
    Generator,
}

impl Source {
    pub fn of_node(node: &NodeInfo) -> Result<Source> {
        let seed = |name| node.attrs.optional::<i64>(name).map(|seed| seed.unwrap_or(0) as u64);
        let seeds = [seed("seed")?, seed("seed2")?];
        let dtype: Option<DType> = node.attrs.optional("dtype")?.or(node.attrs.optional("Tout")?);
        let taken =
            if seeds == [0, 0] { Lasting::Own(0.into()) } else { Lasting::new(node, &format!("{dtype:?}:{seeds:?}")) };
        Ok(Source::Node { seeds: or_fresh(seeds), taken })
    }

    /// The start of this run. A source with a state moves on by `blocks`.
    pub fn reserve(&self, cx: &KernelCtx, blocks: u64) -> Result<Philox> {
        match *self {
            Source::Node { seeds: [key, stream], ref taken } => {
                taken.with(cx, |taken| Philox::new(key, [taken.fetch_add(blocks, Ordering::Relaxed), stream]))
            }
            Source::Seeds(input) => stateless::seeded(&cx.inputs()[input..]),
            Source::Key(input) => stateless::keyed(&cx.inputs()[input..]),
            Source::Generator => {
                generator::check_algorithm(cx.input(1)).and_then(|()| generator::advance(cx.input(0), blocks))
            }
        }
    }

    /// As `reserve`, for an op that draws about this many words one by one.
    pub fn stream(&self, cx: &KernelCtx, words: u64) -> Result<Stream> {
        self.reserve(cx, words.div_ceil(4)).map(Stream::new)
    }
}

/// Seeds that are both zero ask for a new sequence each time.
fn or_fresh(seeds: [u64; 2]) -> [u64; 2] {
    if seeds == [0, 0] { [0, 1].map(|part| RandomState::new().hash_one(part)) } else { seeds }
}

/// Gives one by one the words of the sequence that the attributes `seed` and `seed2` choose.
pub fn random_words(seeds: [i64; 2]) -> impl FnMut() -> u32 {
    let [key, stream] = or_fresh(seeds.map(|seed| seed as u64));
    let mut stream = Stream::new(Philox::new(key, [0, stream]));
    move || stream.word()
}
