//! `where`, in an installation that is laid out here.

use std::env::consts::{EXE_SUFFIX, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Scratch;

/// What it prints, or else its error.
fn ask(command: &Path, option: &str) -> Result<String, String> {
    let output = Command::new(command).arg("where").args(option.split_whitespace()).output();
    let output = output.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn it_names_the_parts_of_its_own_installation() {
    // On the command's own file system, so that it can be linked rather than copied.
    let scratch = Scratch(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let prefix = scratch.0.path().join("my préfix");
    let command = prefix.join(format!("bin/ferroflow{EXE_SUFFIX}"));
    fs::create_dir_all(prefix.join("bin")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_ferroflow"), &command).unwrap();
    let name = match OS {
        "windows" => "tensorflow.dll",
        "macos" => "libtensorflow.2.dylib",
        _ => "libtensorflow.so.2",
    };
    assert!(ask(&command, "--prefix").unwrap_err().contains(&format!("no {name} is installed")));
    scratch.write(&format!("my préfix/lib/{name}"), "");
    assert!(ask(&command, "--include-dir").unwrap_err().contains("no headers"));
    scratch.write("my préfix/include/tensorflow/c/c_api.h", "");

    #[cfg(unix)]
    let command = {
        let link = scratch.0.path().join("link");
        std::os::unix::fs::symlink(command, &link).unwrap();
        link
    };
    let library = format!("lib/{name}");
    for (option, want) in
        [("", &*library), ("--lib-dir", "lib"), ("--include-dir", "include"), ("--prefix", "")]
    {
        let printed = ask(&command, option).unwrap();
        let path = Path::new(printed.strip_suffix('\n').unwrap());
        assert!(path.is_absolute(), "{printed}");
        assert_eq!(path.canonicalize().unwrap(), prefix.join(want).canonicalize().unwrap());
    }
    assert!(ask(&command, "--prefix --lib-dir").unwrap_err().contains("cannot be used with"));
}
