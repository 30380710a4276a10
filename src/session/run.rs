//! Runs a session. This is a hot path: it takes no lock on the graph, and allocates only for tensors.

use std::ffi::{c_char, c_int, c_uchar};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ff_graph::{NodeId, Output};
use ff_runtime::{RunRequest, Session, SessionConfig};
use ff_tensor::{Result, Status, Tensor, require, status};
use parking_lot::RwLock;
use smallvec::SmallVec;

use super::TF_Session;
use super::options::timeout;
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, boxed, guard, slice, slice_mut, store};
use crate::graph::operation::TF_Operation;
use crate::graph::{TF_Graph, TF_Output};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;

/// The arguments of a run that do not depend on how its nodes are named.
pub(super) struct Call<'a> {
    run_options: *const TF_Buffer,
    values: &'a [*mut TF_Tensor],
    results: &'a mut [*mut TF_Tensor],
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
        // SAFETY: the caller's contract.
        unsafe {
            let results = slice_mut(results, result_count, "the array of output tensors")?;
            results.fill(null_mut());
            let values = slice(values, value_count, "the array of input tensors")?;
            Ok(Call { run_options, values, results, run_metadata })
        }
    }

    #[inline]
    pub unsafe fn run(self, session: &Session, feeds: &[Output], fetches: &[Output], targets: &[NodeId]) -> Result<()> {
        // SAFETY: the caller's contract.
        let (timeout, metadata) = unsafe { (timeout(self.run_options)?, self.run_metadata.as_mut()) };
        let is_fresh = metadata.as_ref().is_none_or(|buffer| buffer.data.is_null());
        require!(is_fresh, "Passing non-empty run_metadata is invalid.")?;
        let mut values = Vec::with_capacity(self.values.len());
        for &value in self.values {
            // SAFETY: the caller's contract.
            values.push(unsafe { borrow(value, "an input tensor") }?.0.clone());
        }
        let mut results = session.run(&RunRequest { feeds, fetches, targets, timeout }, values)?;
        for result in &mut results {
            *result = std::mem::take(result).export()?;
        }
        metadata.map_or(Ok(()), |buffer| buffer.fill(&[]))?;
        self.results.iter_mut().zip(results).for_each(|(slot, result)| *slot = boxed(TF_Tensor(result)));
        Ok(())
    }
}

/// Converts an array on the stack. An error says which item is wrong.
#[inline]
unsafe fn resolve<T: Copy, Id>(
    items: *const T,
    count: c_int,
    what: &str,
    id: impl Fn(T) -> Result<Id>,
) -> Result<SmallVec<[Id; 8]>> {
    let mut ids = SmallVec::new();
    // SAFETY: the caller's contract.
    for (position, &item) in unsafe { slice(items, count, what) }?.iter().enumerate() {
        ids.push(id(item).map_err(|error| error.context(format_args!("{what}[{position}]")))?);
    }
    Ok(ids)
}

pub(super) fn no_partial_runs(function: &str) -> Status {
    status!(Unimplemented, "{function}: ferroflow has no partial runs")
}

fn queue_node(session: &TF_Session, name: fmt::Arguments, role: &str) -> Result<NodeId> {
    let found = session.graph.engine.read().find(&name.to_string());
    found.ok_or_else(|| status!(Internal, "Unable to find the {role} node '{name}' in the TF graph."))
}

fn fetch_one(session: &Session, output: Output) -> Result<Tensor> {
    let request = RunRequest { feeds: &[], fetches: &[output], targets: &[], timeout: None };
    Ok(session.run(&request, Vec::new())?.pop().unwrap_or_default())
}

/// Computes `outputs` and runs `target_opers`, with `input_values` in place of `inputs`. The caller keeps its inputs, and
/// deletes the new tensors in `output_values`, which are all null on failure. `run_options` and `run_metadata` may be null.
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
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, (), || {
            let call = Call::new(run_options, (input_values, ninputs), (output_values, noutputs), run_metadata)?;
            let TF_Session { engine, graph } = borrow(session, "session")?;
            let feeds = resolve(inputs, ninputs, "inputs", |input| graph.output_id(input))?;
            let fetches = resolve(outputs, noutputs, "outputs", |output| graph.output_id(output))?;
            let targets = resolve(target_opers, ntargets, "target_opers", |target| graph.node_id(target))?;
            call.run(engine, &feeds, &fetches, &targets)
        })
    }
}

/// Gives `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionPRunSetup(
    _session: *mut TF_Session,
    _inputs: *const TF_Output,
    _ninputs: c_int,
    _outputs: *const TF_Output,
    _noutputs: c_int,
    _target_opers: *const *const TF_Operation,
    _ntargets: c_int,
    handle: *mut *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: the caller's contract.
    unsafe { guard(status, (), || store(handle, null(), "handle").and(Err(no_partial_runs("TF_SessionPRunSetup")))) }
}

/// Gives `TF_UNIMPLEMENTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionPRun(
    _session: *mut TF_Session,
    _handle: *const c_char,
    _inputs: *const TF_Output,
    input_values: *const *mut TF_Tensor,
    ninputs: c_int,
    _outputs: *const TF_Output,
    output_values: *mut *mut TF_Tensor,
    noutputs: c_int,
    _target_opers: *const *const TF_Operation,
    _ntargets: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, (), || {
            Call::new(null(), (input_values, ninputs), (output_values, noutputs), null_mut())?;
            Err(no_partial_runs("TF_SessionPRun"))
        })
    }
}

/// Has nothing to release, since the only handle that a setup gives is null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeletePRunHandle(_handle: *const c_char) {}

/// Feeds `tensor` to the node `arg_tensor_enqueue_<tensor_id>`, and runs `fifo_queue_enqueue_<tensor_id>`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_EnqueueNamedTensor(
    session: *mut TF_Session,
    tensor_id: c_int,
    tensor: *mut TF_Tensor,
    status: *mut TF_Status,
) {
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, (), || {
            let session = borrow(session, "session")?;
            let enqueue = queue_node(session, format_args!("fifo_queue_enqueue_{tensor_id}"), "enqueue")?;
            let input = queue_node(session, format_args!("arg_tensor_enqueue_{tensor_id}"), "placeholder")?;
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
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, null_mut(), || {
            let session = borrow(session, "session")?;
            let dequeue = queue_node(session, format_args!("fifo_queue_dequeue_{tensor_id}"), "dequeue")?;
            TF_Tensor::export(fetch_one(&session.engine, Output::new(dequeue, 0))?)
        })
    }
}

/// If `output` depends on no placeholder and no state, writes its value as a new tensor and returns 1. Otherwise, or if
/// computing it fails, returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TryEvaluateConstant(
    graph: *mut TF_Graph,
    output: TF_Output,
    result: *mut *mut TF_Tensor,
    status: *mut TF_Status,
) -> c_uchar {
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, 0, || {
            store(result, null_mut(), "result")?;
            let graph = borrow(graph, "graph")?;
            let Some((part, output)) = graph.engine.read().constant_part(graph.output_id(output)?)? else {
                return Ok(0);
            };
            let session = Session::new(Arc::new(RwLock::new(part)), &SessionConfig::default());
            let Ok(value) = fetch_one(&session, output) else { return Ok(0) };
            store(result, TF_Tensor::export(value)?, "result").map(|()| 1)
        })
    }
}
