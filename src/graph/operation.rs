//! `TF_Operation`: what can be read from a node and its edges.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{self, NonNull};

use ff_framework::Port;
use ff_graph::{Graph, Node, NodeId, Signature};
use ff_proto::NodeDef;
use ff_tensor::{Result, invalid};
use parking_lot::Mutex;

use super::{TF_Graph, TF_Input, TF_Output, c_string, fill};
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, c_str, fill_slots, guard, quiet, slots};
use crate::status::TF_Status;
use crate::types::TF_DataType;

/// A node of a graph, which owns it.
pub struct TF_Operation {
    graph: NonNull<TF_Graph>,
    id: NodeId,
    name: CString,
    op_type: CString,
    /// Every device that C has been told of, since it may still hold the pointers.
    devices: Mutex<Vec<CString>>,
    /// The inputs that C has replaced, which the `NodeDef` spells with their index even if it is 0.
    rewired: Mutex<BTreeSet<usize>>,
}

// SAFETY: `graph` is only read, and a `TF_Graph` is otherwise `Send` and `Sync`.
unsafe impl Send for TF_Operation {}
// SAFETY: `graph` gives only shared access to a `TF_Graph`, whose state is behind locks, as
// `devices` and `rewired` are. The other fields never change.
unsafe impl Sync for TF_Operation {}

impl TF_Operation {
    pub(super) fn new(graph: &TF_Graph, id: NodeId, node: &Node) -> TF_Operation {
        let name = c_string(&node.name);
        let op_type = c_string(node.op.name());
        let (devices, rewired) = Default::default();
        TF_Operation { graph: graph.into(), id, name, op_type, devices, rewired }
    }

    pub(super) fn note_rewired(&self, slot: usize) {
        self.rewired.lock().insert(slot);
    }

    pub fn id(&self) -> NodeId {
        self.id
    }

    pub fn name(&self) -> &str {
        self.name.to_str().unwrap_or_default()
    }

    #[inline]
    pub fn belongs_to(&self, graph: &TF_Graph) -> bool {
        ptr::eq(self.graph.as_ptr(), graph)
    }
}

/// An operation, while its graph is locked.
pub(super) struct View<'a> {
    owner: &'a TF_Graph,
    graph: &'a Graph,
    oper: &'a TF_Operation,
    pub node: &'a Node,
}

impl View<'_> {
    pub fn signature(&self) -> Result<Signature<'_>> {
        self.graph.library().signature(self.node.op.name())
    }

    fn node_def(&self) -> Result<NodeDef> {
        let mut def = self.graph.node_def(self.oper.id)?;
        for &slot in &*self.oper.rewired.lock() {
            if self.node.inputs[slot].index == 0 {
                def.input[slot].push_str(":0");
            }
        }
        Ok(def)
    }

    fn handle(&self, id: NodeId) -> *mut TF_Operation {
        self.owner.operation(self.graph, id)
    }

    /// The node and slot of each input that takes this output.
    fn consumers(&self, index: c_int) -> impl Iterator<Item = (NodeId, usize)> {
        let edges = self
            .graph
            .consumers(self.oper.id)
            .iter()
            .filter_map(|edge| Some((edge.node, edge.input?)));
        edges.filter(move |&(node, slot)| {
            self.graph.nodes()[node].inputs[slot].index.try_into() == Ok(index)
        })
    }

    fn control_outputs(&self) -> impl Iterator<Item = NodeId> {
        self.graph
            .consumers(self.oper.id)
            .iter()
            .filter(|edge| edge.input.is_none())
            .map(|edge| edge.node)
    }
}

pub(super) unsafe fn view<T>(
    oper: *const TF_Operation,
    read: impl FnOnce(&View) -> Result<T>,
) -> Result<T> {
    // SAFETY: null or live, and a graph outlives its operations.
    let (oper, owner) =
        unsafe { borrow(oper, "the operation").map(|oper| (oper, oper.graph.as_ref())) }?;
    let graph = owner.engine.read();
    read(&View { owner, graph: &graph, oper, node: &graph.nodes()[oper.id] })
}

/// Writes as many items as fit, and returns how many there are.
pub(crate) unsafe fn write_some<T: Copy>(
    items: impl Iterator<Item = T>,
    array: *mut T,
    capacity: c_int,
) -> Result<c_int> {
    let items: Vec<_> = items.collect();
    let count = items.len();
    let len = count.min(usize::try_from(capacity).unwrap_or(0));
    // SAFETY: `array` has room for `len` values: the lesser of `capacity` and the number of items.
    fill_slots(unsafe { slots(array, len, "the output array") }?, items);
    Ok(count as c_int)
}

fn at<T>(items: &[T], index: c_int) -> Result<&T> {
    usize::try_from(index)
        .ok()
        .and_then(|index| items.get(index))
        .ok_or_else(|| invalid!("no index {index}"))
}

/// A reference type is numbered 100 above the type that it refers to.
fn port_type(port: &Port) -> TF_DataType {
    port.dtype as TF_DataType + if port.is_ref { 100 } else { 0 }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationName(oper: *mut TF_Operation) -> *const c_char {
    // SAFETY: `oper` is null or live, and owns the string that is returned.
    unsafe { oper.as_ref() }.map_or(c"".as_ptr(), |oper| oper.name.as_ptr())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOpType(oper: *mut TF_Operation) -> *const c_char {
    // SAFETY: `oper` is null or live, and owns the string that is returned.
    unsafe { oper.as_ref() }.map_or(c"".as_ptr(), |oper| oper.op_type.as_ptr())
}

/// The requested device, or "".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationDevice(oper: *mut TF_Operation) -> *const c_char {
    let read = |view: &View| {
        let device = c_string(&view.node.device);
        let mut known = view.oper.devices.lock();
        let position = known.iter().position(|each| *each == device).unwrap_or_else(|| {
            known.push(device);
            known.len() - 1
        });
        Ok(known[position].as_ptr())
    };
    // SAFETY: `oper` is null or live, and keeps every string that it has returned.
    quiet(c"".as_ptr(), || unsafe { view(oper, read) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationNumOutputs(oper: *mut TF_Operation) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    quiet(0, || unsafe { view(oper, |view| Ok(view.node.output_ports.len() as c_int)) })
}

/// 0 if there is no such output. A reference to a variable is 100 above the variable's type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOutputType(oper_out: TF_Output) -> TF_DataType {
    // SAFETY: `oper_out.oper` is null, or belongs to a live graph.
    quiet(0, || unsafe {
        view(oper_out.oper, |view| at(&view.node.output_ports, oper_out.index).map(port_type))
    })
}

/// How many tensors an output argument has, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOutputListLength(
    oper: *mut TF_Operation,
    arg_name: *const c_char,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `oper` is null or live, and `arg_name` is zero-terminated.
    unsafe {
        let range = |view: &View| {
            view.signature()?.output_range(c_str(arg_name, "arg_name")?, &view.node.attrs)
        };
        guard(status, -1, || Ok(view(oper, range)?.len() as c_int))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationNumInputs(oper: *mut TF_Operation) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    quiet(0, || unsafe { view(oper, |view| Ok(view.node.inputs.len() as c_int)) })
}

/// 0 if there is no such input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationInputType(oper_in: TF_Input) -> TF_DataType {
    // SAFETY: `oper_in.oper` is null, or belongs to a live graph.
    quiet(0, || unsafe {
        view(oper_in.oper, |view| at(&view.node.input_ports, oper_in.index).map(port_type))
    })
}

/// How many tensors an input argument has, or -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationInputListLength(
    oper: *mut TF_Operation,
    arg_name: *const c_char,
    status: *mut TF_Status,
) -> c_int {
    // SAFETY: `oper` is null or live, and `arg_name` is zero-terminated.
    unsafe {
        let range = |view: &View| {
            view.signature()?.input_range(c_str(arg_name, "arg_name")?, &view.node.attrs)
        };
        guard(status, -1, || Ok(view(oper, range)?.len() as c_int))
    }
}

/// What feeds an input, or `{NULL, -1}` if there is no such input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationInput(oper_in: TF_Input) -> TF_Output {
    let read =
        |view: &View| Ok(view.owner.output(view.graph, *at(&view.node.inputs, oper_in.index)?));
    // SAFETY: `oper_in.oper` is null, or belongs to a live graph.
    quiet(TF_Output::NONE, || unsafe { view(oper_in.oper, read) })
}

/// What feeds each of the first `max_inputs` inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationAllInputs(
    oper: *mut TF_Operation,
    inputs: *mut TF_Output,
    max_inputs: c_int,
) {
    // SAFETY: `oper` is null or live, and `inputs` has room for `max_inputs` values.
    quiet(0, || unsafe {
        view(oper, |view| {
            write_some(
                view.node.inputs.iter().map(|&input| view.owner.output(view.graph, input)),
                inputs,
                max_inputs,
            )
        })
    });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOutputNumConsumers(oper_out: TF_Output) -> c_int {
    // SAFETY: `oper_out.oper` is null, or belongs to a live graph.
    quiet(0, || unsafe {
        view(oper_out.oper, |view| Ok(view.consumers(oper_out.index).count() as c_int))
    })
}

/// Writes up to `max_consumers` of the inputs that take this output, and returns how many there
/// are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOutputConsumers(
    oper_out: TF_Output,
    consumers: *mut TF_Input,
    max_consumers: c_int,
) -> c_int {
    // SAFETY: `oper_out.oper` is null or live, and `consumers` has room for `max_consumers` values.
    quiet(0, || unsafe {
        view(oper_out.oper, |view| {
            let input = |(node, slot)| TF_Input { oper: view.handle(node), index: slot as c_int };
            write_some(view.consumers(oper_out.index).map(input), consumers, max_consumers)
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationNumControlInputs(oper: *mut TF_Operation) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    quiet(0, || unsafe { view(oper, |view| Ok(view.node.control_inputs.len() as c_int)) })
}

/// Writes up to `max_control_inputs` of them, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetControlInputs(
    oper: *mut TF_Operation,
    control_inputs: *mut *mut TF_Operation,
    max_control_inputs: c_int,
) -> c_int {
    // SAFETY: `oper` is null or live, and `control_inputs` has room for `max_control_inputs`
    // pointers.
    quiet(0, || unsafe {
        view(oper, |view| {
            write_some(
                view.node.control_inputs.iter().map(|&id| view.handle(id)),
                control_inputs,
                max_control_inputs,
            )
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationNumControlOutputs(oper: *mut TF_Operation) -> c_int {
    // SAFETY: `oper` is null, or belongs to a live graph.
    quiet(0, || unsafe { view(oper, |view| Ok(view.control_outputs().count() as c_int)) })
}

/// Writes up to `max_control_outputs` of the operations that wait for this one, and returns how
/// many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetControlOutputs(
    oper: *mut TF_Operation,
    control_outputs: *mut *mut TF_Operation,
    max_control_outputs: c_int,
) -> c_int {
    // SAFETY: `oper` is null or live, and `control_outputs` has room for `max_control_outputs`
    // pointers.
    quiet(0, || unsafe {
        view(oper, |view| {
            write_some(
                view.control_outputs().map(|id| view.handle(id)),
                control_outputs,
                max_control_outputs,
            )
        })
    })
}

/// Writes a serialised `NodeDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationToNodeDef(
    oper: *mut TF_Operation,
    output_node_def: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `oper` is null or live, and `output_node_def` is null or a buffer that only this call
    // uses.
    unsafe { guard(status, (), || fill(output_node_def, &view(oper, |view| view.node_def())?)) }
}
