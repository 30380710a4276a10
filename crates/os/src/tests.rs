use std::io::ErrorKind;
use std::path::Path;

use crate::{file, library, lock, machine, path, process};

#[test]
fn a_path_is_split_at_its_last_separator() {
    let on_windows = |len| cfg!(windows).then_some(len);
    let cases = [
        ("a/b/c", Some(3)),
        ("/a", Some(1)),
        ("a", None),
        ("a\\b", on_windows(1)),
        ("C:\\b", on_windows(3)),
    ];
    for (text, want) in cases {
        assert_eq!(path::directory_len(text.as_bytes()), want, "{text}");
    }
    assert_eq!(path::last_name(Path::new("a/b/c.index")), b"c.index");
    assert_eq!(path::last_name(Path::new("a/")), b"");
}

#[test]
fn names_are_utf8() {
    let dir = tempfile::tempdir().unwrap();
    let name = path::from_bytes("模型 é".as_bytes());
    std::fs::write(dir.path().join(name), "abcdef").unwrap();
    assert_eq!(file::list(dir.path()).unwrap(), [name]);

    let (opened, metadata) = file::open(&dir.path().join(name)).unwrap();
    let mut bytes = [0; 8];
    assert_eq!(file::read_at(&opened, &mut bytes, 4).unwrap(), 2);
    assert_eq!(&bytes[..2], b"ef");
    let age = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64
        - file::modified(&metadata) / 1_000_000_000;
    assert!(age.abs() < 3600, "{age}");
    assert_eq!(file::open(dir.path()).unwrap_err().kind(), ErrorKind::IsADirectory);
}

#[test]
fn a_lock_file_is_told_from_its_successor() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("lock");
    let first = lock::open(&path).unwrap();
    assert!(lock::try_lock(&first).unwrap() && lock::is_at(&first, &path));
    std::fs::rename(&path, dir.path().join("moved")).unwrap();
    let second = lock::open(&path).unwrap();
    assert!(!lock::is_at(&first, &path));
    assert!(!lock::is_locked(second).unwrap());
}

#[test]
fn a_missing_library_is_named() {
    // SAFETY: there is no such library.
    let error = unsafe { library::open(c"./no_such_library") }.unwrap_err();
    assert!(error.contains("no_such_library"), "{error}");
}

#[test]
fn the_c_library_and_the_machine_answer() {
    assert_eq!(process::describe_errno(libc::ENOENT), b"No such file or directory");
    assert!((process::lgamma(5.0) - 24f64.ln()).abs() < 1e-12);
    assert!(!machine::has_address([192, 0, 2, 255].into()));
}
