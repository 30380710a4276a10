//! Compiled kernels, kept on disk between processes. A file holds a checksum, the recipe and the
//! image. One that cannot be read or written only costs a compilation.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use foldhash::quality::FixedState;

use crate::settings::SETTINGS;

const EXTENSION: &str = "ferroflow-kernel";
const MAX_FILE_BYTES: u64 = 16 << 20;
/// The cache starts again when it is full. A model has about 20 kernels.
const MAX_FILES: usize = 4096;

fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

fn path(recipe: &str) -> Option<PathBuf> {
    Some(SETTINGS.cache.as_ref()?.join(format!("{:016x}.{EXTENSION}", hash(recipe.as_bytes()))))
}

pub fn load(recipe: &str) -> Option<Vec<u8>> {
    let mut contents = Vec::new();
    File::open(path(recipe)?).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut contents).ok()?;
    let (&checksum, rest) = contents.split_first_chunk()?;
    let image = rest.strip_prefix(recipe.as_bytes())?.strip_prefix(b"\0")?;
    (u64::from_le_bytes(checksum) == hash(rest)).then(|| image.to_vec())
}

/// Keeps machine code, which is an ELF file. The driver has a cache of its own for PTX.
pub fn store(recipe: &str, image: &[u8]) {
    if let Some(path) = path(recipe).filter(|_| image.starts_with(b"\x7fELF")) {
        let rest = [recipe.as_bytes(), b"\0", image].concat();
        let _ = write(&path, &[&hash(&rest).to_le_bytes(), &rest[..]].concat());
    }
}

fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    let directory = path.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(directory)?;
    let mut files: Vec<_> = directory.read_dir()?.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    if files.len() >= MAX_FILES {
        files.iter().try_for_each(fs::remove_file)?;
    }
    let partial = path.with_extension(format!("{}.{EXTENSION}", std::process::id()));
    let written = File::create_new(&partial)?.write_all(contents);
    written.and_then(|()| fs::rename(&partial, path)).or_else(|_| fs::remove_file(&partial))
}
