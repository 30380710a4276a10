//! DLPack's `DLTensor`, which both kinds of managed tensor contain.

use std::ffi::c_void;
use std::ptr::null_mut;

use ff_framework::Location;
use ff_runtime::eager::{Context, Handle};
use ff_tensor::{DType, Dims, Result, Tensor, invalid, require};

use crate::caller_memory::{CallerMemory, Deallocator};
use crate::ffi::{array_len, slice};
use crate::types::shape;

const CPU: i32 = 1;
const CUDA: i32 = 2;
/// The host's memory, pinned by a GPU's driver.
const CUDA_HOST: i32 = 3;
const ROCM_HOST: i32 = 11;

/// DLPack's type code for each type that it has.
#[rustfmt::skip]
const TYPE_CODES: &[(DType, u8)] = &[
    (DType::I8, 0), (DType::I16, 0), (DType::I32, 0), (DType::I64, 0),
    (DType::U8, 1), (DType::U16, 1), (DType::U32, 1), (DType::U64, 1),
    (DType::F16, 2), (DType::F32, 2), (DType::F64, 2), (DType::BF16, 4),
    (DType::C64, 5), (DType::C128, 5), (DType::Bool, 6),
    (DType::F8E4M3B11Fnuz, 9), (DType::F8E4M3Fn, 10), (DType::F8E4M3Fnuz, 11),
    (DType::F8E5M2, 12), (DType::F8E5M2Fnuz, 13),
];

/// `DLTensor`, with its nested structs written out.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    type_code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null means row-major.
    strides: *const i64,
    byte_offset: u64,
}

/// What an exported `Description` points into.
pub struct Exported {
    _tensor: Tensor,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

fn row_major_strides(shape: &[usize]) -> Vec<i64> {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].max(1) as i64;
    }
    strides
}

impl Description {
    /// `storage` gives the handle's value, once it is known to be on a CPU or GPU.
    pub fn export(
        handle: &Handle,
        storage: fn(&Handle) -> Result<Tensor>,
    ) -> Result<(Description, Exported)> {
        let location = handle.backing_location()?;
        let is_physical =
            [c"CPU", c"GPU"].contains(&location.kind()) && handle.custom_tensor().is_none();
        require!(is_physical, "DLPack doesn't support a handle on {location}")?;
        let tensor = storage(handle)?;
        let dtype = tensor.dtype();
        let code = TYPE_CODES.iter().find(|(known, _)| *known == dtype);
        let &(_, type_code) =
            code.ok_or_else(|| invalid!("DLPack doesn't support the type {dtype}"))?;
        let shape = tensor.shape().iter().map(|&size| size as i64).collect();
        // To DLPack the host's memory is one device, however many CPU devices a context has.
        let (device_type, device_id) =
            tensor.device_memory().map_or((CPU, 0), |at| (CUDA, at.ordinal() as i32));
        let data = if tensor.shape().contains(&0) { null_mut() } else { tensor.as_ptr().cast() };
        let owner = Exported { shape, strides: row_major_strides(tensor.shape()), _tensor: tensor };
        let description = Description {
            data,
            device_type,
            device_id,
            ndim: owner.shape.len() as i32,
            type_code,
            bits: (dtype.width() * 8) as u8,
            lanes: 1,
            shape: owner.shape.as_ptr(),
            strides: owner.strides.as_ptr(),
            byte_offset: 0,
        };
        Ok((description, owner))
    }

    /// On success, `release` is called with `managed` when the library has done with the memory.
    ///
    /// # Safety
    /// It has `ndim` sizes and strides, and data that lasts until `release`, which any thread may
    /// call once.
    pub unsafe fn import(
        self,
        context: &Context,
        release: Deallocator,
        managed: *mut c_void,
    ) -> Result<(Tensor, Location)> {
        let Description { device_type: kind, device_id: id, .. } = self;
        let location = match kind {
            CPU => Some(context.locate_physical(&format!("CPU:{id}"))?),
            CUDA_HOST | ROCM_HOST => Some(context.locate_physical("CPU:0")?),
            CUDA => context.locate_gpu(id as usize),
            _ => None,
        };
        let location = location
            .ok_or_else(|| invalid!("Unsupported DLPack device type {kind}, number {id}"))?;
        let dtype = self.dtype()?;
        // SAFETY: the caller's contract covers the sizes, the strides and the data.
        unsafe {
            let shape = shape(self.shape, self.ndim)?;
            self.expect_row_major(&shape)?;
            let len = shape.iter().product::<usize>().saturating_mul(dtype.width());
            array_len(self.data.cast::<u8>(), len, "the DLTensor's data")?;
            let data = self.data.wrapping_byte_add(self.byte_offset as usize);
            let memory = CallerMemory::new(data, len, Some(release), managed);
            let tensor = memory
                .tensor_on(context.gpu_ordinal(location), dtype, &shape)
                .inspect_err(|_| memory.disown())?;
            Ok((tensor, location))
        }
    }

    fn dtype(&self) -> Result<DType> {
        let &Description { type_code, bits, lanes, .. } = self;
        let found = TYPE_CODES.iter().find(|&&(dtype, code)| {
            (code, dtype.width() * 8, 1) == (type_code, bits.into(), lanes)
        });
        found.map(|&(dtype, _)| dtype).ok_or_else(|| {
            invalid!("Unsupported DLPack type: code {type_code}, {bits} bits, {lanes} lanes")
        })
    }

    /// Strides may be anything where they are never used: on a dimension of size 1, or in an empty
    /// tensor.
    unsafe fn expect_row_major(&self, shape: &[usize]) -> Result<()> {
        if self.strides.is_null() || shape.contains(&0) {
            return Ok(());
        }
        // SAFETY: DLPack's `strides` has `ndim` elements, unless it is null.
        let strides = unsafe { slice(self.strides, self.ndim, "strides") }?;
        let is_dense = row_major_strides(shape)
            .iter()
            .zip(strides)
            .zip(shape)
            .all(|((a, b), &size)| a == b || size == 1);
        require!(
            is_dense,
            "Invalid strides array from DLPack: {} is not row-major for the shape {}",
            Dims(strides),
            Dims(shape)
        )
    }
}
