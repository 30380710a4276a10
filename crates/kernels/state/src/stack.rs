//! Stacks, in which the loops of TensorFlow 1 keep values for their gradients. Each run makes its
//! own.

use std::sync::atomic::{AtomicU64, Ordering};

use ff_framework::{
    BuildFn, Kernel, KernelCtx, KernelDef, NodeInfo, ResourceHandle, ShapeFn, kernel, shapes,
};
use ff_tensor::{DType, Result, Tensor, invalid, require};
use parking_lot::Mutex;

use crate::resource::{RECORDED_AS_PAIR, REFERENCE};
use crate::rows::scalar_int;

const PUSHED: ShapeFn = |c| c.set_output(0, c.input(1).clone());
const PUSH: BuildFn = |_| kernel(push);
const CLOSE: BuildFn = |_| kernel(|cx| stack(cx).map(|stack| *stack.items.lock() = None));

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Stack", REFERENCE, build_stack),
    KernelDef::new("StackClose", shapes::unknown, CLOSE),
    KernelDef::new("StackCloseV2", shapes::unknown, CLOSE),
    KernelDef::new("StackPop", shapes::unknown, build_pop),
    KernelDef::new("StackPopV2", shapes::unknown, build_pop),
    KernelDef::new("StackPush", PUSHED, PUSH),
    KernelDef::new("StackPushV2", PUSHED, PUSH),
    KernelDef::new("StackV2", RECORDED_AS_PAIR, build_stack),
];

struct Stack {
    dtype: DType,
    capacity: usize,
    /// `None` once the stack is closed.
    items: Mutex<Option<Vec<Tensor>>>,
}

impl Stack {
    fn with_items<R>(
        &self,
        dtype: DType,
        action: impl FnOnce(&mut Vec<Tensor>) -> Result<R>,
    ) -> Result<R> {
        require!(dtype == self.dtype, "Must have type {} but got {dtype}", self.dtype)?;
        action(
            self.items
                .lock()
                .as_mut()
                .ok_or_else(|| invalid!("the stack has already been closed."))?,
        )
    }
}

fn stack<'a>(cx: &'a KernelCtx) -> Result<&'a Stack> {
    ResourceHandle::of(cx.input(0))?.get()
}

fn build_stack(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let dtype = node.attrs.get("elem_type")?;
    // The first version's handle can be fetched, and then tells the stack from others by its name.
    let prefix = match node.attrs.get("stack_name")? {
        _ if !node.op.outputs[0].is_ref => None,
        "" => Some(node.name.to_owned()),
        given => Some(given.to_owned()),
    };
    kernel(move |cx| {
        let limit = cx.inputs().first().map_or(Ok(-1), |limit| scalar_int(limit, "max_size"))?;
        let stack = Stack {
            dtype,
            capacity: limit.try_into().unwrap_or(usize::MAX),
            items: Some(vec![]).into(),
        };
        let resources = cx.env.device.resources();
        let Some(prefix) = &prefix else { return cx.set_output(0, resources.anonymous(stack)?) };
        let name = format!("{prefix}_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        cx.set_output(0, resources.unlisted("_stacks", &name, stack)?)
    })
}

fn push(cx: &mut KernelCtx) -> Result<()> {
    let item = cx.take_input(1);
    let stack = stack(cx)?;
    stack.with_items(item.dtype(), |items| {
        require!(
            items.len() < stack.capacity,
            "the stack overflowed its max_size ({})",
            stack.capacity
        )?;
        items.try_reserve(1)?;
        items.push(item.clone());
        Ok(())
    })?;
    cx.set_output(0, item)
}

fn build_pop(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("elem_type")?;
    kernel(move |cx| {
        let empty = || invalid!("the stack is empty when calling Pop().");
        cx.set_output(0, stack(cx)?.with_items(dtype, |items| items.pop().ok_or_else(empty))?)
    })
}
