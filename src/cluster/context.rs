//! A `TFE_Context` as a task of a cluster. Each function that takes `proto` takes a serialised
//! `ServerDef`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use ff_cluster::{JoinOptions, Membership, Settings, parse_server_def};
use ff_runtime::eager::Context;
use ff_runtime::timeout_from_millis;
use ff_tensor::{Code, Result, Status, status};

use crate::eager::context::{TFE_Context, with_context};
use crate::features::require_cluster;
use crate::ffi::{bytes, c_str};
use crate::status::{TF_GetCode, TF_Message, TF_Status};

fn options(keep_alive_secs: c_int, timeout_in_ms: i64) -> JoinOptions {
    let keep_alive =
        (keep_alive_secs > 0).then(|| Duration::from_secs(keep_alive_secs.unsigned_abs().into()));
    JoinOptions {
        keep_alive,
        timeout: timeout_from_millis(timeout_in_ms),
        ..JoinOptions::default()
    }
}

unsafe fn join(
    context: *mut TFE_Context,
    (proto, len): (*const c_void, usize),
    options: JoinOptions,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `len` bytes.
    unsafe {
        with_context(context, status, (), |context| {
            require_cluster()?;
            Membership::join(
                context,
                parse_server_def(bytes(proto, len, "proto")?)?,
                Settings::from_environment()?,
                options,
            )
        })
    }
}

#[inline(always)]
fn membership(context: &Context) -> Result<Arc<Membership>> {
    require_cluster()?;
    Membership::of(context)
        .ok_or_else(|| status!(FailedPrecondition, "the context has not joined a cluster"))
}

/// Makes the context a task of the cluster, in place of any that it is in, and the other tasks'
/// devices its own. It listens on its task's address. Workers drop the context after
/// `keep_alive_secs` without a sign of life, unless that is 0. After a failure, the context is as
/// it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDef(
    context: *mut TFE_Context,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe { join(context, (proto, proto_len), options(keep_alive_secs, 0), status) }
}

/// `TFE_ContextSetServerDef`, with a limit on the wait for the other tasks.
/// `clear_existing_contexts` makes them drop the contexts of other clients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDefWithTimeout(
    context: *mut TFE_Context,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    status: *mut TF_Status,
    clear_existing_contexts: bool,
) {
    let options = JoinOptions {
        clears_other_contexts: clear_existing_contexts,
        ..options(keep_alive_secs, init_timeout_in_ms)
    };
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe { join(context, (proto, proto_len), options, status) }
}

/// `TFE_ContextSetServerDefWithTimeout`, which tries `retries` more times.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDefWithTimeoutAndRetries(
    context: *mut TFE_Context,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    retries: c_int,
    status: *mut TF_Status,
    clear_existing_contexts: bool,
) {
    let options = JoinOptions {
        retries: retries.max(0).unsigned_abs(),
        clears_other_contexts: clear_existing_contexts,
        ..options(keep_alive_secs, init_timeout_in_ms)
    };
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe { join(context, (proto, proto_len), options, status) }
}

/// Adds, removes and replaces tasks. Those that have not restarted or moved keep their handles and
/// variables. After a failure, the cluster is as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextUpdateServerDef(
    context: *mut TFE_Context,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe {
        TFE_ContextUpdateServerDefWithTimeout(context, keep_alive_secs, proto, proto_len, 0, status)
    }
}

/// `TFE_ContextUpdateServerDef`, with a limit on the wait for the other tasks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextUpdateServerDefWithTimeout(
    context: *mut TFE_Context,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe {
        with_context(context, status, (), |context| {
            require_cluster()?;
            let def = parse_server_def(bytes(proto, proto_len, "proto")?)?;
            Membership::update(context, def, options(keep_alive_secs, init_timeout_in_ms))
        })
    }
}

/// Makes the context a task of the cluster that runs no op on the others, and asks nothing of them
/// until a collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_EnableCollectiveOps(
    context: *mut TFE_Context,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe {
        join(
            context,
            (proto, proto_len),
            JoinOptions { is_local_only: true, ..JoinOptions::default() },
            status,
        )
    }
}

/// The same as `TFE_EnableCollectiveOps`: no worker gets a context, so there is none to keep alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_InitializeLocalOnlyContext(
    context: *mut TFE_Context,
    _keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `proto` has `proto_len` bytes.
    unsafe { TFE_EnableCollectiveOps(context, proto, proto_len, status) }
}

/// The number by which workers know the context, or 0 outside a cluster.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_GetContextId(context: *mut TFE_Context) -> u64 {
    // SAFETY: `context` is null or live.
    unsafe { with_context(context, null_mut(), 0, |context| Ok(membership(context)?.id())) }
}

/// Whether the task, such as "/job:worker/replica:0/task:1", answers. Only an unknown task is an
/// error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextCheckAlive(
    context: *mut TFE_Context,
    worker_name: *const c_char,
    status: *mut TF_Status,
) -> bool {
    // SAFETY: `context` is null or live, and `worker_name` is zero-terminated.
    unsafe {
        with_context(context, status, false, |context| {
            membership(context)?.is_alive(c_str(worker_name, "worker_name")?)
        })
    }
}

/// Fails if the task does not answer in time, or has restarted since it took part in a collective.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_CollectiveOpsCheckPeerHealth(
    context: *mut TFE_Context,
    task: *const c_char,
    timeout_in_ms: i64,
    status: *mut TF_Status,
) {
    // SAFETY: `context` is null or live, and `task` is zero-terminated.
    unsafe {
        with_context(context, status, (), |context| {
            membership(context)?
                .check_peer(c_str(task, "task")?, timeout_from_millis(timeout_in_ms))
        })
    }
}

/// Fails the context's collectives, those in progress and all later ones, with `reason`, which is
/// read and not written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_AbortCollectiveOps(context: *mut TFE_Context, reason: *mut TF_Status) {
    // SAFETY: `context` and `reason` are null or live, and `TF_Message` never returns null.
    unsafe {
        with_context(context, null_mut(), (), |context| {
            let code = Code::from_number(TF_GetCode(reason)).unwrap_or(Code::Aborted);
            let message = std::ffi::CStr::from_ptr(TF_Message(reason)).to_string_lossy();
            let reason = Status::new(code, format!("Collective ops is aborted by: {message}"));
            context.exchange().map(|exchange| exchange.abort_collectives(reason))
        })
    }
}
