//! CPU kernels for variables, lists, tensor arrays, queues and lookup tables.

#![forbid(unsafe_code)]

mod assert;
mod delegate;
mod list;
mod queue;
mod resource;
mod rows;
mod table;
mod tensor_array;
#[cfg(test)]
mod tests;
mod variable;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[
    assert::KERNELS,
    list::KERNELS,
    queue::KERNELS,
    resource::KERNELS,
    table::KERNELS,
    tensor_array::KERNELS,
    variable::gather::KERNELS,
    variable::reference::KERNELS,
    variable::resource::KERNELS,
    variable::scatter::KERNELS,
];
