//! TensorFlow's protocol buffer messages, in the binary and the text format.
//!
//! The schema in `proto/` has only the fields that the engine reads or writes. Any other field
//! survives a binary round trip as an unknown field. In text, those of a graph or SavedModel
//! become the same. After changing the schema, run
//! `cargo run --manifest-path tools/protogen/Cargo.toml`.
//!
//! Use [`decode`], [`encode`], [`parse_text`] and [`to_text`] rather than buffa's generic methods:
//! they apply the limits, and their code is compiled once, here.

#![forbid(unsafe_code)]

mod any;
mod codec;
mod omitted;
#[cfg(test)]
mod schema_digest;
mod spelling;
#[cfg(test)]
mod tests;
pub mod varint;

#[allow(clippy::all, non_camel_case_types, unused_imports)]
mod generated {
    include!("generated/tensorflow.rs");
}

#[allow(clippy::all, non_camel_case_types, unused)]
mod objects {
    include!("generated/objects.rs");
}

pub use any::Any;
pub use buffa::bytes::Bytes;
pub use buffa::{EnumValue, Enumeration, MessageField};
pub use codec::{
    Error, MAX_BYTES, MAX_NESTING, Proto, decode, decode_shared, encode, parse_text,
    parse_text_bytes, to_text,
};
pub use generated::*;
pub use spelling::is_utf16;
