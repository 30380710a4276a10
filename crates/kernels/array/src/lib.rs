//! CPU kernels that move, slice and reshape data.
