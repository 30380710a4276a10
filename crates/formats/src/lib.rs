//! Checkpoints, SavedModel files, record files and file access.

#![forbid(unsafe_code)]

pub mod checkpoint;
mod diagnosis;
pub mod fs;
pub mod gzip;
pub mod keras;
mod model_file;
pub mod pattern;
pub mod records;
pub mod saved_model;
#[cfg(test)]
mod tests;

pub use model_file::read_graph_def;
pub use saved_model::{read_meta_graph, read_saved_model};
