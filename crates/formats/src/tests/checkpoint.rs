use std::ops::Range;
use std::path::{Path, PathBuf};

use ff_framework::testing::{bools, noise, scalar, strings, tensor, vector};
use ff_tensor::{Code, DType, EncodedVariant, Object, Result, Tensor};
use tempfile::TempDir;

use super::{LFS_POINTER, assert_fails, listing};
use crate::checkpoint::{Reader, SliceSpec, Writer, data_path, index_path, merge};
use crate::fs;

/// Each tensor comes with its name and its shape_and_slice.
pub fn save(prefix: &Path, tensors: &[(&str, &str, Tensor)]) -> Result<()> {
    let mut writer = Writer::create(prefix)?;
    for (name, spec, tensor) in tensors {
        match SliceSpec::parse(spec.as_bytes())? {
            Some(spec) => writer.add_slice(name.as_bytes(), &spec, tensor)?,
            None => writer.add(name.as_bytes(), tensor)?,
        }
    }
    writer.finish()
}

fn saved(tensors: &[(&str, &str, Tensor)]) -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let prefix = dir.path().join("ckpt");
    save(&prefix, tensors).unwrap();
    (dir, prefix)
}

pub fn restore(prefix: &Path, name: &str, spec: &str) -> Result<Tensor> {
    let reader = Reader::open(prefix)?;
    match SliceSpec::parse(spec.as_bytes())? {
        Some(spec) => reader.read_slice(name.as_bytes(), &spec.slice),
        None => reader.read(name.as_bytes()),
    }
}

/// Part of a matrix whose element at (row, column) is `4 * row + column`.
fn grid(rows: Range<usize>, columns: Range<usize>) -> Tensor {
    let values =
        rows.clone().flat_map(|row| columns.clone().map(move |column| (4 * row + column) as f32));
    tensor([rows.len(), columns.len()], values.collect::<Vec<_>>())
}

fn unhex(text: &str) -> Vec<u8> {
    text.as_bytes()
        .chunks(2)
        .map(|pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap())
        .collect()
}

#[test]
fn data_blocks_match_tensorflows_bytes() {
    let whole = [("x", "", grid(0..3, 0..4)), ("s", "", strings([3], ["ab", "", "c"]))];
    let sliced = [("x", "3 4 0,1:-", grid(0..1, 0..4)), ("x", "3 4 1,2:-", grid(1..3, 0..4))];
    let cases = [
        (
            whole,
            "02000165148e11616263",
            "00000608011a0208010001117308071204120208032030280a351cd336ed000113780801120812020803\
             12020804283035d7a655dc0000000001000000004cac64ab",
        ),
        (
            sliced,
            "",
            "00000608011a020801000a130078000101028081807f080112081202080112020804281035938deb3206\
             04158182807f0801120812020802120208042010282035f504008300011e780801120812020803120208\
             043a060a0210010a003a080a04080110020a000000000001000000009195c71a",
        ),
    ];
    for (tensors, after_the_grid, first_block) in cases {
        let (_dir, prefix) = saved(&tensors);
        assert_eq!(fs::read(&data_path(&prefix, 0, 1)).unwrap()[48..], unhex(after_the_grid));
        assert!(fs::read(&index_path(&prefix)).unwrap().starts_with(&unhex(first_block)));
    }
}

#[test]
fn tensors_round_trip() {
    let long = "long ".repeat(100);
    let tensors = [
        ("big", "", noise([300, 301], 1)),
        ("bools", "", bools([2], [true, false])),
        ("empty", "", Tensor::zeros(DType::F64, &[0, 3]).unwrap()),
        ("no strings", "", strings([0], [])),
        ("quantized", "", vector([-1i8, 2]).bitcast(DType::QI8, &[2]).unwrap()),
        ("scalar", "", scalar(7i64)),
        ("strings", "", strings([2, 2], ["", &long, "é", "\0"])),
    ];
    let (dir, prefix) = saved(&tensors);
    assert_eq!(listing(dir.path()), ["ckpt.data-00000-of-00001", "ckpt.index"]);
    let reader = Reader::open(&prefix).unwrap();
    for (name, _, want) in &tensors {
        assert_eq!(&reader.read(name.as_bytes()).unwrap(), want, "{name}");
    }
}

#[test]
fn any_slice_is_read_from_any_partition() {
    let partitions: [&[_]; 4] = [
        &[(0..3, 0..4)],
        &[(0..1, 0..4), (1..3, 0..4)],
        &[(0..3, 1..4), (0..3, 0..1)],
        &[(0..2, 0..2), (0..2, 2..4), (2..3, 0..3), (2..3, 3..4)],
    ];
    let spec = |(rows, columns): &(Range<usize>, Range<usize>)| {
        format!("3 4 {},{}:{},{}", rows.start, rows.len(), columns.start, columns.len())
    };
    for parts in partitions {
        let specs: Vec<_> = parts.iter().map(spec).collect();
        let pieces = parts
            .iter()
            .zip(&specs)
            .map(|(part, spec)| ("x", &**spec, grid(part.0.clone(), part.1.clone())));
        let (_dir, prefix) = saved(&pieces.collect::<Vec<_>>());
        assert_eq!(restore(&prefix, "x", "").unwrap(), grid(0..3, 0..4));
        for wanted in partitions.into_iter().flatten().chain([&(1..3, 1..3)]) {
            assert_eq!(
                restore(&prefix, "x", &spec(wanted)).unwrap(),
                grid(wanted.0.clone(), wanted.1.clone())
            );
        }
    }
}

#[test]
fn partitioned_strings_are_read() {
    let (_dir, prefix) =
        saved(&[("s", "3 0,2", strings([2], ["a", "bc"])), ("s", "3 2,1", strings([1], ["d"]))]);
    assert_eq!(restore(&prefix, "s", "3 1,2").unwrap(), strings([2], ["bc", "d"]));
}

#[test]
fn bad_requests_have_tensorflows_codes() {
    let row = || grid(0..1, 0..4);
    let (_dir, prefix) = saved(&[
        ("x", "", grid(0..3, 0..4)),
        ("holed", "3 4 0,1:-", row()),
        ("doubled", "2 4 0,1:-", row()),
        ("doubled", "2 4 0,1:0,4", row()),
    ]);
    let cases = [
        ("y", "", Code::NotFound, "Key y not found in checkpoint"),
        ("holed", "", Code::InvalidArgument, "sufficient slices"),
        ("doubled", "", Code::Internal, "Overlapping"),
        ("x", "3 4 1,3:-", Code::Internal, "does not fit"),
        ("x", "3 4 -", Code::Internal, "does not fit"),
        ("x", "3", Code::InvalidArgument, "'3'"),
        ("x", "3 x -:-", Code::InvalidArgument, "Non numerical"),
        ("x", "3 4 1,0:-", Code::InvalidArgument, "'1,0'"),
        ("x", "3 4 1,9223372036854775807:-", Code::InvalidArgument, "positive length"),
    ];
    for (name, spec, code, fragment) in cases {
        assert_fails(restore(&prefix, name, spec), code, &[fragment]);
    }
}

#[test]
fn a_failed_save_keeps_the_old_checkpoint() {
    let (dir, prefix) = saved(&[("x", "", scalar(1))]);
    let cases = [
        ([("x", "", scalar(2)), ("x", "", scalar(3))], "duplicate key"),
        ([("x", "", vector([2, 3])), ("x", "2 0,1", vector([3]))], "duplicate key"),
        ([("x", "2 0,1", vector([2])), ("x", "3 1,1", vector([3]))], "disagree"),
        ([("x", "", scalar(2)), ("y", "3 0,2", vector([3]))], "does not have the shape"),
        ([("x", "", scalar(2)), ("", "", scalar(3))], "needs a name"),
    ];
    for (tensors, fragment) in cases {
        assert_fails(save(&prefix, &tensors), Code::InvalidArgument, &[fragment]);
        assert_eq!(restore(&prefix, "x", "").unwrap(), scalar(1));
        assert_eq!(listing(dir.path()).len(), 2);
    }
}

#[test]
fn damaged_files_are_named_with_the_likely_cause() {
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let removed: Damage = |_| None;
    let cut: Damage = |bytes| Some(bytes[..bytes.len() - 1].to_vec());
    let pointer: Damage = |_| Some(LFS_POINTER.to_vec());
    let flipped: Damage = |mut bytes| {
        bytes[20] ^= 1;
        Some(bytes)
    };
    let cases = [
        ("ckpt.index", removed, Code::NotFound, "Failed to find any matching files"),
        ("ckpt.index", cut, Code::DataLoss, "cut short"),
        ("ckpt.index", pointer, Code::DataLoss, "git lfs pull"),
        ("ckpt.index", flipped, Code::DataLoss, "checksum"),
        ("ckpt.data-00000-of-00001", removed, Code::NotFound, "copy the checkpoint's data files"),
        ("ckpt.data-00000-of-00001", cut, Code::OutOfRange, "cut short"),
        ("ckpt.data-00000-of-00001", pointer, Code::DataLoss, "git lfs pull"),
        ("ckpt.data-00000-of-00001", flipped, Code::DataLoss, "Checksum does not match"),
    ];
    for (file, damage, code, fragment) in cases {
        let (dir, prefix) = saved(&[("x", "", grid(0..3, 0..4))]);
        let path = dir.path().join(file);
        match damage(fs::read(&path).unwrap()) {
            Some(bytes) => fs::write(&path, &bytes).unwrap(),
            None => std::fs::remove_file(&path).unwrap(),
        }
        assert_fails(restore(&prefix, "x", ""), code, &[file, fragment]);
    }
}

#[test]
fn no_changed_byte_gives_a_wrong_answer() {
    let want = strings([3], ["ab", "", "c"]);
    let (_dir, prefix) = saved(&[("s", "", want.clone())]);
    for path in [index_path(&prefix), data_path(&prefix, 0, 1)] {
        let original = fs::read(&path).unwrap();
        for (position, mask) in
            (0..original.len()).flat_map(|position| [(position, 1), (position, 0xff)])
        {
            let mut bytes = original.clone();
            bytes[position] ^= mask;
            fs::write(&path, &bytes).unwrap();
            assert!(
                restore(&prefix, "s", "").ok().is_none_or(|got| got == want),
                "byte {position}"
            );
        }
        fs::write(&path, &original).unwrap();
    }
}

#[test]
fn merged_checkpoints_become_shards() {
    let (dir, first) = saved(&[("x", "3 4 0,1:-", grid(0..1, 0..4)), ("a", "", scalar(1))]);
    let [second, clashing, absent, merged] =
        ["second", "clashing", "absent", "out/all"].map(|name| dir.path().join(name));
    save(&second, &[("x", "3 4 1,2:-", grid(1..3, 0..4)), ("b", "", scalar(2))]).unwrap();
    save(&clashing, &[("a", "", scalar(3))]).unwrap();

    assert_fails(
        merge(&[&first, &clashing], &merged, false),
        Code::InvalidArgument,
        &["Duplicate tensor keyed by a"],
    );
    assert_fails(merge(&[&first, &absent], &merged, false), Code::InvalidArgument, &["absent"]);
    assert_fails(merge(&[&absent], &merged, true), Code::InvalidArgument, &["none existed"]);

    merge(&[&first, &absent, &second], &merged, true).unwrap();
    assert_eq!(
        listing(&dir.path().join("out")),
        ["all.data-00000-of-00002", "all.data-00001-of-00002", "all.index"]
    );
    assert_eq!(listing(dir.path()), ["clashing.data-00000-of-00001", "clashing.index", "out"]);
    merge(&[&merged], &merged, false).unwrap();
    for (name, want) in [("x", grid(0..3, 0..4)), ("a", scalar(1)), ("b", scalar(2))] {
        assert_eq!(restore(&merged, name, "").unwrap(), want);
    }
}

/// What `fixtures/0.1` holds: the tensors of each shard.
fn fixture_shards() -> [Vec<(&'static str, &'static str, Tensor)>; 2] {
    [
        vec![
            ("grid", "3 4 0,1:-", grid(0..1, 0..4)),
            ("step", "", scalar(1i64 << 40)),
            ("none", "", grid(0..0, 0..4)),
        ],
        vec![
            ("grid", "3 4 1,2:-", grid(1..3, 0..4)),
            ("layer/mask", "", bools([2], [true, false])),
            ("words", "", strings([3], ["ab", "", "a string too long to be stored inline"])),
        ],
    ]
}

#[test]
fn a_checkpoint_of_version_0_1_is_read() {
    let prefix = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/0.1/ckpt"));
    let reader = Reader::open(prefix).unwrap();
    assert!(reader.names().eq(["grid", "layer/mask", "none", "step", "words"].map(str::as_bytes)));
    assert_eq!(reader.read(b"grid"), Ok(grid(0..3, 0..4)));
    for (name, spec, want) in fixture_shards().concat() {
        assert_eq!(restore(prefix, name, spec), Ok(want), "{name}");
    }
}

#[test]
fn variants_match_tensorflows_bytes() {
    let optional = |tensors: Vec<Tensor>| {
        let has_value = vec![tensors.len() as u8];
        Object::new(EncodedVariant::new("tensorflow::data::Optional", has_value, tensors))
    };
    let (_dir, prefix) = saved(&[("v", "", vector([optional(vec![]), optional(vec![scalar(7)])]))]);
    let mut data = unhex(
        "1f0a1a74656e736f72666c6f773a3a646174613a3a4f7074696f6e616c120100ba0b25c0280a1a74656e\
         736f72666c6f773a3a646174613a3a4f7074696f6e616c1201011a07080312003a010797512f9a",
    );
    assert_eq!(std::fs::read(data_path(&prefix, 0, 1)).unwrap(), data);
    let restored = restore(&prefix, "v", "").unwrap();
    let second = restored.data::<Object>().unwrap()[1].encoded().unwrap();
    assert_eq!((&second.metadata[..], &second.tensors[..]), (&[1][..], &[scalar(7)][..]));
    for damaged in [0, 40, data.len() - 1] {
        data[damaged] ^= 0x40;
        std::fs::write(data_path(&prefix, 0, 1), &data).unwrap();
        assert_fails(restore(&prefix, "v", ""), Code::DataLoss, &["Checksum"]);
        data[damaged] ^= 0x40;
    }
}
