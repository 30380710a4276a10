//! Runs the GPU's share of a plan as one recording.
//!
//! The first run shows which steps touch the GPU's memory. If none of their results reaches the
//! host's steps, later runs do the host's steps, such as assertions on indices, and hand what the
//! others read to a replay.

use std::sync::OnceLock;

use ff_cuda::{GpuDevice, Recording};
use ff_framework::RunEnv;
use ff_tensor::{Result, Tensor, status};

use super::sequence::{Read, Scratch, Sequence, Step};

#[derive(Default)]
pub struct Replay {
    /// Whether each step is the GPU's. `None` if the two kinds cannot be run apart.
    sides: OnceLock<Option<Vec<bool>>>,
    recording: Recording,
}

impl Sequence {
    #[inline]
    pub fn try_replay(&self, env: &RunEnv, args: &[Tensor]) -> Option<Result<Vec<Tensor>>> {
        self.run_split(self.replay.as_ref()?, env, args).transpose()
    }

    #[cfg(test)]
    pub fn is_recorded(&self) -> bool {
        self.replay.as_ref().is_some_and(|replay| replay.recording.is_kept())
    }

    fn run_split(
        &self,
        replay: &Replay,
        env: &RunEnv,
        args: &[Tensor],
    ) -> Result<Option<Vec<Tensor>>> {
        let Some(gpu) = GpuDevice::of(env.device) else { return Ok(None) };
        let sides = match replay.sides.get() {
            None => return self.observe(replay, env, args).map(Some),
            Some(Some(sides)) if replay.recording.is_due() => sides,
            Some(_) => return Ok(None),
        };
        let mut scratch = self.scratch_with(args);
        let mut feeds = Vec::new();
        for (step, &is_on_gpu) in self.steps.iter().zip(sides) {
            if is_on_gpu {
                feeds.extend(self.variable_reads(&step.inputs, &mut scratch));
                forget_outputs(step, &mut scratch);
            } else {
                self.execute_checked(step, env, &mut scratch)?;
            }
        }
        env.cancellation.check()?;
        let compute = |staged: &[Tensor]| self.run_gpu_steps(sides, env, staged);
        let Some(replayed) = gpu.replay(&replay.recording, &feeds, compute)? else {
            return Ok(None);
        };
        let mut replayed = replayed.into_iter();
        Ok(self
            .results
            .iter()
            .map(|&read| self.read(read, &mut scratch.slots).or_else(|| replayed.next()))
            .collect())
    }

    /// An ordinary run, which notes the side of each step.
    fn observe(&self, replay: &Replay, env: &RunEnv, args: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut scratch = self.scratch_with(args);
        let mut sides = Vec::new();
        let mut is_separable = true;
        let is_on_gpu = |scratch: &Scratch, slot: usize| {
            scratch.slots[slot].as_ref().is_some_and(Tensor::is_on_device)
        };
        for step in &self.steps {
            let reads_gpu =
                step.inputs.iter().filter_map(Read::slot).any(|slot| is_on_gpu(&scratch, slot));
            self.execute_checked(step, env, &mut scratch)?;
            let outputs: Vec<_> =
                step.outputs.iter().flatten().map(|&slot| is_on_gpu(&scratch, slot)).collect();
            let writes_gpu = outputs.contains(&true);
            is_separable &= if writes_gpu { !outputs.contains(&false) } else { !reads_gpu };
            sides.push(writes_gpu);
        }
        replay.sides.get_or_init(|| (is_separable && sides.contains(&true)).then_some(sides));
        Ok(self.results.iter().filter_map(|&read| self.read(read, &mut scratch.slots)).collect())
    }

    /// An empty slot stands for the host's value, and is filled from `feeds`. Returns the GPU's
    /// results.
    fn run_gpu_steps(&self, sides: &[bool], env: &RunEnv, feeds: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut scratch = self.scratch_with(&[]);
        let mut feeds = feeds.iter().cloned();
        for (step, &is_on_gpu) in self.steps.iter().zip(sides) {
            if !is_on_gpu {
                forget_outputs(step, &mut scratch);
                continue;
            }
            let is_fed = |&slot: &usize| scratch.slots[slot].is_none();
            let fed: Vec<_> = step.inputs.iter().filter_map(Read::slot).filter(is_fed).collect();
            for &slot in &fed {
                scratch.slots[slot] =
                    Some(feeds.next().ok_or_else(|| status!(Internal, "a feed is missing"))?);
            }
            self.execute(step, env, &mut scratch)?;
            fed.iter()
                .filter(|&&slot| !step.outputs.contains(&Some(slot)))
                .for_each(|&slot| scratch.slots[slot] = None);
        }
        Ok(self.variable_reads(&self.results, &mut scratch).collect())
    }

    fn scratch_with(&self, args: &[Tensor]) -> Scratch {
        let mut slots = vec![None; self.slot_count];
        self.args.iter().for_each(|&(position, slot)| slots[slot] = args.get(position).cloned());
        Scratch::with_slots(slots)
    }

    fn execute_checked(&self, step: &Step, env: &RunEnv, scratch: &mut Scratch) -> Result<()> {
        env.cancellation.check()?;
        self.execute(step, env, scratch).map_err(|error| step.blame(error))
    }

    /// The values that are present, other than constants.
    fn variable_reads(
        &self,
        reads: &[Read],
        scratch: &mut Scratch,
    ) -> impl Iterator<Item = Tensor> {
        reads
            .iter()
            .filter(|read| read.slot().is_some())
            .filter_map(|&read| self.read(read, &mut scratch.slots))
    }
}

fn forget_outputs(step: &Step, scratch: &mut Scratch) {
    step.outputs.iter().flatten().for_each(|&slot| scratch.slots[slot] = None);
}
