//! Vectorised GEMM, convolution and maths.
//!
//! Every function is safe: one that is given slices too short for its shapes panics, so callers
//! check user input.

mod attention;
mod buffer;
mod conv;
mod epilogue;
mod gemm;
mod halves;
mod huge_pages;
mod level;
mod math;
mod scratch;
#[cfg(test)]
mod tests;
mod vector;

pub use attention::{Attention, CacheLayout, Mask};
pub use buffer::OutOfMemory;
pub use conv::{
    Axis, ConvFilter, DepthwiseFilter, FilterShape, Geometry, Pooling, add_filter_gradient,
    convolve,
};
pub use epilogue::{Epilogue, Residual};
pub use gemm::{
    Arithmetic, Bytes, Matrix, PackedMatrix, Prologue, Wide, gemm, gemm_batched, gemm_bytes,
    gemm_gated, gemm_packed, gemm_panels,
};
pub use halves::{narrow_to_halves, widen_halves};
pub use level::{Level, vectorize};
pub use math::{
    Activation, DoubleFunction, Function, Ramp, atan2, c_library, layer_norm, log_softmax, power,
    rms_norm, softmax,
};
pub use vector::prefetch;
