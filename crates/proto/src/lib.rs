//! TensorFlow's wire messages.
