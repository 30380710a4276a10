//! Lists that a loop only writes, as a recurrent layer does its outputs. Items belong on the host,
//! but copying each there would make every iteration wait, so they go together when the loop ends.

use std::mem::take;
use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx, RunEnv, kernel};
use ff_tensor::{Object, Result, Tensor, status};
use parking_lot::Mutex;

use super::on_host;
use crate::device::Tenant;

/// A longer loop copies its items in parts.
const MAX_PENDING_ITEMS: usize = 1024;
const MAX_PENDING_BYTES: usize = 16 << 20;

/// Stands for a list within the loop.
type Filling = Mutex<List>;

#[derive(Default)]
struct List {
    list: Tensor,
    /// The indices and items that are still on the card, in the order in which they were set.
    pending: Vec<(Tensor, Tensor)>,
    pending_bytes: usize,
    /// The CPU's `TensorListSetItem`, which reads no element of the item.
    setter: Option<Arc<dyn Kernel>>,
}

impl List {
    fn set(
        &mut self,
        setter: &dyn Kernel,
        env: &RunEnv,
        index: Tensor,
        item: Tensor,
    ) -> Result<()> {
        let mut outputs = [None];
        let mut inputs = [take(&mut self.list), index, item];
        setter.compute(&mut KernelCtx::new(env, &mut inputs, &mut outputs))?;
        self.list = outputs[0].take().ok_or_else(|| status!(Internal, "a list was lost"))?;
        Ok(())
    }

    /// Replaces the pending items with parts of one copy on the host.
    fn download(&mut self, tenant: &Tenant, env: &RunEnv) -> Result<()> {
        let pending = take(&mut self.pending);
        self.pending_bytes = 0;
        let Some((setter, (_, first))) = self.setter.clone().zip(pending.first()) else {
            return Ok(());
        };
        let parts = |whole: &Tensor| {
            let mut end = 0;
            let part = |(_, item): &(Tensor, Tensor)| {
                end += item.len();
                whole.view(end - item.len()..end, item.shape())
            };
            pending.iter().map(part).collect::<Result<Vec<_>>>()
        };
        let stream = tenant.stream()?;
        let all =
            stream.alloc(first.dtype(), &[pending.iter().map(|(_, item)| item.len()).sum()])?;
        for (part, (_, item)) in parts(&all)?.iter().zip(&pending) {
            stream.overwrite(part, item)?;
        }
        let copies = parts(&all.to_host()?)?;
        drop(stream);
        let mut settings = pending.into_iter().zip(copies);
        settings.try_for_each(|((index, _), copy)| self.set(&*setter, env, index, copy))
    }
}

fn filling(handle: &Tensor) -> Option<&Filling> {
    handle.item::<Object>().ok().filter(|object| object.is::<Filling>())?.get().ok()
}

pub fn set_item(twin: Box<dyn Kernel>, tenant: &Arc<Tenant>) -> Result<Box<dyn Kernel>> {
    let (twin, tenant) = (Arc::<dyn Kernel>::from(twin), tenant.clone());
    kernel(move |cx| {
        let handle = cx.input(0).clone();
        let Some(list) = filling(&handle) else {
            drop(handle);
            return on_host(&*twin, 0, cx);
        };
        let mut list = list.lock();
        let index = cx.input(1).to_host()?;
        let item = tenant.within_reach(&cx.inputs()[2..])?.remove(0);
        let is_pending = item.is_on_device() && item.byte_len() < MAX_PENDING_BYTES;
        let is_full = list.pending.len() >= MAX_PENDING_ITEMS
            || list.pending_bytes + item.byte_len() > MAX_PENDING_BYTES;
        if is_full || !is_pending {
            list.download(&tenant, cx.env)?;
        }
        let item = if is_pending { item } else { item.to_host()? };
        list.set(&*twin, cx.env, index.clone(), item.clone())?;
        if is_pending {
            list.pending_bytes += item.byte_len();
            list.pending.push((index, item));
            list.setter.get_or_insert_with(|| twin.clone());
        }
        cx.set_output(0, handle.clone())
    })
}

/// The loop `inner`, whose variables at `positions` are lists that only `TensorListSetItem` takes.
pub fn filling_loop(
    inner: Box<dyn Kernel>,
    positions: Vec<usize>,
    tenant: &Arc<Tenant>,
) -> Result<Box<dyn Kernel>> {
    let tenant = tenant.clone();
    kernel(move |cx| {
        for &position in &positions {
            let list = List { list: cx.take_input(position), ..List::default() };
            cx.inputs_mut()[position] = Tensor::scalar(Object::new(Filling::new(list)))?;
        }
        let env = cx.env;
        let mut outputs = vec![None; cx.output_count()];
        inner.compute(&mut KernelCtx::new(env, cx.inputs_mut(), &mut outputs))?;
        for (position, output) in outputs.into_iter().enumerate() {
            let Some(output) = output else { continue };
            let Some(list) = filling(&output) else {
                cx.set_output(position, output)?;
                continue;
            };
            let mut list = list.lock();
            list.download(&tenant, env)?;
            cx.set_output(position, take(&mut list.list))?;
        }
        Ok(())
    })
}
