//! Takes a block of elements in turn from each of several datasets that a function makes.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::Result;

use super::flat_map::Inner;
use crate::ahead::Ahead;
use crate::args::{Args, Function, datasets};
use crate::checkpoint::{Layout, State};
use crate::cursor::{Cursor, Outcomes, Stage};
use crate::dataset::{Cardinality, Dataset, Element, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    sequential: "InterleaveDataset";
    parallel: "LegacyParallelInterleaveDatasetV2" "ParallelInterleaveDataset"
        "ParallelInterleaveDatasetV2" "ParallelInterleaveDatasetV3" "ParallelInterleaveDatasetV4"
        "ExperimentalParallelInterleaveDataset";
};

/// The most datasets that are opened before their turn, and the most threads of one pass.
const MAX_LEAD: usize = 256;

struct Interleaving {
    function: Function,
    width: usize,
    block: usize,
}

impl Interleaving {
    /// The width shapes the order of the elements, so one that is left open is chosen as TensorFlow
    /// chooses it.
    fn of(args: &Args, calls: Option<usize>) -> Result<Arc<Interleaving>> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let automatic = || calls.map_or(cores().div_ceil(3), |calls| calls.min(cores()));
        Ok(Arc::new(Interleaving {
            function: args.function("f", "other_arguments")?,
            width: args.tunable("cycle_length", 1)?.unwrap_or_else(automatic),
            block: args.at_least("block_length", 1)?,
        }))
    }
}

/// Whose turn it is, and how much of its block has been taken.
#[derive(Default)]
struct Turn {
    slot: usize,
    taken: usize,
}

impl Turn {
    fn sync(&mut self, state: &mut State, interleaving: &Interleaving) -> Result<()> {
        state.int("cycle_index", &mut self.slot)?;
        state.index("block_index", &mut self.taken, interleaving.block)
    }
}

#[derive(Default)]
struct Cycle {
    /// Grows to the width as the input has elements.
    slots: Vec<Inner>,
    open_count: usize,
    turn: Turn,
}

impl Cycle {
    fn next(&mut self, interleaving: &Interleaving, input: &mut Cursor, env: &RunEnv) -> Next {
        while self.open_count > 0 || !input.is_finished() {
            if self.turn.slot == self.slots.len() {
                self.slots.try_reserve(1)?;
                self.slots.push(Inner::default());
            }
            let slot = &mut self.slots[self.turn.slot];
            if slot.cursor.is_finished()
                && let Some(element) = input.next(env)?
            {
                *slot = Inner::open(&interleaving.function, element, env)?;
                self.open_count += 1;
            }
            let was_open = !slot.cursor.is_finished();
            let element = slot.cursor.next(env);
            let has_ended = slot.cursor.is_finished();
            self.open_count -= usize::from(was_open && has_ended);
            let element = element?;
            self.turn.taken += 1;
            if element.is_none() || self.turn.taken == interleaving.block {
                let width = if input.is_finished() { self.slots.len() } else { interleaving.width };
                self.turn = Turn { slot: (self.turn.slot + 1) % width, taken: 0 };
            }
            if element.is_some() {
                return Ok(element);
            }
        }
        Ok(None)
    }

    fn sync(&mut self, interleaving: &Interleaving, state: &mut State) -> Result<()> {
        self.turn.sync(state, interleaving)?;
        for index in 0..interleaving.width {
            let key = format!("current_elements_uninitialized[{index}]");
            if index == self.slots.len() {
                if state.is_saving() || !state.has(&key) {
                    break;
                }
                self.slots.push(Inner::default());
            }
            let slot = &mut self.slots[index];
            let mut is_empty = slot.cursor.is_finished();
            state.flag(&key, &mut is_empty)?;
            let count = format!("args_size[{index}]");
            if is_empty {
                continue;
            } else if !state.has(&count) {
                return Err(state.unreadable().context("a symbolic checkpoint"));
            }
            state.element(&count, &format!("args_list_[{index}]"), &mut slot.args)?;
            slot.sync(&interleaving.function, index, state)?;
        }
        self.open_count = self.slots.iter().filter(|slot| !slot.cursor.is_finished()).count();
        let is_within = self.turn.slot <= self.slots.len().min(interleaving.width - 1);
        if is_within { Ok(()) } else { Err(state.damaged("cycle_index")) }
    }
}

fn sequential(args: &Args) -> Result<Dataset> {
    let interleaving = Interleaving::of(args, Some(usize::MAX))?;
    let saved = interleaving.clone();
    args.stage(
        Cardinality::Unknown,
        move |cycle: &mut Cycle, input, env| cycle.next(&interleaving, input, env),
        move |cycle, _, state| cycle.sync(&saved, state),
    )
}

/// One of the datasets of a parallel pass. If it could not be made, its lane has only the error.
#[derive(Clone, Default)]
struct Strand {
    lane: usize,
    args: Element,
}

/// The same order, with the datasets opened early and read by other threads.
struct ParallelCycle {
    interleaving: Arc<Interleaving>,
    ahead: Ahead,
    input: Cursor,
    /// A slot is filled when its turn comes, and dropped if there is nothing left to fill it with.
    slots: VecDeque<Option<Strand>>,
    /// The datasets that are open, and have no slot yet.
    future: VecDeque<Strand>,
    /// How many datasets may be open, in slots or not.
    max_open: usize,
    open_count: usize,
    next_lane: usize,
    turn: Turn,
}

impl ParallelCycle {
    /// Opens the dataset for one more element of the input, if there is one.
    fn open(&mut self, env: &RunEnv) -> Result<()> {
        let Some(element) = self.input.next(env).transpose() else { return Ok(()) };
        let opened = element.and_then(|args| Inner::open(&self.interleaving.function, args, env));
        let (inner, ready) = match opened {
            Ok(inner) => (inner, Outcomes::new()),
            Err(error) => {
                env.cancellation.check().map(|()| (Inner::default(), [Err(error)].into()))?
            }
        };
        self.ahead.add(self.next_lane, inner.cursor, ready);
        self.future.push_back(Strand { lane: self.next_lane, args: inner.args });
        (self.next_lane, self.open_count) = (self.next_lane + 1, self.open_count + 1);
        Ok(())
    }

    /// The lane of the slot whose turn it is, or None if all have ended.
    fn lane(&mut self, env: &RunEnv) -> Result<Option<usize>> {
        while self.open_count < self.max_open
            && self.future.len() < MAX_LEAD
            && !self.input.is_finished()
        {
            self.open(env)?;
        }
        loop {
            let is_last = self.input.is_finished() && self.future.is_empty();
            if self.turn.slot >= self.slots.len() {
                if self.slots.len() < self.interleaving.width && !is_last {
                    self.slots.push_back(None);
                } else {
                    self.turn.slot = 0;
                }
            }
            match self.slots.get(self.turn.slot) {
                None => return Ok(None),
                Some(Some(strand)) => return Ok(Some(strand.lane)),
                Some(None) if is_last => drop(self.slots.remove(self.turn.slot)),
                Some(None) if self.future.is_empty() => self.open(env)?,
                Some(None) => self.slots[self.turn.slot] = self.future.pop_front(),
            }
        }
    }

    /// `place` is the strand's own part of the checkpoint.
    fn sync_strand(&mut self, state: &mut State, place: &str, strand: &mut Strand) -> Result<()> {
        let mut is_open = !strand.args.is_empty();
        state.at(place).flag("restore_iterator", &mut is_open)?;
        let mut number = strand.lane;
        if is_open {
            state.at(place).int(".id", &mut number)?;
            state.at(place).element(".inputs.size", ".inputs", &mut strand.args)?;
        }
        if !state.is_saving() {
            let function = &self.interleaving.function;
            let cursor = is_open.then(|| function.open(state.env, strand.args.clone()));
            strand.lane = self.next_lane;
            (self.next_lane, self.open_count) = (self.next_lane + 1, self.open_count + 1);
            self.ahead.add(strand.lane, cursor.transpose()?.unwrap_or_default(), Outcomes::new());
        }
        self.ahead.with_lane(strand.lane, state.env, |cursor, ready| {
            state.at(place).list(
                ".results.size",
                ready,
                Ok(Vec::new()),
                |state, index, result| {
                    state.outcome(&Layout::dotted(format!(".results[{index}]")), result)
                },
            )?;
            if is_open { state.input(format_args!("[{number}]"), cursor) } else { Ok(()) }
        })
    }
}

impl Stage for ParallelCycle {
    fn next(&mut self, env: &RunEnv) -> Next {
        while let Some(lane) = self.lane(env)? {
            let made = self.ahead.next(lane, env);
            if made.is_err() {
                env.cancellation.check()?;
            }
            let has_ended = matches!(made, Ok(None));
            if has_ended {
                (self.slots[self.turn.slot], self.open_count) = (None, self.open_count - 1);
            }
            self.turn.taken += 1;
            if has_ended || self.turn.taken == self.interleaving.block {
                self.turn = Turn { slot: self.turn.slot + 1, taken: 0 };
            }
            if !has_ended {
                return made;
            }
        }
        Ok(None)
    }

    fn sync(&mut self, state: &mut State) -> Result<()> {
        if !state.has("current_elements.size") {
            return Err(state.unreadable());
        }
        state.input("", &mut self.input)?;
        self.turn.sync(state, &self.interleaving)?;
        let mut lists = [self.slots.clone(), self.future.iter().cloned().map(Some).collect()];
        for (name, list) in ["current_elements", "future_elements"].into_iter().zip(&mut lists) {
            state.list(&format!("{name}.size"), list, None, |state, index, slot| {
                let place = format!("::{name}::{index}");
                let mut is_empty = slot.is_none();
                state.at(&place).flag("element_uninitialized", &mut is_empty)?;
                if is_empty {
                    return Ok(());
                }
                self.sync_strand(state, &place, slot.get_or_insert_default())
            })?;
        }
        let [slots, future] = lists;
        (self.slots, self.future) = (slots, future.into_iter().flatten().collect());
        self.turn.slot = self.turn.slot.min(self.slots.len());
        Ok(())
    }
}

fn parallel(args: &Args) -> Result<Dataset> {
    let setting = |name, least| if args.has(name) { args.tunable(name, least) } else { Ok(None) };
    let has_calls = args.has("num_parallel_calls");
    let calls = if has_calls { setting("num_parallel_calls", 1)? } else { Some(usize::MAX) };
    let interleaving = Interleaving::of(args, calls)?;
    let Interleaving { width, block, .. } = *interleaving;
    let capacity = setting("buffer_output_elements", 1)?.unwrap_or(block.saturating_mul(2) | 1);
    let lead = setting("prefetch_input_elements", 0)?.unwrap_or(width);
    let (input, may_wait) = (args.input()?.clone(), args.may_wait());
    // The consumer opens the datasets, and must not wait for an input that it does not need yet.
    let max_open = if input.may_wait { 0 } else { width.saturating_add(lead) };
    let is_endless = has_calls && input.cardinality == Cardinality::Infinite;
    let open = move |env: &RunEnv| {
        // Reading files leaves CPUs idle, so there are more threads than those.
        let workers = calls.unwrap_or(2 * env.device.pool().threads()).min(width).min(MAX_LEAD);
        let cycle = ParallelCycle {
            interleaving: interleaving.clone(),
            ahead: Ahead::new(env, capacity, workers, may_wait),
            input: input.cursor(env)?,
            slots: VecDeque::new(),
            future: VecDeque::new(),
            max_open,
            open_count: 0,
            next_lane: 0,
            turn: Turn::default(),
        };
        Ok(Cursor::new("ParallelInterleave", cycle))
    };
    let cardinality = if is_endless { Cardinality::Infinite } else { Cardinality::Unknown };
    args.dataset(cardinality, Arc::new(open))
}
