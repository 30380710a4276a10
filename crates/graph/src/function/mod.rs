//! Functions: a library of definitions, their bodies as nodes, and definitions made from graphs.

mod body;
mod library;

pub use body::FunctionBody;
pub use library::FunctionLibrary;
