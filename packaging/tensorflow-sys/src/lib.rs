//! TensorFlow's C API as the `tensorflow` crate expects it, with ferroflow linked in statically.
//! The functions are described in `include/c_api.h`.

// It defines the symbols that are declared here. A crate that is never named is not linked.
use ferroflow_capi as _;

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "C's names")]
mod bindings;

pub use bindings::TF_AttrType::*;
pub use bindings::TF_Code::*;
pub use bindings::TF_DataType::*;
pub use bindings::*;

/// Another name for [`TF_COMPLEX64`].
pub const TF_COMPLEX: TF_DataType = TF_COMPLEX64;
