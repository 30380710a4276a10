//! `TF_Session`: runs parts of a graph.

pub mod deprecated;
pub mod memory;
pub mod options;
pub mod partial;
pub mod run;
pub mod signature;

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Arc, Weak};

use ff_formats::saved_model::MemoryModel;
use ff_pool::fork::Mutex;
use ff_runtime::{Session, load_saved_model};
use ff_tensor::Result;

use self::options::{TF_SessionOptions, run_settings, session_config};
use self::signature::FF_Signature;
use crate::buffer::TF_Buffer;
use crate::device_list::TF_DeviceList;
use crate::ffi::{borrow, boxed, c_str, c_strs, delete, guard};
use crate::graph::{TF_Graph, fill};
use crate::status::TF_Status;

/// Runs a graph, and holds the values of its variables. It may be run from several threads at once.
pub struct TF_Session {
    engine: Arc<Session>,
    graph: Arc<TF_Graph>,
    signatures: Vec<FF_Signature>,
    /// The assets of a model that was loaded from memory.
    files: Option<MemoryModel>,
}

/// Every session of the process, for `TF_Reset`.
static SESSIONS: Mutex<Vec<Weak<Session>>> = Mutex::new(Vec::new());

impl TF_Session {
    fn new(engine: Session, graph: Arc<TF_Graph>) -> TF_Session {
        let engine = Arc::new(engine);
        let mut sessions = SESSIONS.lock();
        sessions.retain(|session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&engine));
        TF_Session { engine, graph, signatures: Vec::new(), files: None }
    }

    unsafe fn open(graph: Arc<TF_Graph>, options: *const TF_SessionOptions) -> Result<TF_Session> {
        // SAFETY: `options` is null or live.
        Ok(TF_Session::new(
            Session::new(graph.engine.clone(), &unsafe { session_config(options) }?),
            graph,
        ))
    }

    /// `meta_graph_def` may be null.
    unsafe fn load(
        graph: Arc<TF_Graph>,
        options: *const TF_SessionOptions,
        directory: &Path,
        tags: &[&str],
        meta_graph_def: *mut TF_Buffer,
    ) -> Result<TF_Session> {
        // SAFETY: `options` is null or live.
        let config = unsafe { session_config(options) }?;
        let wants_meta_graph = !meta_graph_def.is_null();
        let (engine, meta_graph) =
            load_saved_model(&graph.engine, directory, tags, &config, wants_meta_graph)?;
        if wants_meta_graph {
            // SAFETY: `meta_graph_def` is initialised, and only this call uses it.
            unsafe { fill(meta_graph_def, &meta_graph) }?;
        }
        Ok(TF_Session {
            signatures: FF_Signature::all_of(&meta_graph),
            ..TF_Session::new(engine, graph)
        })
    }
}

/// Operations that are added to the graph later can be run too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewSession(
    graph: *mut TF_Graph,
    opts: *const TF_SessionOptions,
    status: *mut TF_Status,
) -> *mut TF_Session {
    // SAFETY: `graph` is null or a live share of its `Arc`, and `opts` is null or live.
    unsafe {
        guard(status, null_mut(), || TF_Session::open(TF_Graph::share(graph)?, opts).map(boxed))
    }
}

/// Imports into the empty `graph` the meta graph that has exactly these tags, restores its
/// variables and runs its initialisers. `run_options` may be null. So may `meta_graph_def`, which
/// receives the serialised `MetaGraphDef`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadSessionFromSavedModel(
    session_options: *const TF_SessionOptions,
    run_options: *const TF_Buffer,
    export_dir: *const c_char,
    tags: *const *const c_char,
    tags_len: c_int,
    graph: *mut TF_Graph,
    meta_graph_def: *mut TF_Buffer,
    status: *mut TF_Status,
) -> *mut TF_Session {
    // SAFETY: the options, `graph` and the buffers are null or live, and only this call uses
    // `meta_graph_def`. `export_dir` and the `tags_len` strings of `tags` are zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            let directory = Path::new(c_str(export_dir, "export_dir")?);
            let tags = c_strs(tags, tags_len, "tags")?;
            run_settings(run_options)?;
            TF_Session::load(
                TF_Graph::share(graph)?,
                session_options,
                directory,
                &tags,
                meta_graph_def,
            )
            .map(boxed)
        })
    }
}

/// Cancels the runs in progress, and refuses later ones.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CloseSession(session: *mut TF_Session, status: *mut TF_Status) {
    // SAFETY: `session` is null or live. Runs in progress hold only shared references to it.
    unsafe {
        guard(status, (), || borrow(session, "session").map(|session| session.engine.close()))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteSession(session: *mut TF_Session, status: *mut TF_Status) {
    // SAFETY: `session` is null or came from `boxed`, no run is using it, and C does not use it
    // again.
    unsafe {
        delete(session);
        guard(status, (), || Ok(()))
    }
}

/// Has no effect, since a session always sees all of its graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ExtendSession(session: *mut TF_Session, status: *mut TF_Status) {
    // SAFETY: `session` is null or live.
    unsafe { guard(status, (), || borrow(session, "session").map(drop)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SessionListDevices(
    session: *mut TF_Session,
    status: *mut TF_Status,
) -> *mut TF_DeviceList {
    // SAFETY: `session` is null or live.
    unsafe {
        guard(status, null_mut(), || {
            let engine = &borrow(session, "session")?.engine;
            Ok(boxed(match engine.remote_devices()? {
                Some(remote) => TF_DeviceList::new([]).with_remote(&remote),
                None => TF_DeviceList::new(engine.devices()?),
            }))
        })
    }
}

/// Closes every session of the process, as TensorFlow does for a local target, whichever containers
/// are named. With a "grpc://" target it closes the sessions of that master instead, and drops the
/// cluster's variables.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Reset(
    opt: *const TF_SessionOptions,
    containers: *mut *const c_char,
    ncontainers: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `opt` is null or live, and `containers` has `ncontainers` zero-terminated strings.
    unsafe {
        guard(status, (), || {
            let master = borrow(opt, "the session options")?.master()?;
            let containers = c_strs(containers, ncontainers, "containers")?;
            if let Some(master) = master {
                return master.reset(&containers);
            }
            let sessions = std::mem::take(&mut *SESSIONS.lock());
            sessions.iter().filter_map(Weak::upgrade).for_each(|session| session.close());
            Ok(())
        })
    }
}
