//! Datasets that draw on others.

pub mod batch;
pub mod cache;
pub mod combine;
pub mod group;
pub mod map;
pub mod parallel;
pub mod parse;
pub mod random;
pub mod select;
pub mod settings;
pub mod window;
