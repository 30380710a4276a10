//! The thread pool, and vectorised GEMM, convolution and maths.

mod denormals;
mod level;
mod pool;

pub use denormals::FlushDenormals;
pub use level::{Level, vectorize};
pub use pool::ThreadPool;
