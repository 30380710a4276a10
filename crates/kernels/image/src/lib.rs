//! CPU kernels for images and boxes.
