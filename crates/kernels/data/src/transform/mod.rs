//! Datasets that draw on others.

pub mod assert;
pub mod batch;
pub mod cache;
pub mod combine;
mod file_cache;
pub mod flat_map;
pub mod global_shuffle;
pub mod group;
pub mod interleave;
pub mod map;
pub mod parallel;
pub mod parallel_interleave;
pub mod parse;
pub mod random;
pub mod rebatch;
pub mod seeds;
pub mod select;
pub mod settings;
pub mod shuffle;
pub mod window;
