//! `TF_Tensor`, and the rules for memory that the caller supplies.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use ff_framework::wire;
use ff_tensor::{ALIGNMENT, DType, Dims, Result, Tensor, dim_at, element_count, require};

use crate::buffer::TF_Buffer;
use crate::ffi::{borrow, borrow_mut, boxed, bytes, delete, guard, quiet};
use crate::status::TF_Status;
use crate::types::{TF_DataType, data_type, shape};

/// A dense, row-major array in the host's memory.
pub struct TF_Tensor(pub Tensor);

impl TF_Tensor {
    /// Hands an engine's tensor to C, which may write through it.
    #[inline]
    pub fn export(tensor: Tensor) -> Result<*mut TF_Tensor> {
        Ok(boxed(TF_Tensor(tensor.export()?)))
    }
}

/// The caller's memory. Dropping it runs the deallocator, so that happens once on every path.
pub struct CallerMemory {
    pub data: *mut c_void,
    pub len: usize,
    pub deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
    pub arg: *mut c_void,
}

// SAFETY: the API lets any thread release a tensor, and the pointers are only handed back to the deallocator.
unsafe impl Send for CallerMemory {}
// SAFETY: a shared reference allows nothing.
unsafe impl Sync for CallerMemory {}

impl Drop for CallerMemory {
    fn drop(&mut self) {
        if let Some(deallocate) = self.deallocator {
            // SAFETY: the contract of the call that supplied it.
            unsafe { deallocate(self.data, self.len, self.arg) }
        }
    }
}

impl CallerMemory {
    /// Uses the memory in place if it holds strings or its address is a multiple of `alignment`. Otherwise copies it.
    unsafe fn into_tensor(self, dtype: DType, shape: &[usize], alignment: usize) -> Result<Tensor> {
        require!(dtype.is_plain() || dtype == DType::String, "a {dtype} tensor cannot be made from raw memory")?;
        let size = required_bytes(dtype, shape, self.len)?;
        // SAFETY: the caller's contract; this checks for null.
        let contents = unsafe { bytes(self.data, size, "data") }?;
        if !self.data.is_null() && (dtype == DType::String || self.data.addr().is_multiple_of(alignment)) {
            // SAFETY: the caller keeps the elements there until the deallocator runs.
            return unsafe { Tensor::from_foreign(dtype, shape, self.data.cast(), move || drop(self)) };
        }
        let mut copy = Tensor::alloc(dtype, shape)?;
        if size > 0 {
            copy.bytes_mut()?.copy_from_slice(contents);
        }
        Ok(copy)
    }

    /// Uses the memory in place whenever elements can be read there.
    pub unsafe fn into_device_tensor(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        // SAFETY: the caller's contract.
        unsafe { self.into_tensor(dtype, shape, dtype.width().min(8)) }
    }

    /// Memory of the GPU with this ordinal, or else of the host. A GPU's int32 and empty tensors may be either.
    pub unsafe fn into_tensor_on(self, gpu: Option<usize>, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let data = self.data.cast_const().cast();
        // SAFETY: the caller's contract.
        unsafe {
            match gpu_holding(gpu, dtype, required_bytes(dtype, shape, self.len)?, data)? {
                Some(ordinal) => ff_cuda::wrap_foreign(ordinal, dtype, shape, data, self),
                None => self.into_device_tensor(dtype, shape),
            }
        }
    }
}

/// `gpu`, if the `len` bytes at `data` are in its memory, and `None` if they are of a kind that stays on the host.
pub fn gpu_holding(gpu: Option<usize>, dtype: DType, len: usize, data: *const u8) -> Result<Option<usize>> {
    let Some(ordinal) = gpu.filter(|_| len > 0 && dtype.is_plain()) else { return Ok(None) };
    let is_reachable = [0, len - 1].iter().all(|&offset| ff_cuda::is_reachable(ordinal, data.wrapping_add(offset)));
    require!(is_reachable || dtype == DType::I32, "the {len} bytes at {data:?} are not in the GPU's memory")?;
    require!(data.addr().is_multiple_of(dtype.width().min(8)), "{data:?} is not aligned for {dtype} on a GPU")?;
    Ok(is_reachable.then_some(ordinal))
}

/// The size of a tensor's data, which must be within the `offered` bytes.
fn required_bytes(dtype: DType, shape: &[usize], offered: usize) -> Result<usize> {
    let size = element_count(shape)?.saturating_mul(dtype.width());
    require!(size <= offered, "{offered} bytes are too few for a {dtype} tensor of shape {}", Dims(shape))?;
    Ok(size)
}

/// A tensor for C to fill. Dropping it frees no string payloads: programs copy cells in and free the originals.
pub fn allocate(dtype: DType, shape: &[usize]) -> Result<Tensor> {
    let tensor = Tensor::alloc(dtype, shape)?;
    if dtype != DType::String {
        return Ok(tensor);
    }
    let cells = Tensor::zeros(DType::U8, &[tensor.byte_len()])?;
    // SAFETY: zeros are empty strings, and the closure keeps them alive.
    unsafe { Tensor::from_foreign(dtype, shape, cells.as_ptr(), move || drop(cells)) }
}

/// A tensor over `data`, or null if the arguments do not describe one. Strings, and data aligned to 64 bytes, are used
/// in place, and `deallocator` runs when the last tensor or handle that shares them is deleted. In any other case it
/// runs before this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    data: *mut c_void,
    len: usize,
    deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
    deallocator_arg: *mut c_void,
) -> *mut TF_Tensor {
    let memory = CallerMemory { data, len, deallocator, arg: deallocator_arg };
    // SAFETY: the caller's contract.
    quiet(null_mut(), || unsafe {
        Ok(boxed(TF_Tensor(memory.into_tensor(data_type(dtype)?, &shape(dims, num_dims)?, ALIGNMENT)?)))
    })
}

/// A tensor for the caller to fill, or null if the shape is impossible or needs more than `len` bytes. Strings start
/// empty; the caller releases those that it stores, with `TF_StringDealloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AllocateTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    len: usize,
) -> *mut TF_Tensor {
    quiet(null_mut(), || {
        // SAFETY: the caller's contract.
        let (dtype, shape) = (data_type(dtype)?, unsafe { shape(dims, num_dims) }?);
        if dtype.is_plain() {
            required_bytes(dtype, &shape, len)?;
        }
        Ok(boxed(TF_Tensor(allocate(dtype, &shape)?)))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteTensor(tensor: *mut TF_Tensor) {
    // SAFETY: the caller's contract.
    unsafe { delete(tensor) }
}

#[inline]
unsafe fn read<T>(tensor: *const TF_Tensor, fallback: T, get: impl FnOnce(&Tensor) -> T) -> T {
    // SAFETY: the caller's contract.
    unsafe { tensor.as_ref() }.map_or(fallback, |tensor| get(&tensor.0))
}

/// `tensor` if the library allocated its memory and nothing else shares it; otherwise null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorMaybeMove(tensor: *mut TF_Tensor) -> *mut TF_Tensor {
    // SAFETY: the caller's contract.
    if unsafe { read(tensor, false, Tensor::is_exclusive) } { tensor } else { null_mut() }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorType(tensor: *const TF_Tensor) -> TF_DataType {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, 0, |tensor| tensor.dtype() as TF_DataType) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NumDims(tensor: *const TF_Tensor) -> c_int {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, -1, |tensor| tensor.rank() as c_int) }
}

/// The size of a dimension, or -1 if there is no such dimension.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Dim(tensor: *const TF_Tensor, dim_index: c_int) -> i64 {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, -1, |tensor| dim_at(tensor.shape(), dim_index).unwrap_or(-1)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorElementCount(tensor: *const TF_Tensor) -> i64 {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, 0, |tensor| tensor.len() as i64) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorByteSize(tensor: *const TF_Tensor) -> usize {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, 0, Tensor::byte_len) }
}

/// The elements, which the caller may read and write. Those of a string tensor are `TF_TString`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorData(tensor: *const TF_Tensor) -> *mut c_void {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, null_mut(), |tensor| tensor.as_ptr().cast()) }
}

/// The alignment at which `TF_NewTensor` makes no copy.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TensorDefaultAlignment() -> usize {
    ALIGNMENT
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorIsAligned(tensor: *const TF_Tensor) -> bool {
    // SAFETY: the caller's contract.
    unsafe { read(tensor, false, |tensor| tensor.as_ptr().addr().is_multiple_of(ALIGNMENT)) }
}

/// Gives the tensor another shape. One with more elements than the tensor has is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetShape(tensor: *mut TF_Tensor, dims: *const i64, num_dims: c_int) {
    quiet((), || {
        // SAFETY: the caller's contract.
        let (tensor, shape) = unsafe { (borrow_mut(tensor, "tensor")?, shape(dims, num_dims)?) };
        tensor.0 = tensor.0.view(0..element_count(&shape)?, &shape)?;
        Ok(())
    });
}

/// Makes `to` share the bytes of `from`, under a type and shape of the same total size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorBitcastFrom(
    from: *const TF_Tensor,
    dtype: TF_DataType,
    to: *mut TF_Tensor,
    new_dims: *const i64,
    num_new_dims: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: the caller's contract. `from` is no longer borrowed when `to`, which may be the same tensor, is written.
    unsafe {
        guard(status, (), || {
            let cast = borrow(from, "from")?.0.clone().bitcast(data_type(dtype)?, &shape(new_dims, num_new_dims)?)?;
            borrow_mut(to, "to")?.0 = cast;
            Ok(())
        })
    }
}

/// Makes `to` the tensor that a serialised TensorProto describes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TensorFromProto(from: *const TF_Buffer, to: *mut TF_Tensor, status: *mut TF_Status) {
    // SAFETY: the caller's contract.
    unsafe {
        guard(status, (), || {
            let proto = wire::decode(borrow(from, "from")?.bytes()?, "TensorProto")?;
            borrow_mut(to, "to")?.0 = wire::tensor_from_proto(&proto)?.export()?;
            Ok(())
        })
    }
}
