//! Reverse-mode differentiation. Each op's rule is written once, against a builder that adds nodes to a graph or runs
//! ops at once.

#![forbid(unsafe_code)]

mod backward;
mod builder;
mod graph;
mod rules;
#[cfg(test)]
mod tests;
mod value;

pub use graph::add_gradients;
