//! Linux and macOS.

use std::fs::Permissions;
pub use std::fs::canonicalize as real_path;
use std::io;
use std::os::unix::fs::PermissionsExt;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal};
use tempfile::Builder;

const IS_MACOS: bool = cfg!(target_os = "macos");

pub const LIBRARY_NAME: &str =
    if IS_MACOS { "libtensorflow.2.dylib" } else { "libtensorflow.so.2" };
/// The variable that lists where the loader looks for libraries.
pub const LIBRARY_PATH_VARIABLE: &str =
    if IS_MACOS { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
/// The variable that has the loader load libraries ahead of all others.
pub const PRELOAD_VARIABLE: Option<&str> =
    Some(if IS_MACOS { "DYLD_INSERT_LIBRARIES" } else { "LD_PRELOAD" });

pub fn peak_memory_mib() -> Option<f64> {
    // Linux starts the peak of `getrusage` at that of the parent process.
    let own_kib = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()
    };
    let usage_kib = || {
        let peak = getrusage(UsageWho::RUSAGE_SELF).ok()?.max_rss() as f64;
        Some(if IS_MACOS { peak / 1024.0 } else { peak })
    };
    own_kib().or_else(usage_kib).map(|kib| kib / 1024.0)
}

/// Requests to stop, which no longer end the process by themselves.
pub struct Interrupts(SigSet);

impl Interrupts {
    fn signals() -> SigSet {
        SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM])
    }

    /// Threads inherit the mask, so this must be called before any starts.
    pub fn hold() -> io::Result<Interrupts> {
        let signals = Interrupts::signals();
        signals.thread_block()?;
        Ok(Interrupts(signals))
    }

    /// Undoes the `hold` that a child process inherits.
    pub fn release() -> io::Result<()> {
        Ok(Interrupts::signals().thread_unblock()?)
    }

    /// Gives the exit status by which a shell would report the request.
    pub fn wait(&self) -> io::Result<i32> {
        Ok(128 + self.0.wait()? as i32)
    }
}

/// Whether a file of this name would be a device or a stream instead.
pub fn is_reserved_name(_name: &str) -> bool {
    false
}

/// Keeps other users out of a temporary folder.
pub fn private<'a, 'b, 'c>(builder: &'a mut Builder<'b, 'c>) -> &'a mut Builder<'b, 'c> {
    builder.permissions(Permissions::from_mode(0o700))
}
