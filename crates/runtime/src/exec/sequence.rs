//! A flat list of steps over numbered slots, run on one thread.
//!
//! The last step to read a value gets it by move, so its buffer is overwritten in place or freed at
//! once.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use ff_framework::{Kernel, KernelCtx, RunEnv};
use ff_tensor::{Result, Status, Tensor, status};

use super::frame::Frame;
use super::replay::Replay;
use super::trial::Trial;
use crate::trace::{self, Label, Record};

#[derive(Default)]
pub struct Sequence {
    pub steps: Vec<Step>,
    pub constants: Vec<Tensor>,
    /// The slot of each argument that is used.
    pub args: Vec<(usize, Slot)>,
    pub results: Vec<Read>,
    pub slot_count: usize,
    pub(super) replay: Option<Box<Replay>>,
    pub(super) trial: Option<Box<Trial>>,
}

pub type Slot = usize;

#[derive(Clone, Copy)]
pub enum Read {
    Constant(usize),
    Share(Slot),
    Take(Slot),
}

pub struct Step {
    pub action: Action,
    pub inputs: Box<[Read]>,
    /// `None` for an output that nothing reads.
    pub outputs: Box<[Option<Slot>]>,
    pub label: Arc<Label>,
    /// Whether it may run while other such steps do.
    pub is_pure: bool,
}

/// All but the first are for TensorFlow 1's control flow, in which an empty slot is a dead value. A
/// node's last `control_count` inputs are then tokens that stand for control edges, and its last
/// output is its own token.
pub enum Action {
    Compute(Box<dyn Kernel>),
    /// Dead if any input is.
    ComputeIfLive {
        kernel: Box<dyn Kernel>,
        control_count: usize,
    },
    /// Forwards its first live input.
    Merge {
        control_count: usize,
    },
    /// Live whatever its inputs are.
    Trigger,
    /// Its receiver must learn of a dead value too.
    Send(Box<Transmit>),
    Frame(Box<Frame>),
}

type Transmit = dyn Fn(&RunEnv, Option<Tensor>) -> Result<()> + Send + Sync;

/// Working memory, which a loop reuses from one run to the next.
#[derive(Default)]
pub struct Scratch {
    pub(super) slots: Vec<Option<Tensor>>,
    inputs: Vec<Tensor>,
    outputs: Vec<Option<Tensor>>,
}

impl Scratch {
    /// Runs with the one that this thread last used, which saves a small plan its allocations. A
    /// run that succeeds leaves it empty.
    #[inline]
    pub fn lend(run: impl FnOnce(&mut Scratch) -> Result<()>) -> Result<()> {
        const MAX_KEPT_TENSORS: usize = 256;
        thread_local!(static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
        let mut scratch = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        run(&mut scratch)?;
        let Scratch { slots, inputs, outputs } = &*scratch;
        debug_assert!(slots.iter().chain(outputs).all(Option::is_none) && inputs.is_empty());
        if slots.len() + inputs.capacity() + outputs.len() <= MAX_KEPT_TENSORS {
            // A thread that is ending has nowhere to keep it.
            _ = SPARE.try_with(|spare| spare.set(Some(scratch)));
        }
        Ok(())
    }

    pub(super) fn with_slots(slots: Vec<Option<Tensor>>) -> Scratch {
        Scratch { slots, ..Scratch::default() }
    }
}

impl Sequence {
    /// Lets it find out whether its independent branches gain from running side by side.
    pub fn allow_forks(&mut self) {
        self.trial = Trial::of(self);
    }

    /// Lets a GPU record it. Its steps must be free to be reordered and repeated.
    pub fn allow_replay(&mut self) {
        self.replay = Some(Box::default());
    }

    #[inline]
    pub(super) fn run(
        &self,
        env: &RunEnv,
        scratch: &mut Scratch,
        mut arg: impl FnMut(usize) -> Option<Tensor>,
        mut result: impl FnMut(usize, Option<Tensor>) -> Result<()>,
    ) -> Result<()> {
        if scratch.slots.len() < self.slot_count {
            scratch.slots.resize_with(self.slot_count, || None);
        }
        for &(position, slot) in &self.args {
            scratch.slots[slot] = arg(position);
        }
        match &self.trial {
            Some(trial) => trial.run(self, env, scratch)?,
            None => self.run_steps(0..self.steps.len(), env, scratch)?,
        }
        self.results
            .iter()
            .enumerate()
            .try_for_each(|(position, &read)| result(position, self.read(read, &mut scratch.slots)))
    }

    #[inline]
    pub(super) fn run_steps(
        &self,
        steps: Range<usize>,
        env: &RunEnv,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let depth = trace::depth();
        for step in &self.steps[steps] {
            env.cancellation.check()?;
            let outcome = match depth {
                None => self.execute(step, env, scratch),
                Some(depth) => self.execute_recorded(step, depth, env, scratch),
            };
            outcome.map_err(|error| step.blame(error))?;
        }
        Ok(())
    }

    #[cold]
    fn execute_recorded(
        &self,
        step: &Step,
        depth: usize,
        env: &RunEnv,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let input_bytes = |&read: &Read| match read {
            Read::Constant(index) => self.constants[index].byte_len(),
            Read::Share(slot) | Read::Take(slot) => {
                scratch.slots[slot].as_ref().map_or(0, Tensor::byte_len)
            }
        };
        let input_bytes: usize = step.inputs.iter().map(input_bytes).sum();
        let position = trace::position();
        let start = Instant::now();
        let outcome = trace::nested(depth + 1, || self.execute(step, env, scratch));
        let duration = start.elapsed();
        let outputs =
            || step.outputs.iter().flatten().filter_map(|&slot| scratch.slots[slot].as_ref());
        let output_bytes = outputs().map(Tensor::byte_len).sum();
        let label = step.label.clone();
        let bytes = input_bytes + output_bytes;
        let shape = outputs().next().map(|output| output.shape().into());
        trace::insert(
            position,
            Record { label, depth, lane: None, start, duration, bytes, output_bytes, shape },
        );
        outcome
    }

    #[inline]
    pub(super) fn read(&self, read: Read, slots: &mut [Option<Tensor>]) -> Option<Tensor> {
        match read {
            Read::Constant(index) => Some(self.constants[index].clone()),
            Read::Share(slot) => slots[slot].clone(),
            Read::Take(slot) => slots[slot].take(),
        }
    }

    #[inline]
    pub(super) fn execute(&self, step: &Step, env: &RunEnv, scratch: &mut Scratch) -> Result<()> {
        let Scratch { slots, inputs, outputs } = scratch;
        if outputs.len() < step.outputs.len() {
            outputs.resize_with(step.outputs.len(), || None);
        }
        let outputs = &mut outputs[..step.outputs.len()];
        if let Action::Compute(kernel) = &step.action {
            // Each copy of a tensor on the way would cost as much as a small kernel.
            for &read in &step.inputs {
                match read {
                    Read::Constant(index) => inputs.push(self.constants[index].clone()),
                    Read::Share(slot) => inputs.push(slots[slot].clone().unwrap_or_default()),
                    Read::Take(slot) => match slots[slot].take() {
                        Some(value) => inputs.push(value),
                        None => inputs.push(Tensor::default()),
                    },
                }
            }
            kernel.compute(&mut KernelCtx::new(env, inputs, outputs))?;
            if let Some(output) = outputs.iter().position(Option::is_none) {
                return Err(status!(Internal, "the kernel did not set output {output}"));
            }
        } else {
            let values = step.inputs.iter().map(|&read| self.read(read, slots));
            step.execute_conditional(env, values, inputs, outputs)?;
        }
        inputs.clear();
        for (output, slot) in outputs.iter_mut().zip(&step.outputs) {
            if let Some(slot) = slot {
                std::mem::swap(&mut slots[*slot], output);
            }
            *output = None;
        }
        Ok(())
    }
}

impl Step {
    /// Reads all of `values`, so that none is left in its slot.
    #[inline(never)]
    fn execute_conditional(
        &self,
        env: &RunEnv,
        values: impl Iterator<Item = Option<Tensor>>,
        inputs: &mut Vec<Tensor>,
        outputs: &mut [Option<Tensor>],
    ) -> Result<()> {
        let token = || Some(Tensor::default());
        match &self.action {
            Action::Compute(_) => return Err(status!(Internal, "the step is not conditional")),
            Action::ComputeIfLive { kernel, control_count } => {
                inputs.extend(values.flatten());
                if let Some((own_token, outputs)) =
                    outputs.split_last_mut().filter(|_| inputs.len() == self.inputs.len())
                {
                    inputs.truncate(inputs.len() - control_count);
                    kernel.compute(&mut KernelCtx::new(env, inputs, outputs))?;
                    *own_token = token();
                }
            }
            Action::Merge { control_count } => {
                let live = values.enumerate().filter_map(|(index, value)| Some((index, value?)));
                let first = live
                    .reduce(|first, _| first)
                    .filter(|&(index, _)| index < self.inputs.len() - control_count);
                if let Some((index, value)) = first {
                    outputs[0] = Some(value);
                    outputs[1] =
                        self.outputs[1].map(|_| Tensor::scalar(index as i32)).transpose()?;
                    outputs[2] = token();
                }
            }
            Action::Trigger => {
                values.for_each(drop);
                outputs[0] = token();
            }
            Action::Send(transmit) => {
                inputs.extend(values.flatten());
                let is_live = inputs.len() == self.inputs.len();
                transmit(env, inputs.drain(..).next().filter(|_| is_live))?;
                outputs[0] = token().filter(|_| is_live);
            }
            Action::Frame(frame) => frame.run(env, values.collect(), outputs)?,
        }
        Ok(())
    }
}

impl Read {
    pub(super) fn slot(&self) -> Option<Slot> {
        if let Read::Share(slot) | Read::Take(slot) = *self { Some(slot) } else { None }
    }
}

impl Step {
    #[cold]
    pub(super) fn blame(&self, error: Status) -> Status {
        if matches!(self.action, Action::Frame(_)) {
            error
        } else {
            blame(error, &self.label.node, self.label.op)
        }
    }
}

/// Names the node in the form that TensorFlow's messages have. Calls add their own name until the
/// message is long.
pub fn blame(error: Status, node: &str, op: &str) -> Status {
    const MAX_BLAMED_NODES: usize = 8;
    if error.message().matches("\n\t [[").count() >= MAX_BLAMED_NODES {
        return error;
    }
    Status::new(error.code(), format!("{error}\n\t [[{{{{node {node}}}}}]] ({op})"))
}
