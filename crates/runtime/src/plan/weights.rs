//! Shares packed weights between the plans that use them.

use std::sync::{Arc, Weak};

use ff_kernels_nn::fused::{self, PackedWeights};
use ff_simd::ThreadPool;
use ff_tensor::{Result, Shape};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::ir::Linear;

/// Holds nothing alive: packed weights go with the last plan that has them.
#[derive(Default)]
pub struct WeightCache(Mutex<HashMap<Key, Weak<PackedWeights>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// Constants are sealed, so these three name their contents.
    version: Option<u64>,
    address: usize,
    shape: Shape,
    kind: fused::Linear,
    scale_bits: Option<Vec<u32>>,
}

impl WeightCache {
    pub fn packed(&self, linear: &Linear, pool: &ThreadPool) -> Result<Arc<PackedWeights>> {
        let Linear { kind, weights, scale, .. } = linear;
        let key = Key {
            version: weights.version(),
            address: weights.as_ptr().addr(),
            shape: weights.shape().into(),
            kind: *kind,
            scale_bits: scale.as_ref().map(|scale| scale.iter().map(|factor| factor.to_bits()).collect()),
        };
        let mut entries = self.0.lock();
        if let Some(packed) = entries.get(&key).and_then(Weak::upgrade) {
            return Ok(packed);
        }
        let packed = Arc::new(PackedWeights::new(kind, weights, scale.as_deref(), pool)?);
        if entries.len() == entries.capacity() {
            entries.retain(|_, packed| packed.strong_count() > 0);
        }
        entries.insert(key, Arc::downgrade(&packed));
        Ok(packed)
    }
}
