//! CPU kernels for variables, lists, tensor arrays and checkpoints.
