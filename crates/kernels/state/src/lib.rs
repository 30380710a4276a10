//! CPU kernels for variables, lists, queues, lookup tables and other state.

#![forbid(unsafe_code)]

mod accumulator;
mod assert;
mod barrier;
mod delegate;
mod list;
mod mutex;
mod queue;
mod resource;
pub mod rows;
pub mod session_tensor;
mod stack;
mod stage;
mod table;
mod tensor_array;
#[cfg(test)]
mod tests;
mod variable;
mod variant;

use ff_framework::KernelDef;
pub use list::value::list_dtype;
pub use variant::{OVERRIDES, add as add_variants, zeros as zeros_like_variant};

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    accumulator::KERNELS,
    assert::KERNELS,
    barrier::KERNELS,
    list::KERNELS,
    mutex::KERNELS,
    queue::KERNELS,
    resource::KERNELS,
    session_tensor::KERNELS,
    stack::KERNELS,
    stage::line::KERNELS,
    stage::map::KERNELS,
    table::KERNELS,
    tensor_array::KERNELS,
    variable::frozen::KERNELS,
    variable::gather::KERNELS,
    variable::reference::KERNELS,
    variable::resource::KERNELS,
    variable::scatter::KERNELS,
    variable::temporary::KERNELS,
    variant::composite::KERNELS,
    variant::map::KERNELS,
];
