//! Keeps the elements of the first pass that reaches its end, in memory unless a file is named.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use ff_formats::fs;
use ff_framework::shapes::{scalars, unknown};
use ff_framework::{KernelDef, ResourceHandle, RunEnv};
use ff_kernels_common::Turns;
use ff_pool::fork;
use ff_tensor::{Result, TString, Tensor, status};
use parking_lot::Mutex;

use super::file_cache;
use super::settings::Absent;
use crate::access::{Access, Get, expect_within};
use crate::args::{Args, datasets, ops};
use crate::checkpoint::State;
use crate::cursor::{Cursor, Stage};
use crate::dataset::{Cardinality, Dataset, Element, Next, sealed};
use crate::iterator::with_deleter;

pub const KERNELS: &[KernelDef] = datasets! {
    cache: "CacheDataset" "CacheDatasetV2";
};

pub const HANDLES: &[KernelDef] = ops! {
    scalars, |args| with_deleter(args, args.env.device.resources().anonymous(Memory::default())?)
        => "AnonymousMemoryCache";
    unknown, |args| memory_at(&args.inputs[0]).map(|_| Vec::new()) => "DeleteMemoryCache";
};

/// Empty until a pass has reached its end.
pub type Memory = Arc<fork::Mutex<Option<Arc<VecDeque<Element>>>>>;

fn memory_at(handle: &Tensor) -> Result<Memory> {
    let handle = ResourceHandle::of(handle)?;
    if handle.get::<Absent>().is_ok() { Ok(Memory::default()) } else { handle.get().cloned() }
}

fn cache(args: &Args) -> Result<Dataset> {
    let input = args.input()?.clone();
    let filename = args.scalar::<TString>("filename")?;
    let cardinality = input.cardinality;
    if !filename.is_empty() {
        let prefix = PathBuf::from(fs::path_from_bytes(filename));
        return args.dataset(cardinality, file_cache::opening(input, prefix));
    }
    let memory =
        if args.has("cache") { memory_at(args.tensor("cache")?)? } else { Memory::default() };
    let access = Some(access(&input));
    let open = move |env: &RunEnv| {
        let mut pass = Pass { input: input.clone(), memory: memory.clone(), mode: Mode::default() };
        pass.mode = pass.start(env)?;
        Ok(Cursor::new("Cache", pass))
    };
    Ok(Dataset { access, ..args.dataset(cardinality, Arc::new(open))? })
}

enum Mode {
    /// With the index of the next element.
    Reading(Arc<VecDeque<Element>>, usize),
    /// With the elements so far.
    Writing(Cursor, VecDeque<Element>),
}

impl Default for Mode {
    fn default() -> Mode {
        Mode::Reading(Arc::default(), 0)
    }
}

struct Pass {
    input: Dataset,
    memory: Memory,
    mode: Mode,
}

impl Pass {
    fn start(&self, env: &RunEnv) -> Result<Mode> {
        let whole = self.memory.lock().clone();
        Ok(match whole {
            Some(elements) => Mode::Reading(elements, 0),
            None => Mode::Writing(self.input.cursor(env)?, VecDeque::new()),
        })
    }
}

impl Stage for Pass {
    fn next(&mut self, env: &RunEnv) -> Next {
        let (input, kept) = match &mut self.mode {
            Mode::Reading(all, index) => {
                return Ok(all.get(*index).inspect(|_| *index += 1).cloned());
            }
            Mode::Writing(input, kept) => (input, kept),
        };
        let element = input.next(env)?.map(sealed).transpose()?;
        kept.try_reserve(1)?;
        kept.extend(element.clone());
        if element.is_none() || self.input.cardinality == Cardinality::Finite(kept.len()) {
            self.memory.lock().get_or_insert_with(|| Arc::new(kept.clone()));
        }
        Ok(element)
    }

    /// The checkpoint holds the cached elements, since the input may never give them again.
    fn sync(&mut self, state: &mut State) -> Result<()> {
        if !state.is_saving() {
            let mut all = VecDeque::new();
            state.elements(&mut all)?;
            let _earlier = std::mem::replace(
                &mut *self.memory.lock(),
                state.has("cache_completed").then(|| Arc::new(all)),
            );
            if state.has("cache_completed") || matches!(self.mode, Mode::Reading(..)) {
                self.mode = self.start(state.env)?;
            }
        }
        match &mut self.mode {
            Mode::Reading(all, index) => {
                if state.is_saving() {
                    state.text("cache_completed", &mut Vec::new())?;
                    state.elements(&mut VecDeque::clone(all))?;
                }
                // TensorFlow's writer has no index, and has just given the last element.
                let mut own = state.at("Impl");
                *index = if own.has("index") { *index } else { all.len() };
                own.optional_int("index", index)
            }
            Mode::Writing(input, kept) => {
                let mut own = state.at("Impl");
                own.elements(kept)?;
                own.input("", input)
            }
        }
    }
}

/// Each element is made once: by the input's own random access, or else by one pass that goes as
/// far as it is asked to.
fn access(input: &Dataset) -> Access {
    let Some(direct) = input.access.clone().filter(|access| access.is_shufflable) else {
        let pass = Arc::new(OnDemand {
            input: input.clone(),
            turns: Turns::default(),
            state: Mutex::default(),
        });
        let open = move |_: &mut _| -> Get {
            let pass = pass.clone();
            Box::new(move |env, index| pass.get(env, index))
        };
        let cardinality = input.cardinality;
        return Access {
            open: Arc::new(open),
            cardinality,
            is_shufflable: false,
            is_parallel: false,
        };
    };
    let made = fork::Mutex::<HashMap<usize, Element>>::default();
    let access = Access::new(input.cardinality, &[input], move |inputs, env, index| {
        if let Some(element) = made.lock().get(&index) {
            return Ok(element.clone());
        }
        let element = sealed(inputs[0](env, index)?)?;
        let mut made = made.lock();
        made.try_reserve(1)?;
        Ok(made.entry(index).or_insert(element).clone())
    });
    Access { open: access.open, ..direct }
}

struct OnDemand {
    input: Dataset,
    /// The input may wait for another op, so requests queue here and not at the mutex.
    turns: Turns,
    state: Mutex<(Option<Cursor>, Vec<Element>)>,
}

impl OnDemand {
    fn get(&self, env: &RunEnv, index: usize) -> Result<Element> {
        let bound = match self.input.cardinality {
            Cardinality::Finite(len) => len,
            _ => i64::MAX as usize,
        };
        expect_within(Cardinality::Finite(bound), index)?;
        let _turn = self.turns.take(env.cancellation)?;
        let (cursor, kept) = &mut *self.state.lock();
        let cursor = match cursor {
            Some(cursor) => cursor,
            None => cursor.insert(self.input.start(env)?),
        };
        while kept.len() <= index {
            let end = || status!(OutOfRange, "Index out of range [0, {}):{index}", kept.len());
            let element = sealed(cursor.next(env)?.ok_or_else(end)?)?;
            kept.try_reserve(1)?;
            kept.push(element);
        }
        Ok(kept[index].clone())
    }
}
