use std::path::Path;

use ff_tensor::{Code, DType, Tensor};

use super::{Pass, at, env, files, loading, make, read};
use crate::tests::{Call, flawed, on, range};

const COMPRESSIONS: [&str; 4] = ["", "GZIP", "SNAPPY", "ZLIB"];

fn saving(input: &Tensor, dir: &Path, compression: &str) -> Call {
    at(on(input), "path", dir).attr("compression", compression).function("shard_func", "parity")
}

fn save(call: &Call) -> Result<(), Code> {
    call.run_in(&env(), "SaveDataset").map(drop).map_err(|error| error.code())
}

fn load(dir: &Path, compression: &str) -> String {
    read(&loading(dir, compression), "LoadDataset")
}

#[test]
fn what_is_saved_is_loaded() {
    for compression in COMPRESSIONS {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        assert_eq!(load(dir, compression), "NotFound");
        save(&saving(&range(0, 0), dir, compression)).unwrap();
        assert_eq!(load(dir, compression), "");
        save(&saving(&range(0, 3), dir, compression).attr("use_shard_func", false)).unwrap();
        assert_eq!(load(dir, compression), "0 1 2");
        save(&saving(&range(0, 5), dir, compression)).unwrap();
        assert_eq!(load(dir, compression), "0 2 4 1 3");

        let loading = loading(dir, compression);
        assert_eq!(on(&make(&loading, "LoadDataset").unwrap()).shown("DatasetCardinality"), "5");
        assert_eq!(read(&loading.giving(&[DType::F32]), "LoadDataset"), "InvalidArgument");
    }
}

#[test]
fn a_save_that_fails_or_stops_leaves_the_earlier_one() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path();
    save(&saving(&range(7, 9), dir, "")).unwrap();
    assert_eq!(save(&saving(&flawed(), dir, "")), Err(Code::InvalidArgument));
    let bad_shards = saving(&range(0, 3), dir, "").function("shard_func", "is_odd");
    assert_eq!(save(&bad_shards), Err(Code::InvalidArgument));
    assert_eq!(files(dir).len(), 2);

    let lacking = saving(&range(0, 4), dir, "").function("shard_func", "refuse_2");
    assert_eq!(read(&lacking, "SaveDatasetV2"), "0 1 InvalidArgument 3");
    let mut stopped = Pass::of(&make(&saving(&range(0, 5), dir, ""), "SaveDatasetV2").unwrap());
    assert_eq!(stopped.take(5), "0 1 2 3 4");
    stopped.save();
    assert_eq!(load(dir, ""), "8 7");
}

#[test]
fn missing_elements_are_noticed() {
    let cut =
        |len| move |file: &Path| std::fs::File::options().write(true).open(file)?.set_len(len);
    type Damage<'a> = &'a dyn Fn(&Path) -> std::io::Result<()>;
    let cases: [(Damage, _); 4] = [
        (&cut(30), "0 2 1 DataLoss"),
        (&cut(40), "0 2 1 DataLoss"),
        (&|file| std::fs::remove_dir_all(file.parent().unwrap()), "0 2 DataLoss"),
        (&|file| std::fs::remove_file(file), "0 2 NotFound"),
    ];
    for (damage, want) in cases {
        let dir = tempfile::tempdir().unwrap();
        save(&saving(&range(0, 4), dir.path(), "")).unwrap();
        damage(&files(dir.path())[1]).unwrap();
        assert_eq!(load(dir.path(), ""), want);
    }
}

#[test]
fn a_save_goes_on_from_a_checkpoint() {
    for compression in COMPRESSIONS {
        let dir = tempfile::tempdir().unwrap();
        let dir = dir.path();
        let dataset = make(&saving(&range(0, 7), dir, compression), "SaveDatasetV2").unwrap();
        let mut first = Pass::of(&dataset);
        first.take(1);
        let early = first.save();
        first.take(2);
        let late = first.save();
        first.take(2);
        assert_eq!(load(dir, compression), "NotFound");

        let mut second = Pass::restored(&dataset, &late).unwrap();
        assert_eq!(second.take(1), "3");
        drop(first);
        assert_eq!(second.rest(), "4 5 6");
        assert_eq!(load(dir, compression), "0 2 4 6 1 3 5");
        assert_eq!(files(dir).len(), if compression == "ZLIB" { 5 } else { 2 });

        // The finished run stays whole while an earlier state of it is taken up again.
        let mut third = Pass::restored(&dataset, &early).unwrap();
        assert_eq!(third.take(2), "1 2");
        assert_eq!(load(dir, compression), "0 2 4 6 1 3 5");
        assert_eq!(third.rest(), "3 4 5 6");
        assert_eq!(load(dir, compression), "0 2 4 6 1 3 5");

        std::fs::remove_dir_all(dir).unwrap();
        let lost = Pass::restored(&dataset, &late).map(drop).map_err(|error| error.code());
        assert_eq!(lost, Err(Code::DataLoss));
    }
}

#[test]
fn a_load_goes_on_in_its_own_run() {
    let dir = tempfile::tempdir().unwrap();
    let dataset = || make(&loading(dir.path(), "GZIP"), "LoadDataset").unwrap();
    save(&saving(&range(0, 6), dir.path(), "GZIP")).unwrap();
    let mut pass = Pass::of(&dataset());
    assert_eq!(pass.take(2), "0 2");
    let saved = pass.save();
    assert_eq!(Pass::restored(&dataset(), &saved).unwrap().rest(), "4 1 3 5");
    save(&saving(&range(10, 20), dir.path(), "GZIP")).unwrap();
    assert_eq!(Pass::restored(&dataset(), &saved).unwrap().rest(), "4 1 3 5");
}
