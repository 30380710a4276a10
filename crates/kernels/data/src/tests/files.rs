use tempfile::TempDir;

use super::*;

/// A call on files with these contents.
pub fn reading(dir: &TempDir, contents: &[&[u8]]) -> Call {
    let write = |bytes: &&[u8]| {
        let path = tempfile::NamedTempFile::new_in(dir).unwrap().keep().unwrap().1;
        std::fs::write(&path, bytes).unwrap();
        TString::from(path.to_str().unwrap())
    };
    let names = vector(contents.iter().map(write).collect::<Vec<_>>());
    call().with("filenames", names).text("compression_type", "").int("buffer_size", 4096)
}

/// "a\nb\n", as Python compresses it.
const GZIP: &[u8] = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\
    \x4b\xe4\x4a\xe2\x02\x00\x97\x2a\x57\x18\x04\x00\x00\x00";
const ZLIB: &[u8] = b"\x78\x9c\x4b\xe4\x4a\xe2\x02\x00\x02\x74\x00\xd8";

#[test]
fn lines() {
    let dir = tempfile::tempdir().unwrap();
    let packed = |contents: &[&[u8]], compression| {
        reading(&dir, contents).text("compression_type", compression)
    };
    let long = "x".repeat(200_000);
    check(&[
        (
            "TextLineDataset",
            reading(&dir, &[b"a\r\n\r\nb\rc\nlast", b"", b"z\n"]),
            "-2: 'a' '' 'bc' 'last' 'z'",
        ),
        ("TextLineDataset", reading(&dir, &[b"\xef\xbb\xbfa"]), "-2: '\u{feff}a'"),
        ("TextLineDataset", reading(&dir, &[long.as_bytes()]), &format!("-2: '{long}'")),
        ("TextLineDataset", packed(&[&GZIP.repeat(2), b""], "GZIP"), "-2: 'a' 'b' 'a' 'b'"),
        ("TextLineDataset", packed(&[ZLIB], "ZLIB"), "-2: 'a' 'b'"),
        (
            "TextLineDataset",
            packed(&[b"this is not compressed", GZIP], "GZIP"),
            "-2: DataLoss 'a' 'b'",
        ),
        ("TextLineDataset", packed(&[], "zip"), "InvalidArgument"),
        (
            "TextLineDataset",
            reading(&dir, &[]).text("filenames", dir.path().join("absent").to_str().unwrap()),
            "-2: NotFound",
        ),
    ]);
}

#[test]
fn fixed_length_records() {
    let dir = tempfile::tempdir().unwrap();
    let laid_out = |contents: &[u8], [header, record, footer]: [i64; 3]| {
        reading(&dir, &[contents])
            .int("header_bytes", header)
            .int("record_bytes", record)
            .int("footer_bytes", footer)
    };
    const OPS: &str = "FixedLengthRecordDataset FixedLengthRecordDatasetV2";
    check(&[
        (OPS, laid_out(b"H0011FF", [1, 2, 2]), "-2: '00' '11'"),
        (OPS, laid_out(b"H00112FF", [1, 2, 2]), "-2: InvalidArgument"),
        (OPS, laid_out(b"", [i64::MAX; 3]), "-2: InvalidArgument"),
        (OPS, laid_out(b"", [0, 0, 0]), "InvalidArgument"),
        (
            "FixedLengthRecordDatasetV2",
            laid_out(GZIP, [0, 3, 0]).text("compression_type", "GZIP"),
            "-2: 'a\nb' DataLoss",
        ),
    ]);
}

/// The records "a" and "", as TensorFlow writes them.
const RECORDS: &[u8] =
    b"\x01\0\0\0\0\0\0\0\x01u\xdeAaxn\xe4(\0\0\0\0\0\0\0\0)\x03\x98\x07\xd8\xea\x82\xa2";

#[test]
fn records_are_read() {
    let dir = tempfile::tempdir().unwrap();
    let from = |contents: &[&[u8]], offsets: &[i64]| {
        reading(&dir, contents).with("byte_offsets", vector(offsets))
    };
    let damaged = [&RECORDS[..12], b"b", &RECORDS[13..]].concat();
    const OPS: &str = "TFRecordDataset TFRecordDatasetV2";
    check(&[
        (OPS, from(&[RECORDS, b"", RECORDS], &[]), "-2: 'a' '' 'a' ''"),
        (
            OPS,
            from(&[&RECORDS[..30], &damaged, &[0xff; 20], RECORDS], &[]),
            "-2: 'a' DataLoss DataLoss DataLoss 'a' ''",
        ),
        (OPS, from(&[RECORDS], &[]).text("compression_type", "NONE"), "-2: 'a' ''"),
        ("TFRecordDatasetV2", from(&[RECORDS], &[17]), "-2: ''"),
        ("TFRecordDatasetV2", from(&[RECORDS], &[0, 0]), "InvalidArgument"),
    ]);
}

#[test]
fn records_are_written_whole_or_not_at_all() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("records");
    let name = path.to_str().unwrap();
    for (op, compression) in [
        ("DatasetToTFRecord", "GZIP"),
        ("ExperimentalDatasetToTFRecord", "ZLIB"),
        ("DatasetToTFRecord", ""),
    ] {
        let write = |dataset| {
            on(&dataset).text("filename", name).text("compression_type", compression).shown(op)
        };
        assert_eq!(
            [write(slices(strings([2], ["a", ""]))), write(range(0, 1))],
            ["", "InvalidArgument"]
        );
        let read = reading(&dir, &[]).text("filenames", name).text("compression_type", compression);
        check(&[("TFRecordDataset", read, "-2: 'a' ''")]);
    }
    assert_eq!(std::fs::read(&path).unwrap(), RECORDS);
    assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 1);
}

#[test]
fn comma_separated_values() {
    const OPS: &str = "CSVDataset CSVDatasetV2 ExperimentalCSVDataset";
    let dir = tempfile::tempdir().unwrap();
    let table = |text: &str, defaults: &[Tensor]| {
        let none = || vector([0i64; 0]);
        let call = reading(&dir, &[text.as_bytes()])
            .giving(&defaults.iter().map(Tensor::dtype).collect::<Vec<_>>());
        let call = call
            .flag("header", false)
            .text("field_delim", ",")
            .flag("use_quote_delim", true)
            .text("na_value", "NA");
        let call = call.with("select_cols", none()).with("exclude_cols", none());
        defaults.iter().fold(call, |call, default| call.with("record_defaults", default.clone()))
    };
    let mixed = [vector([0; 0]), scalar(0.5f32)];
    let texts = [strings([1], ["d"]), strings([1], ["e"])];
    let refused = |count| format!("-2:{} 7&8.0", " InvalidArgument".repeat(count));
    check(&[
        (OPS, table("1,2.5\r\n 3 ,\r+4,NA\n5,1e3", &mixed), "-2: 1&2.5 3&0.5 4&0.5 5&1000.0"),
        (OPS, table("1,0x1p3\n0x10,1\n\x0b2,-0X.8", &mixed), "-2: 1&8.0 InvalidArgument 2&-0.5"),
        (OPS, table(",1\n1\n1,2,3\n1.0,1\n\n1,a\"b\n1,\"2\"3\"\n7,8\n", &mixed), &refused(7)),
        (OPS, table("\"x,\"\"y\"\"\nz\",\"\"\nq,", &texts), "-2: 'x,\"y\"\nz'&'e' 'q'&'e'"),
        (OPS, table("a,\"open", &texts), "-2: InvalidArgument"),
        (
            OPS,
            table("\"a;b\"", &texts).text("field_delim", ";").flag("use_quote_delim", false),
            "-2: '\"a'&'b\"'",
        ),
        (OPS, table("\u{feff}h,i\r\n7,8\r\n", &mixed).flag("header", true), &refused(0)),
        (OPS, table("\u{feff}1,2\n7,8", &mixed), &refused(1)),
        (OPS, table("", &mixed).flag("header", true), "-2: InvalidArgument"),
        (OPS, table("a,b,c,d", &texts).with("select_cols", vector([0i64, 2])), "-2: 'a'&'c'"),
        (OPS, table("", &texts).with("select_cols", vector([2i64, 0])), "InvalidArgument"),
        (OPS, table("", &texts).text("field_delim", "ab"), "InvalidArgument"),
        (
            "CSVDatasetV2",
            table("a,b,c", &texts).with("exclude_cols", vector([0i64])),
            "-2: 'b'&'c'",
        ),
    ]);
}

#[test]
fn matching_files() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().to_str().unwrap();
    ["b.txt", "a.txt", "c.csv"]
        .iter()
        .for_each(|name| std::fs::write(dir.path().join(name), "").unwrap());
    std::fs::create_dir(dir.path().join("d.txt")).unwrap();
    check(&[(
        "MatchingFilesDataset ExperimentalMatchingFilesDataset",
        call().text("patterns", &format!("{root}/*.txt")),
        &format!("-2: '{root}/a.txt' '{root}/b.txt'"),
    )]);
    let none = call().text("patterns", &format!("{root}/z*")).make("MatchingFilesDataset");
    assert_eq!(on(&none).shown("DatasetToSingleElement"), "NotFound");
}

fn cached(dir: &TempDir, input: &Tensor) -> Tensor {
    on(input).text("filename", dir.path().join("cache").to_str().unwrap()).make("CacheDataset")
}

#[test]
fn zip_asks_every_input_for_its_end() {
    let dir = tempfile::tempdir().unwrap();
    let inputs = [range(0, 2), flawed(), cached(&dir, &range(5, 7))];
    let zip = inputs
        .into_iter()
        .fold(call().giving(&[DType::I64; 3]), |zip, input| zip.with("input_datasets", input));
    assert_eq!(elements(&zip.make("ZipDataset")), "0&0&5 1&1&6");
    assert_eq!(elements(&cached(&dir, &range(0, 0))), "5 6");
}

#[test]
fn a_file_cache_has_one_writer_at_a_time() {
    let dir = tempfile::tempdir().unwrap();
    let [first, second] = [(); 2].map(|()| {
        let iterator =
            on(&cached(&dir, &range(0, 2))).with("iterator", call().make("AnonymousIterator"));
        iterator.run("MakeIterator").map(|_| iterator).unwrap()
    });
    let next = |iterator: &Call| iterator.shown("IteratorGetNext");
    assert_eq!([&first, &second, &first].map(next), ["0", "AlreadyExists", "1"]);
    drop(first);
    let tensorflows = dir.path().join("cache_0.lockfile");
    std::fs::write(&tensorflows, "").unwrap();
    assert_eq!(next(&second), "AlreadyExists");
    std::fs::remove_file(tensorflows).unwrap();
    assert_eq!([&second; 3].map(next), ["0", "1", "OutOfRange"]);
    assert_eq!(elements(&cached(&dir, &range(0, 0))), "0 1");
}
