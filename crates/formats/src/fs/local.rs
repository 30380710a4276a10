//! The files of this machine.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use ff_tensor::{Code, Result, Status};

use super::schemes::is_local;
use super::{
    DatedStat, FileSystem, Leftovers, ReadableFile, Stat, WritableFile, path_in_system,
    remove_tree, scheme,
};

/// An operating system error as a status that names `path`.
pub fn io_status(path: &Path, error: &io::Error) -> Status {
    use ErrorKind as Kind;
    let code = match error.kind() {
        Kind::NotFound => Code::NotFound,
        Kind::AlreadyExists => Code::AlreadyExists,
        Kind::PermissionDenied | Kind::ReadOnlyFilesystem => Code::PermissionDenied,
        Kind::InvalidInput | Kind::InvalidFilename | Kind::NotSeekable => Code::InvalidArgument,
        Kind::IsADirectory
        | Kind::NotADirectory
        | Kind::DirectoryNotEmpty
        | Kind::ResourceBusy
        | Kind::ExecutableFileBusy => Code::FailedPrecondition,
        Kind::StorageFull | Kind::QuotaExceeded | Kind::OutOfMemory | Kind::TooManyLinks => {
            Code::ResourceExhausted
        }
        Kind::FileTooLarge | Kind::UnexpectedEof => Code::OutOfRange,
        Kind::Unsupported | Kind::CrossesDevices => Code::Unimplemented,
        Kind::TimedOut => Code::DeadlineExceeded,
        Kind::WouldBlock | Kind::Interrupted => Code::Unavailable,
        _ if ff_os::file::is_out_of_descriptors(error) => Code::ResourceExhausted,
        _ => Code::Unknown,
    };
    Status::new(code, format!("{}; {error}", path.display()))
}

/// Drops `file://host`. The second path of a rename or a link may be of another file system, and is
/// then refused.
pub(super) fn native(path: &Path) -> io::Result<&Path> {
    if is_local(scheme(path)) {
        Ok(path_in_system(path))
    } else {
        Err(ErrorKind::CrossesDevices.into())
    }
}

fn at<'a, T>(path: &'a Path, operation: impl FnOnce(&'a Path) -> io::Result<T>) -> Result<T> {
    native(path).and_then(operation).map_err(|error| io_status(path, &error))
}

pub(super) struct LocalFileSystem;

impl FileSystem for LocalFileSystem {
    fn stat(&self, path: &Path) -> Result<Stat> {
        self.dated_stat(path).map(|dated| dated.stat)
    }

    fn dated_stat(&self, path: &Path) -> Result<DatedStat> {
        let metadata = at(path, fs::metadata)?;
        let modified = ff_os::file::modified(&metadata);
        Ok(DatedStat { stat: Stat { len: metadata.len(), is_dir: metadata.is_dir() }, modified })
    }

    fn children(&self, dir: &Path) -> Result<Vec<OsString>> {
        at(dir, ff_os::file::list)
    }

    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>> {
        let (file, metadata) = at(path, ff_os::file::open)?;
        Ok(Box::new(Reading { file, metadata, path: path.into() }))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        Ok(Writing::boxed(at(path, File::create)?, path))
    }

    fn append_to(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        Ok(Writing::boxed(
            at(path, |path| File::options().append(true).create(true).open(path))?,
            path,
        ))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        native(from).and_then(|from| fs::rename(from, native(to)?)).map_err(|error| {
            io_status(if error.kind() == ErrorKind::NotFound { from } else { to }, &error)
        })
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        at(path, fs::remove_file)
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        at(path, fs::create_dir)
    }

    fn create_dir_all(&self, path: &Path) -> Result<()> {
        at(path, fs::create_dir_all)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        at(path, fs::remove_dir)
    }

    /// A link is removed, not followed.
    fn remove_all(&self, path: &Path, leftovers: &mut Leftovers) -> Result<()> {
        remove_tree(self, path, &|path| Ok(at(path, fs::symlink_metadata)?.is_dir()), leftovers)
    }

    fn is_special(&self, path: &Path) -> bool {
        at(path, fs::symlink_metadata)
            .is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
    }

    fn link(&self, from: &Path, to: &Path) -> Result<()> {
        at(to, |to| fs::hard_link(native(from)?, to))
    }

    fn sync(&self, path: &Path) -> Result<()> {
        at(path, |path| match ff_os::file::open_to_sync(path) {
            // A directory may be writable but not readable.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            opened => sync(&opened?),
        })
    }
}

/// Pipes, and some file systems, cannot sync.
fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

struct Reading {
    file: File,
    metadata: fs::Metadata,
    path: PathBuf,
}

impl ReadableFile for Reading {
    fn path(&self) -> &Path {
        &self.path
    }

    fn size(&self) -> Result<u64> {
        Ok(self.metadata.len())
    }

    fn may_exceed_size(&self) -> bool {
        !ff_os::file::is_device(&self.metadata)
    }

    fn read_some(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let outcome = ff_os::file::read_at(&self.file, buffer, offset);
            if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
                return outcome.map_err(|error| io_status(&self.path, &error));
            }
        }
    }
}

struct Writing {
    file: BufWriter<File>,
    path: PathBuf,
}

impl Writing {
    fn boxed(file: File, path: &Path) -> Box<dyn WritableFile> {
        Box::new(Writing { file: BufWriter::with_capacity(1 << 16, file), path: path.into() })
    }
}

impl WritableFile for Writing {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        at(&self.path, |_| self.file.write_all(bytes))
    }

    fn flush(&mut self) -> Result<()> {
        at(&self.path, |_| self.file.flush())
    }

    fn sync(&mut self) -> Result<()> {
        self.flush()?;
        at(&self.path, |_| sync(self.file.get_ref()))
    }

    fn persist(&mut self) -> Result<()> {
        self.sync()
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        let flushed = self.flush();
        let (file, _unwritten) = self.file.into_parts();
        flushed.and(at(&self.path, |_| ff_os::file::close(file)))
    }
}
