//! Keeps one copy of a large weight. Once it is packed, all that held the variable's tensor hold a stand-in instead:
//! a tensor with the same type and shape, whose `to_host` unpacks it.

use std::sync::Arc;

use ff_framework::{STAND_IN_ORDINAL, Variable, is_stand_in};
use ff_kernels_nn::fused::{self, PackedWeights};
use ff_tensor::{DType, DeviceMemory, Result, Tensor};
use foldhash::{HashMap, HashSet};

use super::Snapshot;
use crate::compiler::Target;
use crate::ir::{Ir, Op, Value};

/// Smaller weights give back too little memory.
const MIN_BYTES: usize = 64 << 10;

struct Packed(Arc<PackedWeights>);

impl DeviceMemory for Packed {
    fn ordinal(&self) -> usize {
        STAND_IN_ORDINAL
    }

    fn is_foreign(&self) -> bool {
        false
    }

    fn download(&self, _: &Tensor, out: &mut [u8]) -> Result<()> {
        self.0.unpack(bytemuck::cast_slice_mut(out))
    }

    fn duplicate(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.to_host()
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

/// The constants of `ir`, by the version of their buffer.
fn constants(ir: &Ir) -> HashMap<u64, Vec<Value>> {
    let mut constants: HashMap<u64, Vec<Value>> = HashMap::default();
    for value in (0..ir.node_count()).map(Value::first) {
        if let Some(version) = ir.constant(value).and_then(Tensor::version) {
            constants.entry(version).or_default().push(value);
        }
    }
    constants
}

/// Packs the weights of `specialised`, which was made from `bound`, one at a time, and frees each as it goes.
pub fn pack_and_release(specialised: &mut Ir, bound: &mut Ir, snapshot: &Snapshot, target: &Target) -> Result<()> {
    let variables: HashMap<_, _> = snapshot.frozen().map(|frozen| (frozen.1.lock().version(), frozen)).collect();
    let (mut holders, mut needed_plain) =
        (constants(bound), constants(specialised).into_keys().collect::<HashSet<_>>());
    // Weights that two layers share may be packed in two ways, and the second needs the original.
    let mut seen = HashSet::default();
    for id in specialised.order().to_vec() {
        let versions = specialised.op_mut(id).layers_mut().iter().filter_map(|layer| layer.weights.version());
        needed_plain.extend(versions.filter(|&version| !seen.insert(version)));
    }
    for id in specialised.order().to_vec() {
        for layer in specialised.op_mut(id).layers_mut() {
            let weights = &layer.weights;
            let is_worthwhile = weights.byte_len() >= MIN_BYTES
                && !is_stand_in(weights)
                && !matches!(layer.kind, fused::Linear::Depthwise(_));
            let version = weights.version().filter(|version| is_worthwhile && !needed_plain.contains(version));
            let Some((version, &(handle, frozen))) = version.zip(variables.get(&version)) else { continue };
            let mut frozen = frozen.lock();
            let holders = holders.remove(&version).unwrap_or_default();
            let is_whole = |tensor: &Tensor| tensor.len() == frozen.len();
            if !is_whole(weights) || !holders.iter().all(|&holder| bound.constant(holder).is_some_and(is_whole)) {
                continue;
            }
            let packed = target.compiler.weights.packed(layer, target.device.pool())?;
            let (address, memory) = (Arc::as_ptr(&packed).addr(), Box::new(Packed(packed.clone())));
            let stand_in = Tensor::on_device(DType::F32, frozen.shape(), address, memory)?.seal()?;
            for holder in holders {
                let shape = bound.shape(holder).known().unwrap_or_default();
                bound.set_fact(holder, ff_framework::Fact::constant(stand_in.clone().reshape(&shape)?));
            }
            layer.weights = stand_in.clone().reshape(layer.weights.shape())?;
            target.compiler.weights.alias(layer, &packed);
            Variable::of(handle)?.replace_by_stand_in(&frozen, &stand_in);
            *frozen = stand_in;
            ff_tensor::release_cached_memory();
        }
    }
    Ok(())
}

impl Op {
    fn layers_mut(&mut self) -> &mut [crate::ir::Linear] {
        match self {
            Op::Linear(linear) | Op::Recurrence(_, linear) | Op::TransposedConv(linear, _) => {
                std::slice::from_mut(linear)
            }
            Op::Chain(layers) => layers,
            _ => &mut [],
        }
    }
}
