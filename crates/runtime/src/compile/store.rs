//! The one store of packed weights, which all the plans of a session or context share, nested ones
//! too.

use std::any::Any;
use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::{Arc, Weak};

use ff_framework::Packed;
use ff_ir::{Layer, Product};
use ff_pool::fork::Mutex;
use ff_tensor::{DType, Result, Shape, Tensor};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::config::Precision;

/// So many pieces of a tensor tell which packed weights it is worth comparing with.
const SAMPLES: usize = 64;
const SAMPLE_BYTES: usize = 16;

/// Holds nothing alive: packed weights go with the last plan or variable that has them.
#[derive(Default)]
pub struct WeightStore(Mutex<HashMap<(Contents, Packing), Weak<dyn Packed>>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Contents {
    /// The version and the address of a sealed buffer, which are proof.
    Origin(u64, usize),
    /// The hash of some of the elements, which is a hint. It finds weights that each plan computes
    /// anew, such as a slice.
    Sample(u64),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Packing {
    /// CUDA's number for the card that holds them.
    gpu: Option<usize>,
    dtype: DType,
    is_narrow: bool,
    shape: Shape,
    product: Product,
    scale_bits: Option<Arc<[u32]>>,
}

impl WeightStore {
    /// The layer's weights in this device's form, and whether `pack` had to make them.
    fn get<T: Packed>(
        &self,
        layer: &Layer,
        gpu: Option<usize>,
        pack: impl FnOnce(&Tensor) -> Result<T>,
    ) -> Result<(Arc<T>, bool)> {
        let Layer { weights, product, scale, .. } = layer;
        let scale_bits =
            scale.as_ref().map(|scale| scale.iter().map(|factor| factor.to_bits()).collect());
        let packing = Packing {
            gpu,
            dtype: weights.dtype(),
            is_narrow: layer.is_narrow,
            shape: weights.shape().into(),
            product: *product,
            scale_bits,
        };
        let origin = weights.origin().map(|(version, address)| Contents::Origin(version, address));
        // Held while packing, so that two threads do not both make a copy. Runs never take it.
        let mut entries = self.0.lock();
        let find = |contents: Contents| {
            let found: Arc<dyn Any + Send + Sync> =
                entries.get(&(contents, packing.clone()))?.upgrade()?;
            found.downcast::<T>().ok()
        };
        if let Some(packed) = origin.and_then(find) {
            return Ok((packed, false));
        }
        let tensor = weights.to_tensor()?;
        let bytes = tensor.bytes()?;
        let sample = Contents::Sample(hash_of_samples(bytes));
        let equal = find(sample)
            .filter(|packed| packed.unpack().is_ok_and(|other| other.bytes() == Ok(bytes)));
        let is_new = equal.is_none();
        let packed = equal.map_or_else(|| pack(&tensor).map(Arc::new), Ok)?;
        if entries.len() + 2 > entries.capacity() {
            entries.retain(|_, packed| packed.strong_count() > 0);
        }
        // A buffer that only matched is likely to be freed with its IR, and would leave an entry
        // for each plan.
        let origin = origin.filter(|_| is_new || weights.as_variable().is_some());
        for contents in origin.into_iter().chain([sample]) {
            entries.insert((contents, packing.clone()), Arc::<T>::downgrade(&packed));
        }
        Ok((packed, is_new))
    }
}

/// Roughly the memory that a plan adds to what others hold.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// Its steps and constants, with those of its loops and branches.
    pub own: usize,
    /// The weights that it was the first to pack.
    pub weights: usize,
}

/// One compilation's way to the store.
#[derive(Clone, Copy)]
pub struct Packer<'a> {
    pub store: &'a WeightStore,
    /// The same for all that is in one store.
    pub precision: Precision,
    pub footprint: &'a Cell<Footprint>,
}

impl Packer<'_> {
    /// The layer's weights as `pack` lays them out for the CPU, or for the card of that number.
    pub fn pack<T: Packed>(
        self,
        layer: &Layer,
        gpu: Option<usize>,
        pack: impl FnOnce(&Tensor) -> Result<T>,
    ) -> Result<Arc<T>> {
        let (packed, is_new) = self.store.get(layer, gpu, pack)?;
        layer.weights.note_packed();
        self.footprint.update(|Footprint { own, weights }| Footprint {
            own: own + layer.bias.as_deref().map_or(0, size_of_val),
            weights: weights + if is_new { packed.byte_len() } else { 0 },
        });
        Ok(packed)
    }
}

fn hash_of_samples(bytes: &[u8]) -> u64 {
    let stride = bytes.len().div_ceil(SAMPLES).max(SAMPLE_BYTES);
    let samples: Vec<_> =
        bytes.chunks(stride).map(|piece| &piece[..piece.len().min(SAMPLE_BYTES)]).collect();
    FixedState::default().hash_one(samples)
}
