//! `TF_Function`, and the functions of a graph.

use std::ffi::{CString, c_char, c_int, c_uchar, c_void};
use std::ptr::{null, null_mut};

use ff_graph::{FunctionSpec, Output, at_function_end};
use ff_proto::FunctionDef;
use ff_tensor::{Result, invalid};

use super::operation::TF_Operation;
use super::{TF_Graph, TF_Output, c_string, debug_string, fill};
use crate::buffer::TF_Buffer;
use crate::ffi::{
    borrow, borrow_mut, boxed, bytes, c_str, c_strs, delete, fill_slots, guard, optional_c_str,
    quiet, slice, slots,
};
use crate::status::TF_Status;

/// A function's definition. It belongs to no graph: a graph or context that it is added to takes a
/// copy.
pub struct TF_Function {
    pub def: FunctionDef,
    name: CString,
}

/// There are no options yet, so the pointer is always null.
pub struct TF_FunctionOptions(());

impl TF_Function {
    pub fn new(def: FunctionDef) -> TF_Function {
        TF_Function { name: c_string(&def.signature.name), def }
    }
}

/// The inputs or outputs of the function `name`.
unsafe fn ends(
    graph: &TF_Graph,
    name: &str,
    ends: *const TF_Output,
    count: c_int,
    is_input: bool,
) -> Result<Vec<Output>> {
    // SAFETY: `ends` has `count` outputs whose operations are null or live.
    unsafe {
        let id = |(position, &end)| {
            graph.output_id(end).map_err(|error| at_function_end(error, name, is_input, position))
        };
        slice(ends, count, if is_input { "inputs" } else { "outputs" })?
            .iter()
            .enumerate()
            .map(id)
            .collect()
    }
}

unsafe fn optional_names<'a>(
    names: *const *const c_char,
    count: c_int,
    what: &str,
) -> Result<Vec<&'a str>> {
    // SAFETY: `names` is null, or has `count` zero-terminated strings that last for `'a`.
    unsafe { c_strs(names, if names.is_null() { 0 } else { count }, what) }
}

/// Makes a function whose body is `opers`, or with `num_opers` -1 every operation that is not an
/// input. Edges into the body must come from `inputs`. `output_names` and `description` may be
/// null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphToFunction(
    fn_body: *const TF_Graph,
    fn_name: *const c_char,
    append_hash_to_fn_name: c_uchar,
    num_opers: c_int,
    opers: *const *const TF_Operation,
    ninputs: c_int,
    inputs: *const TF_Output,
    noutputs: c_int,
    outputs: *const TF_Output,
    output_names: *const *const c_char,
    opts: *const TF_FunctionOptions,
    description: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Function {
    // SAFETY: `fn_body` and the operations are null or live, the strings are zero-terminated, and
    // each array is as long as its count. The control arrays are empty.
    unsafe {
        TF_GraphToFunctionWithControlOutputs(
            fn_body,
            fn_name,
            append_hash_to_fn_name,
            num_opers,
            opers,
            ninputs,
            inputs,
            noutputs,
            outputs,
            output_names,
            0,
            null(),
            null(),
            opts,
            description,
            status,
        )
    }
}

/// `TF_GraphToFunction`, with operations that every call runs. `control_output_names` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphToFunctionWithControlOutputs(
    fn_body: *const TF_Graph,
    fn_name: *const c_char,
    append_hash_to_fn_name: c_uchar,
    num_opers: c_int,
    opers: *const *const TF_Operation,
    ninputs: c_int,
    inputs: *const TF_Output,
    noutputs: c_int,
    outputs: *const TF_Output,
    output_names: *const *const c_char,
    ncontrol_outputs: c_int,
    control_outputs: *const *const TF_Operation,
    control_output_names: *const *const c_char,
    _opts: *const TF_FunctionOptions,
    description: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Function {
    // SAFETY: `fn_body` and the operations are null or live, the strings are zero-terminated, and
    // each array is as long as its count. An array of names is null or has one for each output.
    unsafe {
        guard(status, null_mut(), || {
            let graph = borrow(fn_body, "fn_body")?;
            let name = c_str(fn_name, "fn_name")?;
            let spec = FunctionSpec {
                name,
                appends_hash: append_hash_to_fn_name != 0,
                description: optional_c_str(description, "description")?.unwrap_or_default(),
                body: (num_opers != -1)
                    .then(|| graph.node_ids(opers, num_opers, "opers"))
                    .transpose()?,
                inputs: ends(graph, name, inputs, ninputs, true)?,
                outputs: ends(graph, name, outputs, noutputs, false)?,
                output_names: optional_names(output_names, noutputs, "output_names")?,
                control_outputs: graph.node_ids(
                    control_outputs,
                    ncontrol_outputs,
                    "control_outputs",
                )?,
                control_output_names: optional_names(
                    control_output_names,
                    ncontrol_outputs,
                    "control_output_names",
                )?,
            };
            Ok(boxed(TF_Function::new(graph.engine.read().to_function(&spec)?)))
        })
    }
}

/// Takes a serialised `FunctionDef`. Its body is checked when it is first called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionImportFunctionDef(
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) -> *mut TF_Function {
    // SAFETY: `proto` has `proto_len` bytes.
    unsafe {
        guard(status, null_mut(), || {
            let def = ff_proto::decode(bytes(proto, proto_len, "proto")?);
            // Programs compare the whole message, so it cannot give the cause.
            let def = def.map_err(|_| {
                invalid!("Invalid FunctionDef given to TF_FunctionImportFunctionDef")
            })?;
            Ok(boxed(TF_Function::new(def)))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteFunction(func: *mut TF_Function) {
    // SAFETY: `func` is null or came from `boxed`, and C does not use it again.
    unsafe { delete(func) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionName(func: *mut TF_Function) -> *const c_char {
    // SAFETY: `func` is null or live, and owns the name that is returned.
    unsafe { func.as_ref().map_or(c"".as_ptr(), |func| func.name.as_ptr()) }
}

/// Writes a serialised `FunctionDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionToFunctionDef(
    func: *mut TF_Function,
    output_func_def: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `func` is null or live, and `output_func_def` is null or a buffer that only this call
    // uses.
    unsafe { guard(status, (), || fill(output_func_def, &borrow(func, "func")?.def)) }
}

/// The definition as text, which the caller releases with `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionDebugString(
    func: *mut TF_Function,
    len: *mut usize,
) -> *mut c_char {
    // SAFETY: `func` is null or live, and `len` is null or writable.
    unsafe { quiet(null_mut(), || debug_string(&borrow(func, "func")?.def, len)) }
}

/// Takes a serialised `AttrValue`, which replaces any earlier one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionSetAttrValueProto(
    func: *mut TF_Function,
    attr_name: *const c_char,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `func`. `attr_name` is zero-terminated, and `proto` has
    // `proto_len` bytes.
    unsafe {
        guard(status, (), || {
            let value = ff_proto::decode(bytes(proto, proto_len, "proto")?);
            let value = value.map_err(|error| invalid!("Unparseable AttrValue proto: {error}"))?;
            borrow_mut(func, "func")?.def.attr.insert(c_str(attr_name, "attr_name")?.into(), value);
            Ok(())
        })
    }
}

/// Writes a serialised `AttrValue`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionGetAttrValueProto(
    func: *mut TF_Function,
    attr_name: *const c_char,
    output_attr_value: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `func` is null or live, `attr_name` is zero-terminated, and `output_attr_value` is
    // null or a buffer that only this call uses.
    unsafe {
        guard(status, (), || {
            let def = &borrow(func, "func")?.def;
            let name = c_str(attr_name, "attr_name")?;
            let missing =
                || invalid!("Function '{}' has no attr named '{name}'.", def.signature.name);
            fill(output_attr_value, def.attr.get(name).ok_or_else(missing)?)
        })
    }
}

/// Lets operations of the graph call `func` by its name. `grad`, which may be null, is added too,
/// as its gradient. Adding the same function again changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphCopyFunction(
    g: *mut TF_Graph,
    func: *const TF_Function,
    grad: *const TF_Function,
    status: *mut TF_Status,
) {
    // SAFETY: `g`, `func` and `grad` are null or live. The definitions are copied.
    unsafe {
        guard(status, (), || {
            let func = func.as_ref().ok_or_else(|| {
                invalid!("'func' argument to TF_GraphCopyFunction cannot be null")
            })?;
            borrow(g, "graph")?
                .engine
                .write()
                .add_function(func.def.clone(), grad.as_ref().map(|grad| grad.def.clone()))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphRemoveFunction(
    g: *mut TF_Graph,
    func_name: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: `g` is null or live, and `func_name` is zero-terminated.
    unsafe {
        guard(status, (), || {
            borrow(g, "graph")?.engine.write().remove_function(c_str(func_name, "func_name")?)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphNumFunctions(g: *mut TF_Graph) -> c_int {
    // SAFETY: `g` is null or live.
    unsafe { g.as_ref().map_or(0, |graph| graph.engine.read().library().len() as c_int) }
}

/// Writes up to `max_func` new functions, which the caller deletes, and returns how many it wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphGetFunctions(
    g: *mut TF_Graph,
    funcs: *mut *mut TF_Function,
    max_func: c_int,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `g` is null or live, and `funcs` has room for `max_func` pointers, which `count` does
    // not exceed.
    unsafe {
        guard(status, 0, || {
            let library = borrow(g, "graph")?.engine.read().library().clone();
            let count = max_func.clamp(0, library.len() as c_int);
            let copies = library.functions().map(|def| TF_Function::new(FunctionDef::clone(def)));
            fill_slots(slots(funcs, count, "funcs")?, copies.map(boxed));
            Ok(count)
        })
    }
}
