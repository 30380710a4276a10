//! CPU kernels for element-wise maths, casts and reductions.
