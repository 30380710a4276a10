//! The files of this machine.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use ff_tensor::{Code, Result, Status};

use super::{FileSystem, ReadableFile, Stat, WritableFile, path_from_bytes, split_scheme};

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
        Kind::StorageFull | Kind::QuotaExceeded | Kind::OutOfMemory | Kind::TooManyLinks => Code::ResourceExhausted,
        Kind::FileTooLarge | Kind::UnexpectedEof => Code::OutOfRange,
        Kind::Unsupported | Kind::CrossesDevices => Code::Unimplemented,
        Kind::TimedOut => Code::DeadlineExceeded,
        Kind::WouldBlock | Kind::Interrupted => Code::Unavailable,
        _ if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => Code::ResourceExhausted,
        _ => Code::Unknown,
    };
    Status::new(code, format!("{}; {error}", path.display()))
}

/// Drops `file://host`.
fn native(path: &Path) -> &Path {
    split_scheme(path).map_or(path, |(_, rest)| {
        path_from_bytes(&rest[rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len())..])
    })
}

fn at<'a, T>(path: &'a Path, operation: impl FnOnce(&'a Path) -> io::Result<T>) -> Result<T> {
    operation(native(path)).map_err(|error| io_status(path, &error))
}

pub(super) struct LocalFileSystem;

impl FileSystem for LocalFileSystem {
    fn stat(&self, path: &Path) -> Result<Stat> {
        at(path, fs::metadata).map(|metadata| Stat { len: metadata.len(), is_dir: metadata.is_dir() })
    }

    fn open(&self, path: &Path) -> Result<Box<dyn ReadableFile>> {
        let file = at(path, File::open)?;
        let metadata = at(path, |_| file.metadata())?;
        if metadata.is_dir() {
            return Err(io_status(path, &io::Error::from_raw_os_error(libc::EISDIR)));
        }
        Ok(Box::new(Reading { file, size: metadata.len(), path: path.into() }))
    }

    fn create(&self, path: &Path) -> Result<Box<dyn WritableFile>> {
        Ok(Box::new(Writing { file: BufWriter::with_capacity(1 << 16, at(path, File::create)?), path: path.into() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(native(from), native(to))
            .map_err(|error| io_status(if error.kind() == ErrorKind::NotFound { from } else { to }, &error))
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

    fn link(&self, from: &Path, to: &Path) -> Result<()> {
        at(to, |to| fs::hard_link(native(from), to))
    }

    fn sync(&self, path: &Path) -> Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        at(path, |path| match File::open(path).and_then(|file| file.sync_all()) {
            // Some file systems cannot sync, and a directory may be writable but not readable.
            Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
            outcome => outcome,
        })
    }
}

struct Reading {
    file: File,
    size: u64,
    path: PathBuf,
}

impl ReadableFile for Reading {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        at(&self.path, |_| self.file.read_exact_at(buffer, offset))
    }
}

struct Writing {
    file: BufWriter<File>,
    path: PathBuf,
}

impl WritableFile for Writing {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        at(&self.path, |_| self.file.write_all(bytes))
    }

    fn flush(&mut self) -> Result<()> {
        at(&self.path, |_| self.file.flush())
    }
}
