use ff_formats::records::tfrecord;
use ff_tensor::TString;

use super::*;

/// One batch from the files that fit a pattern, of which `a` to `c` hold the bytes 0 to 8.
fn batch(pattern: &str, size: i64, seed: i64) -> Result<Vec<u8>, Code> {
    let dir = tempfile::tempdir().unwrap();
    for (name, records) in [("a", 0..4), ("b", 4..5), ("c", 5..9), ("empty", 0..0)] {
        let mut bytes = Vec::new();
        for record in records {
            tfrecord::frame(&[record], |part| std::io::Write::write_all(&mut bytes, part)).unwrap();
        }
        file(&dir, name, &bytes);
    }
    let pattern = pattern.replace('/', &format!("{}/", dir.path().display()));
    let tester = tester();
    let op = tester.op("RecordInput").attr("file_pattern", &*pattern).attr("batch_size", size);
    let op = op.attr("file_buffer_size", 3).attr("file_parallelism", 2);
    let records = code(op.attr("file_random_seed", seed).run([]))?;
    Ok(records.data::<TString>().unwrap().iter().map(|record| record[0]).collect())
}

#[test]
fn each_epoch_has_every_record_once_in_the_order_of_the_seed() {
    let mut records = batch("/*", 27, 0).unwrap();
    assert_eq!(batch("/a,/b,/c,/empty", 27, 0).unwrap(), records);
    assert_ne!(batch("/*", 27, 1).unwrap(), records);
    assert_ne!(records[..9], records[9..18]);
    for epoch in records.chunks_mut(9) {
        epoch.sort_unstable();
        assert_eq!(epoch, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    }
}

#[test]
fn a_lack_of_records_is_an_error() {
    assert_eq!(batch("/none*", 1, 0), Err(Code::NotFound));
    assert_eq!(batch("/empty", 1, 0), Err(Code::OutOfRange));
    assert_eq!(batch("/*", -1, 0), Err(Code::InvalidArgument));
}
