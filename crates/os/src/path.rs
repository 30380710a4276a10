//! Paths as C strings and tensors hold them: any bytes on Unix, and UTF-8 on Windows.

use std::borrow::Cow;
use std::path::Path;

pub fn from_bytes(bytes: &[u8]) -> &Path {
    #[cfg(unix)]
    let path = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes);
    // No name may have angle brackets, so every use of this one fails, with the reason in its error.
    #[cfg(windows)]
    let path = str::from_utf8(bytes).unwrap_or("<a path that is not UTF-8>");
    Path::new(path)
}

pub fn to_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub fn is_separator(byte: &u8) -> bool {
    std::path::is_separator(char::from(*byte))
}

/// With `/` for every separator, as patterns and URLs need.
pub fn with_slashes(path: &[u8]) -> Cow<'_, [u8]> {
    if cfg!(windows) {
        path.iter().map(|byte| if is_separator(byte) { b'/' } else { *byte }).collect()
    } else {
        path.into()
    }
}

/// What follows the last separator, which may be nothing.
pub fn last_name(path: &Path) -> &[u8] {
    to_bytes(path).rsplit(is_separator).next().unwrap_or_default()
}

/// The length of what precedes the last name. A root keeps its separator.
pub fn directory_len(path: &[u8]) -> Option<usize> {
    let end = path.iter().rposition(is_separator)?;
    let is_root = end == 0 || cfg!(windows) && path[end - 1] == b':';
    Some(end + usize::from(is_root))
}
