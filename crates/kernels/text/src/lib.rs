//! CPU kernels for strings.
