//! The C ABI of `libtensorflow.so.2`.
