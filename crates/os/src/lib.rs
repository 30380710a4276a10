//! What differs between Linux, macOS and Windows. `unix` and `windows` have the same modules, with
//! the same functions, which `unix` describes.

mod linux;
pub mod path;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
#[cfg(test)]
mod tests;

pub use linux::{Advice, CpuSet, advise, tcp_tables};
pub use system::{file, library, lock, machine, process};

/// The byte that is locked lies beyond any data, since on Windows and SMB a lock also stops reads
/// and writes.
const LOCKED_BYTE: u64 = 1 << 62;

/// Has the loader call a function before any entry point of the library.
#[macro_export]
macro_rules! at_load {
    ($function:path) => {
        #[used]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
