//! Takes a block of elements in turn from each of several datasets that a function makes.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use ff_framework::{KernelDef, RunEnv};
use ff_tensor::Result;

use super::flat_map::Inner;
use crate::args::{Args, Function, datasets};
use crate::checkpoint::State;
use crate::cursor::Cursor;
use crate::dataset::{Cardinality, Dataset, Next};

pub const KERNELS: &[KernelDef] = datasets! {
    sequential: "InterleaveDataset";
};

pub struct Interleaving {
    pub function: Function,
    pub width: usize,
    pub block: usize,
}

impl Interleaving {
    /// The width shapes the order of the elements, so one that is left open is chosen as TensorFlow
    /// chooses it.
    pub fn of(args: &Args, calls: Option<usize>) -> Result<Arc<Interleaving>> {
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
pub struct Turn {
    pub slot: usize,
    pub taken: usize,
}

impl Turn {
    pub fn sync(&mut self, state: &mut State, interleaving: &Interleaving) -> Result<()> {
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

    fn sync(
        &mut self,
        interleaving: &Interleaving,
        input: &mut Cursor,
        state: &mut State,
    ) -> Result<()> {
        self.turn.sync(state, interleaving)?;
        let mut symbolic = BTreeMap::new();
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
            if !is_empty && state.has(&count) {
                state.element(&count, &format!("args_list_[{index}]"), &mut slot.args)?;
                slot.sync(&interleaving.function, index, state)?;
            } else if !is_empty {
                let mut number = 0usize;
                state.int(&format!("input_element_indices[{index}]"), &mut number)?;
                symbolic.insert(number, index);
            }
        }
        // A symbolic checkpoint has the input as it was before the oldest element in a slot.
        if !symbolic.is_empty() {
            let [mut last, mut next] = [-1i64, 0];
            state.int("last_checkpointed_input_element_index", &mut last)?;
            state.int("next_input_element_index", &mut next)?;
            for number in last.saturating_add(1)..next {
                let Some(args) = input.next(state.env)? else { break };
                if let Some(&index) = symbolic.get(&(number as usize)) {
                    self.slots[index].args = args;
                    self.slots[index].sync(&interleaving.function, number as usize, state)?;
                }
            }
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
        move |cycle, input, state| cycle.sync(&saved, input, state),
    )
}
