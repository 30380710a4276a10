use std::fs;

use ff_framework::testing::{noise, vector};
use ff_pool::ThreadPool;
use ff_tensor::{DType, TString};

use crate::Grow;
use crate::ragged::Runs;
use crate::text::utf8::chars;

/// The kernel crates that a manifest depends on, other than for tests.
fn kernel_dependencies(manifest: &str) -> Vec<&str> {
    let mut section = "";
    let mut names = Vec::new();
    for line in manifest.lines() {
        if line.starts_with('[') {
            section = line;
        }
        if section.contains("dependencies") && !section.contains("dev-dependencies") {
            let words = line.split(|letter: char| !letter.is_alphanumeric() && letter != '-');
            names.extend(words.filter(|word| word.starts_with("ff-kernels-")));
        }
    }
    names
}

#[test]
fn no_family_depends_on_another() {
    let mut sharing = 0;
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).unwrap() {
        let path = entry.unwrap().path().join("Cargo.toml");
        let Ok(manifest) = fs::read_to_string(&path) else { continue };
        for name in kernel_dependencies(&manifest) {
            assert_eq!(
                name,
                "ff-kernels-common",
                "{} must reach that family's ops by name",
                path.display()
            );
            sharing += 1;
        }
    }
    assert!(sharing > 0, "no manifest was understood");
}

#[test]
fn the_unstable_sort_sorts() {
    let random =
        noise([500], 1).data::<f32>().unwrap().iter().map(|value| (value * 20.0) as i32).collect();
    // Rising and then falling values drive the quicksort to its limit of depth.
    for mut values in [random, (0..500).chain((0..500).rev()).collect::<Vec<_>>(), vec![]] {
        let mut want = values.clone();
        want.sort();
        crate::unstable::sort(&mut values, &|a, b| a < b);
        assert_eq!(values, want);
    }
}

#[test]
fn ragged_rows_keep_their_order_across_threads() {
    let pool = ThreadPool::new(3);
    let strings: Vec<_> = (0..101).map(|row| TString::from(&b"abc"[..row % 4])).collect();
    let bytes = || strings.iter().flat_map(|string| string.iter().copied());
    let splits: Vec<i32> = (0..=101).map(|end| (0..end).map(|row| row % 4).sum()).collect();
    for runs in [Runs::by_rows(&pool, 101, usize::MAX), Runs::by_bytes(&pool, &strings, usize::MAX)]
    {
        let mut rows = runs.find(&|row, found| found.try_extend(&strings[row])).unwrap();
        assert_eq!(rows.column(|&byte| Ok(byte)).unwrap(), vector(bytes().collect::<Vec<_>>()));
        let sources = strings.iter().flat_map(|string| vec![string.clone(); string.len()]);
        let got = rows.strings(|row, _, _| TString::new(&strings[row]));
        assert_eq!(got.unwrap(), vector(sources.collect::<Vec<_>>()));
        assert_eq!(rows.row_splits(DType::I32).unwrap(), vector(splits.clone()));
    }
}

#[test]
fn malformed_text_is_read_as_the_standard_library_reads_it() {
    let edges = b"A\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xe1\xed\xef\xf0\xf4\xf5";
    for index in 0..1usize << 16 {
        let bytes = [0, 4, 8, 12].map(|shift| edges[index >> shift & 15]);
        let got: String = chars(&bytes).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        assert_eq!(got, String::from_utf8_lossy(&bytes), "{bytes:x?}");
    }
}
