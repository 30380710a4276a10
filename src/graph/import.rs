//! Imports a `GraphDef`: the options, and what the import reports.

use std::ffi::{CString, c_char, c_int, c_uchar};
use std::ptr::null_mut;

use ff_framework::wire;
use ff_graph::{Graph, ImportOptions, Output, TensorName};
use ff_tensor::{Result, Status, invalid, require, status};

use super::operation::TF_Operation;
use super::{TF_Graph, TF_Output, c_string};
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, boxed, c_str, delete, fill_slots, guard, quiet, slots, store};
use crate::status::TF_Status;

/// How to import a `GraphDef`. A mistake in setting an option is reported by the import.
#[derive(Default)]
pub struct TF_ImportGraphDefOptions {
    options: ImportOptions,
    /// Existing operations are held by name, so that the options depend on no graph.
    input_map: Vec<(TensorName, TensorName)>,
    control_dependencies: Vec<String>,
    mistake: Option<Status>,
}

/// What an import was asked to return. It owns the arrays that it gives out.
pub struct TF_ImportGraphDefResults {
    outputs: Vec<TF_Output>,
    operations: Vec<*mut TF_Operation>,
    _missing_name_storage: Vec<CString>,
    missing_names: Vec<*const c_char>,
    missing_indices: Vec<c_int>,
}

impl TF_ImportGraphDefOptions {
    fn resolve(&self, graph: &Graph) -> Result<ImportOptions> {
        let mut options = self.mistake.clone().map_or_else(|| Ok(self.options.clone()), Err)?;
        let find = |name: &str, list| {
            graph
                .find(name)
                .ok_or_else(|| invalid!("node '{name}' in {list} does not exist in graph"))
        };
        for (from, to) in &self.input_map {
            let is_same_kind = from.index.is_some() == to.index.is_some();
            require!(
                is_same_kind,
                "input_map entry {from}->{to} between control edge and non-control edge"
            )?;
            options.input_map.insert(
                from.clone(),
                Output::new(find(&to.node, "input_map")?, to.index.unwrap_or(0)),
            );
        }
        for name in &self.control_dependencies {
            options.control_dependencies.push(find(name, "control_dependencies")?);
        }
        Ok(options)
    }
}

/// An index of -1 is the control output.
fn tensor_name(node: &str, index: c_int) -> Result<TensorName> {
    require!(index >= -1, "the node '{node}' cannot have an output {index}")?;
    Ok(TensorName { node: node.into(), index: index.try_into().ok() })
}

unsafe fn set(
    opts: *mut TF_ImportGraphDefOptions,
    change: impl FnOnce(&mut TF_ImportGraphDefOptions) -> Result<()>,
) {
    // SAFETY: `opts` is null or live, and only this thread uses it.
    if let Some(opts) = unsafe { opts.as_mut() }
        && let Err(error) = change(opts)
    {
        opts.mistake.get_or_insert(error);
    }
}

unsafe fn import(
    graph: *mut TF_Graph,
    graph_def: *const TF_Buffer,
    options: *const TF_ImportGraphDefOptions,
) -> Result<TF_ImportGraphDefResults> {
    // SAFETY: `graph` and `options` are null or live, and `graph_def` is null or a live buffer with
    // `length` bytes.
    let (graph, proto, options) = unsafe {
        (
            borrow(graph, "graph")?,
            borrow(graph_def, "graph_def")?.bytes()?,
            borrow(options, "options")?,
        )
    };
    let def = wire::decode(proto, "GraphDef")?;
    let mut engine = graph.engine.write();
    let options = options.resolve(&engine)?;
    let results = engine.import(def, &options)?;

    let c_index = |name: &TensorName| name.index.map_or(-1, |index| index as c_int);
    let output = |(&output, asked): (_, &TensorName)| {
        let found = graph.output(&engine, output);
        TF_Output { index: asked.index.map_or(-1, |_| found.index), ..found }
    };
    let names: Vec<_> = results.missing_mappings.iter().map(|name| c_string(&name.node)).collect();
    Ok(TF_ImportGraphDefResults {
        outputs: results.outputs.iter().zip(&options.return_outputs).map(output).collect(),
        operations: results.nodes.iter().map(|&id| graph.operation(&engine, id)).collect(),
        missing_names: names.iter().map(|name| name.as_ptr()).collect(),
        _missing_name_storage: names,
        missing_indices: results.missing_mappings.iter().map(c_index).collect(),
    })
}

/// Points C at an array that stays ours.
unsafe fn lend<T>(items: &[T], count: *mut c_int, array: *mut *mut T) -> Result<()> {
    // SAFETY: `count` and `array` are null or writable.
    unsafe {
        store(count, items.len() as c_int, "the count").and(store(
            array,
            items.as_ptr().cast_mut(),
            "the array",
        ))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewImportGraphDefOptions() -> *mut TF_ImportGraphDefOptions {
    boxed(TF_ImportGraphDefOptions::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteImportGraphDefOptions(opts: *mut TF_ImportGraphDefOptions) {
    // SAFETY: `opts` is null or came from `TF_NewImportGraphDefOptions`, and C does not use it
    // again.
    unsafe { delete(opts) }
}

/// Imported operations are named `prefix/name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsSetPrefix(
    opts: *mut TF_ImportGraphDefOptions,
    prefix: *const c_char,
) {
    // SAFETY: only this thread uses `opts`, and `prefix` is zero-terminated.
    unsafe {
        set(opts, |opts| c_str(prefix, "prefix").map(|prefix| opts.options.prefix = prefix.into()))
    }
}

/// For operations that name no device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsSetDefaultDevice(
    opts: *mut TF_ImportGraphDefOptions,
    device: *const c_char,
) {
    // SAFETY: only this thread uses `opts`, and `device` is zero-terminated.
    unsafe {
        set(opts, |opts| {
            c_str(device, "device").map(|device| opts.options.default_device = device.into())
        })
    }
}

/// A name that is taken gains a suffix, instead of failing the import.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsSetUniquifyNames(
    opts: *mut TF_ImportGraphDefOptions,
    uniquify_names: c_uchar,
) {
    // SAFETY: `opts` is null or live, and only this thread uses it.
    unsafe {
        if let Some(opts) = opts.as_mut() {
            opts.options.uniquify_names = uniquify_names != 0;
        }
    }
}

/// A prefix that is taken gains a suffix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsSetUniquifyPrefix(
    opts: *mut TF_ImportGraphDefOptions,
    uniquify_prefix: c_uchar,
) {
    // SAFETY: `opts` is null or live, and only this thread uses it.
    unsafe {
        if let Some(opts) = opts.as_mut() {
            opts.options.uniquify_prefix = uniquify_prefix != 0;
        }
    }
}

/// Whether colocation with a node that the `GraphDef` lacks is an error, as it is by default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsSetValidateColocationConstraints(
    opts: *mut TF_ImportGraphDefOptions,
    enable: c_uchar,
) {
    // SAFETY: `opts` is null or live, and only this thread uses it.
    unsafe {
        if let Some(opts) = opts.as_mut() {
            opts.options.allow_unknown_colocation = enable == 0;
        }
    }
}

/// Imported inputs that name `src_name:src_index` take the existing tensor `dst` instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsAddInputMapping(
    opts: *mut TF_ImportGraphDefOptions,
    src_name: *const c_char,
    src_index: c_int,
    dst: TF_Output,
) {
    // SAFETY: only this thread uses `opts`. `src_name` is zero-terminated, and `dst.oper` is null
    // or live.
    unsafe {
        set(opts, |opts| {
            let from = tensor_name(c_str(src_name, "src_name")?, src_index)?;
            opts.input_map.push((
                from,
                tensor_name(borrow(dst.oper, "the operation of dst")?.name(), dst.index)?,
            ));
            Ok(())
        })
    }
}

/// Imported operations that run after `src_name` run after the existing `dst` instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsRemapControlDependency(
    opts: *mut TF_ImportGraphDefOptions,
    src_name: *const c_char,
    dst: *mut TF_Operation,
) {
    // SAFETY: only this thread uses `opts`. `src_name` is zero-terminated, and `dst` is null or
    // live.
    unsafe {
        TF_ImportGraphDefOptionsAddInputMapping(
            opts,
            src_name,
            -1,
            TF_Output { oper: dst, index: -1 },
        )
    }
}

/// Every imported operation runs after `oper`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsAddControlDependency(
    opts: *mut TF_ImportGraphDefOptions,
    oper: *mut TF_Operation,
) {
    // SAFETY: only this thread uses `opts`, and `oper` is null or live.
    unsafe {
        set(opts, |opts| {
            borrow(oper, "oper").map(|oper| opts.control_dependencies.push(oper.name().into()))
        })
    }
}

/// Asks for an output, by its name in the `GraphDef`. If it is mapped, what it maps to is returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsAddReturnOutput(
    opts: *mut TF_ImportGraphDefOptions,
    oper_name: *const c_char,
    index: c_int,
) {
    // SAFETY: only this thread uses `opts`, and `oper_name` is zero-terminated.
    unsafe {
        set(opts, |opts| {
            tensor_name(c_str(oper_name, "oper_name")?, index)
                .map(|name| opts.options.return_outputs.push(name))
        })
    }
}

/// Asks for an operation, by its name in the `GraphDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsAddReturnOperation(
    opts: *mut TF_ImportGraphDefOptions,
    oper_name: *const c_char,
) {
    // SAFETY: only this thread uses `opts`, and `oper_name` is zero-terminated.
    unsafe {
        set(opts, |opts| {
            c_str(oper_name, "oper_name").map(|name| opts.options.return_nodes.push(name.into()))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsNumReturnOutputs(
    opts: *const TF_ImportGraphDefOptions,
) -> c_int {
    // SAFETY: `opts` is null or live.
    unsafe { opts.as_ref().map_or(0, |opts| opts.options.return_outputs.len() as c_int) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefOptionsNumReturnOperations(
    opts: *const TF_ImportGraphDefOptions,
) -> c_int {
    // SAFETY: `opts` is null or live.
    unsafe { opts.as_ref().map_or(0, |opts| opts.options.return_nodes.len() as c_int) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefResultsReturnOutputs(
    results: *mut TF_ImportGraphDefResults,
    num_outputs: *mut c_int,
    outputs: *mut *mut TF_Output,
) {
    // SAFETY: `results` is null or live, and owns the array that is lent. `num_outputs` and
    // `outputs` are null or writable.
    unsafe {
        quiet((), || {
            lend(results.as_ref().map_or(&[], |results| &results.outputs), num_outputs, outputs)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefResultsReturnOperations(
    results: *mut TF_ImportGraphDefResults,
    num_opers: *mut c_int,
    opers: *mut *mut *mut TF_Operation,
) {
    // SAFETY: `results` is null or live, and owns the array that is lent. `num_opers` and
    // `opers` are null or writable.
    unsafe {
        quiet((), || {
            lend(results.as_ref().map_or(&[], |results| &results.operations), num_opers, opers)
        })
    }
}

/// The input mappings whose source is not in the `GraphDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ImportGraphDefResultsMissingUnusedInputMappings(
    results: *mut TF_ImportGraphDefResults,
    num_missing_unused_input_mappings: *mut c_int,
    src_names: *mut *mut *const c_char,
    src_indexes: *mut *mut c_int,
) {
    // SAFETY: `results` is null or live, and owns the arrays and names that are lent. The
    // other three pointers are null or writable.
    unsafe {
        quiet((), || {
            let count = num_missing_unused_input_mappings;
            store(count, 0, "the count")?;
            let results = borrow(results, "results")?;
            lend(&results.missing_names, count, src_names).and(lend(
                &results.missing_indices,
                count,
                src_indexes,
            ))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteImportGraphDefResults(results: *mut TF_ImportGraphDefResults) {
    // SAFETY: `results` is null or came from `TF_GraphImportGraphDefWithResults`, and C does not
    // use it again.
    unsafe { delete(results) }
}

/// Adds the operations and functions of a serialised `GraphDef`. On failure the graph is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphImportGraphDef(
    graph: *mut TF_Graph,
    graph_def: *const TF_Buffer,
    options: *const TF_ImportGraphDefOptions,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` and `options` are null or live, and `graph_def` is null or a live buffer with
    // `length` bytes.
    unsafe { guard(status, (), || import(graph, graph_def, options).map(drop)) }
}

/// `TF_GraphImportGraphDef`, with what the options asked for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphImportGraphDefWithResults(
    graph: *mut TF_Graph,
    graph_def: *const TF_Buffer,
    options: *const TF_ImportGraphDefOptions,
    status: *mut TF_Status,
) -> *mut TF_ImportGraphDefResults {
    // SAFETY: `graph` and `options` are null or live, and `graph_def` is null or a live buffer with
    // `length` bytes.
    unsafe { guard(status, null_mut(), || import(graph, graph_def, options).map(boxed)) }
}

/// `TF_GraphImportGraphDef`, writing the outputs that the options asked for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphImportGraphDefWithReturnOutputs(
    graph: *mut TF_Graph,
    graph_def: *const TF_Buffer,
    options: *const TF_ImportGraphDefOptions,
    return_outputs: *mut TF_Output,
    num_return_outputs: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` and `options` are null or live, `graph_def` is null or a live buffer with
    // `length` bytes, and `return_outputs` has room for `num_return_outputs` outputs.
    unsafe {
        guard(status, (), || {
            let asked = borrow(options, "options")?.options.return_outputs.len();
            let slots = slots(return_outputs, num_return_outputs, "return_outputs")?;
            require!(
                slots.len() == asked,
                "Expected 'num_return_outputs' to be {asked}, got {num_return_outputs}"
            )?;
            fill_slots(slots, import(graph, graph_def, options)?.outputs);
            Ok(())
        })
    }
}

/// Gives `TF_UNIMPLEMENTED`: the buffer would hold an object of TensorFlow's C++.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphImportGraphDefWithResultsNoSerialization(
    _graph: *mut TF_Graph,
    _graph_def: *const TF_Buffer,
    _options: *const TF_ImportGraphDefOptions,
    status: *mut TF_Status,
) -> *mut TF_ImportGraphDefResults {
    // SAFETY: `status` is null or live, and no other pointer is used.
    unsafe {
        guard(status, null_mut(), || {
            Err(status!(
                Unimplemented,
                "TF_GraphImportGraphDefWithResultsNoSerialization takes a C++ GraphDef object"
            ))
        })
    }
}
