//! One pass of stochastic dual coordinate ascent over a batch of examples.

use std::hash::{DefaultHasher, Hasher};

use ff_framework::{Kernel, KernelCtx, NodeInfo, ShapeCtx};
use ff_kernels_common::philox::random_words;
use ff_tensor::{ColdSort, DType, Dims, Result, Tensor, require};

use super::loss::Loss;
use super::problem::{Counts, Problem};

/// An example's state is its dual variable, its primal loss, its dual loss and its weight.
const STATE_LEN: usize = 4;

pub fn shape(c: &mut ShapeCtx) -> Result<()> {
    let first = Counts::of(c.attrs)?.first_weights();
    c.set_output(0, [None, Some(STATE_LEN)])?;
    (1..c.output_count()).try_for_each(|at| c.set_output(at, c.input(first + at - 1).clone()))
}

/// TensorFlow too makes one pass, whatever `num_inner_iterations` says.
pub fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs;
    let counts = Counts::of(attrs)?;
    require!(counts.sparse + counts.dense > 0, "Requires at least one feature to train.")?;
    let [l1, l2]: [f32; 2] = [attrs.get("l1")?, attrs.get("l2")?];
    Ok(Box::new(Optimizer {
        counts,
        loss: Loss::named(attrs.get("loss_type")?)?,
        is_adaptive: attrs.get("adaptive").or_else(|_| attrs.get("adaptative"))?,
        partitions: attrs.get::<i64>("num_loss_partitions")? as f64,
        shrinkage: (l1 / l2).into(),
        l2: l2.into(),
    }))
}

struct Optimizer {
    counts: Counts,
    loss: Loss,
    is_adaptive: bool,
    /// How many workers change the weights at once, each as if the others did the same.
    partitions: f64,
    shrinkage: f64,
    l2: f64,
}

impl Kernel for Optimizer {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let mut state = cx.take_input(cx.inputs().len() - 1);
        let problem = Problem::new(cx.inputs(), self.counts)?;
        let wanted = [problem.labels.len(), STATE_LEN];
        require!(
            state.shape() == wanted,
            "Expected shape {} for example_state_data, got {}",
            Dims(&wanted),
            Dims(state.shape())
        )?;
        let weights = &cx.inputs()[self.counts.first_weights()..][..problem.groups.len()];
        let zeros = |weights: &Tensor| Tensor::zeros(DType::F32, weights.shape());
        let mut changes = weights.iter().map(zeros).collect::<Result<Vec<_>>>()?;
        let mut views = changes.iter_mut().map(Tensor::data_mut).collect::<Result<Vec<_>>>()?;
        let states = state.data_mut()?.as_chunks_mut().0;
        for example in self.order(&problem, states, &views)? {
            self.step(&problem, example, &mut states[example], &mut views)?;
        }
        cx.set_outputs([state].into_iter().chain(changes))
    }
}

impl Optimizer {
    /// For the weights as they were given, and as they have been changed.
    fn predictions(&self, problem: &Problem, example: usize, changes: &[&mut [f32]]) -> [f64; 2] {
        let shrunk = |weight: f64| (weight.abs() - self.shrinkage).max(0.0).copysign(weight);
        let [mut before, mut now] = [0.0; 2];
        for (group, changes) in problem.groups.iter().zip(changes) {
            group.for_each(example, |position, value| {
                let weight = f64::from(group.weights[position]);
                before += value * shrunk(weight);
                now += value * shrunk(weight + f64::from(changes[position]) * self.partitions);
            });
        }
        [before, now]
    }

    /// A random order, in which adaptive sampling favours the examples that are furthest from their
    /// optimum. The op has no state, so the examples' seeds it, and that differs from pass to pass.
    fn order(
        &self,
        problem: &Problem,
        states: &[[f32; STATE_LEN]],
        changes: &[&mut [f32]],
    ) -> Result<Vec<usize>> {
        let mut hasher = DefaultHasher::new();
        states.iter().for_each(|[dual, ..]| hasher.write_u32(dual.to_bits()));
        let mut random = random_words([hasher.finish() as i64, 1]);
        let mut arrivals = Vec::new();
        for (example, &[dual, ..]) in states.iter().enumerate() {
            let mut rate = 1.0;
            if self.is_adaptive {
                let label = self.loss.label(problem.labels[example])?;
                let [_, prediction] = self.predictions(problem, example, changes);
                let residue = f64::from(dual) + self.loss.slope(prediction, label);
                let scale = problem.squared_norm(example) + self.l2 * self.loss.smoothness();
                rate = f64::from(problem.example_weights[example]) * scale.sqrt() * residue.abs();
            }
            // Exponential waiting times put the examples in the order of draws without replacement.
            let uniform = (f64::from(random()) + 0.5) / 2f64.powi(32);
            arrivals.push((-uniform.ln() / rate, example));
        }
        arrivals.cold_sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(arrivals.into_iter().map(|(_, example)| example).collect())
    }

    fn step(
        &self,
        problem: &Problem,
        example: usize,
        state: &mut [f32; STATE_LEN],
        changes: &mut [&mut [f32]],
    ) -> Result<()> {
        let label = self.loss.label(problem.labels[example])?;
        let weight = f64::from(problem.example_weights[example]);
        let dual = f64::from(state[0]);
        let [before, now] = self.predictions(problem, example, changes);
        let reach = self.partitions * weight * problem.squared_norm(example) / self.l2;
        let new_dual = self.loss.best_dual(dual, now, label, reach);
        let scale = (new_dual - dual) * weight / self.l2;
        for (group, changes) in problem.groups.iter().zip(changes) {
            group.for_each(example, |position, value| changes[position] += (value * scale) as f32);
        }
        let primal_loss = self.loss.primal(before, label) * weight;
        let dual_loss =
            self.loss.conjugate(dual, label).map_or(f64::INFINITY, |loss| loss * weight);
        *state = [new_dual, primal_loss, dual_loss, weight].map(|value| value as f32);
        Ok(())
    }
}
