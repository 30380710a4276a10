//! Kernels for control flow: calls, branches and loops over functions, and the dataflow primitives.

mod dataflow;
pub mod functional;

use ff_framework::KernelDef;

pub use dataflow::Flow;
pub use functional::{Branch, Call, Callee, Selector, While, branch_functions};

pub const KERNELS: &[&[KernelDef]] = &[dataflow::KERNELS, functional::KERNELS];
