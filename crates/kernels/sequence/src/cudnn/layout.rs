//! Where each matrix and bias lies in the one tensor that holds a network's parameters.
//!
//! Each direction of each layer has a matrix for each gate on the input, the same on the state, and
//! perhaps a projection. The biases, two for each gate, follow the matrices of all layers.

use std::ops::Range;

use ff_framework::Attrs;
use ff_tensor::{Result, element_count, invalid, require, status};

use super::cell::Cell;

/// Far more than a network has, and few enough to list.
const MAX_LAYERS: usize = 1 << 12;

/// What the attributes say of a network.
#[derive(Clone, Copy)]
pub struct Network {
    pub cell: Cell,
    pub directions: usize,
    /// The size that an LSTM's state is projected to.
    pub projection: Option<usize>,
    skips_input_if_it_fits: bool,
}

/// One direction of one layer.
pub struct Place {
    pub inputs: usize,
    /// Each of these two is the matrices of all gates, with a row for each unit.
    pub on_input: Range<usize>,
    pub on_state: Range<usize>,
    pub projection: Range<usize>,
    /// Those for the input, and then those for the state.
    pub biases: Range<usize>,
}

impl Network {
    pub fn new(attrs: &Attrs) -> Result<Network> {
        let cell = Cell::named(attrs.get("rnn_mode")?);
        let projection = attrs.optional::<usize>("num_proj")?.filter(|&size| size > 0);
        require!(projection.is_none() || cell == Cell::Lstm, "only an LSTM takes num_proj")?;
        let mode: &str = attrs.get("input_mode")?;
        if mode == "skip_input" {
            return Err(skipping());
        }
        Ok(Network {
            cell,
            directions: if attrs.get("direction") == Ok("bidirectional") { 2 } else { 1 },
            projection,
            skips_input_if_it_fits: mode == "auto_select",
        })
    }

    /// The place of each direction of each layer, and the length of the whole.
    pub fn places(&self, [layers, units, inputs]: [usize; 3]) -> Result<(Vec<Place>, usize)> {
        require!((1..=MAX_LAYERS).contains(&layers), "there must be 1 to {MAX_LAYERS} layers")?;
        if self.skips_input_if_it_fits && units == inputs {
            return Err(skipping());
        }
        let (gates, hidden) = (self.cell.gates(), self.projection.unwrap_or(units));
        let mut end = 0usize;
        let mut take = |shape: &[usize]| -> Result<_> {
            let start = end;
            let sum = end.checked_add(element_count(shape)?);
            end = sum.ok_or_else(|| invalid!("the network has too many parameters"))?;
            Ok(start..end)
        };
        let later_inputs = element_count(&[self.directions, hidden])?;
        let place = |index: usize| {
            let inputs = if index < self.directions { inputs } else { later_inputs };
            Ok(Place {
                inputs,
                on_input: take(&[gates, units, inputs])?,
                on_state: take(&[gates, units, hidden])?,
                projection: take(&[self.projection.unwrap_or(0), units])?,
                biases: 0..0,
            })
        };
        let mut places = (0..layers * self.directions).map(place).collect::<Result<Vec<_>>>()?;
        for place in &mut places {
            place.biases = take(&[2, gates, units])?;
        }
        Ok((places, end))
    }
}

fn skipping() -> ff_tensor::Status {
    status!(Unimplemented, "cuDNN's input mode 'skip_input' is not implemented on the CPU")
}
