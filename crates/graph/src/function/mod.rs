//! Functions: a library of definitions, their bodies as nodes, and definitions made from graphs.

mod body;
mod define;
mod hash;
mod library;

pub use body::FunctionBody;
pub use define::{FunctionSpec, at_function_end};
pub use library::FunctionLibrary;
