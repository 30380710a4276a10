//! Holds the checked-in headers against the Rust side.

use std::mem::offset_of;

use ff_framework::AttrKind;
use ff_runtime::eager::PlacementPolicy;
use ff_tensor::{Code, DType, TString};

use crate::buffer::TF_Buffer;
use crate::eager::cancellation::TFE_CancelCallback;
use crate::eager::custom_device::{TFE_CustomDevice, TFE_CustomDeviceTensorHandle};
use crate::eager::shapes::{TF_ShapeAndType, TF_ShapeAndTypeList};
use crate::graph;
use crate::types::{TF_ATTR_PLACEHOLDER, attr_type};

/// What bindgen sees in include/.
#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod c {
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
}

macro_rules! assert_same_layout {
    ($c:ty, $rust:ty $(, $field:ident)*) => {
        assert_eq!(
            (size_of::<$c>(), align_of::<$c>()), (size_of::<$rust>(), align_of::<$rust>()),
            stringify!($c)
        );
        $(assert_eq!(offset_of!($c, $field), offset_of!($rust, $field), stringify!($field));)*
    };
}

#[test]
fn the_header_is_up_to_date() {
    let checked_in = include_str!("../include/c_api.h");
    let generated = include_str!(concat!(env!("OUT_DIR"), "/c_api.h"));
    assert!(checked_in == generated, "include/c_api.h is stale: run scripts/update-header");
}

#[test]
fn structs_have_one_layout() {
    assert_same_layout!(c::TF_Buffer, TF_Buffer, data, length, data_deallocator);
    assert_same_layout!(c::TF_Shape, crate::unified::context::TF_Shape, num_dims, dim_sizes);
    assert_same_layout!(c::TF_TString, TString);
    assert_same_layout!(
        c::FF_TensorSpec,
        crate::session::signature::FF_TensorSpec,
        dtype,
        num_dims,
        dims,
        has_default
    );
    assert_same_layout!(c::TF_Output, graph::TF_Output, oper, index);
    assert_same_layout!(c::TF_Input, graph::TF_Input, oper, index);
    assert_same_layout!(
        c::TF_AttrMetadata,
        graph::get_attrs::TF_AttrMetadata,
        is_list,
        list_size,
        total_size
    );
    assert_same_layout!(
        c::TF_WhileParams,
        graph::while_loop::TF_WhileParams,
        ninputs,
        cond_output,
        body_outputs,
        name
    );
    assert_same_layout!(c::TF_ShapeAndType, TF_ShapeAndType, num_dims, dims, dtype);
    assert_same_layout!(c::TF_ShapeAndTypeList, TF_ShapeAndTypeList, num_items, items);
    assert_same_layout!(c::TFE_CancelCallback, TFE_CancelCallback, callback, context);
    assert_same_layout!(
        c::TFE_CustomDevice,
        TFE_CustomDevice,
        version,
        copy_tensor_to_device,
        copy_tensor_from_device,
        execute,
        delete_device,
        pack,
        shall_pin_to_this_device
    );
    assert_same_layout!(
        c::TFE_CustomDeviceTensorHandle,
        TFE_CustomDeviceTensorHandle,
        version,
        num_dims,
        dim,
        deallocator,
        summarize
    );
}

#[test]
fn the_structs_of_plugins_have_one_layout() {
    use crate::plugin::filesystem::tables::*;
    use crate::plugin::kernel::rendezvous::*;
    use crate::plugin::optimizer::*;
    use crate::plugin::platform::*;
    assert_same_layout!(c::TF_StringView, crate::plugin::kernel::TF_StringView, data, len);
    assert_same_layout!(
        c::TF_InputRange_Args,
        crate::plugin::kernel::context::TF_InputRange_Args,
        start,
        status
    );
    assert_same_layout!(
        c::TF_FileStatistics,
        crate::env::files::TF_FileStatistics,
        mtime_nsec,
        is_directory
    );
    assert_same_layout!(
        c::TF_ThreadOptions,
        crate::env::process::TF_ThreadOptions,
        stack_size,
        numa_node
    );
    assert_same_layout!(
        c::TF_RendezvousThunk,
        TF_RendezvousThunk,
        send_func,
        async_recv_func,
        start_abort_func
    );
    assert_same_layout!(
        c::TF_RendezvousSend_Params,
        TF_RendezvousSend_Params,
        tensor,
        is_dead,
        status
    );
    assert_same_layout!(
        c::TF_RendezvousAsyncRecv_Params,
        TF_RendezvousAsyncRecv_Params,
        key,
        on_done
    );
    assert_same_layout!(
        c::TF_RendezvousDoneCallback_Params,
        TF_RendezvousDoneCallback_Params,
        tensor,
        is_dead
    );
    assert_same_layout!(c::TF_Filesystem, Wrapper);
    assert_same_layout!(c::TF_RandomAccessFileOps, TF_RandomAccessFileOps, read);
    assert_same_layout!(c::TF_WritableFileOps, TF_WritableFileOps, append, flush, sync, close);
    assert_same_layout!(c::TF_ReadOnlyMemoryRegionOps, TF_ReadOnlyMemoryRegionOps, data, length);
    assert_same_layout!(c::TF_FilesystemPluginOps, TF_FilesystemPluginOps, scheme);
    assert_same_layout!(
        c::TF_FilesystemPluginInfo,
        TF_FilesystemPluginInfo,
        ops,
        plugin_memory_free
    );
    assert_eq!(offset_of!(c::TF_FilesystemOps, stat), offset_of!(TF_FilesystemOps, stat));
    assert_eq!(
        offset_of!(c::TF_FilesystemOps, get_filesystem_configuration),
        size_of::<TF_FilesystemOps>()
    );
    assert_same_layout!(c::TP_OptimizerConfigs, TP_OptimizerConfigs);
    assert_same_layout!(c::TP_Optimizer, TP_Optimizer, create_func, optimize_func, destroy_func);
    assert_same_layout!(
        c::TP_OptimizerRegistrationParams,
        TP_OptimizerRegistrationParams,
        device_type,
        optimizer
    );
    assert_same_layout!(c::SP_Platform, SP_Platform, name, force_memory_growth);
    assert_same_layout!(c::SP_PlatformFns, SP_PlatformFns);
    assert_same_layout!(
        c::SE_PlatformRegistrationParams,
        SE_PlatformRegistrationParams,
        platform,
        platform_fns
    );
}

#[test]
fn enums_have_the_width_of_their_integers() {
    assert_same_layout!(c::TF_Code, crate::status::TF_Code);
    assert_same_layout!(c::TF_DataType, crate::types::TF_DataType);
    assert_same_layout!(c::TF_AttrType, crate::types::TF_AttrType);
    assert_same_layout!(c::TF_TString_Type, crate::string::TF_TString_Type);
}

#[test]
fn data_types_have_one_numbering() {
    use DType::*;
    use c::*;
    #[rustfmt::skip]
    let pairs = [
        (TF_FLOAT, F32), (TF_DOUBLE, F64), (TF_INT32, I32), (TF_UINT8, U8), (TF_INT16, I16),
        (TF_INT8, I8), (TF_STRING, String), (TF_COMPLEX64, C64), (TF_INT64, I64), (TF_BOOL, Bool),
        (TF_QINT8, QI8), (TF_QUINT8, QU8), (TF_QINT32, QI32), (TF_BFLOAT16, BF16),
        (TF_QINT16, QI16), (TF_QUINT16, QU16), (TF_UINT16, U16), (TF_COMPLEX128, C128),
        (TF_HALF, F16), (TF_RESOURCE, Resource), (TF_VARIANT, Variant), (TF_UINT32, U32),
        (TF_UINT64, U64), (TF_FLOAT8_E5M2, F8E5M2), (TF_FLOAT8_E4M3FN, F8E4M3Fn),
        (TF_FLOAT8_E4M3FNUZ, F8E4M3Fnuz), (TF_FLOAT8_E4M3B11FNUZ, F8E4M3B11Fnuz),
        (TF_FLOAT8_E5M2FNUZ, F8E5M2Fnuz), (TF_INT4, I4), (TF_UINT4, U4), (TF_INT2, I2),
        (TF_UINT2, U2), (TF_FLOAT4_E2M1FN, F4E2M1Fn),
    ];
    assert_eq!(pairs.map(|(_, dtype)| dtype), DType::ALL[1..]);
    for (number, dtype) in pairs {
        assert_eq!(number, dtype as u32, "{dtype}");
    }
}

#[test]
fn codes_have_one_numbering() {
    use Code::*;
    use c::*;
    #[rustfmt::skip]
    let pairs = [
        (TSL_CANCELLED, Cancelled), (TSL_UNKNOWN, Unknown), (TSL_INVALID_ARGUMENT, InvalidArgument),
        (TSL_DEADLINE_EXCEEDED, DeadlineExceeded), (TSL_NOT_FOUND, NotFound),
        (TSL_ALREADY_EXISTS, AlreadyExists), (TSL_PERMISSION_DENIED, PermissionDenied),
        (TSL_RESOURCE_EXHAUSTED, ResourceExhausted), (TSL_FAILED_PRECONDITION, FailedPrecondition),
        (TSL_ABORTED, Aborted), (TSL_OUT_OF_RANGE, OutOfRange), (TSL_UNIMPLEMENTED, Unimplemented),
        (TSL_INTERNAL, Internal), (TSL_UNAVAILABLE, Unavailable), (TSL_DATA_LOSS, DataLoss),
        (TSL_UNAUTHENTICATED, Unauthenticated),
    ];
    assert_eq!(Code::from_number(TSL_OK as i32), None);
    for (number, code) in pairs {
        assert_eq!(number, code as u32, "{code:?}");
    }
}

#[test]
fn attr_types_have_one_numbering() {
    use AttrKind::*;
    use c::{
        TF_ATTR_BOOL, TF_ATTR_FLOAT, TF_ATTR_FUNC, TF_ATTR_INT, TF_ATTR_SHAPE, TF_ATTR_STRING,
        TF_ATTR_TENSOR,
    };
    #[rustfmt::skip]
    let pairs = [
        (TF_ATTR_STRING, String), (TF_ATTR_INT, Int), (TF_ATTR_FLOAT, Float), (TF_ATTR_BOOL, Bool),
        (c::TF_ATTR_TYPE, Type), (TF_ATTR_SHAPE, Shape), (TF_ATTR_TENSOR, Tensor),
        (TF_ATTR_FUNC, Func),
    ];
    assert_eq!(c::TF_ATTR_PLACEHOLDER as i32, TF_ATTR_PLACEHOLDER);
    for (number, kind) in pairs {
        assert_eq!(number as i32, attr_type(kind), "{kind:?}");
    }
}

#[test]
fn strings_change_form_at_the_same_length() {
    let small = c::TF_TString_SmallCapacity as usize;
    for (len, form) in [(small, c::TF_TSTR_SMALL), (small + 1, c::TF_TSTR_LARGE)] {
        assert_eq!(u32::from(TString::new(&vec![0; len]).unwrap().kind()), form);
    }
}

#[test]
fn placement_policies_have_one_numbering() {
    for (number, policy) in [
        (c::TFE_DEVICE_PLACEMENT_EXPLICIT, PlacementPolicy::Explicit),
        (c::TFE_DEVICE_PLACEMENT_WARN, PlacementPolicy::Warn),
        (c::TFE_DEVICE_PLACEMENT_SILENT, PlacementPolicy::Silent),
        (c::TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32, PlacementPolicy::SilentForInt32),
    ] {
        assert_eq!(PlacementPolicy::from_number(number as i32), Ok(policy));
    }
}
