//! Which file system serves which scheme.

use std::path::Path;
use std::sync::OnceLock;

use ff_os::path::{is_separator, to_bytes};
use ff_tensor::{Result, status};

use super::local::LocalFileSystem;
use super::{FileSystem, path_from_bytes, ram};

/// A list that only grows, so that reading it takes no lock, which a `fork` could leave held.
static REGISTERED: OnceLock<Box<Registered>> = OnceLock::new();

struct Registered {
    scheme: String,
    system: Box<dyn FileSystem>,
    next: OnceLock<Box<Registered>>,
}

pub(super) fn is_local(scheme: &str) -> bool {
    matches!(scheme, "" | "file")
}

/// Makes `system` serve the paths that start with `scheme://`, until the process ends.
pub fn register(scheme: &str, system: Box<dyn FileSystem>) -> Result<()> {
    let mut entry = Box::new(Registered { scheme: scheme.into(), system, next: OnceLock::new() });
    let mut slot = &REGISTERED;
    while !is_local(scheme) && scheme != ram::SCHEME {
        let Err(refused) = slot.set(entry) else { return Ok(()) };
        let Some(taken) = slot.get().filter(|taken| taken.scheme != scheme) else { break };
        (entry, slot) = (refused, &taken.next);
    }
    Err(status!(AlreadyExists, "File system for {scheme} already registered"))
}

/// The file system that serves `path`.
pub fn of(path: &Path) -> Result<&'static dyn FileSystem> {
    let scheme = scheme(path);
    if is_local(scheme) {
        return Ok(&LocalFileSystem);
    }
    if scheme == ram::SCHEME {
        return Ok(&ram::RamFileSystem);
    }
    #[cfg(test)]
    if scheme == "faulty" {
        return Ok(&crate::tests::faulty::Faulty);
    }
    let mut registered = std::iter::successors(REGISTERED.get(), |entry| entry.next.get());
    let found = registered.find(|entry| entry.scheme == scheme).map(|entry| &*entry.system);
    let path = path.display();
    found.ok_or_else(|| {
        status!(Unimplemented, "File system scheme '{scheme}' not implemented (file: '{path}')")
    })
}

/// What comes before `://`, or "" for a plain path.
pub fn scheme(path: &Path) -> &str {
    split_scheme(path).map_or("", |(scheme, _)| scheme)
}

/// Drops `scheme://host`.
pub fn path_in_system(path: &Path) -> &Path {
    split_scheme(path).map_or(path, |(_, rest)| {
        path_from_bytes(&rest[rest.iter().position(is_separator).unwrap_or(rest.len())..])
    })
}

/// The scheme, and what follows its `://`.
fn split_scheme(path: &Path) -> Option<(&str, &[u8])> {
    let bytes = to_bytes(path);
    let (scheme, rest) = bytes
        .split_at(bytes.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'.')?);
    let rest = rest
        .strip_prefix(b"://")
        .filter(|_| scheme.first().is_some_and(u8::is_ascii_alphabetic))?;
    Some((str::from_utf8(scheme).ok()?, rest))
}
