use std::path::Path;

use ff_formats::fs;
use ff_tensor::{DType, PartialShape, Tensor};

use super::{Pass, at, files, make, read};
use crate::tests::{Call, call, on, range};

const V1: &str = "SnapshotDataset";
const V2: &str = "SnapshotDatasetV2";

fn snapshot(input: &Tensor, dir: &Path) -> Call {
    at(on(input), "path", dir).function("shard_func", "parity").function("reader_func", "join")
}

#[test]
fn the_first_whole_pass_is_read_by_later_ones() {
    for compression in ["", "AUTO", "GZIP"] {
        let dir = tempfile::tempdir().unwrap();
        let of = |stop| snapshot(&range(0, stop), dir.path()).attr("compression", compression);
        assert_eq!(Pass::of(&make(&of(4), V2).unwrap()).take(4), "0 1 2 3");
        assert_eq!(read(&of(4), V2), "0 1 2 3");
        assert_eq!(read(&of(4), V2), "0 2 1 3");
        assert_eq!(read(&of(3), V2), "0 1 2");

        let named = |stop| of(stop).attr("hash_valid", true).attr("hash", -1);
        assert_eq!(read(&named(3), V2), "0 1 2");
        assert_eq!(read(&named(9), V2), "0 2 1");
        assert!(dir.path().join(u64::MAX.to_string()).is_dir());
    }
}

#[test]
fn the_directory_is_tensorflows_unless_another_pipeline_has_it() {
    let dir = tempfile::tempdir().unwrap();
    let scalars = [PartialShape::scalar()].into_iter().collect::<ff_framework::AttrValue>();
    let steps = call().int("start", 0).int("stop", 10).int("step", 1);
    let input = steps.attr("output_shapes", scalars).make("RangeDataset");
    let call = snapshot(&input, dir.path()).attr("compression", "AUTO");
    assert_eq!(
        on(&input).run("DatasetFingerprint").unwrap()[0].item(),
        Ok(&7976854922540282633u64)
    );
    let passes = || [0, 1].map(|_| read(&call, V2));
    assert_eq!(passes(), ["0 1 2 3 4 5 6 7 8 9", "0 2 4 6 8 1 3 5 7 9"]);

    let path = dir.path().join("10774475265519574794/snapshot.metadata");
    let mut metadata: ff_proto::SnapshotMetadataRecord =
        ff_proto::decode(&fs::read(&path).unwrap()).unwrap();
    let mut relabel = |label: &str| {
        metadata.graph_hash = label.into();
        fs::write(&path, &ff_proto::encode(&metadata).unwrap()).unwrap();
    };
    relabel("10774475265519574794");
    assert_eq!(read(&call, V2), "0 2 4 6 8 1 3 5 7 9");
    relabel("10774475265519574794/0123456789abcdef");
    assert_eq!(passes(), ["0 1 2 3 4 5 6 7 8 9", "0 2 4 6 8 1 3 5 7 9"]);
}

#[test]
fn passes_go_on_from_checkpoints() {
    // A restored pass of the first version reads from the start, as in TensorFlow.
    for (op, whole, rest) in [(V1, "0 1 2 3 4", "0 1 2 3 4"), (V2, "0 2 4 1 3", "4 1 3")] {
        let dir = tempfile::tempdir().unwrap();
        let call = snapshot(&range(0, 5), dir.path()).attr("shard_size_bytes", 10);
        let dataset = make(&call, op).unwrap();
        let resumed = |taken| {
            let mut pass = Pass::of(&dataset);
            pass.take(taken);
            let saved = pass.save();
            pass.take(usize::from(taken > 0));
            Pass::restored(&dataset, &saved).unwrap().rest()
        };
        assert_eq!(resumed(2), "2 3 4");
        assert_eq!(resumed(0), whole);
        assert_eq!(resumed(2), rest);
    }
}

#[test]
fn the_first_version_has_modes_and_names() {
    for compression in ["", "GZIP", "SNAPPY"] {
        let dir = tempfile::tempdir().unwrap();
        let of = |start, mode: &str| {
            let call = snapshot(&range(start, start + 2), dir.path());
            call.attr("compression", compression).attr("snapshot_name", "n").attr("mode", mode)
        };
        let begin = |call| Pass::of(&make(&call, V1).unwrap());
        assert_eq!(read(&of(0, "passthrough"), V1), "0 1");
        assert_eq!(files(dir.path()).len(), 0);
        let mut writing = begin(of(10, "auto"));
        assert_eq!(writing.take(1), "10");
        assert_eq!(begin(of(0, "read")).take(1), "NotFound");
        assert_eq!(read(&of(20, "auto"), V1), "20 21");
        assert_eq!(writing.take(1), "11");
        assert_eq!(read(&of(0, "auto"), V1), "10 11");

        assert_eq!(begin(of(30, "write")).take(1), "30");
        assert_eq!(read(&of(0, "read"), V1), "10 11");
        assert_eq!(read(&of(40, "write"), V1), "40 41");
        assert_eq!(read(&of(0, "read"), V1), "40 41");
        assert_eq!(read(&of(0, "append"), V1), "InvalidArgument");
    }
}

#[test]
fn the_first_version_shuffles_its_files() {
    let dir = tempfile::tempdir().unwrap();
    let call = snapshot(&range(10, 30), dir.path()).attr("shard_size_bytes", 10);
    let written = read(&call, V1);
    assert_eq!(files(dir.path()).len(), 20);
    let shuffled = read(&call.attr("shuffle_on_read", true).attr("seed", 1), V1);
    let mut sorted: Vec<_> = shuffled.split(' ').collect();
    sorted.sort_unstable();
    assert!(shuffled != written && sorted.join(" ") == written);
}

#[test]
fn chunks_are_listed_as_they_come() {
    let dir = tempfile::tempdir().unwrap();
    let add = |name: &str, text: &str| fs::write(&dir.path().join(name), text.as_bytes()).unwrap();
    let listing = at(call().giving(&[DType::String]), "snapshot_path", dir.path());
    let dataset = make(&listing, "ListSnapshotChunksDataset").unwrap();
    let short =
        |paths: String| paths.replace(&format!("{}/chunks/chunk_", dir.path().display()), "");
    for name in ["chunk_0_10_1", "chunk_1_2_1", "chunk_0_3_1.tmp"] {
        add(&format!("chunks/{name}"), "");
    }
    let mut pass = Pass::of(&dataset);
    assert_eq!(short(pass.take(2)), "'1_2_1' '0_10_1'");
    let saved = pass.save();
    add("chunks/chunk_0_3_1", "");
    add("DONE", "");
    assert_eq!(short(pass.rest()), "'0_3_1'");
    assert_eq!(short(Pass::restored(&dataset, &saved).unwrap().rest()), "'0_3_1'");
    add("ERROR", "code: ABORTED message: 'a worker died'");
    assert_eq!(Pass::of(&dataset).take(1), "Aborted");
}
