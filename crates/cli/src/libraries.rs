//! Where a `libtensorflow` is, and `ferroflow where`.

use std::path::{Path, PathBuf};

use ferroflow::{Error, Result};

use crate::args::{OwnLibrary, WhereArgs};
use crate::error::error;
use crate::system::{LIBRARY_NAME, real_path};

/// The library in a directory or prefix.
fn inside(path: &Path) -> Option<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let files = ["lib", "lib64", &multiarch, ""].map(|dir| path.join(dir).join(LIBRARY_NAME));
    files.into_iter().find(|file| file.is_file())
}

/// The absolute path of `path` if that is a file, or of the library in that directory or prefix.
pub fn locate(path: &Path) -> Result<PathBuf> {
    let direct = [path.to_owned(), path.join(LIBRARY_NAME)].into_iter().find(|file| file.is_file());
    let found = direct.or_else(|| inside(path)).ok_or_else(|| {
        error!(NotFound, "{} is no file, and has no {LIBRARY_NAME}", path.display())
    })?;
    std::path::absolute(&found).map_err(|error| Error::io(&found, &error))
}

/// With symbolic links resolved.
pub fn own_executable() -> Result<PathBuf> {
    let path = std::env::current_exe().and_then(real_path);
    path.map_err(|error| error!(NotFound, "cannot find this command's own file: {error}"))
}

/// The prefix that the command is installed in, and the library there.
fn installation() -> Result<(PathBuf, PathBuf)> {
    let command = own_executable()?;
    let prefix = command.ancestors().nth(2);
    let found = prefix.and_then(|prefix| Some((prefix.to_owned(), inside(prefix)?)));
    found.ok_or_else(|| {
        error!(NotFound, "no {LIBRARY_NAME} is installed with {}", command.display())
    })
}

impl OwnLibrary {
    pub fn locate(&self) -> Result<PathBuf> {
        match &self.library {
            Some(path) => locate(path),
            None => installation()
                .map(|(_, library)| library)
                .map_err(|error| error!(NotFound, "{error}: give --library")),
        }
    }
}

/// Prints the path as it is, since a program reads it.
pub fn print_location(args: &WhereArgs) -> Result<()> {
    let (prefix, mut path) = installation()?;
    if args.lib_dir {
        path.pop();
    } else if args.include_dir {
        path = prefix.join("include");
        if !path.join("tensorflow").is_dir() {
            return Err(error!(NotFound, "no headers are installed in {}", path.display()));
        }
    } else if args.prefix {
        path = prefix;
    }
    crate::print([path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}
