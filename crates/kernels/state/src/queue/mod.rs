//! Queues of tuples of tensors, which pass data between the runs of a session.

mod resource;
mod signature;
mod store;

use ff_framework::{
    BuildFn, Kernel, KernelCtx, KernelDef, NodeInfo, ResourceAddress, kernel, shapes,
};
use ff_tensor::{Bool, DType, Result, Tensor, require, try_collect};
use resource::{Amount, Queue};
use signature::Signature;
use store::Element;

use crate::resource::{REFERENCE, handle_kernel};
use crate::rows::{count_tensor, scalar_size, unstack};

const DEQUEUE: BuildFn = |node| build_dequeue(node, |_| Ok(Amount::One));
const DEQUEUE_MANY: BuildFn =
    |node| build_dequeue(node, |cx| scalar_size(cx.input(1), "n").map(Amount::Exactly));
const DEQUEUE_UP_TO: BuildFn =
    |node| build_dequeue(node, |cx| scalar_size(cx.input(1), "n").map(Amount::UpTo));
const ENQUEUE: BuildFn = |node| refuse_timeout(node).and_then(|()| kernel(enqueue));
const ENQUEUE_MANY: BuildFn = |node| refuse_timeout(node).and_then(|()| kernel(enqueue_many));

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("FIFOQueue", REFERENCE, build_queue),
    KernelDef::new("FIFOQueueV2", shapes::scalars, build_queue),
    KernelDef::new("FakeQueue", REFERENCE, |_| kernel(as_reference)),
    KernelDef::new("PaddingFIFOQueue", REFERENCE, build_queue),
    KernelDef::new("PaddingFIFOQueueV2", shapes::scalars, build_queue),
    KernelDef::new("PriorityQueue", REFERENCE, build_queue),
    KernelDef::new("PriorityQueueV2", shapes::scalars, build_queue),
    KernelDef::new("QueueClose", shapes::unknown, build_close),
    KernelDef::new("QueueCloseV2", shapes::unknown, build_close),
    KernelDef::new("QueueDequeue", shapes::unknown, DEQUEUE),
    KernelDef::new("QueueDequeueMany", shapes::unknown, DEQUEUE_MANY),
    KernelDef::new("QueueDequeueManyV2", shapes::unknown, DEQUEUE_MANY),
    KernelDef::new("QueueDequeueUpTo", shapes::unknown, DEQUEUE_UP_TO),
    KernelDef::new("QueueDequeueUpToV2", shapes::unknown, DEQUEUE_UP_TO),
    KernelDef::new("QueueDequeueV2", shapes::unknown, DEQUEUE),
    KernelDef::new("QueueEnqueue", shapes::unknown, ENQUEUE),
    KernelDef::new("QueueEnqueueMany", shapes::unknown, ENQUEUE_MANY),
    KernelDef::new("QueueEnqueueManyV2", shapes::unknown, ENQUEUE_MANY),
    KernelDef::new("QueueEnqueueV2", shapes::unknown, ENQUEUE),
    KernelDef::new("QueueIsClosed", shapes::scalars, |_| kernel(is_closed)),
    KernelDef::new("QueueIsClosedV2", shapes::scalars, |_| kernel(is_closed)),
    KernelDef::new("QueueSize", shapes::scalars, |_| kernel(size)),
    KernelDef::new("QueueSizeV2", shapes::unchanged, |_| kernel(size)),
    KernelDef::new("RandomShuffleQueue", REFERENCE, build_queue),
    KernelDef::new("RandomShuffleQueueV2", shapes::scalars, build_queue),
];

fn build_queue(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let signature = Signature::of(node)?;
    let address = ResourceAddress::of(node)?;
    let name = address.name().to_owned();
    let wanted = signature.clone();
    let shown = name.clone();
    let check = move |queue: &Queue| {
        let existing = &queue.signature;
        require!(
            existing.serves(&wanted),
            "Shared queue '{shown}' is a {existing}, but a {wanted} was requested"
        )
    };
    handle_kernel(address, move || Queue::new(&name, signature.clone()), check)
}

pub fn refuse_timeout(node: &NodeInfo) -> Result<()> {
    let timeout: i64 = node.attrs.get("timeout_ms")?;
    require!(
        timeout == -1,
        "Timeout not supported yet: timeout_ms is {timeout}. Give the run a timeout instead"
    )
}

fn queue<'a>(cx: &'a KernelCtx) -> Result<&'a Queue> {
    Queue::of(cx.input(0))
}

/// At run time a reference is a resource handle too.
fn as_reference(cx: &mut KernelCtx) -> Result<()> {
    let handle = cx.take_input(0);
    cx.set_output(0, handle)
}

/// Sealed, because C may write to a tensor that it fed once the run is over.
fn take_components(cx: &mut KernelCtx) -> Result<Element> {
    let dtypes: Vec<_> = cx.inputs()[1..].iter().map(Tensor::dtype).collect();
    queue(cx)?.signature.expect_types(&dtypes)?;
    (1..=dtypes.len()).map(|input| cx.take_input(input).seal()).collect()
}

fn enqueue(cx: &mut KernelCtx) -> Result<()> {
    let element = take_components(cx)?;
    queue(cx)?.signature.expect_shapes(element.iter().map(Tensor::shape))?;
    queue(cx)?.enqueue(vec![element], cx.env.cancellation)
}

fn enqueue_many(cx: &mut KernelCtx) -> Result<()> {
    let batches = take_components(cx)?;
    let mut columns = batches.iter().map(unstack).collect::<Result<Vec<_>>>()?;
    let count = columns[0].len();
    for (index, rows) in columns.iter().map(ExactSizeIterator::len).enumerate() {
        require!(
            rows == count,
            "Shape mismatch in tuple component {index}: it has {rows} rows, and the first {count}"
        )?;
    }
    queue(cx)?.signature.expect_shapes(batches.iter().map(|batch| &batch.shape()[1..]))?;
    let elements =
        try_collect((0..count).map(|_| columns.iter_mut().filter_map(Iterator::next).collect()))?;
    queue(cx)?.enqueue(elements, cx.env.cancellation)
}

fn build_dequeue(
    node: &NodeInfo,
    amount: fn(&KernelCtx) -> Result<Amount>,
) -> Result<Box<dyn Kernel>> {
    refuse_timeout(node)?;
    let dtypes: Vec<DType> = node.attrs.get("component_types")?;
    kernel(move |cx| {
        queue(cx)?.signature.expect_types(&dtypes)?;
        cx.set_outputs(queue(cx)?.dequeue(amount(cx)?, cx.env)?)
    })
}

fn build_close(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    if node.attrs.get("cancel_pending_enqueues")? {
        kernel(|cx| queue(cx).map(Queue::close_now))
    } else {
        kernel(|cx| queue(cx)?.close(cx.env.cancellation))
    }
}

fn is_closed(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, Tensor::scalar(Bool::from(queue(cx)?.is_closed()))?)
}

fn size(cx: &mut KernelCtx) -> Result<()> {
    cx.set_output(0, count_tensor(queue(cx)?.len())?)
}
