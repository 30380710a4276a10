//! Data types, shapes, buffers, tensors and statuses.
