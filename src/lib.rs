//! The C ABI of `libtensorflow.so.2`. A function here checks its pointers, calls the engine and
//! stores the result.
//!
//! # Safety
//! Every `unsafe fn` of this crate has one contract: each pointer is null or points to a live value
//! of its type, each array is as long as its count says, an output overlaps no other argument,
//! and each callback is sound to call.

#![allow(non_camel_case_types, reason = "types have their C names")]
#![allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]

#[cfg(all(test, feature = "abi"))]
mod abi_tests;
mod attr_values;
pub mod buffer;
pub mod caller_memory;
mod checkpoint;
pub mod cluster;
pub mod device_list;
pub mod eager;
pub mod env;
mod features;
pub mod ffi;
pub mod gradients;
pub mod graph;
pub mod kernel_list;
pub mod monitoring;
pub mod plugin;
pub mod session;
pub mod status;
pub mod string;
pub mod tensor;
pub mod types;
pub mod unified;
pub mod version;
mod wire_fields;
