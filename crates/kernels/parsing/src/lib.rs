//! CPU kernels for parsing and decoding.

#![forbid(unsafe_code)]

mod compressed;
mod csv;
mod example;
mod fields;
mod number;
mod proto;
mod raw;
mod tensor;
#[cfg(test)]
mod tests;

use ff_framework::KernelDef;

/// The kernel table of each module.
pub static KERNELS: &[&[KernelDef]] = &[
    compressed::KERNELS,
    csv::KERNELS,
    example::KERNELS,
    example::json::KERNELS,
    number::KERNELS,
    proto::KERNELS,
    raw::KERNELS,
    tensor::KERNELS,
];

/// The start of a user's bytes, fit to quote in a message.
fn excerpt(bytes: &[u8]) -> impl std::fmt::Display {
    const SHOWN: usize = 100;
    bytes[..bytes.len().min(SHOWN)].escape_ascii()
}
