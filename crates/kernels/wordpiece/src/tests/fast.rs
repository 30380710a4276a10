use ff_framework::testing::{strings, vector};
use ff_tensor::Code;

use super::{END_TO_END, SINGLE_WORD, VOCABULARY, batches, longs, op, run, splits, texts};

/// A string, and the id and offsets of each piece.
type Case = (&'static [u8], &'static [[i64; 3]]);

#[track_caller]
fn check(model: &[u8], cases: &[Case]) {
    for batch in batches(cases) {
        let column = |at: usize| batch.iter().flat_map(|case| case.1).map(move |piece| piece[at]);
        let want = vec![
            texts(column(0).map(|id| VOCABULARY[id as usize])),
            longs(column(0)),
            splits(batch.iter().map(|case| case.1.len())),
            longs(column(1)),
            longs(column(2)),
        ];
        let inputs = [texts(batch.iter().map(|case| case.0)), vector(model)];
        assert_eq!(run(op("FastWordpieceTokenizeWithOffsets"), inputs), Ok(want));
    }
}

#[test]
fn single_words() {
    let cases: &[Case] = &[
        (b"", &[]),
        (b"unaffable", &[[1, 0, 2], [2, 2, 5], [3, 5, 9]]),
        (b"unabs", &[[1, 0, 2], [5, 2, 4], [8, 4, 5]]),
        (b"unaffx", &[[0, 0, 6]]),
        ("és".as_bytes(), &[[7, 0, 2], [8, 2, 3]]),
        (b"##", &[[0, 0, 2]]),
        (b"##able", &[[3, 0, 6]]),
        (b"tea tea", &[[0, 0, 7]]),
        (b"unaffableable", &[[0, 0, 13]]),
        (b"un\xff", &[[0, 0, 3]]),
    ];
    check(SINGLE_WORD, cases);
}

#[test]
fn end_to_end() {
    let sentence =
        &[[1, 0, 2], [2, 2, 5], [3, 5, 9], [9, 9, 10], [6, 11, 14], [8, 14, 15], [0, 15, 16]];
    let cases: &[Case] = &[
        (b" ", &[]),
        (b"unaffable, teas.", sentence),
        ("unabs\u{3000}é".as_bytes(), &[[1, 0, 2], [5, 2, 4], [8, 4, 5], [7, 8, 10]]),
        (b"unaffx tea", &[[0, 0, 6], [6, 7, 10]]),
        ("中文tea".as_bytes(), &[[10, 0, 3], [0, 3, 6], [6, 6, 9]]),
        (b"##able", &[[0, 0, 1], [0, 1, 2], [0, 2, 6]]),
        (b"unaffableable un", &[[0, 0, 13], [1, 14, 16]]),
        (b"un\xe4\xb8 tea", &[[0, 0, 4], [6, 5, 8]]),
        ("tea¿tea".as_bytes(), &[[6, 0, 3], [0, 3, 5], [6, 5, 8]]),
    ];
    check(END_TO_END, cases);
}

#[test]
fn takes_only_a_vector() {
    let inputs = [strings([], ["tea"]), vector(SINGLE_WORD)];
    assert_eq!(run(op("FastWordpieceTokenizeWithOffsets"), inputs), Err(Code::InvalidArgument));
}

#[test]
fn detokenize() {
    let detokenize = |model: &[u8], ids: &[i32], splits: &[i64]| {
        run(op("FastWordpieceDetokenize"), [vector(ids), vector(splits), vector(model)])
    };
    assert_eq!(
        detokenize(END_TO_END, &[1, 2, 3, 6, 8, 3, 8, 0], &[0, 5, 5, 8]),
        Ok(vec![texts(["unaffable teas", "", "##ables [UNK]"])])
    );
    assert_eq!(detokenize(SINGLE_WORD, &[1], &[0, 1]), Err(Code::FailedPrecondition));
    assert_eq!(detokenize(SINGLE_WORD, &[1], &[0]), Ok(vec![texts([""; 0])]));
    // TensorFlow Text reads out of bounds for these.
    for (id, splits) in [(11, [0, 1]), (-1, [0, 1]), (1, [0, 2]), (1, [1, 0]), (1, [-1, 1])] {
        let got = detokenize(END_TO_END, &[id], &splits);
        assert_eq!(got, Err(Code::InvalidArgument), "{id} in {splits:?}");
    }
}
