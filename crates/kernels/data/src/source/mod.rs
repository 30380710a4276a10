//! Datasets that draw on no other.

mod csv;
pub mod files;
pub mod memory;
