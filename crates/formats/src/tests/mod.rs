mod atomicity;
mod checkpoint;
pub(crate) mod faulty;
mod files;
mod ram;
mod saved_model;
#[cfg(target_os = "linux")]
mod streams;

use std::fmt::Debug;
use std::path::Path;

use ff_tensor::{Code, Result};

const LFS_POINTER: &[u8] =
    b"version https://git-lfs.github.com/spec/v1\noid sha256:0123456789abcdef\nsize 66400\n";

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, code: Code, fragments: &[&str]) {
    let error = result.expect_err(&fragments.join(" "));
    assert_eq!(error.code(), code, "{error}");
    assert!(
        fragments.iter().all(|fragment| error.message().contains(fragment)),
        "{error} lacks {fragments:?}"
    );
}

/// The sorted names in a directory.
fn listing(dir: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(dir).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
