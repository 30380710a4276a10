//! Interleaves datasets that are opened early and read by other threads.

use std::collections::VecDeque;
use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::Result;

use super::flat_map::Inner;
use super::interleave::{Interleaving, Turn};
use crate::ahead::Ahead;
use crate::args::{Args, datasets};
use crate::checkpoint::{Layout, State, legacy_worker};
use crate::cursor::{Cursor, Outcomes, Stage};
use crate::dataset::{Cardinality, Dataset, Element, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    parallel: "LegacyParallelInterleaveDatasetV2" "ParallelInterleaveDataset"
        "ParallelInterleaveDatasetV2" "ParallelInterleaveDatasetV3" "ParallelInterleaveDatasetV4"
        "ExperimentalParallelInterleaveDataset";
};

/// The most datasets that are opened before their turn, and the most threads of one pass.
const MAX_LEAD: usize = 256;

/// One of the datasets of a parallel pass. If it could not be made, its lane has only the error.
#[derive(Clone, Default)]
struct Strand {
    lane: usize,
    args: Element,
}

/// It gives the order of a sequential one.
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
        let lane = self.add(inner.cursor, ready);
        self.future.push_back(Strand { lane, args: inner.args });
        Ok(())
    }

    /// Returns the new lane.
    fn add(&mut self, cursor: Cursor, ready: Outcomes) -> usize {
        self.ahead.add(self.next_lane, cursor, ready);
        (self.next_lane, self.open_count) = (self.next_lane + 1, self.open_count + 1);
        self.next_lane - 1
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
            strand.lane = self.add(cursor.transpose()?.unwrap_or_default(), Outcomes::new());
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

    /// TensorFlow's legacy op has a worker for each open dataset, and lists of their numbers.
    fn restore_legacy(&mut self, state: &mut State) -> Result<()> {
        let mut lists = [VecDeque::new(), VecDeque::new()];
        for (name, list) in ["interleave", "staging"].into_iter().zip(&mut lists) {
            state.list(&format!("{name}_size"), list, None, |state, index, slot| {
                let mut number = 0i64;
                state.int(&format!("{name}_indices_{index}"), &mut number)?;
                let Ok(number) = usize::try_from(number) else { return Ok(()) };
                let worker = legacy_worker(state, number)?;
                let mut inner = Inner { args: worker.args, cursor: Cursor::default() };
                if worker.has_begun {
                    inner.sync(&self.interleaving.function, number, state)?;
                } else if !inner.args.is_empty() {
                    inner = Inner::open(&self.interleaving.function, inner.args, state.env)?;
                }
                *slot =
                    Some(Strand { lane: self.add(inner.cursor, worker.ready), args: inner.args });
                Ok(())
            })?;
        }
        let [slots, future] = lists;
        (self.slots, self.future) = (slots, future.into_iter().flatten().collect());
        state.index("next_index", &mut self.turn.slot, self.slots.len() + 1)?;
        state.index("block_count", &mut self.turn.taken, self.interleaving.block)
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
        state.input("", &mut self.input)?;
        if state.saved_as == "LegacyParallelInterleave" {
            return self.restore_legacy(state);
        }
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
