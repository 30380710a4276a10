//! The best sequence of states under rules and weights for their transitions.

use ff_framework::{Kernel, KernelDef, NodeInfo, kernel};
use ff_kernels_common::ragged::Runs;
use ff_tensor::{
    Bool, DType, Dims, Element, Result, Tensor, element_count, invalid, require, try_vec,
};

use super::rows::vectors;

/// Stands for each state of a sequence that the rules do not allow.
const NO_STATE: i32 = -1;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("ConstrainedSequence", vectors, build)];

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let uses_viterbi: bool = node.attrs.get("use_viterbi")?;
    let is_log: bool = node.attrs.get("use_log_space")?;
    let has_ends: bool = node.attrs.get("use_start_and_end_states")?;
    let splits_type: DType = node.attrs.get("Tsplits")?;
    kernel(move |cx| {
        let (batch, steps, states) = match *cx.input(0).shape() {
            [steps, states] => (1, steps, states),
            [batch, steps, states] => (batch, steps, states),
            ref shape => {
                return Err(invalid!("scores must have rank 2 or 3, not shape {}", Dims(shape)));
            }
        };
        let lengths = cx.input(1).to_indices()?;
        require!(lengths.len() == batch, "a batch of {batch} has {} lengths", lengths.len())?;
        for &len in &lengths {
            require!((0..=steps as i64).contains(&len), "the length {len} is not in [0, {steps}]")?;
        }
        let side = states + usize::from(has_ends);
        let allowed = square(cx.input(2), side, "allowed_transitions")?;
        let weights = square::<f32>(cx.input(3), side, "transition_weights")?;
        let is_valid = is_log || weights.iter().all(|&weight| weight >= 0.0);
        require!(is_valid, "transition weights must not be negative outside log space")?;
        let chain = Chain { states, allowed, weights, is_log, has_ends };
        let scores = cx.input(0).data::<f32>()?;
        let cost = scores.len().saturating_mul(if uses_viterbi { states } else { 1 });
        let mut rows = Runs::by_rows(cx.pool(), batch, cost).find(&|row, paths| {
            let (start, len) = (paths.len(), lengths[row] as usize);
            paths.try_reserve(len)?;
            paths.resize(start + len, NO_STATE);
            let scores = &scores[row * (steps * states)..][..len * states];
            match scores {
                [] => {}
                _ if uses_viterbi => chain.viterbi(scores, &mut paths[start..])?,
                _ => chain.greedy(scores, &mut paths[start..]),
            }
            Ok(())
        })?;
        cx.set_outputs([rows.column(|&state| Ok(state))?, rows.row_splits(splits_type)?])
    })
}

/// A matrix of transitions, or nothing.
fn square<'a, T: Element>(matrix: &'a Tensor, side: usize, what: &str) -> Result<&'a [T]> {
    let fits = matrix.is_empty() || matrix.shape() == [side, side];
    require!(fits, "{what} must have shape [{side},{side}], not {}", Dims(matrix.shape()))?;
    matrix.data()
}

struct Chain<'a> {
    /// Also the index of the start and the end in the matrices.
    states: usize,
    allowed: &'a [Bool],
    weights: &'a [f32],
    is_log: bool,
    has_ends: bool,
}

/// The last of the highest scores, with its state.
fn best(scores: impl Iterator<Item = Option<f32>>) -> Option<(usize, f32)> {
    let mut best = None;
    for (state, score) in scores.enumerate() {
        let least = best.map_or(f32::MIN, |(_, score)| score);
        best = score.filter(|&score| score >= least).map(|score| (state, score)).or(best);
    }
    best
}

impl Chain<'_> {
    /// The score after a transition, if it is allowed.
    fn pass(&self, score: f32, from: usize, to: usize) -> Option<f32> {
        if !self.has_ends && from.max(to) == self.states {
            return Some(score);
        }
        let at = from * (self.states + usize::from(self.has_ends)) + to;
        let weigh = |weight| if self.is_log { score + weight } else { score * weight };
        (self.allowed.get(at) != Some(&false.into()))
            .then(|| self.weights.get(at).map_or(score, weigh))
    }

    fn greedy(&self, scores: &[f32], path: &mut [i32]) {
        let (mut previous, last) = (self.states, path.len() - 1);
        for (step, scores) in scores.chunks(self.states).enumerate() {
            let scores = scores.iter().enumerate().map(|(state, &score)| {
                let score = self.pass(score, previous, state)?;
                if step == last { self.pass(score, state, self.states) } else { Some(score) }
            });
            let Some((state, _)) = best(scores) else { return };
            (path[step], previous) = (state as i32, state);
        }
    }

    fn viterbi(&self, scores: &[f32], path: &mut [i32]) -> Result<()> {
        let states = self.states;
        let mut sources = try_vec(0, element_count(&[path.len(), states])?)?;
        // The score of the best path to each state that can be reached.
        let mut totals = try_vec(None::<f64>, states)?;
        let mut next = try_vec(None, states)?;
        for (step, scores) in scores.chunks(states).enumerate() {
            for (state, &score) in scores.iter().enumerate() {
                let own = f64::from(score);
                let extend = |total| (if self.is_log { own + total } else { own * total }) as f32;
                let arrivals = totals.iter().enumerate();
                let arrival = match step {
                    0 => self.pass(score, states, state).map(|score| (0, score)),
                    _ => {
                        best(arrivals.map(|(from, &total)| self.pass(extend(total?), from, state)))
                    }
                };
                next[state] = arrival.map(|(_, score)| f64::from(score));
                sources[step * states + state] = arrival.map_or(0, |(from, _)| from as i32);
            }
            std::mem::swap(&mut totals, &mut next);
            // Products would underflow.
            let highest = totals.iter().flatten().copied().fold(0.0, f64::max);
            if !self.is_log && highest > 0.0 {
                totals.iter_mut().flatten().for_each(|total| *total /= highest);
            }
        }
        let ends =
            totals.iter().enumerate().map(|(from, &total)| self.pass(total? as f32, from, states));
        if let Some((mut state, _)) = best(ends) {
            for (to, sources) in path.iter_mut().zip(sources.chunks(states)).rev() {
                (*to, state) = (state as i32, sources[state] as usize);
            }
        }
        Ok(())
    }
}
