//! Models in archives.

use std::fs;
use std::io::{Cursor, Write};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use crate::{Scratch, calculator, echo, zip};

/// Sets the name directly, since the crate would refuse a wrong one.
fn header(name: &str, kind: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    builder.append(&header("./", EntryType::Directory, 0), &[][..]).unwrap();
    for &(name, contents) in files {
        builder.append(&header(name, EntryType::Regular, contents.len() as u64), contents).unwrap();
    }
    builder.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

impl Scratch {
    /// A command whose temporary files go to `temp`.
    fn confined(&self, arguments: &str) -> Command {
        let temp = self.0.path().join("temp");
        fs::create_dir_all(&temp).unwrap();
        let mut command = self.command(arguments);
        command.env("TMPDIR", &temp).env("TMP", &temp);
        command
    }

    fn temporary_files(&self) -> usize {
        fs::read_dir(self.0.path().join("temp")).unwrap().count()
    }

    /// What it prints, on either stream.
    fn on_archive(&self, archive: &[u8], arguments: &str) -> String {
        let output = self.write("model", archive).confined(arguments).output().unwrap();
        assert_eq!(self.temporary_files(), 0);
        assert_eq!(output.status.code(), Some(i32::from(!output.stderr.is_empty())));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }
}

#[test]
fn the_model_is_found_in_any_archive() {
    let (model, frozen) = (calculator("serve"), echo("DT_FLOAT"));
    let (model, frozen) = (model.as_bytes(), frozen.as_bytes());
    let layouts: [&[(&str, &[u8])]; 4] = [
        &[("./saved_model.pbtxt", model), ("./fingerprint.pb", b"")],
        &[("é/saved_model.pbtxt", model), ("__MACOSX/é/saved_model.pb", b""), ("é/._a.pb", b"")],
        &[("m\\1\\saved_model.pbtxt", model), ("README", b"")],
        &[("m/assets/saved_model.pb", b""), ("m/saved_model.pbtxt", model)],
    ];
    let scratch = Scratch::new();
    for files in layouts {
        let plain = tar(files);
        let padded_members = [gzip(&plain[..700]), gzip(&plain[700..]), vec![0; 512]].concat();
        for archive in [zip(files), gzip(&plain), padded_members, plain] {
            let printed = scratch.on_archive(&archive, "run model -s negate -i 1,2");
            assert_eq!(printed, "negated: float32 [1,2]\n  -1.0 -2.0\n", "{}", files[0].0);
        }
    }
    let archive = zip(&[("v1/frozen.pb", frozen), ("v1/eval.pbtxt", b""), ("v1/._frozen.pb", b"")]);
    assert!(scratch.on_archive(&archive, "inspect model").starts_with("Frozen graph model\n"));
    assert!(scratch.on_archive(&archive, "bench model -i 1 --seconds 0").contains("Latency"));
}

#[test]
fn bad_archives_are_refused_and_leave_nothing() {
    let model = calculator("serve");
    let good = [("saved_model.pbtxt", model.as_bytes())];
    let entry = |kind, size| gzip(header("odd", kind, size).as_bytes());
    let changed = |mut bytes: Vec<u8>, at: usize| {
        bytes[at] ^= 0x40;
        bytes
    };
    let mut linked = zip::ZipWriter::new(Cursor::new(Vec::new()));
    linked.add_symlink("odd", "..", zip::write::SimpleFileOptions::default()).unwrap();
    let (zipped, packed) = (zip(&good), gzip(&tar(&good)));
    let directory = zipped.windows(4).position(|magic| magic == b"PK\x01\x02").unwrap();
    let mut understated = zipped.clone();
    understated[directory + 24..][..4].copy_from_slice(&9u32.to_le_bytes());
    let scratch = Scratch::new();
    let outside = scratch.0.path().join("escaped");
    let cases = [
        (zip(&[("../../escaped", b"")]), "leads out of the archive"),
        (zip(&[("a\\..\\..\\..\\escaped", b"")]), "leads out"),
        (zip(&[(outside.to_str().unwrap(), b"")]), "leads out"),
        (tar(&[("a/../../../escaped", b"")]), "leads out"),
        (zip(&[(&"a/".repeat(40)[..79], b"")]), "over 32 folders deep"),
        (linked.finish().unwrap().into_inner(), "'odd' is a link"),
        (entry(EntryType::Symlink, 0), "'odd' is a link"),
        (entry(EntryType::Link, 0), "'odd' is a link"),
        (entry(EntryType::Fifo, 0), "or a device"),
        (entry(EntryType::Regular, 1 << 31), "unpacks to over 1024 MiB"),
        (entry(EntryType::Regular, 9), "cut short"),
        (understated, "damaged"),
        (changed(zipped.clone(), directory + 16), "damaged"),
        (zipped[..100].into(), "cut short"),
        (changed(packed.clone(), packed.len() - 6), "damaged"),
        (gzip(model.as_bytes()), "gunzip a single compressed file"),
        (packed[..100].into(), "cut short"),
        (zip(&[("a/saved_model.pb", b""), ("b/1/saved_model.pb", b"")]), "holds 2 models"),
        (zip(&[("config.json", b""), ("model.weights.h5", b"")]), "Keras"),
        (zip(&[("notes", b"")]), "no saved_model.pb"),
        (zip(&[("saved_model.pb", b"\x12\x7f")]), "cut short"),
    ];
    for (archive, fragment) in cases {
        let printed = scratch.on_archive(&archive, "run model");
        assert!(
            printed.contains(fragment) && !printed.contains("ferroflow-"),
            "{fragment}: {printed}"
        );
        assert!(!outside.exists(), "{fragment}");
    }
}

#[test]
#[cfg(unix)]
fn an_interrupted_command_removes_its_folder() {
    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    let scratch = Scratch::new();
    scratch.write("m.zip", zip(&[("saved_model.pbtxt", calculator("serve").as_bytes())]));
    // It waits for its input.
    let mut command = scratch.confined("run m.zip -i -");
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _input = child.stdin.take();
    while scratch.temporary_files() == 0 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();
    assert_eq!((child.wait().unwrap().code(), scratch.temporary_files()), (Some(143), 0));
}
