//! Runs a session. This is a hot path: it takes only shared locks, and allocates little besides
//! tensors.

use std::ffi::{c_int, c_uchar};
use std::fmt;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use ff_framework::{CPU_DEVICE_NAME, wire};
use ff_graph::{NodeId, Output};
use ff_pool::fork::RwLock;
use ff_runtime::{RunRequest, Session, SessionConfig, trace};
use ff_tensor::{Result, Tensor, require, status};
use smallvec::SmallVec;

use super::TF_Session;
use super::options::run_settings;
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, boxed, fill_slots, guard, slice, slots, store};
use crate::graph::operation::TF_Operation;
use crate::graph::{TF_Graph, TF_Output};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;

/// The arguments of a run that do not depend on how its nodes are named.
pub(super) struct Call<'a> {
    run_options: *const TF_Buffer,
    values: &'a [*mut TF_Tensor],
    results: &'a mut [MaybeUninit<*mut TF_Tensor>],
    run_metadata: *mut TF_Buffer,
}

impl<'a> Call<'a> {
    /// Sets every result to null, as it must be after any failure.
    #[inline]
    pub unsafe fn new(
        run_options: *const TF_Buffer,
        (values, value_count): (*const *mut TF_Tensor, c_int),
        (results, result_count): (*mut *mut TF_Tensor, c_int),
        run_metadata: *mut TF_Buffer,
    ) -> Result<Call<'a>> {
        // SAFETY: for `'a`, `values` has `value_count` pointers and `results` has room for
        // `result_count`, and the two do not overlap.
        unsafe {
            let results = slots(results, result_count, "the array of output tensors")?;
            results.fill(MaybeUninit::new(null_mut()));
            let values = slice(values, value_count, "the array of input tensors")?;
            Ok(Call { run_options, values, results, run_metadata })
        }
    }

    #[inline]
    pub unsafe fn run(
        self,
        session: &Session,
        feeds: &[Output],
        fetches: &[Output],
        targets: &[NodeId],
    ) -> Result<()> {
        // SAFETY: the buffers and input tensors that `new` was given are still null or live.
        unsafe {
            self.make(session, |values, timeout| {
                session.run(&RunRequest { feeds, fetches, targets, timeout }, values)
            })
        }
    }

    pub unsafe fn run_stage(
        self,
        session: &Session,
        handle: &str,
        feeds: &[Output],
        fetches: &[Output],
    ) -> Result<()> {
        // SAFETY: the buffers and input tensors that `new` was given are still null or live.
        unsafe {
            self.make(session, |values, _| {
                session.continue_partial_run(handle, feeds, values, fetches)
            })
        }
    }

    /// Gives `run` the values and the timeout, and C the results.
    #[inline]
    unsafe fn make(
        self,
        session: &Session,
        run: impl FnOnce(Vec<Tensor>, Option<Duration>) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        // SAFETY: `run_options` is null or a live buffer with `length` bytes. Only this thread uses
        // `run_metadata`.
        let (settings, metadata) =
            unsafe { (run_settings(self.run_options)?, self.run_metadata.as_mut()) };
        let is_fresh = metadata.as_ref().is_none_or(|buffer| buffer.data.is_null());
        require!(is_fresh, "Passing non-empty run_metadata is invalid.")?;
        let mut values = Vec::with_capacity(self.values.len());
        for &value in self.values {
            // SAFETY: each input tensor is null or live.
            values.push(feed(session, unsafe { borrow(value, "an input tensor") }?)?);
        }
        let (results, report) = if settings.traces && metadata.is_some() {
            let (results, records) = trace::record(|| run(values, settings.timeout));
            (
                results,
                wire::encode(&trace::to_run_metadata(CPU_DEVICE_NAME, &records), "RunMetadata")?,
            )
        } else {
            (run(values, settings.timeout), Vec::new())
        };
        let mut results = results?;
        for result in &mut results {
            *result = std::mem::take(result).export()?;
        }
        metadata.map_or(Ok(()), |buffer| buffer.fill(&report))?;
        fill_slots(self.results, results.into_iter().map(|result| boxed(TF_Tensor::new(result))));
        Ok(())
    }
}

/// A resource tensor that C has filled names one of the session's resources or kept tensors.
#[inline(always)]
fn feed(session: &Session, tensor: &TF_Tensor) -> Result<Tensor> {
    let Some(encoded) = tensor.encoded_handle() else {
        return session.resolve_feed(tensor.value().clone());
    };
    require!(
        tensor.value().rank() == 0,
        "Malformed TF_RESOURCE tensor: expected a scalar, got {:?}",
        tensor.value()
    )?;
    let handle: ff_proto::ResourceHandleProto = wire::decode(encoded, "ResourceHandleProto")?;
    session.resolve_named_feed(&handle.container, &handle.name)
}

type Ids<Id> = SmallVec<[Id; 8]>;

/// Converts an array on the stack. An error says which item is wrong.
#[inline(always)]
unsafe fn convert<T: Copy, Id>(
    items: *const T,
    count: c_int,
    what: &str,
    id: impl Fn(T) -> Result<Id>,
) -> Result<Ids<Id>> {
    let mut ids = SmallVec::new();
    // SAFETY: `items` has `count` elements.
    for (position, &item) in unsafe { slice(items, count, what) }?.iter().enumerate() {
        ids.push(id(item).map_err(|error| error.context(format_args!("{what}[{position}]")))?);
    }
    Ok(ids)
}

/// The inputs, outputs and targets of a run, as the engine knows them.
#[inline(always)]
pub(super) unsafe fn resolve(
    TF_Session { graph, .. }: &TF_Session,
    (inputs, ninputs): (*const TF_Output, c_int),
    (outputs, noutputs): (*const TF_Output, c_int),
    (targets, ntargets): (*const *const TF_Operation, c_int),
) -> Result<(Ids<Output>, Ids<Output>, Ids<NodeId>)> {
    // SAFETY: each array is as long as its count, and its operations are null or live.
    unsafe {
        Ok((
            convert(inputs, ninputs, "inputs", |input| graph.output_id(input))?,
            convert(outputs, noutputs, "outputs", |output| graph.output_id(output))?,
            convert(targets, ntargets, "target_opers", |target| graph.node_id(target))?,
        ))
    }
}

fn queue_node(session: &TF_Session, name: fmt::Arguments, role: &str) -> Result<NodeId> {
    let found = session.graph.engine.read().find(&name.to_string());
    found.ok_or_else(|| {
        status!(Internal, "Unable to find the {role} node '{name}' in the TF graph.")
    })
}

fn fetch_one(session: &Session, output: Output) -> Result<Tensor> {
    let request = RunRequest { feeds: &[], fetches: &[output], targets: &[], timeout: None };
    Ok(session.run(&request, Vec::new())?.pop().unwrap_or_default())
}

/// Computes `outputs` and runs `target_opers`, with `input_values` in place of `inputs`. The caller
/// keeps its inputs, and deletes the new tensors in `output_values`, which are all null on failure.
/// `run_options` and `run_metadata` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionRun(
    session: *mut TF_Session,
    run_options: *const TF_Buffer,
    inputs: *const TF_Output,
    input_values: *const *mut TF_Tensor,
    ninputs: c_int,
    outputs: *const TF_Output,
    output_values: *mut *mut TF_Tensor,
    noutputs: c_int,
    target_opers: *const *const TF_Operation,
    ntargets: c_int,
    run_metadata: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `session`, the buffers, the operations and the input tensors are null or live. Each
    // array is as long as its count, and `output_values` overlaps no other.
    unsafe {
        guard(status, (), || {
            let call = Call::new(
                run_options,
                (input_values, ninputs),
                (output_values, noutputs),
                run_metadata,
            )?;
            let session = borrow(session, "session")?;
            let (feeds, fetches, targets) =
                resolve(session, (inputs, ninputs), (outputs, noutputs), (target_opers, ntargets))?;
            call.run(&session.engine, &feeds, &fetches, &targets)
        })
    }
}

/// Feeds `tensor` to the node `arg_tensor_enqueue_<tensor_id>`, and runs
/// `fifo_queue_enqueue_<tensor_id>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_EnqueueNamedTensor(
    session: *mut TF_Session,
    tensor_id: c_int,
    tensor: *mut TF_Tensor,
    status: *mut TF_Status,
) {
    // SAFETY: `session` and `tensor` are null or live, and `&tensor` is an array of one that
    // outlives `call`.
    unsafe {
        guard(status, (), || {
            let session = borrow(session, "session")?;
            let enqueue =
                queue_node(session, format_args!("fifo_queue_enqueue_{tensor_id}"), "enqueue")?;
            let input =
                queue_node(session, format_args!("arg_tensor_enqueue_{tensor_id}"), "placeholder")?;
            let call = Call::new(null(), (&tensor, 1), (null_mut(), 0), null_mut())?;
            call.run(&session.engine, &[Output::new(input, 0)], &[], &[enqueue])
        })
    }
}

/// Fetches the node `fifo_queue_dequeue_<tensor_id>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DequeueNamedTensor(
    session: *mut TF_Session,
    tensor_id: c_int,
    status: *mut TF_Status,
) -> *mut TF_Tensor {
    // SAFETY: `session` is null or live.
    unsafe {
        guard(status, null_mut(), || {
            let session = borrow(session, "session")?;
            let dequeue =
                queue_node(session, format_args!("fifo_queue_dequeue_{tensor_id}"), "dequeue")?;
            TF_Tensor::export(fetch_one(&session.engine, Output::new(dequeue, 0))?)
        })
    }
}

/// If `output` depends on no placeholder and no state, writes its value as a new tensor and returns
/// 1.
/// Otherwise, or if computing it fails, returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TryEvaluateConstant(
    graph: *mut TF_Graph,
    output: TF_Output,
    result: *mut *mut TF_Tensor,
    status: *mut TF_Status,
) -> c_uchar {
    // SAFETY: `graph` and `output.oper` are null or live, and `result` is null or writable.
    unsafe {
        guard(status, 0, || {
            store(result, null_mut(), "result")?;
            let graph = borrow(graph, "graph")?;
            let Some((part, output)) =
                graph.engine.read().constant_part(graph.output_id(output)?)?
            else {
                return Ok(0);
            };
            let config =
                SessionConfig { default_device: Some("CPU:0".into()), ..SessionConfig::default() };
            let session = Session::new(Arc::new(RwLock::new(part)), &config);
            let Ok(value) = fetch_one(&session, output) else { return Ok(0) };
            store(result, TF_Tensor::export(value)?, "result").map(|()| 1)
        })
    }
}
