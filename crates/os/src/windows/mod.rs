//! Windows.

pub mod file;
pub mod library;
pub mod lock;
pub mod machine;
pub mod process;
