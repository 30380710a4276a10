//! CPU kernels for matrix products, convolution, pooling and normalisation.
