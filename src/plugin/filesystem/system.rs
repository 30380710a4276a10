//! A plugin's tables as a `FileSystem`. Where an entry is null, others stand in for it if they can.

use std::ffi::{CString, OsString, c_char};
use std::path::{Component, Path, PathBuf};
use std::ptr::null_mut;

use ff_formats::fs::{self, DatedStat, FileSystem, Leftovers, ReadableFile, Stat, WritableFile};
use ff_tensor::{Code, Result, Status, invalid, status};

use super::files::{Object, Reading, Writing};
use super::tables::{
    Free, OnPath, OnPathWith, TF_FilesystemOps, TF_RandomAccessFileOps, TF_WritableFileOps, Wrapper,
};
use crate::env::files::TF_FileStatistics;
use crate::ffi::{c_bytes, slice};
use crate::status::TF_Status;

/// How much of a file is in memory at a time while it is copied.
const COPY_CHUNK: u64 = 1 << 20;

pub struct PluginFileSystem {
    scheme: String,
    object: Object,
    ops: TF_FilesystemOps,
    reading: TF_RandomAccessFileOps,
    writing: TF_WritableFileOps,
    free: Free,
}

/// The path without `scheme://host`, repeated slashes, `.` and `..`.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::from("/");
    for component in fs::path_in_system(path).components() {
        match component {
            Component::Normal(name) => tidy.push(name),
            Component::ParentDir => drop(tidy.pop()),
            _ => {}
        }
    }
    tidy
}

fn c_path(path: &Path) -> Result<CString> {
    CString::new(ff_os::path::with_slashes(ff_os::path::to_bytes(path)))
        .map_err(|_| invalid!("the path {path:?} has a zero byte"))
}

fn unsupported(path: &Path, operation: &str) -> Status {
    status!(Unimplemented, "Filesystem for {} does not support {operation}()", path.display())
}

impl PluginFileSystem {
    pub unsafe fn start(
        scheme: &str,
        ops: TF_FilesystemOps,
        reading: TF_RandomAccessFileOps,
        writing: TF_WritableFileOps,
        free: Free,
    ) -> Result<PluginFileSystem> {
        let init = |object| {
            // SAFETY: `object` is a new wrapper for the plugin's `init` to fill in.
            TF_Status::call(|status| ops.init.map_or((), |init| unsafe { init(object, status) }))
        };
        Ok(PluginFileSystem {
            scheme: scheme.into(),
            object: Object::new(ops.cleanup, init)?,
            ops,
            reading,
            writing,
            free,
        })
    }

    /// Takes a string that the plugin allocated.
    unsafe fn take_string(&self, text: *mut c_char) -> Result<OsString> {
        // SAFETY: `text` is zero-terminated and from the plugin's allocator, and is freed once,
        // after the copy.
        unsafe {
            let copy =
                fs::path_from_bytes(c_bytes(text, "a name from the file system plugin")?).into();
            (self.free)(text.cast());
            Ok(copy)
        }
    }

    /// The path as the plugin wants it. The second path of a rename may be of another file system,
    /// and is then refused.
    fn translate(&self, path: &Path) -> Result<CString> {
        if fs::scheme(path) != self.scheme {
            return Err(status!(
                Unimplemented,
                "{} is outside the file system '{}'",
                path.display(),
                self.scheme
            ));
        }
        let Some(translate) = self.ops.translate_name else { return c_path(&tidied(path)) };
        // SAFETY: the file system is initialised, the path outlasts the call, and the result is a
        // string for the library to free.
        c_path(
            unsafe { self.take_string(translate(self.object.get(), c_path(path)?.as_ptr())) }?
                .as_ref(),
        )
    }

    fn call<R>(&self, entry: OnPath<R>, operation: &str, path: &Path) -> Result<R> {
        let entry = entry.ok_or_else(|| unsupported(path, operation))?;
        let path = self.translate(path)?;
        // SAFETY: `entry` is from this file system's table, and `path` is zero-terminated.
        TF_Status::call(|status| unsafe { entry(self.object.get(), path.as_ptr(), status) })
    }

    /// `argument` is what the entry takes after the path.
    unsafe fn call_with<A, R>(
        &self,
        entry: OnPathWith<A, R>,
        operation: &str,
        path: &Path,
        argument: A,
    ) -> Result<R> {
        let entry = entry.ok_or_else(|| unsupported(path, operation))?;
        let path = self.translate(path)?;
        // SAFETY: `entry` is from this file system's table, `path` is zero-terminated, and the
        // caller vouches for `argument`.
        TF_Status::call(|status| unsafe {
            entry(self.object.get(), path.as_ptr(), argument, status)
        })
    }

    fn writable(
        &self,
        entry: OnPathWith<*mut Wrapper>,
        operation: &str,
        path: &Path,
    ) -> Result<Box<dyn WritableFile>> {
        // SAFETY: the wrapper is live.
        let open = |file| unsafe { self.call_with(entry, operation, path, file) };
        Ok(Box::new(Writing::new(Object::new(self.writing.cleanup, open)?, self.writing, path)))
    }

    fn file_size(&self, path: &Path) -> Result<u64> {
        if self.ops.get_file_size.is_some() {
            return Ok(self.call(self.ops.get_file_size, "GetFileSize", path)?.max(0) as u64);
        }
        match self.dated_stat(path)?.stat {
            Stat { is_dir: true, .. } => {
                Err(status!(FailedPrecondition, "{} is a directory", path.display()))
            }
            Stat { len, .. } => Ok(len),
        }
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        if self.ops.copy_file.is_some() {
            // SAFETY: the second path is live.
            return unsafe {
                self.call_with(self.ops.copy_file, "CopyFile", from, self.translate(to)?.as_ptr())
            };
        }
        let source = self.open(from)?;
        let mut target = self.create(to)?;
        let mut chunk = Vec::new();
        let size = source.size()?;
        for offset in (0..size).step_by(COPY_CHUNK as usize) {
            chunk.resize((size - offset).min(COPY_CHUNK) as usize, 0);
            source.read_at(offset, &mut chunk)?;
            target.append(&chunk)?;
        }
        target.close()
    }
}

impl FileSystem for PluginFileSystem {
    fn stat(&self, path: &Path) -> Result<Stat> {
        let TF_FilesystemOps { stat, path_exists, is_directory, get_file_size, .. } = self.ops;
        if stat.is_some() || path_exists.is_none() && get_file_size.is_none() {
            return self.dated_stat(path).map(|dated| dated.stat);
        }
        if path_exists.is_some() {
            self.call(path_exists, "FileExists", path)?;
        }
        let directory = Stat { len: 0, is_dir: true };
        if self.call(is_directory, "IsDirectory", path) == Ok(true) {
            return Ok(directory);
        }
        match self.file_size(path) {
            Err(error) if error.code() == Code::FailedPrecondition => Ok(directory),
            Err(_) if path_exists.is_some() => Ok(Stat { len: 0, is_dir: false }),
            size => size.map(|len| Stat { len, is_dir: false }),
        }
    }

    fn dated_stat(&self, path: &Path) -> Result<DatedStat> {
        let mut stats = TF_FileStatistics::default();
        // SAFETY: `stats` is live.
        unsafe { self.call_with(self.ops.stat, "Stat", path, &raw mut stats) }?;
        let stat = Stat { len: stats.length.max(0) as u64, is_dir: stats.is_directory };
        Ok(DatedStat { stat, modified: stats.mtime_nsec })
    }

    fn children(&self, dir: &Path) -> Result<Vec<OsString>> {
        let mut entries = null_mut();
        // SAFETY: on success the plugin has allocated that many strings, and the array, for the
        // library to free.
        unsafe {
            let count =
                self.call_with(self.ops.get_children, "GetChildren", dir, &raw mut entries)?;
            let names = slice(entries, count, "the plugin's entries")?
                .iter()
                .map(|&name| self.take_string(name));
            let names = names.collect();
            (self.free)(entries.cast());
            names
        }
    }

    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>> {
        // SAFETY: the wrapper is live.
        let open = |file| unsafe {
            self.call_with(self.ops.new_random_access_file, "NewRandomAccessFile", path, file)
        };
        let file = Object::new(self.reading.cleanup, open)?;
        Ok(Box::new(Reading {
            file,
            ops: self.reading,
            size: self.file_size(path),
            path: path.into(),
        }))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        self.writable(self.ops.new_writable_file, "NewWritableFile", path)
    }

    fn append_to(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        self.writable(self.ops.new_appendable_file, "NewAppendableFile", path)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let target = self.translate(to)?;
        match self.ops.rename_file {
            // SAFETY: the second path is live.
            Some(_) => unsafe {
                self.call_with(self.ops.rename_file, "RenameFile", from, target.as_ptr())
            },
            None if self.translate(from)? == target => Ok(()),
            None => self.copy(from, to).and_then(|()| self.remove_file(from)),
        }
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.call(self.ops.delete_file, "DeleteFile", path)
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        self.call(self.ops.create_dir, "CreateDir", path)
    }

    fn create_dir_all(&self, path: &Path) -> Result<()> {
        if self.ops.recursively_create_dir.is_some() {
            return self.call(self.ops.recursively_create_dir, "RecursivelyCreateDir", path);
        }
        let is_missing =
            |dir: &&Path| fs::path_in_system(dir).parent().is_some() && self.stat(dir).is_err();
        let missing: Vec<_> = std::iter::successors(Some(path), |dir| fs::parent(dir))
            .take_while(is_missing)
            .collect();
        missing.into_iter().rev().try_for_each(|dir| match self.create_dir(dir) {
            Err(error) if error.code() == Code::AlreadyExists => Ok(()),
            outcome => outcome,
        })
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.call(self.ops.delete_dir, "DeleteDir", path)
    }

    fn remove_all(&self, path: &Path, leftovers: &mut Leftovers) -> Result<()> {
        let Some(delete) = self.ops.delete_recursively else {
            return fs::remove_tree(self, path, &|path| Ok(self.stat(path)?.is_dir), leftovers);
        };
        let path = self.translate(path)?;
        let Leftovers { files, dirs } = leftovers;
        // SAFETY: the file system is initialised, `path` is zero-terminated, and both counts are
        // writable.
        TF_Status::call(|status| unsafe {
            delete(self.object.get(), path.as_ptr(), files, dirs, status)
        })
    }
}
