use std::path::{Path, PathBuf};

use ff_framework::testing::vector;
use ff_tensor::{Code, DType};

use super::assert_fails;
use crate::checkpoint::{EitherReader, SliceSpec, v1};
use crate::fs::{self, FileSystem, Leftovers};
use crate::pattern::matching_paths;
use crate::saved_model::MemoryModel;

fn ram() -> &'static dyn FileSystem {
    fs::of(Path::new("ram://")).unwrap()
}

fn path(text: &str) -> &Path {
    Path::new(text)
}

fn matches(pattern: &str) -> Vec<String> {
    let paths = matching_paths(pattern.as_bytes()).unwrap();
    paths.into_iter().map(|path| String::from_utf8(path).unwrap()).collect()
}

#[test]
fn a_file_is_replaced_or_appended_to() {
    let file = path("ram://appended");
    fs::write(file, b"first").unwrap();
    fs::write(file, b"ab").unwrap();
    let open = ram().open(file).unwrap();
    ram().append_to(file).unwrap().append(b"cd").unwrap();
    assert_eq!(fs::read(file).unwrap(), b"abcd");
    ram().remove_file(file).unwrap();
    let mut tail = [0; 8];
    assert_eq!((open.read_some(1, &mut tail), open.read_some(9, &mut tail)), (Ok(3), Ok(0)));
    assert_eq!(&tail[..3], b"bcd");
    assert_fails(fs::read(file), Code::NotFound, &["ram://appended"]);
}

#[test]
fn a_directory_exists_while_it_holds_something() {
    for name in ["ram://tree/a/1", "ram://tree/a.b", "ram://tree/a/2", "ram://trees"] {
        ram().create(path(name)).unwrap();
    }
    assert_eq!(ram().children(path("ram://tree/")).unwrap(), ["a", "a.b"]);
    assert_eq!(matches("ram://tree/*/?"), ["ram://tree/a/1", "ram://tree/a/2"]);
    assert_eq!(matches("ram://tre*"), ["ram://tree", "ram://trees"]);
    assert!(fs::find(path("ram://tre")).unwrap().is_none());
    assert!(fs::find(path("ram://tree/./b/../a")).unwrap().unwrap().is_dir);
    assert_fails(fs::read(path("ram://tree/a")), Code::InvalidArgument, &["is a directory"]);
    assert_fails(ram().create_dir(path("ram://trees")), Code::AlreadyExists, &["is a file"]);
    assert_fails(fs::write(path("ram://trees/x"), b""), Code::FailedPrecondition, &["Not a dir"]);

    let rename = |from, to| ram().rename(path(from), path(to));
    assert_fails(rename("ram://tree", "ram://tree/a/b"), Code::InvalidArgument, &["itself"]);
    assert_fails(rename("ram://trees", "trees"), Code::Unimplemented, &["another file system"]);
    rename("ram://tree/a", "ram://tree/c").unwrap();
    assert_eq!(matches("ram://tree/*/*"), ["ram://tree/c/1", "ram://tree/c/2"]);
    ram().remove_all(path("ram://tree"), &mut Leftovers::default()).unwrap();
    assert_eq!(matches("ram://tre*"), ["ram://trees"]);
}

#[test]
fn the_shards_of_an_older_checkpoint_are_read_as_one() {
    for (shard, slice, values) in [(0, "4 0,2", [1, 2]), (1, "4 2,2", [3, 4])] {
        let spec = SliceSpec::parse(slice.as_bytes()).unwrap();
        let file = PathBuf::from(format!("ram://old/ckpt-{shard}"));
        v1::write(&file, &[(b"w", spec.as_ref(), &vector(values))]).unwrap();
    }
    let reader = EitherReader::open(path("ram://old/ckpt-?")).unwrap();
    assert_eq!(reader.names(), [b"w"]);
    assert_eq!(reader.dtype_and_shape(b"w").unwrap(), (DType::I32, [4][..].into()));
    assert_eq!(reader.read(b"w").unwrap(), vector([1, 2, 3, 4]));
    assert_fails(reader.read(b"b"), Code::NotFound, &["\"b\" not found"]);
    assert_fails(EitherReader::open(path("ram://old")).map(drop), Code::NotFound, &["ram://old"]);
}

fn model(names: &[&str]) -> ff_tensor::Result<MemoryModel> {
    MemoryModel::new(names.iter().map(|name| (name.into(), name.as_bytes().into())).collect())
}

#[test]
fn a_model_in_memory_may_be_an_archive_and_frees_its_files() {
    let names = ["m/", "README", "./m/saved_model.pb", "m/assets/saved_model.pb", "m/variables/v"];
    let model = model(&names).unwrap();
    let dir = model.dir().to_owned();
    assert_eq!(fs::read(&dir.join("variables/v")).unwrap(), b"m/variables/v");
    assert_eq!(ram().children(&dir).unwrap(), ["assets", "saved_model.pb", "variables"]);
    model.keep_only_assets();
    assert_eq!(ram().children(&dir).unwrap(), ["assets"]);
    drop(model);
    assert!(fs::find(&dir).unwrap().is_none());
}

#[test]
fn a_model_in_memory_has_sound_names() {
    let cases: [(&[&str], _, _); 6] = [
        (&["graph.pb"], Code::NotFound, "none of the 1 files"),
        (&["saved_model.pb", "./saved_model.pb"], Code::InvalidArgument, "given twice"),
        (&["saved_model.pb", "../x"], Code::InvalidArgument, "'../x'"),
        (&["/saved_model.pb"], Code::InvalidArgument, "'/saved_model.pb'"),
        (&["saved_model.pb", ""], Code::InvalidArgument, "''"),
        (&["1/saved_model.pb", "2/saved_model.pb"], Code::InvalidArgument, "several models"),
    ];
    for (names, code, fragment) in cases {
        assert_fails(model(names), code, &[fragment]);
    }
}
