//! The settings that hold for the whole process.

use std::env::var_os;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::api::is_privileged;

pub struct Settings {
    /// Whether streams may be captured. By default, unless the program uses the card itself.
    pub captures: Option<bool>,
    /// Whether memory that changes hands waits for the program's streams.
    pub waits_for_program: bool,
    /// Where compiled kernels are kept.
    pub cache: Option<PathBuf>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let switch = |name| var_os(name).filter(|value| !value.is_empty()).map(|value| value != "0");
    let directory = |name| var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = match var_os("FERROFLOW_GPU_CACHE") {
        Some(given) => (!given.is_empty()).then(|| given.into()),
        None => directory("XDG_CACHE_HOME")
            .or_else(|| Some(directory("HOME")?.join(".cache")))
            .map(|caches| caches.join("ferroflow").join("kernels")),
    };
    Settings {
        captures: switch("FERROFLOW_GPU_REPLAY"),
        waits_for_program: switch("FERROFLOW_GPU_WAIT").unwrap_or(true),
        cache: cache.filter(|_| !is_privileged()),
    }
});
