//! Several element-wise ops as one kernel, which is compiled for them.

use std::fmt::Write;

use ff_tensor::{DType, Result, Shape, Tensor, invalid, require};
use smallvec::SmallVec;

use super::Outputs;
use super::elementwise::{Formula, expect_more_than_scalars};
use super::map::{NAMES, Operand};
use super::types::{c_type, wide_type};
use super::view::{View, broadcast_strides};
use crate::card::Stream;

/// An input, or some consecutive columns of its last axis.
pub struct Region {
    pub input: usize,
    /// Of the whole input.
    pub shape: Shape,
    pub first_column: usize,
}

/// Where a stage finds an operand.
#[derive(Clone, Copy)]
pub enum Place {
    Region(usize),
    /// The result of an earlier one.
    Stage(usize),
}

impl Place {
    fn name(self) -> String {
        match self {
            Place::Region(index) => format!("x{index}"),
            Place::Stage(index) => format!("y{index}"),
        }
    }
}

pub struct Chain {
    shape: Shape,
    regions: Vec<(String, Region)>,
    body: String,
    outputs: Vec<(String, DType)>,
}

impl Chain {
    /// Each stage rounds its result as its op would. `outputs` lists stages.
    pub fn new(
        shape: Shape,
        regions: Vec<Region>,
        stages: &[(Formula, Vec<Place>)],
        outputs: &[usize],
    ) -> Result<Chain> {
        let mut body = String::new();
        for (index, (Formula { text, result }, operands)) in stages.iter().enumerate() {
            let names = NAMES.get(..operands.len()).unwrap_or_default();
            let last = names.last().ok_or_else(|| invalid!("a stage has 1 to 5 operands"))?;
            let [stored, wide] = [c_type(*result)?, wide_type(*result)?];
            let _ = write!(body, "{wide} y{index}; {{ ");
            for (name, place) in names.iter().zip(operands) {
                let _ = write!(body, "auto {name} = {}; ", place.name());
            }
            let _ = write!(body, "using T = decltype({last}); y{index} = ({stored})({text}); }} ");
        }
        let output = |&stage: &usize| (Place::Stage(stage).name(), stages[stage].0.result);
        let regions = (0..).map(|index| Place::Region(index).name()).zip(regions).collect();
        Ok(Chain { shape, regions, body, outputs: outputs.iter().map(output).collect() })
    }

    pub(super) fn alloc_outputs(&self, stream: &Stream) -> Result<Outputs> {
        self.outputs.iter().map(|&(_, dtype)| stream.alloc(dtype, &self.shape)).collect()
    }

    pub(super) fn run(&self, stream: &Stream, inputs: &[Tensor]) -> Result<Outputs> {
        expect_more_than_scalars(inputs)?;
        let outputs = self.alloc_outputs(stream)?;
        self.run_into(stream, inputs, &outputs).map(|()| outputs)
    }

    /// An input need only have as many elements as its regions' shape.
    pub(super) fn run_into(
        &self,
        stream: &Stream,
        inputs: &[Tensor],
        outputs: &[Tensor],
    ) -> Result<()> {
        let mut operands = SmallVec::<[Operand; 4]>::new();
        for (name, region) in &self.regions {
            operands.push((name, self.view(region, &inputs[region.input])?));
        }
        let outputs = self.outputs.iter().zip(outputs);
        let outputs: SmallVec<[_; 4]> =
            outputs.map(|((name, _), output)| (&**name, View::whole(output))).collect();
        stream.walk(&self.shape, &self.body, &outputs, &operands)
    }

    fn view(&self, region: &Region, input: &Tensor) -> Result<View> {
        require!(input.len() == region.shape.iter().product(), "an input has another size")?;
        // The strides are those of the whole input, as if the result were as wide.
        let mut shape = self.shape.clone();
        if let Some((columns, &own)) = shape.last_mut().zip(region.shape.last()) {
            *columns = own.max(*columns);
        }
        let strides = broadcast_strides(&region.shape, &shape)?;
        Ok(View { tensor: input.clone(), start: region.first_column, strides })
    }
}
