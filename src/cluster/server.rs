//! `TF_Server`.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use ff_cluster::{Server, Settings, parse_server_def, server_def_from_text};
use ff_tensor::{Result, invalid};

use crate::buffer::TF_Buffer;
use crate::features::require_cluster;
use crate::ffi::{borrow, boxed, bytes, c_str, delete, guard};
use crate::status::TF_Status;

/// One task of a cluster, which runs whatever its clients send it. It is also a master for
/// sessions.
pub struct TF_Server {
    /// Shared with the threads that wait for it to stop.
    engine: Arc<dyn Serving>,
    target: CString,
}

/// Through this, only `TF_NewServer` names the server's code, which a build may lack.
trait Serving: Send + Sync {
    fn start(&self) -> Result<()>;
    fn stop(&self);
    fn join(&self);
}

impl Serving for Server {
    fn start(&self) -> Result<()> {
        Server::start(self)
    }

    fn stop(&self) {
        Server::stop(self);
    }

    fn join(&self) {
        Server::join(self);
    }
}

impl Drop for TF_Server {
    fn drop(&mut self) {
        self.engine.stop();
    }
}

/// Takes a serialised `ServerDef`, and binds the address that its task has there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewServer(
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) -> *mut TF_Server {
    // SAFETY: `proto` has `proto_len` bytes.
    unsafe {
        guard(status, null_mut(), || {
            require_cluster()?;
            let def = parse_server_def(bytes(proto, proto_len, "proto")?);
            let def = def.map_err(|error| {
                invalid!("Could not parse provided bytes into a ServerDef: {error}")
            })?;
            let engine = Arc::new(Server::new(def, Settings::from_environment()?)?);
            Ok(boxed(TF_Server {
                target: CString::new(engine.target()).unwrap_or_default(),
                engine,
            }))
        })
    }
}

/// Starts serving, on other threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ServerStart(server: *mut TF_Server, status: *mut TF_Status) {
    // SAFETY: `server` is null or live, and only shared references to it are made.
    unsafe { guard(status, (), || borrow(server, "server")?.engine.start()) }
}

/// Frees the port, cancels the calls in progress and drops what clients have left. The server
/// cannot start again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ServerStop(server: *mut TF_Server, status: *mut TF_Status) {
    // SAFETY: `server` is null or live, and only shared references to it are made.
    unsafe { guard(status, (), || borrow(server, "server").map(|server| server.engine.stop())) }
}

/// Waits until another thread has stopped the server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ServerJoin(server: *mut TF_Server, status: *mut TF_Status) {
    // SAFETY: `server` is null or live. The wait uses a clone of the engine, and not the pointer.
    unsafe {
        guard(status, (), || {
            borrow(server, "server").map(|server| server.engine.clone()).map(|engine| engine.join())
        })
    }
}

/// What `TF_SetTarget` takes to make this server a session's master. It lives as long as the
/// server.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ServerTarget(server: *mut TF_Server) -> *const c_char {
    // SAFETY: `server` is null or live, and owns the returned text.
    unsafe { server.as_ref() }.map_or(null(), |server| server.target.as_ptr())
}

/// Stops the server first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteServer(server: *mut TF_Server) {
    // SAFETY: `server` came from `TF_NewServer`, and C does not use it again.
    unsafe { delete(server) }
}

/// A new buffer with the serialised form of a `ServerDef` in the text format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_GetServerDef(
    text_proto: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Buffer {
    // SAFETY: `text_proto` is zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            require_cluster()?;
            TF_Buffer::copy_of(&server_def_from_text(c_str(text_proto, "text_proto")?)?).map(boxed)
        })
    }
}
