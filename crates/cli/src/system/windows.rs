//! Windows.

#![allow(unsafe_code, reason = "it calls the Windows API")]

use std::io;
use std::sync::OnceLock;

/// Without the `\\?\` of `canonicalize`, which `PATH` and most programs do not take.
pub use dunce::canonicalize as real_path;
use tempfile::Builder;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub const LIBRARY_NAME: &str = "tensorflow.dll";
/// The variable that lists where the loader looks for libraries.
pub const LIBRARY_PATH_VARIABLE: &str = "PATH";
pub const PRELOAD_VARIABLE: Option<&str> = None;

pub fn peak_memory_mib() -> Option<f64> {
    let size = size_of::<PROCESS_MEMORY_COUNTERS>() as u32;
    let mut counters = PROCESS_MEMORY_COUNTERS { cb: size, ..Default::default() };
    // SAFETY: the process's own handle is always valid, and `size` is that of `counters`.
    let succeeded = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) };
    (succeeded != 0).then(|| counters.PeakWorkingSetSize as f64 / (1024.0 * 1024.0))
}

static INTERRUPTED: OnceLock<()> = OnceLock::new();

/// Requests to stop, which no longer end the process by themselves.
pub struct Interrupts(());

impl Interrupts {
    pub fn hold() -> io::Result<Interrupts> {
        /// It has a thread of its own. If the console is closing, its return ends the process.
        extern "system" fn handle(_event: u32) -> i32 {
            INTERRUPTED.get_or_init(|| ());
            loop {
                std::thread::park();
            }
        }
        // SAFETY: the handler has the right signature, and lives as long as the process.
        match unsafe { SetConsoleCtrlHandler(Some(handle), 1) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(Interrupts(())),
        }
    }

    /// A child process does not inherit the handler, so there is nothing to undo.
    pub fn release() -> io::Result<()> {
        Ok(())
    }

    /// Gives the exit status by which a shell would report the request.
    pub fn wait(&self) -> io::Result<i32> {
        const STATUS_CONTROL_C_EXIT: u32 = 0xc000_013a;
        INTERRUPTED.wait();
        Ok(STATUS_CONTROL_C_EXIT.cast_signed())
    }
}

/// Whether a file of this name would be a device or a stream instead.
pub fn is_reserved_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    name.contains(':')
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.is_some_and(|rest| rest.parse::<char>().is_ok_and(char::is_numeric))
}

/// Each user has a temporary directory that others cannot read.
pub fn private<'a, 'b, 'c>(builder: &'a mut Builder<'b, 'c>) -> &'a mut Builder<'b, 'c> {
    builder
}
