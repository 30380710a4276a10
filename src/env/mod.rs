//! The functions of `env.h`, and the others that concern the whole process.

pub mod files;
pub mod process;
pub mod xla;
