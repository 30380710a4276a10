//! `TF_Graph`, and the handles by which C refers to its nodes and tensors.

pub mod description;
pub mod edit;
pub mod function;
pub mod get_attrs;
pub mod import;
pub mod op_list;
pub mod operation;
pub mod set_attrs;
pub mod shapes;
pub mod while_loop;

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use ff_framework::wire;
use ff_graph::{Graph, NodeId, Output};
use ff_pool::fork::RwLock;
use ff_proto::Proto;
use ff_tensor::{Result, invalid, require, status};
use parking_lot::Mutex;

use self::operation::TF_Operation;
use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, borrow_mut, c_str, guard, malloc_copy, quiet, slice, store};
use crate::status::TF_Status;

/// Operations and the edges between them. It may be used from several threads, and lives on while a
/// session uses it.
pub struct TF_Graph {
    pub engine: Arc<RwLock<Graph>>,
    /// By node id. Each is made when C first asks for it, and boxed so that it never moves.
    operations: Mutex<Vec<Option<Box<TF_Operation>>>>,
    loop_destination: OnceLock<while_loop::Destination>,
}

/// One output of an operation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TF_Output {
    pub oper: *mut TF_Operation,
    pub index: c_int,
}

/// One input of an operation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TF_Input {
    pub oper: *mut TF_Operation,
    pub index: c_int,
}

impl TF_Output {
    /// cbindgen:ignore
    pub const NONE: TF_Output = TF_Output { oper: null_mut(), index: -1 };
}

impl TF_Graph {
    pub fn new() -> Arc<TF_Graph> {
        let engine = Arc::new(RwLock::new(Graph::new(ff_runtime::registry())));
        Arc::new(TF_Graph {
            engine,
            operations: Mutex::default(),
            loop_destination: OnceLock::new(),
        })
    }

    /// Another owner of a graph that C holds.
    pub unsafe fn share(graph: *const TF_Graph) -> Result<Arc<TF_Graph>> {
        // SAFETY: live, and every graph that C holds came from `Arc::into_raw`.
        unsafe {
            borrow(graph, "graph")?;
            Arc::increment_strong_count(graph);
            Ok(Arc::from_raw(graph))
        }
    }

    /// The handle of a node. `graph` is the locked engine.
    pub fn operation(&self, graph: &Graph, id: NodeId) -> *mut TF_Operation {
        let mut operations = self.operations.lock();
        if operations.len() <= id {
            operations.resize_with(id + 1, || None);
        }
        let operation = operations[id]
            .get_or_insert_with(|| Box::new(TF_Operation::new(self, id, &graph.nodes()[id])));
        (&raw const **operation).cast_mut()
    }

    pub fn output(&self, graph: &Graph, output: Output) -> TF_Output {
        TF_Output { oper: self.operation(graph, output.node), index: output.index as c_int }
    }

    /// The id of one of this graph's operations. It takes no lock.
    #[inline]
    pub unsafe fn node_id(&self, oper: *const TF_Operation) -> Result<NodeId> {
        // SAFETY: `oper` is null or live, whichever graph it belongs to.
        let oper = unsafe { oper.as_ref() }.ok_or_else(|| invalid!("Node is null"))?;
        require!(
            oper.belongs_to(self),
            "the operation '{}' belongs to another graph",
            oper.name()
        )?;
        Ok(oper.id())
    }

    /// An output of one of this graph's operations. The engine checks that the index is not too
    /// high.
    #[inline]
    pub unsafe fn output_id(&self, output: TF_Output) -> Result<Output> {
        let TF_Output { oper, index } = output;
        // SAFETY: `oper` is null or live, and not null once it has an id.
        unsafe {
            let node = self.node_id(oper)?;
            let negative =
                |_| status!(OutOfRange, "Node '{}' does not have output {index}", (*oper).name());
            Ok(Output { node, index: index.try_into().map_err(negative)? })
        }
    }

    pub unsafe fn node_ids(
        &self,
        opers: *const *const TF_Operation,
        count: c_int,
        what: &str,
    ) -> Result<Vec<NodeId>> {
        // SAFETY: `opers` has `count` pointers, each null or live.
        unsafe { slice(opers, count, what)?.iter().map(|&oper| self.node_id(oper)).collect() }
    }

    pub unsafe fn output_ids(
        &self,
        outputs: *const TF_Output,
        count: c_int,
        what: &str,
    ) -> Result<Vec<Output>> {
        // SAFETY: `outputs` has `count` outputs whose operations are null or live.
        unsafe {
            slice(outputs, count, what)?.iter().map(|&output| self.output_id(output)).collect()
        }
    }
}

/// The text up to its first zero byte.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Serialises `message` into a buffer that the caller passed for output.
pub(crate) unsafe fn fill(buffer: *mut TF_Buffer, message: &impl Proto) -> Result<()> {
    // SAFETY: `buffer` is null or initialised, and only this call uses it.
    unsafe { borrow_mut(buffer, "the output buffer") }?.fill(&wire::encode(message, "message")?)
}

/// A new buffer that holds `message`.
pub(crate) fn new_buffer(message: &impl Proto) -> Result<*mut TF_Buffer> {
    Ok(crate::ffi::boxed(TF_Buffer::copy_of(&wire::encode(message, "message")?)?))
}

/// `message` in the text format, for C to `free`.
pub(crate) unsafe fn debug_string(message: &impl Proto, len: *mut usize) -> Result<*mut c_char> {
    let text = ff_proto::to_text(message);
    // SAFETY: `len` is null or writable.
    unsafe { store(len, text.len(), "len") }?;
    Ok(malloc_copy(text.as_bytes())?.cast())
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewGraph() -> *mut TF_Graph {
    quiet(null_mut(), || Ok(Arc::into_raw(TF_Graph::new()).cast_mut()))
}

/// The graph and its operations stay valid until every session on it is deleted too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteGraph(graph: *mut TF_Graph) {
    // SAFETY: from `Arc::into_raw`, and C gives up its share.
    drop((!graph.is_null()).then(|| unsafe { Arc::from_raw(graph) }));
}

/// Null if there is no such operation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphOperationByName(
    graph: *mut TF_Graph,
    oper_name: *const c_char,
) -> *mut TF_Operation {
    // SAFETY: `graph` is null or live, and `oper_name` is zero-terminated.
    quiet(null_mut(), || unsafe {
        let graph = borrow(graph, "graph")?;
        let name = c_str(oper_name, "oper_name")?;
        let engine = graph.engine.read();
        Ok(engine.find(name).map_or(null_mut(), |id| graph.operation(&engine, id)))
    })
}

/// Visits the operations in the order of their creation. `*pos` starts at 0; null marks the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphNextOperation(
    graph: *mut TF_Graph,
    pos: *mut usize,
) -> *mut TF_Operation {
    // SAFETY: `graph` is null or live. `pos` is null or initialised, and only this call uses it.
    quiet(null_mut(), || unsafe {
        let graph = borrow(graph, "graph")?;
        let position = borrow_mut(pos, "pos")?;
        let engine = graph.engine.read();
        engine.node(*position)?;
        *position += 1;
        Ok(graph.operation(&engine, *position - 1))
    })
}

/// Writes a serialised `GraphDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphToGraphDef(
    graph: *mut TF_Graph,
    output_graph_def: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` is null or live, and `output_graph_def` is null or a buffer that only this
    // call uses.
    unsafe {
        guard(status, (), || {
            fill(output_graph_def, &borrow(graph, "graph")?.engine.read().to_graph_def()?)
        })
    }
}

/// Writes a serialised `VersionDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphVersions(
    graph: *mut TF_Graph,
    output_version_def: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` is null or live, and `output_version_def` is null or a buffer that only this
    // call uses.
    unsafe {
        guard(status, (), || {
            fill(output_version_def, &borrow(graph, "graph")?.engine.read().versions())
        })
    }
}

/// Writes the serialised `OpDef` of an op, or of a function of the graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphGetOpDef(
    graph: *mut TF_Graph,
    op_name: *const c_char,
    output_op_def: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `graph` is null or live, `op_name` is zero-terminated, and `output_op_def` is null or
    // a buffer that only this call uses.
    unsafe {
        guard(status, (), || {
            let engine = borrow(graph, "graph")?.engine.read();
            fill(
                output_op_def,
                &engine.library().signature(c_str(op_name, "op_name")?)?.to_proto()?,
            )
        })
    }
}

/// The graph as text, which the caller releases with `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphDebugString(
    graph: *mut TF_Graph,
    len: *mut usize,
) -> *const c_char {
    // SAFETY: `graph` is null or live, and `len` is null or writable.
    quiet(null(), || unsafe {
        Ok(debug_string(&borrow(graph, "graph")?.engine.read().to_graph_def()?, len)?.cast_const())
    })
}
