//! Op signatures, attributes, shape inference, and the kernel and device interfaces.
