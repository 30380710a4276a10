//! The GPU device. NVIDIA's libraries are loaded when a GPU is first listed or used, so nothing
//! here needs them to build or to start.

mod api;
mod blas;
mod card;
mod compiler;
mod device;
mod dnn;
mod graph;
mod kernel_cache;
mod kernels;
mod launch;
mod machine;
mod memory;
mod mirrors;
mod pool;
mod recording;
mod settings;
mod staging;
#[cfg(test)]
mod tests;

pub use device::{GpuDevice, GpuOptions};
pub use kernels::chain::{Chain, Place, Region};
pub use kernels::elementwise::Formula;
pub use kernels::fused::Fused;
pub use kernels::layer::{Layer, LayerWeights};
pub use kernels::recurrence::{Recurrence, Source};
pub use machine::{absence, has_driver};
pub use memory::{is_reachable, wrap_foreign};
pub use recording::Recording;
