//! Recognises the op libraries of the packages whose ops are built in. They are written on
//! TensorFlow's C++ and cannot load, but a program that asks for one gets what it wanted.

use ff_framework::{OpDef, addons};
use memchr::memmem::find;

/// The namespace `tensorflow`, as a mangled name spells it.
const CXX_API: &[u8] = b"_ZN10tensorflow";
/// Decision Forests' library for training. Programs load it beside the one for inference.
const TRAINER: &[u8] = b"SimpleMLModelTrainer\0";
/// Several times the largest of these libraries.
const MAX_LIBRARY_BYTES: u64 = 1 << 30;

/// The built-in ops that the file names, if it is such a library. It is read, and never run.
pub fn ops_of(path: &std::path::Path) -> Option<Vec<&'static OpDef>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_LIBRARY_BYTES)?;
    let bytes = std::fs::read(path).ok().filter(|bytes| find(bytes, CXX_API).is_some())?;
    let is_named = |op: &&OpDef| find(&bytes, format!("{}\0", op.name).as_bytes()).is_some();
    let ops: Vec<_> = addons::ops().filter(is_named).collect();
    (!ops.is_empty() || find(&bytes, TRAINER).is_some()).then_some(ops)
}
