//! Datasets in files, in TensorFlow's formats, and compressed elements.

pub mod chunks;
pub mod compressed;
mod directory;
mod file;
pub mod fingerprint;
pub mod legacy;
pub mod load;
mod place;
pub mod save;
pub mod shard;
pub mod snapshot;
pub mod tensors;
mod writer;
