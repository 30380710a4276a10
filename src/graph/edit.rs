//! Changes operations that are already in a graph. Sessions see a change from their next run.

use std::ffi::c_char;
use std::ptr::null_mut;

use ff_framework::wire;
use ff_graph::{Graph, NodeId};
use ff_tensor::{Result, status};

use super::operation::TF_Operation;
use super::set_attrs::parse_attr;
use super::{TF_Graph, TF_Input, TF_Output};
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, c_str, guard};
use crate::status::TF_Status;

unsafe fn edit(
    graph: *mut TF_Graph,
    oper: *mut TF_Operation,
    status: *mut TF_Status,
    change: impl FnOnce(&TF_Graph, &mut Graph, NodeId) -> Result<()>,
) {
    // SAFETY: `graph` and `oper` are null or live. The graph changes only under its lock.
    unsafe {
        guard(status, (), || {
            let graph = borrow(graph, "graph")?;
            change(graph, &mut graph.engine.write(), graph.node_id(oper)?)
        })
    }
}

/// Feeds `dst` from `new_src` instead, whose type and shape must suit it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_UpdateEdge(
    graph: *mut TF_Graph,
    new_src: TF_Output,
    dst: TF_Input,
    status: *mut TF_Status,
) {
    // SAFETY: `graph`, `new_src.oper` and `dst.oper` are null or live.
    unsafe {
        edit(graph, dst.oper, status, |graph, engine, id| {
            let slot = dst
                .index
                .try_into()
                .map_err(|_| status!(OutOfRange, "no node has input {}", dst.index))?;
            engine.replace_input(id, slot, graph.output_id(new_src)?)?;
            borrow(dst.oper, "dst").map(|oper| oper.note_rewired(slot))
        })
    }
}

/// Makes `op` run after `input`, unless that would close a cycle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddOperationControlInput(
    graph: *mut TF_Graph,
    op: *mut TF_Operation,
    input: *mut TF_Operation,
) {
    // SAFETY: `graph`, `op` and `input` are null or live.
    unsafe {
        edit(graph, op, null_mut(), |graph, engine, id| {
            engine.add_control_input(id, graph.node_id(input)?)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_RemoveAllControlInputs(graph: *mut TF_Graph, op: *mut TF_Operation) {
    // SAFETY: `graph` and `op` are null or live.
    unsafe { edit(graph, op, null_mut(), |_, engine, id| engine.remove_control_inputs(id)) }
}

/// Takes a serialised `AttrValue`, which must not change the types of the operation's inputs or
/// outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetAttr(
    graph: *mut TF_Graph,
    op: *mut TF_Operation,
    attr_name: *const c_char,
    attr_value_proto: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` and `op` are null or live, `attr_name` is zero-terminated, and
    // `attr_value_proto` is null or a live buffer with `length` bytes.
    unsafe {
        edit(graph, op, status, |_, engine, id| {
            let value = parse_attr(borrow(attr_value_proto, "attr_value_proto")?.bytes()?)?;
            engine.set_attr(id, c_str(attr_name, "attr_name")?, Some(value))
        })
    }
}

/// An attribute that the op declares returns to its default, and must have one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ClearAttr(
    graph: *mut TF_Graph,
    op: *mut TF_Operation,
    attr_name: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` and `op` are null or live, and `attr_name` is zero-terminated.
    unsafe {
        edit(graph, op, status, |_, engine, id| {
            engine.set_attr(id, c_str(attr_name, "attr_name")?, None)
        })
    }
}

/// Takes a serialised `FullTypeDef`, which is kept for export.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetFullType(
    graph: *mut TF_Graph,
    op: *mut TF_Operation,
    full_type_proto: *const TF_Buffer,
) {
    // SAFETY: `graph` and `op` are null or live, and `full_type_proto` is null or a live buffer
    // with `length` bytes.
    unsafe {
        edit(graph, op, null_mut(), |_, engine, id| {
            let proto = borrow(full_type_proto, "full_type_proto")?.bytes()?;
            engine.set_full_type(id, wire::decode(proto, "FullTypeDef")?)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetRequestedDevice(
    graph: *mut TF_Graph,
    op: *mut TF_Operation,
    device: *const c_char,
) {
    // SAFETY: `graph` and `op` are null or live, and `device` is zero-terminated.
    unsafe {
        edit(graph, op, null_mut(), |_, engine, id| engine.set_device(id, c_str(device, "device")?))
    }
}

/// Gives the `While` operation `dst` one more input and output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddWhileInputHack(
    graph: *mut TF_Graph,
    new_src: TF_Output,
    dst: *mut TF_Operation,
    status: *mut TF_Status,
) {
    // SAFETY: `graph`, `new_src.oper` and `dst` are null or live.
    unsafe {
        edit(graph, dst, status, |graph, engine, id| {
            engine.add_while_input(id, graph.output_id(new_src)?)
        })
    }
}
