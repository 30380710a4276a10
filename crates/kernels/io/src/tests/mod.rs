mod older_checkpoints;
mod readers;
mod record_input;
mod text;

use ff_framework::testing::{OpTester, noise, scalar, strings, vector};
use ff_framework::{AttrValue, Fact};
use ff_tensor::{Code, DType, PartialShape, Result, Tensor};
use tempfile::TempDir;

fn tester() -> OpTester {
    OpTester::new(&[crate::KERNELS, ff_kernels_state::KERNELS].concat())
}

fn path(dir: &TempDir, name: &str) -> Tensor {
    strings([], [dir.path().join(name).to_str().unwrap()])
}

fn texts(values: &[&str]) -> Tensor {
    strings([values.len()], values)
}

fn save(prefix: Tensor, names: &[&str], specs: &[&str], tensors: &[Tensor]) -> Result<Vec<Tensor>> {
    tester().op("SaveV2").run_all([&[prefix, texts(names), texts(specs)], tensors].concat())
}

fn restore(
    prefix: Tensor,
    names: &[&str],
    specs: &[&str],
    dtypes: &[DType],
) -> Result<Vec<Tensor>> {
    let dtypes: AttrValue = dtypes.iter().copied().collect();
    tester().op("RestoreV2").attr("dtypes", dtypes).run_all([prefix, texts(names), texts(specs)])
}

#[test]
fn tensors_are_restored_in_the_order_asked() {
    let dir = tempfile::tempdir().unwrap();
    let tensors = [scalar(3), noise([500, 400], 1), texts(&["a", "b"]), noise([600, 400], 2)];
    let names = ["z", "large", "text", "larger"];
    save(path(&dir, "ckpt"), &names, &[""; 4], &tensors).unwrap();
    let dtypes = tensors.each_ref().map(Tensor::dtype);
    assert_eq!(restore(path(&dir, "ckpt"), &names, &[""; 4], &dtypes).unwrap(), tensors);
}

#[test]
fn restore_checks_its_request() {
    let dir = tempfile::tempdir().unwrap();
    save(path(&dir, "ckpt"), &["x"], &[""], &[vector([1, 2, 3])]).unwrap();
    let cases: [(&str, &[&str], &str, _, _); 6] = [
        ("ckpt", &["x"], "3 1,2", DType::I32, Ok(vector([2, 3]))),
        ("ckpt", &["x"], "4 1,2", DType::I32, Err(Code::InvalidArgument)),
        ("ckpt", &["x"], "", DType::F32, Err(Code::InvalidArgument)),
        ("ckpt", &["x", "x"], "", DType::I32, Err(Code::InvalidArgument)),
        ("ckpt", &["y"], "", DType::I32, Err(Code::NotFound)),
        ("absent", &["x"], "", DType::I32, Err(Code::NotFound)),
    ];
    for (prefix, names, spec, dtype, want) in cases {
        let got = restore(path(&dir, prefix), names, &[spec], &[dtype]);
        assert_eq!(
            got.map(|mut all| all.remove(0)).map_err(|error| error.code()),
            want,
            "{prefix} {names:?} {spec}"
        );
    }
}

#[test]
fn one_damaged_tensor_fails_the_whole_restore() {
    let dir = tempfile::tempdir().unwrap();
    save(path(&dir, "ckpt"), &["a", "b"], &["", ""], &[scalar(1), vector([2, 3])]).unwrap();
    std::fs::write(
        dir.path().join("ckpt.data-00000-of-00001"),
        [1, 0, 0, 0, 9, 9, 9, 9, 9, 9, 9, 9],
    )
    .unwrap();
    let error = restore(path(&dir, "ckpt"), &["a", "b"], &["", ""], &[DType::I32; 2]).unwrap_err();
    assert_eq!(error.code(), Code::DataLoss);
}

#[test]
fn a_constant_slice_gives_the_restored_shape() {
    let inputs = [
        Fact::unknown(DType::String),
        Fact::unknown(DType::String),
        Fact::constant(texts(&["9 4 2,3:-", ""])),
    ];
    let facts = tester().op("RestoreV2").attr("dtypes", [DType::F32; 2]).infer(&inputs).unwrap();
    assert_eq!(
        [&facts[0].shape, &facts[1].shape],
        [&[Some(3), Some(4)].into(), &PartialShape::UNKNOWN]
    );
}

#[test]
fn a_sharded_save_is_merged() {
    for delete_old_dirs in [true, false] {
        let dir = tempfile::tempdir().unwrap();
        let parts =
            ["temp/0", "temp/1"].map(|name| dir.path().join(name).to_str().unwrap().to_owned());
        save(strings([], [&*parts[0]]), &["x"], &["3 0,1"], &[vector([1])]).unwrap();
        save(strings([], [&*parts[1]]), &["x"], &["3 1,2"], &[vector([2, 3])]).unwrap();
        let inputs = [texts(&[&parts[0], &parts[1]]), path(&dir, "ckpt")];
        tester()
            .op("MergeV2Checkpoints")
            .attr("delete_old_dirs", delete_old_dirs)
            .run_all(inputs)
            .unwrap();
        assert_eq!(
            restore(path(&dir, "ckpt"), &["x"], &[""], &[DType::I32]).unwrap(),
            [vector([1, 2, 3])]
        );
        assert_eq!(dir.path().join("temp").exists(), !delete_old_dirs);
    }
}

#[test]
fn a_written_file_is_read_back() {
    let dir = tempfile::tempdir().unwrap();
    let contents = strings([], ["line\r\n\0end"]);
    tester().op("WriteFile").run_all([path(&dir, "new/dirs/file"), contents.clone()]).unwrap();
    let cases = [
        (path(&dir, "new/dirs/file"), Ok(contents)),
        (path(&dir, "absent"), Err(Code::NotFound)),
        (path(&dir, "new"), Err(Code::FailedPrecondition)),
        (texts(&["not a scalar"]), Err(Code::InvalidArgument)),
    ];
    for (name, want) in cases {
        assert_eq!(
            tester().op("ReadFile").run([name.clone()]).map_err(|error| error.code()),
            want,
            "{name:?}"
        );
    }
}

#[test]
fn sharded_names_are_padded() {
    let cases: [(&str, &[i32], &str); 3] = [
        ("ShardedFilename", &[1, 13], "part-00001-of-00013"),
        ("ShardedFilename", &[-3, 1_234_567], "part--0003-of-1234567"),
        ("ShardedFilespec", &[3], "part-?????-of-00003"),
    ];
    for (op, numbers, want) in cases {
        let inputs: Vec<_> = [strings([], ["part"])]
            .into_iter()
            .chain(numbers.iter().copied().map(scalar))
            .collect();
        assert_eq!(tester().op(op).run(inputs).unwrap(), strings([], [want]));
    }
}

/// Writes a file, and returns its path.
fn file(dir: &TempDir, name: &str, contents: &[u8]) -> Tensor {
    std::fs::write(dir.path().join(name), contents).unwrap();
    path(dir, name)
}

fn code<T>(result: Result<T>) -> Result<T, Code> {
    result.map_err(|error| error.code())
}

#[test]
fn patterns_find_sorted_paths() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("sub")).unwrap();
    for name in ["b.txt", "a.txt", ".c.txt", "sub/d.txt"] {
        file(&dir, name, b"");
    }
    let rooted = |names: &[&str]| {
        vector(
            names
                .iter()
                .map(|name| dir.path().join(name).to_str().unwrap().into())
                .collect::<Vec<ff_tensor::TString>>(),
        )
    };
    let cases: [(&[&str], &[&str]); 5] = [
        (&["*.txt"], &[".c.txt", "a.txt", "b.txt"]),
        (&["s*", "[a-b].???"], &["a.txt", "b.txt", "sub"]),
        (&["*/d.txt"], &["sub/d.txt"]),
        (&["a.txt", "absent"], &["a.txt"]),
        (&["absent/*"], &[]),
    ];
    for (patterns, want) in cases {
        assert_eq!(
            tester().op("MatchingFiles").run([rooted(patterns)]).unwrap(),
            rooted(want),
            "{patterns:?}"
        );
    }
}

#[test]
fn a_constant_is_read_from_its_file() {
    let dir = tempfile::tempdir().unwrap();
    file(&dir, "raw", &[1, 0, 2, 0]);
    for (len, want) in [(2, Ok(vector([1i16, 2]))), (3, Err(Code::OutOfRange))] {
        let tester = tester();
        let op = tester
            .op("ImmutableConst")
            .attr("dtype", DType::I16)
            .attr("shape", PartialShape::from([Some(len)]));
        assert_eq!(
            code(op.attr("memory_region_name", dir.path().join("raw").to_str().unwrap()).run([])),
            want
        );
    }
}

#[test]
fn no_file_system_has_options() {
    let configure = |scheme: Tensor| {
        let inputs = [scheme, strings([], ["key"]), strings([], ["value"])];
        code(tester().op("FileSystemSetConfiguration").run_all(inputs))
    };
    assert_eq!(configure(strings([], ["file"])), Err(Code::Unimplemented));
    assert_eq!(configure(texts(&["file"])), Err(Code::InvalidArgument));
}
