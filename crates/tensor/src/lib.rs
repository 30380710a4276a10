//! Data types, shapes, buffers, tensors and statuses.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod buffer;
mod cold_sort;
mod device_memory;
mod dtype;
#[allow(unsafe_code)]
mod element;
#[allow(unsafe_code)]
mod memory;
mod object;
mod panics;
mod partial_shape;
mod shape;
mod status;
#[allow(unsafe_code)]
mod string;
#[allow(unsafe_code)]
mod tensor;
#[cfg(test)]
mod tests;
mod variant;

pub use cold_sort::ColdSort;
pub use device_memory::DeviceMemory;
pub use dtype::{DType, DTypeSet};
pub use element::{Bool, Cell, Element};
pub use half::{bf16, f16};
pub use memory::{ALIGNMENT, release_cached_memory};
pub use num_complex::{Complex32, Complex64};
pub use object::Object;
pub use panics::record_panic_locations;
pub use partial_shape::{Dim, PartialShape, merge_dims};
pub use shape::{
    Dims, MAX_RANK, Shape, broadcast_shapes, dim_at, element_count, resolve_axis, shape_from_signed,
};
pub use status::{Code, Result, Status, try_collect, try_vec};
pub use string::TString;
pub use tensor::Tensor;
pub use variant::{EncodedVariant, Variant};
