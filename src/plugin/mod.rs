//! Libraries that add ops, kernels, file systems and graph optimisers, and the functions that they
//! call.

pub mod attr_builder;
mod built_in;
pub mod filesystem;
pub mod kernel;
pub mod library;
pub mod loader;
pub mod op;
pub mod optimizer;
pub mod platform;

use std::ffi::c_int;

use ff_tensor::{Result, Status, status};

/// The position that `index` names among `count` inputs or outputs.
fn position(index: c_int, count: usize, what: &str) -> Result<usize> {
    let found = usize::try_from(index).ok().filter(|&index| index < count);
    found.ok_or_else(|| {
        status!(OutOfRange, "{what} index out of range: {index} is not in [0, {count})")
    })
}

/// The error for a member that a plugin had to fill in.
fn unset(member: &str, owner: &str) -> Status {
    status!(FailedPrecondition, "'{member}' field in {owner} must be set.")
}
