//! Built kernels by call, within a bound.

use std::sync::Arc;

use ff_framework::AttrValue;
use foldhash::HashMap;

use super::Call;
use super::dispatch::Dispatch;

pub const MAX_KERNELS: usize = 4096;
/// A stateless op with a larger tensor among its attributes is rebuilt each time, so that the cache does not keep it.
const MAX_ATTR_BYTES: usize = 4096;

#[derive(Default)]
pub struct KernelCache(HashMap<Call, Arc<Dispatch>>);

/// Entries that have left a cache. Dropping a kernel may call back into C, so it happens after locks are released.
pub type Evicted = Vec<(Call, Arc<Dispatch>)>;

impl KernelCache {
    #[inline]
    pub fn get(&self, call: &Call) -> Option<Arc<Dispatch>> {
        self.0.get(call).cloned()
    }

    /// Keeps an entry that is there already. When full, it drops the kernels that have no state to lose, and the others
    /// only if they fill most of it.
    #[must_use]
    pub fn insert(&mut self, call: &Call, dispatch: Arc<Dispatch>) -> (Arc<Dispatch>, Evicted) {
        let is_large =
            |value: &AttrValue| matches!(value, AttrValue::Tensor(tensor) if tensor.byte_len() > MAX_ATTR_BYTES);
        if !dispatch.is_stateful() && call.attrs.iter().flat_map(|(_, value)| value.items()).any(is_large) {
            return (dispatch, Evicted::new());
        }
        let mut evicted = Evicted::new();
        if self.0.len() >= MAX_KERNELS {
            let stateful = self.0.values().filter(|dispatch| dispatch.is_stateful()).count();
            evicted = self.evict(&|dispatch| !dispatch.is_stateful() || stateful > MAX_KERNELS / 4 * 3);
        }
        (self.0.entry(call.clone()).or_insert(dispatch).clone(), evicted)
    }

    #[must_use]
    pub fn evict(&mut self, is_unwanted: &dyn Fn(&Dispatch) -> bool) -> Evicted {
        self.0.extract_if(|_, dispatch| is_unwanted(dispatch)).collect()
    }
}
