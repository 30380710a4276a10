//! Which fused ops a GPU takes, and their kernels.

use ff_cuda::{Chain, Formula, GpuDevice, LayerWeights, Place, Recurrence, Source};
use ff_framework::{Effects, Kernel, NodeInfo};
use ff_ir::{
    Builtin, Cell, CellInput, Elementwise, Fused, Ir, Layer, Loop, Operand, Pattern, Region, Value,
};
use ff_tensor::{DType, Result, status};
use foldhash::HashMap;

use super::cpu::{Cpu, activation, attention, layer_norm, linear};
use super::store::Packer;

pub struct Gpu<'a>(pub &'a GpuDevice);

impl Gpu<'_> {
    pub fn accepts(pattern: Pattern, dtype: DType) -> bool {
        use Pattern::*;
        match pattern {
            Elementwise | Widening => Cpu::accepts(pattern, dtype),
            Activation | Attention | Layer | LayerNorm | Recurrence | RmsNorm => {
                dtype == DType::F32
            }
            _ => false,
        }
    }

    /// What the op computes, if it can be a stage of an element-wise step.
    pub fn formula(builtin: &Builtin) -> Result<Formula> {
        Formula::of(&NodeInfo::node(builtin.def.name, builtin.def, &builtin.attrs))
    }

    pub fn compile(&self, op: &Fused, packer: Packer) -> Result<Box<dyn Kernel>> {
        let twin = || Cpu(self.0.host()).compile(op, packer);
        self.0.create_fused(match op {
            Fused::Activation(function) => ff_cuda::Fused::Activate(activation(Some(*function))?),
            Fused::Attention(each) => ff_cuda::Fused::Attention(attention(each)),
            Fused::Elementwise(each) => ff_cuda::Fused::Chain(chain(each)?, twin()?),
            Fused::Layer(layer) => ff_cuda::Fused::Layer(self.layer(layer, packer)?),
            Fused::LayerNorm(norm) => ff_cuda::Fused::LayerNorm(layer_norm(norm)),
            Fused::Recurrence(cell, layer) => {
                let recurrence = recurrence(cell, self.layer(layer, packer)?)?;
                ff_cuda::Fused::Recurrence(Box::new(recurrence), twin()?)
            }
            _ => {
                return Err(status!(
                    Internal,
                    "a GPU was given a fused op that it does not accept"
                ));
            }
        })
    }

    fn layer(&self, layer: &Layer, packer: Packer) -> Result<ff_cuda::Layer> {
        let (kind, scale) = (linear(layer.product), layer.scale.as_deref());
        let upload = |tensor: &_| LayerWeights::new(self.0, kind, tensor, scale, layer.is_narrow);
        let weights = packer.pack(layer, Some(self.0.ordinal()), upload)?;
        ff_cuda::Layer::new(self.0, weights, layer.bias.as_deref(), activation(layer.activation)?)
    }

    /// `kernel` runs the loop.
    pub fn compile_loop(&self, each: &Loop, kernel: Box<dyn Kernel>) -> Result<Box<dyn Kernel>> {
        let positions = lists_only_written(each);
        if positions.is_empty() || each.fallback.is_some() {
            return Ok(kernel);
        }
        self.0.create_filling_loop(kernel, positions)
    }
}

fn chain(op: &Elementwise) -> Result<Chain> {
    let region = |&Region { input, ref shape, first_column }: &Region| ff_cuda::Region {
        input,
        shape: shape.clone(),
        first_column,
    };
    let place = |operand: &Operand| match *operand {
        Operand::Region(region) => Place::Region(region),
        Operand::Stage(stage) => Place::Stage(stage),
    };
    let mut stages = Vec::new();
    for stage in &op.stages {
        let formula = match &stage.builtin {
            Some(builtin) => Gpu::formula(builtin)?,
            None => Formula::activation(activation(Some(stage.function))?),
        };
        stages.push((formula, stage.operands.iter().map(place).collect()));
    }
    Chain::new(op.shape.clone(), op.regions.iter().map(region).collect(), &stages, &op.outputs)
}

fn recurrence(cell: &Cell, layer: ff_cuda::Layer) -> Result<Recurrence> {
    let source = |input: &CellInput| match *input {
        CellInput::Product => Source::Product,
        CellInput::State(state) => Source::State(state),
        CellInput::Item(position) => Source::Item(position),
        CellInput::Whole(position) => Source::Whole(position),
    };
    Ok(Recurrence {
        steps: cell.steps,
        hidden: cell.hidden,
        layer,
        addend: cell.addend,
        gates: chain(&cell.gates)?,
        sources: cell.inputs.iter().map(source).collect(),
        next_states: cell.next_states.clone(),
        sequences: cell.sequences.clone(),
    })
}

/// The loop's variables that are lists, in which an iteration sets one item and does nothing else.
fn lists_only_written(Loop { cond, body, .. }: &Loop) -> Vec<usize> {
    let count_uses = |ir: &Ir| {
        let mut uses = HashMap::<Value, usize>::default();
        let inputs = ir.order().iter().flat_map(|&id| ir[id].inputs.iter());
        inputs.chain(ir.results()).for_each(|&value| *uses.entry(value).or_default() += 1);
        uses
    };
    let [in_cond, in_body] = [cond, body].map(count_uses);
    let is_only_written = |((tested, arg), result): ((Value, Value), &Value)| {
        let node = &body[result.node];
        node.builtin.as_ref().is_some_and(|builtin| builtin.def.name == "TensorListSetItem")
            && node.inputs[0] == arg
            && !node.is_conditional()
            && [in_body[&arg], in_body[result]] == [1, 1]
            && !in_cond.contains_key(&tested)
    };
    let variables = cond.args().zip(body.args()).zip(body.results()).map(is_only_written);
    variables.enumerate().filter_map(|(position, is)| is.then_some(position)).collect()
}

/// Whether the IR has no state and no control flow, so that its steps may be reordered and
/// repeated.
pub fn can_replay(ir: &Ir) -> bool {
    ir.order().iter().map(|&id| &ir[id]).all(|node| {
        let is_plain = match &node.builtin {
            Some(builtin) => {
                node.effects.is_within(Effects::MAY_FAIL)
                    && builtin.attrs.functions().next().is_none()
            }
            None => node.op.is_fused(),
        };
        is_plain
            && !node.is_conditional()
            && node.inputs.iter().all(|&input| ir.dtype(input) != DType::Resource)
    })
}
