//! Builds a loop from a graph for its condition and one for its body.

use std::ffi::{c_char, c_int};
use std::ptr::{null, null_mut, slice_from_raw_parts_mut};
use std::sync::Arc;

use ff_graph::{LoopPart, Output};
use ff_tensor::{Result, invalid, require};

use super::{TF_DeleteGraph, TF_Graph, TF_Output};
use crate::ffi::{borrow, c_str, fill_slots, guard, slice, slots};
use crate::status::TF_Status;

/// A loop that is being built. The caller adds operations to the two graphs, and sets
/// `cond_output`, each of `body_outputs` and `name`; it changes no other field.
#[repr(C)]
pub struct TF_WhileParams {
    /// The number of loop variables, and the length of each array.
    pub ninputs: c_int,
    pub cond_graph: *mut TF_Graph,
    pub cond_inputs: *const TF_Output,
    /// A scalar bool: whether to run the body again.
    pub cond_output: TF_Output,
    pub body_graph: *mut TF_Graph,
    pub body_inputs: *const TF_Output,
    pub body_outputs: *mut TF_Output,
    /// The scope of the loop's operations.
    pub name: *const c_char,
}

/// Where the loop will go. The graph of its condition holds this.
pub(super) struct Destination {
    graph: Arc<TF_Graph>,
    inputs: Vec<Output>,
}

fn leak(outputs: Vec<TF_Output>) -> *mut TF_Output {
    Box::into_raw(outputs.into_boxed_slice()).cast()
}

/// A graph with a placeholder for each loop variable, and the placeholders.
fn new_part(prefix: &str, to: &Destination) -> Result<(Arc<TF_Graph>, Vec<TF_Output>)> {
    let part = TF_Graph::new();
    let mut engine = part.engine.write();
    let variables = engine.add_loop_variables(prefix, &to.graph.engine.read(), &to.inputs)?;
    let variables = variables.into_iter().map(|variable| part.output(&engine, variable)).collect();
    drop(engine);
    Ok((part, variables))
}

fn begin(destination: Destination) -> Result<TF_WhileParams> {
    let count = destination.inputs.len();
    require!(count > 0, "TF_NewWhile() must be passed at least one input")?;
    let (cond, cond_inputs) = new_part("cond_input", &destination)?;
    let (body, body_inputs) = new_part("body_input", &destination)?;
    cond.loop_destination.get_or_init(|| destination);
    Ok(TF_WhileParams {
        ninputs: count as c_int,
        cond_graph: Arc::into_raw(cond).cast_mut(),
        cond_inputs: leak(cond_inputs),
        cond_output: TF_Output::NONE,
        body_graph: Arc::into_raw(body).cast_mut(),
        body_inputs: leak(body_inputs),
        body_outputs: leak(vec![TF_Output::NONE; count]),
        name: null(),
    })
}

/// What the caller stored in `field`, which must be an output of `part`.
unsafe fn result_of(part: &TF_Graph, output: TF_Output, field: &str) -> Result<Output> {
    // SAFETY: `output.oper` is null or live.
    unsafe {
        let oper = output
            .oper
            .as_ref()
            .ok_or_else(|| invalid!("TF_WhileParams `{field}` field isn't set"))?;
        let name = oper.name();
        let index = output.index;
        require!(
            oper.belongs_to(part),
            "Requested return tensor '{name}:{index}' not found in graph def"
        )?;
        let count = part.engine.read().node(oper.id())?.output_ports.len();
        require!(
            usize::try_from(index).is_ok_and(|index| index < count),
            "Invalid return output {index} of node '{name}', which has {count} output(s)"
        )?;
        part.output_id(output)
    }
}

unsafe fn finish(params: &TF_WhileParams, outputs: *mut TF_Output) -> Result<()> {
    let foreign = || invalid!("TF_WhileParams must be created by successful TF_NewWhile() call");
    // SAFETY: the graphs and `body_outputs` came from `TF_NewWhile`, the operations are null or
    // live, `name` is zero-terminated, and `outputs` has room for each loop variable.
    unsafe {
        let (cond, body) =
            params.cond_graph.as_ref().zip(params.body_graph.as_ref()).ok_or_else(foreign)?;
        let Destination { graph, inputs } = cond.loop_destination.get().ok_or_else(foreign)?;
        let predicate = result_of(cond, params.cond_output, "cond_output")?;
        let next_values = (slice(params.body_outputs, inputs.len(), "body_outputs")?
            .iter()
            .enumerate())
        .map(|(position, &output)| result_of(body, output, &format!("body_outputs[{position}]")))
        .collect::<Result<Vec<_>>>()?;
        let name = c_str(params.name, "TF_WhileParams `name` field")?;
        let outputs = slots(outputs, inputs.len(), "outputs")?;

        let cond = cond.engine.read();
        let body = body.engine.read();
        let mut engine = graph.engine.write();
        let cond = LoopPart { graph: &cond, outputs: &[predicate] };
        let body = LoopPart { graph: &body, outputs: &next_values };
        let results = engine.add_while(name, inputs, cond, body)?;
        fill_slots(outputs, results.into_iter().map(|result| graph.output(&engine, result)));
        Ok(())
    }
}

/// Starts a loop whose variables begin as `inputs`. `g` does not change until `TF_FinishWhile`; on
/// success, that or `TF_AbortWhile` must follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewWhile(
    g: *mut TF_Graph,
    inputs: *mut TF_Output,
    ninputs: c_int,
    status: *mut TF_Status,
) -> TF_WhileParams {
    // SAFETY: `g` is null or a live share of its `Arc`, and `inputs` has `ninputs` outputs whose
    // operations are null or live.
    unsafe {
        let none = TF_WhileParams {
            ninputs: 0,
            cond_graph: null_mut(),
            cond_inputs: null(),
            cond_output: TF_Output::NONE,
            body_graph: null_mut(),
            body_inputs: null(),
            body_outputs: null_mut(),
            name: null(),
        };
        guard(status, none, || {
            let graph = TF_Graph::share(g)?;
            begin(Destination { inputs: graph.output_ids(inputs, ninputs, "inputs")?, graph })
        })
    }
}

/// Adds the loop to its graph, writes the variables' final values to `outputs`, and releases what
/// `params` holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FinishWhile(
    params: *const TF_WhileParams,
    status: *mut TF_Status,
    outputs: *mut TF_Output,
) {
    // SAFETY: `params` is null or came from `TF_NewWhile`, and C does not use its graphs or arrays
    // again. `outputs` has room for each loop variable.
    unsafe {
        TF_FinishWhileHelper(params, status, outputs);
        TF_AbortWhile(params);
    }
}

/// `TF_FinishWhile` without releasing anything.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FinishWhileHelper(
    params: *const TF_WhileParams,
    status: *mut TF_Status,
    outputs: *mut TF_Output,
) {
    // SAFETY: `params` is null or came from `TF_NewWhile` and is not yet released, and `outputs`
    // has room for each loop variable.
    unsafe { guard(status, (), || finish(borrow(params, "params")?, outputs)) }
}

/// Releases what `params` holds, and adds no loop.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AbortWhile(params: *const TF_WhileParams) {
    // SAFETY: `params` is null or came from `TF_NewWhile`, and C does not use its graphs or arrays
    // again. Each array is null or came from `leak`, with `ninputs` items.
    unsafe {
        let Some(params) = params.as_ref() else { return };
        TF_DeleteGraph(params.cond_graph);
        TF_DeleteGraph(params.body_graph);
        for array in
            [params.cond_inputs.cast_mut(), params.body_inputs.cast_mut(), params.body_outputs]
        {
            if !array.is_null() {
                drop(Box::from_raw(slice_from_raw_parts_mut(array, params.ninputs as usize)));
            }
        }
    }
}
