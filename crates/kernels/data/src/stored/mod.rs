//! Datasets in files, and compressed elements.

pub mod compressed;
mod tensors;
