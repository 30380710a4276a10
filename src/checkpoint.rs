//! `TF_CheckpointReader`: lists and reads the tensors of a checkpoint without a graph.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use ff_formats::checkpoint::EitherReader;
use ff_formats::fs::path_from_bytes;
use ff_tensor::{DType, Result, Shape, require};

use crate::ffi::{borrow, boxed, c_bytes, delete, fill_slots, guard, quiet, slots};
use crate::status::TF_Status;
use crate::tensor::TF_Tensor;
use crate::types::TF_DataType;

/// An open checkpoint. Several threads may read it at once.
pub struct TF_CheckpointReader {
    engine: EitherReader,
    names: Vec<CString>,
}

unsafe fn describe(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
) -> Result<(DType, Shape)> {
    // SAFETY: `reader` is null or live, and `name` is zero-terminated.
    unsafe { borrow(reader, "reader")?.engine.dtype_and_shape(c_bytes(name, "name")?) }
}

/// `filename` is the prefix that the checkpoint's files share. Only the index is read now. For the
/// older format (V1) it is the file, or a pattern for the shards, and all is read now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewCheckpointReader(
    filename: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_CheckpointReader {
    // SAFETY: `filename` is zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            let engine = EitherReader::open(path_from_bytes(c_bytes(filename, "filename")?))?;
            // C could not ask for a name that has a zero in it.
            let names =
                engine.names().into_iter().filter_map(|name| CString::new(name).ok()).collect();
            Ok(boxed(TF_CheckpointReader { engine, names }))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DeleteCheckpointReader(reader: *mut TF_CheckpointReader) {
    // SAFETY: `reader` is null or came from `TF_NewCheckpointReader`, and C does not use it again.
    unsafe { delete(reader) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderHasTensor(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
) -> c_int {
    // SAFETY: `reader` is null or live, and `name` is zero-terminated.
    quiet(0, || unsafe {
        let names = &borrow(reader, "reader")?.names;
        let name = c_bytes(name, "name")?;
        Ok(names.binary_search_by_key(&name, |each| each.as_bytes()).is_ok().into())
    })
}

/// The number of tensors. One that was saved in slices counts once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderSize(reader: *mut TF_CheckpointReader) -> c_int {
    // SAFETY: `reader` is null or live.
    quiet(0, || Ok(unsafe { borrow(reader, "reader") }?.names.len() as c_int))
}

/// The name at `index` in sorted order, which lives as long as the reader. Null if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetVariable(
    reader: *mut TF_CheckpointReader,
    index: c_int,
) -> *const c_char {
    quiet(null(), || {
        // SAFETY: `reader` is null or live, and owns the name that is returned.
        let names = &unsafe { borrow(reader, "reader") }?.names;
        Ok(usize::try_from(index)
            .ok()
            .and_then(|index| names.get(index))
            .map_or(null(), |name| name.as_ptr()))
    })
}

/// 0 if there is no such tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetVariableDataType(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
) -> TF_DataType {
    // SAFETY: `reader` is null or live, and `name` is zero-terminated.
    quiet(0, || Ok(unsafe { describe(reader, name) }?.0 as TF_DataType))
}

/// -1 if there is no such tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetVariableNumDims(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
) -> c_int {
    // SAFETY: `reader` is null or live, and `name` is zero-terminated.
    quiet(-1, || Ok(unsafe { describe(reader, name) }?.1.len() as c_int))
}

/// Writes the sizes to `dims`. `num_dims` must be the tensor's rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetVariableShape(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
    dims: *mut i64,
    num_dims: c_int,
    status: *mut TF_Status,
) {
    // SAFETY: `reader` is null or live, `name` is zero-terminated, and `dims` has room for
    // `num_dims` sizes.
    unsafe {
        guard(status, (), || {
            let (_, shape) = describe(reader, name)?;
            let rank = shape.len() as c_int;
            require!(rank == num_dims, "Expected rank is {num_dims} but actual rank is {rank}")?;
            fill_slots(slots(dims, num_dims, "dims")?, shape.into_iter().map(|size| size as i64));
            Ok(())
        })
    }
}

/// Reads a tensor and verifies its checksum. The caller deletes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CheckpointReaderGetTensor(
    reader: *mut TF_CheckpointReader,
    name: *const c_char,
    status: *mut TF_Status,
) -> *mut TF_Tensor {
    // SAFETY: `reader` is null or live, and `name` is zero-terminated.
    unsafe {
        guard(status, null_mut(), || {
            TF_Tensor::export(borrow(reader, "reader")?.engine.read(c_bytes(name, "name")?)?)
        })
    }
}
