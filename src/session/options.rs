//! The options of a session and of a run.

use std::ffi::{CStr, c_char, c_int, c_uchar, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use ff_cluster::{RemoteSession, Settings};
use ff_proto::optimizer_options::GlobalJitLevel;
use ff_proto::run_options::TraceLevel;
use ff_proto::{ConfigProto, GPUOptions, GraphOptions, OptimizerOptions, RunOptions};
use ff_runtime::{Master, Precision, SessionConfig, timeout_from_millis};
use ff_tensor::{Result, invalid, require, status};

use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, borrow_mut, boxed, bytes, c_str, delete, guard, quiet};
use crate::graph::new_buffer;
use crate::status::TF_Status;

#[derive(Default)]
pub struct TF_SessionOptions {
    target: String,
    config: ConfigProto,
    precision: Option<Precision>,
}

pub(super) unsafe fn session_config(options: *const TF_SessionOptions) -> Result<SessionConfig> {
    // SAFETY: `options` is null or live.
    let options = unsafe { borrow(options, "the session options") }?;
    let master = options.master()?;
    let config = SessionConfig::from_proto(&options.config);
    let precision = Ok(options.precision.map_or_else(|| config.precision.clone(), Ok)?);
    Ok(SessionConfig { master, precision, ..config })
}

impl TF_SessionOptions {
    /// `None` for a session in this process.
    pub(super) fn master(&self) -> Result<Option<Arc<dyn Master>>> {
        match self.target.as_str() {
            "" | "local" => Ok(None),
            remote if remote.starts_with("grpc://") => {
                crate::features::require_cluster()?;
                let settings = Settings::from_environment()?;
                Ok(Some(Arc::new(RemoteSession::new(remote, self.config.clone(), &settings)?)))
            }
            other => Err(status!(
                NotFound,
                "No session factory registered for the given session options: {{target: \
                 \"{other}\"}}"
            )),
        }
    }
}

/// The time limit in serialised `RunOptions`, which may be null.
#[inline]
pub(super) unsafe fn run_settings(run_options: *const TF_Buffer) -> Result<RunSettings> {
    // SAFETY: `run_options` is null or a live buffer with `length` bytes.
    let Some(proto) = unsafe { run_options.as_ref().map(|buffer| buffer.bytes()) }.transpose()?
    else {
        return Ok(RunSettings::default());
    };
    let options: RunOptions = ff_proto::decode(proto)
        .map_err(|error| invalid!("Unparseable RunOptions proto: {error}"))?;
    Ok(RunSettings {
        timeout: timeout_from_millis(options.timeout_in_ms),
        traces: options.trace_level.to_i32() != 0,
    })
}

/// The part of `RunOptions` that has an effect.
#[derive(Default)]
pub(super) struct RunSettings {
    pub timeout: Option<Duration>,
    pub traces: bool,
}

#[unsafe(no_mangle)]
pub extern "C" fn TF_NewSessionOptions() -> *mut TF_SessionOptions {
    boxed(TF_SessionOptions::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteSessionOptions(options: *mut TF_SessionOptions) {
    // SAFETY: `options` is null or came from `TF_NewSessionOptions`, and C does not use it again.
    unsafe { delete(options) }
}

/// Where sessions run: "" or "local" for this process, or "grpc://host:port" for the cluster with
/// that master.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetTarget(options: *mut TF_SessionOptions, target: *const c_char) {
    // SAFETY: only this thread uses `options`, and `target` is zero-terminated. Both are checked
    // for null.
    unsafe {
        if let Some(options) = options.as_mut()
            && !target.is_null()
        {
            options.target = CStr::from_ptr(target).to_string_lossy().into();
        }
    }
}

/// Takes a serialised `ConfigProto`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetConfig(
    options: *mut TF_SessionOptions,
    proto: *const c_void,
    proto_len: usize,
    status: *mut TF_Status,
) {
    // SAFETY: only this thread uses `options`, and `proto` has `proto_len` bytes.
    unsafe {
        guard(status, (), || {
            let config = ff_proto::decode(bytes(proto, proto_len, "proto")?);
            borrow_mut(options, "options")?.config =
                config.map_err(|error| invalid!("Unparseable ConfigProto: {error}"))?;
            Ok(())
        })
    }
}

pub(crate) fn set_threads(config: &mut ConfigProto, threads: c_int) -> Result<()> {
    require!(threads >= 0, "the number of threads cannot be {threads}")?;
    config.intra_op_parallelism_threads = threads;
    Ok(())
}

/// How many threads compute, counting the caller's. 0 restores the default, which is one for each
/// CPU. A later `TF_SetConfig` replaces this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionOptionsSetThreads(
    options: *mut TF_SessionOptions,
    threads: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `options` is null or live, and only this thread uses it.
    unsafe {
        guard(status, (), || set_threads(&mut borrow_mut(options, "options")?.config, threads))
    }
}

/// Ends a run that takes longer with `TF_DEADLINE_EXCEEDED`. 0 is no limit. A later `TF_SetConfig`
/// replaces this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionOptionsSetTimeout(
    options: *mut TF_SessionOptions,
    milliseconds: i64,
    status: *mut TF_Status,
) {
    // SAFETY: `options` is null or live, and only this thread uses it.
    unsafe {
        guard(status, (), || {
            require!(milliseconds >= 0, "a timeout cannot be {milliseconds} ms")?;
            borrow_mut(options, "options")?.config.operation_timeout_in_ms = milliseconds;
            Ok(())
        })
    }
}

/// `"fast"` lets products of `float32` run in the fastest arithmetic that the CPU has, and `"full"`
/// keeps the model's own types. The default is `FERROFLOW_PRECISION`, or else `"full"`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_SessionOptionsSetPrecision(
    options: *mut TF_SessionOptions,
    precision: *const c_char,
    status: *mut TF_Status,
) {
    // SAFETY: `options` is null or live, and only this thread uses it. `precision` is null or ends
    // in a zero.
    unsafe {
        guard(status, (), || {
            let precision = c_str(precision, "precision")?.parse()?;
            borrow_mut(options, "options")?.precision = Some(precision);
            Ok(())
        })
    }
}

/// Records the wish in the options' `ConfigProto`. There is no XLA, so nothing is compiled with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_EnableXLACompilation(options: *mut TF_SessionOptions, enable: c_uchar) {
    // SAFETY: `options` is null or live, and only this thread uses it.
    if let Some(options) = unsafe { options.as_mut() } {
        let optimizer = options
            .config
            .graph_options
            .get_or_insert_default()
            .optimizer_options
            .get_or_insert_default();
        optimizer.global_jit_level =
            if enable == 0 { GlobalJitLevel::OFF } else { GlobalJitLevel::ON_1 }.into();
    }
    if enable != 0 {
        crate::env::xla::TF_SetTfXlaCpuGlobalJit(enable);
    }
}

/// A new buffer with a serialised `ConfigProto` that has these settings and runs one op at a time.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateConfig(
    enable_xla_compilation: c_uchar,
    gpu_memory_allow_growth: c_uchar,
    num_cpu_devices: c_uint,
) -> *mut TF_Buffer {
    let level =
        if enable_xla_compilation == 0 { GlobalJitLevel::OFF } else { GlobalJitLevel::ON_1 };
    let optimizer_options =
        OptimizerOptions { global_jit_level: level.into(), ..Default::default() }.into();
    let config = ConfigProto {
        device_count: [("CPU".into(), num_cpu_devices as i32)].into(),
        inter_op_parallelism_threads: 1,
        gpu_options: GPUOptions {
            allow_growth: gpu_memory_allow_growth != 0,
            ..Default::default()
        }
        .into(),
        graph_options: GraphOptions { optimizer_options, ..Default::default() }.into(),
        ..Default::default()
    };
    quiet(null_mut(), || new_buffer(&config))
}

/// A new buffer with serialised `RunOptions`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateRunOptions(enable_full_trace: c_uchar) -> *mut TF_Buffer {
    let level = if enable_full_trace == 0 { TraceLevel::NO_TRACE } else { TraceLevel::FULL_TRACE };
    quiet(null_mut(), || {
        new_buffer(&RunOptions { trace_level: level.into(), ..Default::default() })
    })
}
