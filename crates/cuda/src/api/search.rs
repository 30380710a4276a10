//! Finding the libraries: by the names that carry their versions, on the loader's path and then in
//! NVIDIA's Python packages. A name without a version may be any release's, or a stub.

use std::env::{args_os, split_paths, var_os};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ff_tensor::{ColdSort, Result, status};
use libloading::Library;

use super::tables::{Cublas, Cudnn, Driver, Nvrtc, find};

const OLDEST_CUDA: usize = 12;
const CUDNN: usize = 9;

/// Directories. The first is empty, and so leaves the search to the loader.
static PLACES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let sites = if is_privileged() { Vec::new() } else { python_sites() };
    let packages = sites.iter().flat_map(|site| entries(&site.join("nvidia")));
    [PathBuf::new()].into_iter().chain(packages.map(|package| package.join("lib"))).collect()
});

/// Whether the program is setuid, and so may load no code that its environment names.
pub fn is_privileged() -> bool {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_ulong;
        unsafe extern "C" {
            safe fn getauxval(key: c_ulong) -> c_ulong;
        }
        const AT_SECURE: c_ulong = 23;
        getauxval(AT_SECURE) != 0
    }
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    false
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.cold_sort();
    paths
}

/// The package directories of this program, if it is Python, and of those that the user would run.
fn python_sites() -> Vec<PathBuf> {
    let listed = |name| -> Vec<PathBuf> {
        let list = var_os(name).unwrap_or_default();
        split_paths(&list).filter(|path| path.is_absolute()).collect()
    };
    let program = args_os().next().map(PathBuf::from).filter(|path| path.iter().count() > 1);
    let program = program.and_then(|path| std::path::absolute(path).ok());
    let prefixes = (program.iter().filter_map(|path| Some(path.parent()?.parent()?.into())))
        .chain(listed("VIRTUAL_ENV"))
        .chain(listed("PATH").into_iter().filter_map(|bin| Some(bin.parent()?.into())))
        .chain(listed("HOME").into_iter().map(|home| home.join(".local")));
    let is_python = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let sites = prefixes
        .flat_map(|prefix: PathBuf| entries(&prefix.join("lib")))
        .filter(is_python)
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    listed("PYTHONPATH").into_iter().chain(sites).collect()
}

/// It is never unloaded.
fn open(path: &Path) -> Result<&'static Library> {
    // SAFETY: NVIDIA's libraries may be loaded at any time.
    match unsafe { Library::new(path) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => {
            let cause = error.source().unwrap_or(&error);
            Err(status!(NotFound, "{} cannot be loaded ({cause})", path.display()))
        }
    }
}

/// What `accept` makes of the first library of this name that it takes.
fn search<T>(name: &str, accept: impl Fn(&'static Library) -> Result<T>) -> Result<T> {
    let attempt = |place: &Path| accept(open(&place.join(name))?);
    attempt(Path::new(""))
        .or_else(|error| PLACES[1..].iter().find_map(|place| attempt(place).ok()).ok_or(error))
}

/// A link may give an old library a new one's name.
fn expect_recent(name: &str, major: Option<usize>) -> Result<()> {
    match major {
        Some(major) if major < OLDEST_CUDA => {
            Err(status!(FailedPrecondition, "{name} is really of CUDA {major}"))
        }
        _ => Ok(()),
    }
}

/// The result of a function that gives a version.
fn version(library: &'static Library, function: &str) -> Option<usize> {
    // SAFETY: these functions take nothing, return a `size_t`, and need no card.
    unsafe { find::<unsafe extern "C" fn() -> usize>(library, function).map(|function| function()) }
}

pub fn load_driver() -> Result<&'static Driver> {
    open(Path::new("libcuda.so.1")).map(Driver::bind)
}

/// The NVRTC of a major version of CUDA, and the major and minor version that it reports.
pub fn load_compiler(cuda: i32) -> Result<(&'static Nvrtc, Option<[i32; 2]>)> {
    let name = format!("libnvrtc.so.{cuda}");
    let (nvrtc, version) = search(&name, |library| {
        let nvrtc = Nvrtc::bind(library);
        let [mut major, mut minor] = [0; 2];
        // SAFETY: both pointers are to integers.
        let version = unsafe { nvrtc.nvrtcVersion(&mut major, &mut minor) };
        let version = version.ok().map(|()| [major, minor]);
        expect_recent(&name, version.map(|[major, _]| major as usize)).map(|()| (nvrtc, version))
    })?;
    if let Some([major, minor]) = version {
        // NVRTC opens this by name when it compiles, and does not always look beside itself.
        let _ = search(&format!("libnvrtc-builtins.so.{major}.{minor}"), Ok);
    }
    Ok((nvrtc, version))
}

pub fn load_blas(cuda: i32) -> Result<&'static Cublas> {
    let name = format!("libcublasLt.so.{cuda}");
    search(&name, |library| {
        let major = version(library, "cublasLtGetVersion").map(|version| version / 10_000);
        expect_recent(&name, major).map(|()| Cublas::bind(library))
    })
}

/// cuDNN ends the process if it cannot load one of its parts, or the cuBLASLt that it was built
/// for. So the parts are loaded first, and it must be for the cuBLASLt that is in use.
pub fn load_dnn(cuda: i32) -> Option<&'static Cudnn> {
    let name = |part| format!("libcudnn{part}.so.{CUDNN}");
    let front = search(&name(""), Ok).ok()?;
    // The program may have loaded another release than the loader would find, and parts do not mix.
    // SAFETY: the function is not called.
    let file = ff_os::library::path_of(unsafe { find::<usize>(front, "cudnnCreate") }?)?;
    let load = |part| open(&file.with_file_name(name(part))).ok();
    let graph = load("_graph")?;
    let suits = version(graph, "cudnnGetVersion")? / 10_000 == CUDNN
        && version(graph, "cudnnGetCudartVersion")? / 1000 == cuda as usize;
    (suits && load("_ops").is_some() && load("_cnn").is_some()).then(|| Cudnn::bind(front))
}
