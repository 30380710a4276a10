//! Loading a SavedModel that the program holds in memory.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;

use ff_formats::fs::path_from_bytes;
use ff_formats::saved_model::MemoryModel;
use ff_runtime::signature::DEFAULT_TAG;
use ff_tensor::Result;

use super::TF_Session;
use super::options::TF_SessionOptions;
use crate::ffi::{boxed, bytes, c_bytes, guard, slice};
use crate::graph::TF_Graph;
use crate::status::TF_Status;

/// One file of a SavedModel.
#[repr(C)]
pub struct FF_File {
    /// Relative to the model's directory, such as "variables/variables.index".
    pub name: *const c_char,
    pub data: *const c_void,
    /// In bytes.
    pub length: usize,
}

unsafe fn copy(file: &FF_File) -> Result<(PathBuf, Vec<u8>)> {
    // SAFETY: `name` is zero-terminated, and `data` has `length` bytes.
    let (name, data) = unsafe {
        (c_bytes(file.name, "a file's name")?, bytes(file.data, file.length, "a file's data")?)
    };
    let mut copy = Vec::new();
    copy.try_reserve_exact(data.len())?;
    copy.extend_from_slice(data);
    Ok((path_from_bytes(name).into(), copy))
}

/// As `FF_LoadSavedModel`, from the contents of the model's files, which the caller may free once
/// it returns. The names may also be those of an archive that holds the model's directory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn FF_LoadSavedModelFromMemory(
    files: *const FF_File,
    num_files: c_int,
    options: *const TF_SessionOptions,
    status: *mut TF_Status,
) -> *mut TF_Session {
    // SAFETY: `files` has `num_files` items that suit `copy`, and `options` is null or live.
    unsafe {
        guard(status, null_mut(), || {
            let files = slice(files, num_files, "files")?.iter().map(|file| copy(file));
            let files = MemoryModel::new(files.collect::<Result<_>>()?)?;
            let defaults = TF_SessionOptions::default();
            let options = options.as_ref().unwrap_or(&defaults);
            let mut session = TF_Session::load(
                TF_Graph::new(),
                options,
                files.dir(),
                &[DEFAULT_TAG],
                null_mut(),
            )?;
            files.keep_only_assets();
            session.files = Some(files);
            Ok(boxed(session))
        })
    }
}
