//! The thread pool, and vectorised GEMM, convolution and maths.
