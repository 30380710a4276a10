//! Barriers, which assemble tuples under keys, one component at a time, and hand out those that are
//! complete.

use std::collections::BTreeMap;

use ff_framework::{
    Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, ResourceHandle, ShapeCtx, kernel,
    shapes,
};
use ff_kernels_common::Monitor;
use ff_kernels_common::dims::with_rows;
use ff_pool::ThreadPool;
use ff_tensor::{
    DType, Dims, PartialShape, Result, Shape, TString, Tensor, invalid, require, status,
    try_collect,
};
use foldhash::{HashMap, HashSet};

use crate::queue::refuse_timeout;
use crate::resource::{REFERENCE, handle_kernel};
use crate::rows::{self, count_tensor, scalar_size};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("Barrier", REFERENCE, build_barrier),
    KernelDef::new("BarrierClose", shapes::unknown, build_close),
    KernelDef::new("BarrierIncompleteSize", shapes::scalars, |_| {
        kernel(|cx| size(cx, |state| state.incomplete.len()))
    }),
    KernelDef::new("BarrierInsertMany", insert_shape, build_insert),
    KernelDef::new("BarrierReadySize", shapes::scalars, |_| {
        kernel(|cx| size(cx, |state| state.ready.len()))
    }),
    KernelDef::new("BarrierTakeMany", shapes::unknown, build_take),
];

struct Barrier {
    name: String,
    components: Vec<(DType, Shape)>,
    state: Monitor<State>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Closing {
    #[default]
    Open,
    /// Only the keys that are there already may be completed.
    NoNewKeys,
    Cancelled,
}

/// The number of the insertion that brought a key, and then the number of the key.
type Seniority = (i64, u64);

#[derive(Default)]
struct State {
    incomplete: HashMap<Vec<u8>, (Seniority, Vec<Option<Tensor>>)>,
    ready: BTreeMap<Seniority, (Vec<u8>, Vec<Tensor>)>,
    next: Seniority,
    closing: Closing,
}

fn barrier<'a>(cx: &'a KernelCtx) -> Result<&'a Barrier> {
    ResourceHandle::of(cx.input(0))?.get()
}

fn build_barrier(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtypes: Vec<DType> = node.attrs.get("component_types")?;
    let shapes: Vec<PartialShape> = node.attrs.get("shapes")?;
    // Python leaves the ranks unknown if it is given no shapes, and TensorFlow reads that as scalars.
    let or_scalar =
        |shape: &PartialShape| shape.rank().map_or(Some(Shape::new()), |_| shape.known());
    let shapes = shapes.iter().map(or_scalar).collect::<Option<Vec<_>>>();
    let shapes = shapes.filter(|shapes| shapes.len() == dtypes.len());
    let shapes = shapes.ok_or_else(|| invalid!("All of the component shapes must be specified"))?;
    let capacity: i64 = node.attrs.get("capacity")?;
    require!(capacity == -1, "Barrier only accepts capacity=-1, but got {capacity}")?;
    let name = node.name.to_owned();
    let components: Vec<_> = dtypes.into_iter().zip(shapes).collect();
    let wanted = components.clone();
    let new = move || Barrier {
        name: name.clone(),
        components: components.clone(),
        state: Monitor::default(),
    };
    handle_kernel(ResourceAddress::of(node)?, new, move |existing: &Barrier| {
        require!(
            existing.components == wanted,
            "Shared barrier '{}' has other components",
            existing.name
        )
    })
}

fn size(cx: &mut KernelCtx, count: fn(&State) -> usize) -> Result<()> {
    cx.set_output(0, count_tensor(barrier(cx)?.state.read(count))?)
}

fn build_close(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let closing = if node.attrs.get("cancel_pending_enqueues")? {
        Closing::Cancelled
    } else {
        Closing::NoNewKeys
    };
    kernel(move |cx| {
        let Barrier { name, state, .. } = barrier(cx)?;
        state.change(|state| {
            if state.closing >= closing {
                return Err(status!(Cancelled, "Barrier '{name}' is already closed."));
            }
            state.closing = closing;
            state.incomplete.retain(|_, _| closing != Closing::Cancelled);
            Ok(())
        })
    })
}

fn insert_shape(c: &mut ShapeCtx) -> Result<()> {
    let [count] = c.input(1).expect_rank()?;
    ff_tensor::merge_dims(count, c.input(2).with_rank_at_least(1)?.dim(0)).map(drop)
}

fn build_insert(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let component: usize = node.attrs.get("component_index")?;
    kernel(move |cx| {
        let values = cx.take_input(2).seal()?;
        let barrier = barrier(cx)?;
        let keys = cx.input(1).data::<TString>()?;
        let count = barrier.components.len();
        require!(
            component < count,
            "The component ID is out of range: {component}, of {count} components"
        )?;
        let (dtype, shape) = &barrier.components[component];
        let wanted = with_rows(keys.len(), shape);
        let fits = values.dtype() == *dtype && (keys.is_empty() || values.shape() == &wanted[..]);
        require!(
            fits,
            "component {component} must be {dtype}{}, but is {values:?}",
            Dims(&wanted)
        )?;
        require!(
            keys.is_empty() || !values.is_empty(),
            "Tensors with no elements are not supported by a barrier"
        )?;
        let values = try_collect(rows::unstack(&values)?)?;
        barrier.state.change(|state| {
            barrier.check_keys(state, keys, component)?;
            state.insert(keys.iter().zip(values), component, count);
            Ok(())
        })
    })
}

impl Barrier {
    fn check_keys(&self, state: &State, keys: &[TString], component: usize) -> Result<()> {
        let name = &self.name;
        let mut seen = HashSet::default();
        if state.closing == Closing::Cancelled {
            return Err(status!(
                Cancelled,
                "Barrier {name} is closed. Pending enqueues are cancelled."
            ));
        }
        for key in keys.iter().map(TString::as_bytes) {
            let entry = state.incomplete.get(key);
            let shown = key.escape_ascii();
            if entry.is_none() && state.closing != Closing::Open {
                return Err(status!(
                    Cancelled,
                    "Barrier {name} is closed, but attempted to insert a brand new key: {shown}"
                ));
            }
            // A key that its first value completes is new again.
            let completes = entry.map_or(0, |(_, values)| values.iter().flatten().count()) + 1
                == self.components.len();
            let is_free = (seen.insert(key) || completes && state.closing == Closing::Open)
                && entry.is_none_or(|(_, values)| values[component].is_none());
            require!(
                is_free,
                "Key {shown} already has a value for component {component} in barrier {name}"
            )?;
        }
        Ok(())
    }

    /// The indices, keys and components of the `count` oldest tuples, which it removes.
    fn take(&self, state: &mut State, count: usize, pool: &ThreadPool) -> Result<Vec<Tensor>> {
        let oldest = || state.ready.iter().take(count);
        let indices = try_collect(oldest().map(|(&(insertion, _), _)| Ok(i64::MIN + insertion)))?;
        let keys = try_collect(oldest().map(|(_, (key, _))| TString::new(key)))?;
        let mut batch = vec![Tensor::vector(&indices)?, Tensor::vector(&keys)?];
        for (component, (dtype, shape)) in self.components.iter().enumerate() {
            let items =
                try_collect(oldest().map(|(_, (_, values))| Ok(values[component].clone())))?;
            batch.push(rows::stack(*dtype, shape, &items, pool)?);
        }
        (0..count).for_each(|_| drop(state.ready.pop_first()));
        Ok(batch)
    }
}

impl State {
    fn insert<'a>(
        &mut self,
        pairs: impl Iterator<Item = (&'a TString, Tensor)>,
        component: usize,
        count: usize,
    ) {
        let keys_before = self.next.1;
        for (key, value) in pairs {
            let (seniority, mut values) =
                self.incomplete.remove(key.as_bytes()).unwrap_or_else(|| {
                    self.next.1 += 1;
                    (self.next, vec![None; count])
                });
            values[component] = Some(value);
            if values.iter().all(Option::is_some) {
                self.ready
                    .insert(seniority, (key.to_vec(), values.into_iter().flatten().collect()));
            } else {
                self.incomplete.insert(key.to_vec(), (seniority, values));
            }
        }
        self.next.0 += i64::from(self.next.1 > keys_before);
    }
}

fn build_take(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    refuse_timeout(node)?;
    let dtypes: Vec<DType> = node.attrs.get("component_types")?;
    let allows_fewer: bool = node.attrs.get("allow_small_batch")?;
    kernel(move |cx| {
        let barrier = barrier(cx)?;
        let wanted = scalar_size(cx.input(1), "num_elements")?;
        let name = &barrier.name;
        let fits = barrier.components.iter().map(|(dtype, _)| dtype).eq(&dtypes);
        require!(fits, "Barrier '{name}' does not hold the types {}", Dims(&dtypes))?;
        // Only an op that was waiting when the barrier closed goes on waiting for a full batch.
        let came_after_closing = barrier.state.read(|state| state.closing != Closing::Open);
        let batch = barrier.state.wait(cx.env.cancellation, |state| {
            let mut count = wanted;
            let ready = state.ready.len();
            if state.closing != Closing::Open {
                let settles = allows_fewer && (came_after_closing || state.incomplete.is_empty());
                let total = if settles { ready } else { ready + state.incomplete.len() };
                if total < if allows_fewer { 1 } else { wanted.max(1) } {
                    return Err(status!(
                        OutOfRange,
                        "Barrier '{name}' is closed and has insufficient elements (requested \
                         {wanted}, total size {total})"
                    ));
                }
                count = if settles { wanted.min(ready) } else { wanted };
            }
            (count <= ready).then(|| barrier.take(state, count, cx.pool())).transpose()
        })?;
        cx.set_outputs(batch)
    })
}
