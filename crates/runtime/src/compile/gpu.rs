//! Which fused ops a GPU takes, and their kernels.

use ff_cuda::{GpuDevice, LayerWeights};
use ff_framework::{Effects, Kernel};
use ff_ir::{Fused, Ir, Loop, Pattern, Value};
use ff_tensor::{DType, Result, status};
use foldhash::HashMap;

use super::cpu::{activation, attention, layer_norm, linear};
use super::store::Packer;

pub struct Gpu<'a>(pub &'a GpuDevice);

impl Gpu<'_> {
    pub fn accepts(pattern: Pattern, dtype: DType) -> bool {
        dtype == DType::F32
            && matches!(
                pattern,
                Pattern::Activation | Pattern::Attention | Pattern::Layer | Pattern::LayerNorm
            )
    }

    pub fn compile(&self, op: &Fused, packer: Packer) -> Result<Box<dyn Kernel>> {
        self.0.create_fused(match op {
            Fused::Activation(function) => ff_cuda::Fused::Activate(activation(Some(*function))?),
            Fused::Attention(each) => ff_cuda::Fused::Attention(attention(each)),
            Fused::Layer(layer) => {
                let upload = |tensor: &_| {
                    LayerWeights::new(self.0, linear(layer.product), tensor, layer.scale.as_deref())
                };
                let weights = packer.pack(layer, Some(self.0.ordinal()), upload)?;
                ff_cuda::Fused::Linear {
                    weights,
                    bias: layer.bias.clone(),
                    activation: activation(layer.activation)?,
                }
            }
            Fused::LayerNorm(norm) => ff_cuda::Fused::LayerNorm(layer_norm(norm)),
            _ => {
                return Err(status!(
                    Internal,
                    "a GPU was given a fused op that it does not accept"
                ));
            }
        })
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
