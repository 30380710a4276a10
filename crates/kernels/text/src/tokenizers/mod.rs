//! The ops of TensorFlow Text that need no vocabulary.

use ff_framework::KernelDef;

/// The kernel table of each module.
pub const KERNELS: &[&[KernelDef]] = &[];
