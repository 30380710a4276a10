//! Every built-in kernel.

use std::sync::LazyLock;

use ff_framework::{KernelDef, Registry};

const FAMILIES: &[&[&[KernelDef]]] = &[
    crate::collective::KERNELS,
    crate::control::KERNELS,
    ff_kernels_array::KERNELS,
    ff_kernels_image::KERNELS,
    ff_kernels_io::KERNELS,
    ff_kernels_math::KERNELS,
    ff_kernels_nn::KERNELS,
    ff_kernels_state::KERNELS,
    ff_kernels_text::KERNELS,
];

pub fn registry() -> &'static Registry {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(FAMILIES.iter().copied().flatten().copied()));
    &REGISTRY
}

/// Whether a node with this op can run.
pub fn has_kernel(op: &str) -> bool {
    registry().kernel(op).is_some()
}
