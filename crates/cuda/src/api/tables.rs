//! Signatures, as in `cuda.h`, `nvrtc.h`, `cublasLt.h` and `cudnn.h`. Enums are `c_int`, and an
//! address on a card is a `u64`.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use super::failure::{Failure, Family};
use super::{Handle, Outcome};

/// # Safety
/// `F` is the type of a pointer to the function of that name.
pub unsafe fn find<F: Copy>(library: &'static Library, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type, and the library stays loaded.
    unsafe { library.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// A struct with a method for each function. One that the library lacks fails when it is called.
macro_rules! table {
    ($family:ident { $($function:ident($($arg:ident: $type:ty),*);)+ }) => {
        pub struct $family {
            $($function: Option<unsafe extern "C" fn($($type),*) -> c_int>,)+
        }

        impl $family {
            pub(super) fn bind(library: &'static Library) -> &'static $family {
                // SAFETY: each field has the type that NVIDIA's header gives the function.
                Box::leak(Box::new(unsafe {
                    $family { $($function: find(library, stringify!($function)),)+ }
                }))
            }

            $(
                /// # Safety
                /// As NVIDIA documents for the function.
                pub unsafe fn $function(&self, $($arg: $type),*) -> Outcome {
                    // SAFETY: the caller meets the function's requirements.
                    match self.$function.map(|function| unsafe { function($($arg),*) }) {
                        Some(0) => Ok(()),
                        code => {
                            let function = stringify!($function);
                            Err(Failure { family: Family::$family, function, code })
                        }
                    }
                }
            )+
        }
    };
}

table!(Driver {
    cuDriverGetVersion(out: *mut c_int);
    cuInit(flags: c_uint);
    cuDeviceGetCount(out: *mut c_int);
    cuDeviceGet(out: *mut c_int, ordinal: c_int);
    cuDeviceGetAttribute(out: *mut c_int, which: c_int, device: c_int);
    cuDeviceTotalMem_v2(out: *mut usize, device: c_int);
    cuDevicePrimaryCtxGetState(device: c_int, flags: *mut c_uint, is_active: *mut c_int);
    cuDevicePrimaryCtxRetain(out: *mut Handle, device: c_int);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(out: *mut Handle);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(mode: *mut c_int);
    cuStreamCreate(out: *mut Handle, flags: c_uint);
    cuStreamSynchronize(stream: Handle);
    cuStreamBeginCapture_v2(stream: Handle, mode: c_int);
    cuStreamEndCapture(stream: Handle, out: *mut Handle);
    cuGraphInstantiateWithFlags(out: *mut Handle, graph: Handle, flags: u64);
    cuGraphLaunch(executable: Handle, stream: Handle);
    cuGraphDestroy(graph: Handle);
    cuGraphExecDestroy(executable: Handle);
    cuEventCreate(out: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);
    cuEventElapsedTime(out: *mut f32, start: Handle, end: Handle);
    cuEventElapsedTime_v2(out: *mut f32, start: Handle, end: Handle);
    cuEventDestroy_v2(event: Handle);
    cuMemAlloc_v2(out: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(out: *mut *mut u8, bytes: usize, flags: c_uint);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);
    cuPointerGetAttribute(out: *mut c_void, which: c_int, address: u64);
    cuModuleLoadData(out: *mut Handle, image: *const u8);
    cuModuleGetFunction(out: *mut Handle, module: Handle, name: *const c_char);
    cuLaunchKernel(
        function: Handle, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: Handle, args: *mut *mut c_void, extra: *mut *mut c_void
    );
});

table!(Nvrtc {
    nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    nvrtcGetNumSupportedArchs(out: *mut c_int);
    nvrtcGetSupportedArchs(out: *mut c_int);
    nvrtcCreateProgram(
        out: *mut Handle, source: *const c_char, name: *const c_char, header_count: c_int,
        headers: *const *const c_char, header_names: *const *const c_char
    );
    nvrtcDestroyProgram(program: *mut Handle);
    nvrtcCompileProgram(program: Handle, count: c_int, options: *const *const c_char);
    nvrtcGetProgramLogSize(program: Handle, out: *mut usize);
    nvrtcGetProgramLog(program: Handle, out: *mut u8);
    nvrtcGetCUBINSize(program: Handle, out: *mut usize);
    nvrtcGetCUBIN(program: Handle, out: *mut u8);
    nvrtcGetPTXSize(program: Handle, out: *mut usize);
    nvrtcGetPTX(program: Handle, out: *mut u8);
});

/// `cublasLtMatmulAlgo_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Algorithm([u64; 8]);

/// `cublasLtMatmulHeuristicResult_t`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Heuristic {
    pub algorithm: Algorithm,
    workspace_bytes: usize,
    /// The other fields are valid only if this is 0.
    pub state: c_int,
    waves: f32,
    reserved: [c_int; 4],
}

table!(Cublas {
    cublasLtCreate(out: *mut Handle);
    cublasLtMatrixLayoutCreate(out: *mut Handle, dtype: c_int, rows: u64, columns: u64, pitch: i64);
    cublasLtMatrixLayoutSetAttribute(of: Handle, which: c_int, value: *const c_void, bytes: usize);
    cublasLtMatrixLayoutDestroy(layout: Handle);
    cublasLtMatmulDescCreate(out: *mut Handle, compute: c_int, scale_type: c_int);
    cublasLtMatmulDescSetAttribute(of: Handle, which: c_int, value: *const c_void, bytes: usize);
    cublasLtMatmulDescDestroy(operation: Handle);
    cublasLtMatmulPreferenceCreate(out: *mut Handle);
    cublasLtMatmulPreferenceSetAttribute(
        of: Handle, which: c_int, value: *const c_void, bytes: usize
    );
    cublasLtMatmulPreferenceDestroy(preference: Handle);
    cublasLtMatmulAlgoGetHeuristic(
        handle: Handle, operation: Handle, a: Handle, b: Handle, c: Handle, d: Handle,
        preference: Handle, wanted: c_int, results: *mut Heuristic, found: *mut c_int
    );
    cublasLtMatmul(
        handle: Handle, operation: Handle, alpha: *const f32, a: u64, a_layout: Handle, b: u64,
        b_layout: Handle, beta: *const f32, c: u64, c_layout: Handle, d: u64, d_layout: Handle,
        algorithm: *const Algorithm, workspace: u64, workspace_bytes: usize, stream: Handle
    );
});

table!(Cudnn {
    cudnnCreate(out: *mut Handle);
    cudnnSetStream(handle: Handle, stream: Handle);
    cudnnCreateTensorDescriptor(out: *mut Handle);
    cudnnSetTensor4dDescriptor(
        of: Handle, format: c_int, dtype: c_int, n: c_int, c: c_int, h: c_int, w: c_int
    );
    cudnnDestroyTensorDescriptor(image: Handle);
    cudnnCreateFilterDescriptor(out: *mut Handle);
    cudnnSetFilter4dDescriptor(
        of: Handle, dtype: c_int, format: c_int, k: c_int, c: c_int, h: c_int, w: c_int
    );
    cudnnDestroyFilterDescriptor(filter: Handle);
    cudnnCreateConvolutionDescriptor(out: *mut Handle);
    cudnnSetConvolution2dDescriptor(
        of: Handle, pad_h: c_int, pad_w: c_int, stride_h: c_int, stride_w: c_int,
        dilation_h: c_int, dilation_w: c_int, mode: c_int, dtype: c_int
    );
    cudnnSetConvolutionGroupCount(of: Handle, groups: c_int);
    cudnnSetConvolutionMathType(of: Handle, math: c_int);
    cudnnDestroyConvolutionDescriptor(window: Handle);
    cudnnGetConvolutionForwardWorkspaceSize(
        handle: Handle, from: Handle, filter: Handle, window: Handle, to: Handle,
        algorithm: c_int, out: *mut usize
    );
    cudnnConvolutionForward(
        handle: Handle, alpha: *const f32, from: Handle, x: u64, filter: Handle, weights: u64,
        window: Handle, algorithm: c_int, workspace: u64, workspace_bytes: usize,
        beta: *const f32, to: Handle, y: u64
    );
});
