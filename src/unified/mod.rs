//! The unified API: one way to issue ops, which either runs them or traces them into a function.

pub mod context;
pub mod op;
pub mod tensor;
