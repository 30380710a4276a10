use ff_pool::ThreadPool;
use ff_tensor::{DType, TString};

use super::*;
use crate::tokenizers::rows::{Rows, offset};
use crate::tokenizers::utf8::chars;

#[test]
fn rows_keep_their_order_across_threads() {
    let pool = ThreadPool::new(3);
    let items = |row: usize| (0..row % 4).map(move |item| 10 * row + item);
    let rows = Rows::find(&pool, 101, usize::MAX, &|row, found| {
        found.extend(items(row));
        Ok(())
    })
    .unwrap();
    let want: Vec<i64> = (0..101).flat_map(items).map(|item| item as i64 % 10).collect();
    assert_eq!(rows.column(|row, item| offset::<i64>(item - 10 * row)).unwrap(), vector(want));
    let splits: Vec<i32> = (0..=101).map(|end| (0..end).map(|row| row % 4).sum()).collect();
    assert_eq!(rows.splits(DType::I32).unwrap(), vector(splits));
}

#[test]
fn malformed_text_is_read_as_the_standard_library_reads_it() {
    let edges = [
        0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xe0, 0xe1, 0xed, 0xef, 0xf0, 0xf4,
        0xf5,
    ];
    for index in 0..1usize << 16 {
        let bytes = [0, 4, 8, 12].map(|shift| edges[index >> shift & 15]);
        let got: String = chars(&bytes).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        assert_eq!(got, String::from_utf8_lossy(&bytes), "{bytes:x?}");
    }
}

#[test]
fn a_long_run_of_marks_is_sorted() {
    let source = format!("x{}", "\u{301}\u{316}".repeat(50_000));
    let want = format!("x{}{}", "\u{316}".repeat(50_000), "\u{301}".repeat(50_000));
    for name in ["NormalizeUTF8", "NormalizeUTF8WithOffsetsMap"] {
        let got = op(name).attr("normalization_form", "NFC").run([texts([&source])]).unwrap();
        assert!(got == texts([&want]), "{name}");
    }
}

#[test]
fn tokens_stop_at_the_end_of_a_cut_character() {
    let inputs = vec![bytes(b"a\xf0\x9f"), ints([0, 1]), ints([0, 2])];
    let want = vec![bytes(b"a\xf0\x9f"), longs([0, 1]), longs([0]), longs([3])];
    check([(op("SplitMergeTokenizeWithOffsets"), inputs, Ok(want))]);
}

#[test]
fn a_wide_space_leaves_its_first_byte_on_the_token() {
    let mut config = [0; 21];
    config[0xa0 / 8] = 1;
    let inputs = vec![texts(["a\u{a0}"]), scalar(TString::from(&config[..]))];
    let want = vec![bytes(b"a\xc2"), longs([0, 1]), ints([0]), ints([2])];
    check([(op("WhitespaceTokenizeWithOffsetsV2"), inputs, Ok(want))]);
}
