//! The fixtures hold the element `(7, ["a", "bc"])`.

use std::path::Path;

use ff_formats::fs;
use ff_framework::testing::{scalar, strings};
use ff_framework::wire;
use ff_kernels_common::philox::random_words;
use ff_tensor::{DType, Result, Tensor};

use super::{at, loading, read};
use crate::stored::compressed::{compress, uncompress};
use crate::tests::{Call, call, range, show_result};

const DTYPES: [DType; 2] = [DType::I64, DType::String];
const ELEMENT: &str = "7&['a','bc']";
const MESSAGES: &str =
    "21000000000000000a0e08091200220807000000000000000a0f080712041202080222050102616263";
const BLOCKS: &str = "10000000000000000a04120018080a08120412020802180f16000000000000001704070009\
                      0138080712041202080222050102616263";
const RECORDS: &str = "000000353d040e00090128c5e5693f0809120022080709111400da9e9ee40f0d0c586d532b\
                       09080712041202080222050102616263816ef81d";
const COMPRESSED: &str = "08151200224c4b0a2174656e736f72666c6f772e646174612e436f6d70726573736564\
                          456c656d656e7412260a0d0b280700000000000000616263120708091200220108120c\
                          080712041202080222020102";

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

/// Each has a version, a compression and a file.
fn fixtures() -> [(i64, &'static str, Vec<u8>); 5] {
    let block = ff_formats::records::snappy::compress(&unhex(MESSAGES)).unwrap();
    [
        (0, "", unhex(MESSAGES)),
        (0, "SNAPPY", [&(block.len() as u32).to_be_bytes()[..], &block].concat()),
        (1, "", unhex(MESSAGES)),
        (1, "SNAPPY", unhex(BLOCKS)),
        (2, "SNAPPY", unhex(RECORDS)),
    ]
}

fn shard(dir: &Path, version: i64, compression: &str) -> Call {
    let call = at(call().giving(&DTYPES), "shard_dir", dir).int("start_index", 0);
    call.attr("version", version).attr("compression", compression)
}

fn parse(message: &[u8]) -> Result<Tensor> {
    wire::tensor_from_proto(&wire::decode(message, "TensorProto")?)
}

/// Copies with a few bytes changed.
fn mutants(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut words = random_words([1, 2]);
    (0..500).map(move |_| {
        let mut mutant = bytes.to_vec();
        for _ in 0..=words() % 3 {
            mutant[words() as usize % bytes.len()] = words() as u8;
        }
        mutant
    })
}

#[test]
fn tensorflows_files_are_read() {
    for (version, compression, bytes) in fixtures() {
        let dir = tempfile::tempdir().unwrap();
        let call = shard(dir.path(), version, compression);
        assert_eq!(read(&call, "SnapshotDatasetReader"), "NotFound");
        // A save with checkpoints leaves gaps in the numbers.
        for name in ["00000001.snapshot", "00000003.snapshot"] {
            fs::write(&dir.path().join(name), &bytes).unwrap();
        }
        assert_eq!(read(&call, "SnapshotDatasetReader"), format!("{ELEMENT} {ELEMENT}"));
        assert_eq!(read(&call.clone().int("start_index", 1), "SnapshotDatasetReader"), ELEMENT);
        assert_eq!(
            read(&call.clone().int("start_index", 3), "SnapshotDatasetReader"),
            "OutOfRange"
        );
        assert_eq!(
            read(&call.clone().attr("version", 3), "SnapshotDatasetReader"),
            "InvalidArgument"
        );
        if version == 2 {
            let call = at(call, "chunk_file", &dir.path().join("00000001.snapshot"));
            assert_eq!(read(&call, "SnapshotChunkDataset"), ELEMENT);
        }
    }
}

#[test]
fn damaged_files_give_one_element_or_an_error() {
    for (version, compression, bytes) in fixtures() {
        let dir = tempfile::tempdir().unwrap();
        let shown = |bytes: &[u8]| {
            fs::write(&dir.path().join("00000000.snapshot"), bytes).unwrap();
            read(&shard(dir.path(), version, compression), "SnapshotDatasetReader")
        };
        (1..bytes.len()).for_each(|len| assert_eq!(shown(&bytes[..len]), "DataLoss", "{len}"));
        for shown in mutants(&bytes).map(|mutant| shown(&mutant)) {
            let is_refused = ["DataLoss", "InvalidArgument"].iter().any(|it| shown.ends_with(it));
            assert!(is_refused || shown.contains('&'), "{shown}");
        }
    }
}

#[test]
fn damaged_metadata_gives_the_elements_or_an_error() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(&dir.path().join("r/00000000.shard/00000000.snapshot"), &unhex(RECORDS)).unwrap();
    let shown = |metadata: &[u8]| {
        fs::write(&dir.path().join("snapshot.metadata"), metadata).unwrap();
        read(&loading(dir.path(), "SNAPPY").giving(&DTYPES), "LoadDataset")
    };
    let metadata = b"\x12\x01r\x20\x02\x2a\x02\x09\x07\x30\x01\xc0\x3e\x01";
    assert_eq!(shown(metadata), ELEMENT);
    assert_eq!(shown(&metadata[..11]), "NotFound");
    assert_eq!(shown(&[&metadata[..], b"\x12\x02.."].concat()), "DataLoss");
    for shown in mutants(metadata).map(|mutant| shown(&mutant)) {
        let known = [ELEMENT, "DataLoss", "InvalidArgument", "NotFound"];
        assert!(shown.split_whitespace().all(|word| known.contains(&word)), "{shown}");
    }
}

#[test]
fn elements_are_compressed() {
    let uncompressed = |compressed: &Tensor, dtypes: &[DType]| {
        call().with("compressed", compressed.clone()).giving(dtypes).shown("UncompressElement")
    };
    let theirs = parse(&unhex(COMPRESSED)).unwrap();
    let element = call().int("components", 7).with("components", strings([2], ["a", "bc"]));
    let ours = element.make("CompressElement");
    assert_eq!(wire::tensor_to_proto(&ours), wire::tensor_to_proto(&theirs));
    assert_eq!(uncompressed(&theirs, &DTYPES), ELEMENT);
    assert_eq!(uncompressed(&ours, &[DType::I64]), "FailedPrecondition");
    assert_eq!(uncompressed(&ours, &[DType::I64; 2]), "FailedPrecondition");
    assert_eq!(uncompressed(&range(0, 1), &DTYPES), "InvalidArgument");

    let empty = Tensor::alloc(DType::F32, &[0, 2]).unwrap();
    let nested = uncompress(&compress(&[empty, ours, scalar(1)]).unwrap()).unwrap();
    assert_eq!(nested[0].shape(), [0, 2]);
    assert_eq!(show_result(uncompress(&nested[1])), ELEMENT);

    let message = unhex(COMPRESSED);
    let survivors = mutants(&message).filter_map(|it| uncompress(&parse(&it).ok()?).ok());
    assert!((1..100).contains(&survivors.count()));
}
