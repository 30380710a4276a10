use ff_framework::testing::vector;

use super::{LOWER_CASE, batches, longs, op, run, splits, texts};

#[test]
fn normalizes_with_and_without_offsets() {
    let cases: &[(&[u8], &[u8], &[i64])] = &[
        (b"", b"", &[0]),
        (b"tea", b"tea", &[0, 1, 2, 3]),
        ("CAÉ".as_bytes(), b"cae", &[0, 1, 2, 4]),
        ("e\u{301}\u{fb01}ß".as_bytes(), b"efiss", &[0, 3, 3, 6, 6, 8]),
        (b"a\0\tb", b"a  b", &[0, 1, 2, 3, 4]),
        (b"A\xc3 \xff", b"a\xc3 \xff", &[0, 1, 2, 3, 4]),
    ];
    for batch in batches(cases) {
        for gets_offsets in [false, true] {
            let offsets = || batch.iter().map(|case| if gets_offsets { case.2 } else { &[] });
            let want = vec![
                texts(batch.iter().map(|case| case.1)),
                longs(offsets().flatten().copied()),
                splits(offsets().map(<[i64]>::len)),
            ];
            let op = op("FastBertNormalize").attr("get_offsets", gets_offsets);
            let inputs = [texts(batch.iter().map(|case| case.0)), vector(LOWER_CASE)];
            assert_eq!(run(op, inputs), Ok(want));
        }
    }
}
