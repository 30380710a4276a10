//! The way for an op on a few numbers, which takes no lock and shares no input.
//!
//! Each thread remembers the kernels that have computed so in the context that it last used. They
//! have no state and hold no device, so they may outlive it.

use std::cell::RefCell;
use std::sync::Arc;

use ff_framework::{Kernel, Location};
use ff_pool::FlushDenormals;
use ff_tensor::{DType, Tensor};
use foldhash::HashMap;

use super::dispatch::Dispatch;
use super::{Call, Handle, Op};

/// Larger inputs are worth overwriting in place.
const MAX_LEN: usize = 256;
const MAX_KERNELS: usize = 256;

/// A context, and how often it has dropped kernels.
pub type Epoch = [u64; 2];

struct Shortcut {
    kernel: Arc<dyn Kernel>,
    inputs: Vec<DType>,
    location: Location,
}

thread_local!(static KNOWN: RefCell<(Epoch, HashMap<Call, Shortcut>)> = RefCell::default());

/// Calls `compute` with the op's one or two inputs, if they are small and ready.
#[inline(always)]
fn with_inputs<R>(op: &Op, compute: impl FnOnce(&[&Tensor]) -> Option<R>) -> Option<R> {
    let small = |index: usize| op.inputs[index].ready().filter(|tensor| tensor.len() <= MAX_LEN);
    let count = op.inputs.len();
    (1..=2).contains(&count).then(|| compute(&[small(0)?, small(count - 1)?][..count]))?
}

impl Shortcut {
    #[inline(always)]
    fn run(&self, op: &Op, inputs: &[&Tensor]) -> Option<Arc<Handle>> {
        let suits = |(input, &dtype): (&Arc<Handle>, &DType)| {
            input.dtype() == dtype && input.location() == self.location
        };
        if op.inputs.len() != self.inputs.len() || !op.inputs.iter().zip(&self.inputs).all(suits) {
            return None;
        }
        let _mode = FlushDenormals::new();
        Some(Handle::new(self.kernel.compute_small(inputs)?, self.location))
    }
}

/// The op's result, if this thread knows a way to it.
#[inline]
pub fn run(epoch: Epoch, op: &Op) -> Option<Arc<Handle>> {
    with_inputs(op, |inputs| {
        let run = |known: &RefCell<(Epoch, HashMap<Call, Shortcut>)>| {
            let (own, shortcuts) = &*known.borrow();
            shortcuts.get(&op.call).filter(|_| *own == epoch)?.run(op, inputs)
        };
        KNOWN.try_with(run).ok()?
    })
}

/// The op's result, if its kernel takes the shortcut, which is then remembered. The thread's
/// executor is synchronous.
pub fn learn(epoch: Epoch, op: &Op, dispatch: &Dispatch) -> Option<Arc<Handle>> {
    let output = with_inputs(op, |inputs| {
        let _mode = FlushDenormals::new();
        dispatch.kernel.compute_small(inputs)
    })?;
    let Dispatch { kernel, inputs, location, .. } = dispatch.clone();
    _ = KNOWN.try_with(|known| {
        let (own, shortcuts) = &mut *known.borrow_mut();
        if std::mem::replace(own, epoch) != epoch || shortcuts.len() >= MAX_KERNELS {
            shortcuts.clear();
        }
        shortcuts.insert(op.call.clone(), Shortcut { kernel, inputs, location });
    });
    Some(Handle::new(output, location))
}

/// For when this thread's executor changes.
pub fn forget() {
    _ = KNOWN.try_with(|known| known.borrow_mut().1.clear());
}
