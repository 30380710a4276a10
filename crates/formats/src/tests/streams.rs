//! Files whose size says nothing, or changes.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::fs;
use crate::records::{Compression, Input, tfrecord};

fn descriptor_path(end: &impl AsRawFd) -> PathBuf {
    format!("/dev/fd/{}", end.as_raw_fd()).into()
}

fn write_records(path: &Path, compression: Compression, records: &[&[u8]]) {
    let mut records = records.iter();
    tfrecord::write(path, compression, &mut || Ok(records.next().map(|record| record.to_vec())))
        .unwrap();
}

#[test]
fn a_file_is_read_to_where_it_has_grown() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let mut stored = Vec::new();
    tfrecord::frame(b"oats", |piece| stored.write_all(piece)).unwrap();
    file.write_all(&[&stored[..], &stored[..5]].concat()).unwrap();
    let mut input = Input::open(file.path(), Compression::None).unwrap();
    assert_eq!(tfrecord::read(&mut input).unwrap().unwrap(), b"oats");
    file.write_all(&stored[5..]).unwrap();
    assert_eq!(tfrecord::read(&mut input).unwrap().unwrap(), b"oats");
    assert_eq!(tfrecord::read(&mut input), Ok(None));
}

#[test]
fn records_go_through_a_pipe() {
    for compression in
        [Compression::None, Compression::Gzip, Compression::Zlib, Compression::Snappy]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        write_records(&descriptor_path(&writer), compression, &[b"oats", b"rye"]);
        let mut input = Input::open(&descriptor_path(&reader), compression).unwrap();
        drop(writer);
        let records: Vec<_> = std::iter::from_fn(|| tfrecord::read(&mut input).unwrap()).collect();
        assert_eq!(records, [&b"oats"[..], b"rye"], "{compression:?}");
    }
}

#[test]
fn records_are_written_through_a_link() {
    let dir = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("real", dir.path().join("link")).unwrap();
    write_records(&dir.path().join("link"), Compression::None, &[b"oats"]);
    assert_eq!(fs::read(&dir.path().join("real")).unwrap().len(), 20);
}

#[test]
fn the_kernels_files_are_read_whole() {
    for path in ["/proc/version", "/sys/devices/system/cpu/possible"].map(Path::new) {
        let Ok(contents) = std::fs::read(path) else { continue };
        assert_eq!(fs::read(path).unwrap(), contents);
        assert_eq!(fs::read_start(path, 1).unwrap(), contents[..1]);
        assert_eq!(
            Input::open(path, Compression::None).unwrap().line().unwrap().unwrap(),
            contents.trim_ascii_end()
        );
    }
    assert_eq!(fs::read(Path::new("/dev/zero")).unwrap(), b"");
}

#[test]
fn skipping_reads_only_what_it_must() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let hole = 1 << 40;
    file.write_all(b"ab").unwrap();
    file.as_file().write_all_at(b"yz", hole).unwrap();
    let mut input = Input::open(file.path(), Compression::None).unwrap();
    assert!(input.accept(b'a').unwrap() && input.skip(hole - 1).unwrap());
    assert!(input.accept(b'y').unwrap() && !input.skip(2).unwrap());
    assert_eq!(input.position(), hole + 2);

    let mut input = Input::open(file.path(), Compression::None).unwrap();
    file.as_file().set_len(5).unwrap();
    assert_eq!((input.skip(hole), input.position()), (Ok(false), 5));

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"oats").unwrap();
    let mut input = Input::open(&descriptor_path(&reader), Compression::None).unwrap();
    drop(writer);
    assert!(input.skip(2).unwrap() && input.accept(b't').unwrap() && !input.skip(2).unwrap());
}

#[test]
fn snappy_streams_are_blocks_after_their_lengths() {
    let read = |stored: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(file.path(), stored).unwrap();
        let line = Input::open(file.path(), Compression::Snappy).unwrap().line();
        line.map_err(|error| error.code())
    };
    let stored = b"\0\0\0\x04\x02\x04oa\0\0\0\x01\0\0\0\0\x04\x02\x04ts";
    assert_eq!(read(stored), Ok(Some(b"oats".to_vec())));
    for damaged in [&stored[..2], &stored[..7], b"\0\0\0\x05\xff\xff\xff\xff\x0f"] {
        assert_eq!(read(damaged), Err(ff_tensor::Code::DataLoss));
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let long: Vec<u8> = (0..300_000).map(|at| (at % 251) as u8).collect();
    write_records(file.path(), Compression::Snappy, &[&long]);
    let mut input = Input::open(file.path(), Compression::Snappy).unwrap();
    assert_eq!(tfrecord::read(&mut input), Ok(Some(long)));
}
