//! One step of each kind of cell, for one row of the batch.

use ff_simd::{Activation, Function, vectorize};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Relu,
    Tanh,
    Lstm,
    Gru,
}

impl Cell {
    pub fn named(mode: &str) -> Cell {
        match mode {
            "rnn_relu" => Cell::Relu,
            "rnn_tanh" => Cell::Tanh,
            "gru" => Cell::Gru,
            _ => Cell::Lstm,
        }
    }

    pub fn gates(self) -> usize {
        match self {
            Cell::Relu | Cell::Tanh => 1,
            Cell::Gru => 3,
            Cell::Lstm => 4,
        }
    }

    /// Advances `hidden`, and for an LSTM `memory`. `gates` has the products of the state, and is
    /// overwritten. cuDNN orders an LSTM's gates input, forget, candidate, output, and a GRU's
    /// reset, update, candidate. AMD's MIOpen swaps the last two of an LSTM, and the first two of a
    /// GRU.
    pub fn advance(
        self,
        is_miopen: bool,
        from_input: &[f32],
        gates: &mut [f32],
        [hidden, memory]: [&mut [f32]; 2],
    ) {
        let units = hidden.len();
        let summed = if self == Cell::Gru { 2 * units } else { gates.len() };
        combine(&mut gates[..summed], [from_input], |own, [other]| own + other);
        match self {
            Cell::Relu | Cell::Tanh => {
                if self == Cell::Relu { Activation::Relu } else { Activation::Tanh }.apply(gates);
                hidden.copy_from_slice(gates);
            }
            Cell::Gru => {
                let (both, candidate) = gates.split_at_mut(summed);
                Function::Sigmoid.apply(both);
                let (first, second) = both.split_at(units);
                let [reset, update] = if is_miopen { [second, first] } else { [first, second] };
                combine(candidate, [reset, &from_input[summed..]], |own, [r, x]| own * r + x);
                Function::Tanh.apply(candidate);
                combine(hidden, [update, candidate], |old, [z, new]| z * old + (1.0 - z) * new);
            }
            Cell::Lstm => {
                let (both, rest) = gates.split_at_mut(2 * units);
                let (third, fourth) = rest.split_at_mut(units);
                let [candidate, output] = if is_miopen { [fourth, third] } else { [third, fourth] };
                Function::Sigmoid.apply(both);
                Function::Sigmoid.apply(output);
                Function::Tanh.apply(candidate);
                let (input, forget) = both.split_at(units);
                combine(memory, [forget, input, candidate], |old, [f, i, new]| f * old + i * new);
                hidden.copy_from_slice(memory);
                Function::Tanh.apply(hidden);
                combine(hidden, [output], |own, [o]| own * o);
            }
        }
    }
}

#[inline(always)]
fn combine<const N: usize>(
    values: &mut [f32],
    others: [&[f32]; N],
    function: impl Fn(f32, [f32; N]) -> f32,
) {
    vectorize(
        #[inline(always)]
        || {
            let others = others.map(|other| &other[..values.len()]);
            for (at, value) in values.iter_mut().enumerate() {
                *value = function(*value, others.map(|other| other[at]));
            }
        },
    );
}
