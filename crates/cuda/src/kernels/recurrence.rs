//! A whole recurrent layer. The host only queues its steps, so that they can be recorded.

use ff_tensor::{DType, Result, Tensor, require};
use smallvec::SmallVec;

use super::Outputs;
use super::chain::Chain;
use super::layer::Layer;
use crate::card::Stream;

/// The inputs start with the states; the outputs are the last states, then the sequences.
pub struct Recurrence {
    pub steps: usize,
    /// The state that goes through the layer.
    pub hidden: usize,
    pub layer: Layer,
    /// The input whose item is the layer's residual.
    pub addend: Option<usize>,
    pub gates: Chain,
    /// For each input of `gates`.
    pub sources: Vec<Source>,
    /// For each state, the output of `gates` that it becomes.
    pub next_states: Vec<usize>,
    /// The outputs of `gates` that are kept from every step.
    pub sequences: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// The layer's output.
    Product,
    State(usize),
    /// This step's part of the input at that position.
    Item(usize),
    /// All of the input at that position.
    Whole(usize),
}

impl Recurrence {
    pub(super) fn run(&self, stream: &Stream, inputs: &[Tensor]) -> Result<Outputs> {
        require!(self.steps > 0, "there is no step")?;
        let inputs = inputs.iter().map(|input| stream.resident(input));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let mut states = inputs[..self.next_states.len()].to_vec();
        let [batch, units] = states[self.hidden].dims("the state")?;
        let sequence = |_| stream.alloc(DType::F32, &[self.steps, batch, units]);
        let sequences = self.sequences.iter().map(sequence).collect::<Result<Vec<_>>>()?;
        for step in 0..self.steps {
            let item = |whole: &Tensor| {
                let len = whole.len() / self.steps;
                whole.view(step * len..(step + 1) * len, &[len])
            };
            let rows = |whole: &Tensor| {
                item(whole)?.reshape(&[batch, whole.len() / self.steps / batch.max(1)])
            };
            let addend = self.addend.map(|position| rows(&inputs[position])).transpose()?;
            let product = self.layer.run(stream, &states[self.hidden], addend.as_ref())?;
            let operand = |source: &Source| match *source {
                Source::Product => Ok(product.clone()),
                Source::State(state) => Ok(states[state].clone()),
                Source::Item(position) => item(&inputs[position]),
                Source::Whole(position) => Ok(inputs[position].clone()),
            };
            let operands =
                self.sources.iter().map(operand).collect::<Result<SmallVec<[_; 4]>>>()?;
            let mut outputs = self.gates.alloc_outputs(stream)?;
            for (&output, sequence) in self.sequences.iter().zip(&sequences) {
                outputs[output] = rows(sequence)?;
            }
            self.gates.run_into(stream, &operands, &outputs)?;
            states = self.next_states.iter().map(|&output| outputs[output].clone()).collect();
        }
        // An output that is listed twice was written only to its last sequence.
        let written = |&output| self.sequences.iter().rposition(|&each| each == output);
        let sequences = self.sequences.iter().filter_map(written).map(|at| sequences[at].clone());
        Ok(states.into_iter().chain(sequences).collect())
    }
}
