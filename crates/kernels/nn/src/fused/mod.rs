//! Kernels that stand for several ops, which the optimiser puts in their place. All but one take
//! and give `f32`.

mod attention;
mod bytes;
mod chain;
mod gated;
mod linear;
mod perceptron;
mod pool;
mod prepared;
mod rows;
mod transposed;

pub use attention::Attention;
pub use bytes::{ByteProduct, PackedBytes};
pub use chain::{Chain, Link};
pub use ff_simd::{Activation, Arithmetic};
pub use gated::GatedConv;
pub use linear::{FusedLinear, Linear, PackedWeights};
pub use perceptron::Perceptron;
pub use pool::Pool;
pub use prepared::PreparedConv;
pub use rows::{Activate, ApplyRamp, LayerNorm};
pub use transposed::TransposedConv;

pub use crate::window::{Padding, Window};
