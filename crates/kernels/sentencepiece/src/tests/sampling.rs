use super::*;

const OP: &str = "SentencepieceTokenizeOp";

#[test]
fn n_best() {
    let ties = [&[3, 10, 10][..], &[3, 4, 4, 10], &[3, 10, 4, 4], &[3, 4, 10, 4], &[3, 4, 4, 4, 4]];
    let cases = [
        ("ties in the heap's order", UNIGRAM, "aaaa", 5, Ok(&ties[..])),
        ("one", UNIGRAM, "aaa", 1, Ok(&[&[3, 4, 10]])),
        ("fewer than asked", UNIGRAM, "ab", 9, Ok(&[&[9], &[3, 8], &[3, 4, 5]])),
        ("empty", UNIGRAM, "", 2, Ok(&[&[]])),
        ("none", UNIGRAM, "ab", 0, Err(Code::InvalidArgument)),
        ("byte pairs", BPE, "ab", 2, Err(Code::Internal)),
    ];
    for (name, model, text, count, want) in cases {
        let inputs = inputs(load(model), texts([text]), (count, 1.0), NO_FLAGS);
        let got = code(tester().op(OP).attr("return_nbest", true).run_all(inputs));
        let want = want.map(|rows| rows.iter().map(|row| row.to_vec()).collect());
        assert_eq!(got.map(|outputs| rows(&outputs)), want, "{name}");
    }
}

#[test]
fn samples_have_the_right_distribution() {
    const DRAWS: usize = 10_000;
    let segmentations = [&[9][..], &[3, 8], &[3, 4, 5]];
    let cases = [
        ("all paths", UNIGRAM, -1, [0.5, 0.37, 0.13]),
        ("the best two", UNIGRAM, 2, [0.574, 0.426, 0.0]),
        ("dropout", BPE, -1, [0.49, 0.21, 0.3]),
    ];
    for (name, model, count, shares) in cases {
        let inputs = inputs(load(model), texts(vec!["ab"; DRAWS]), (count, 0.3), NO_FLAGS);
        let rows = rows(&tester().op(OP).run_all(inputs).unwrap());
        for (ids, want) in segmentations.into_iter().zip(shares) {
            let got = rows.iter().filter(|row| *row == ids).count() as f64 / DRAWS as f64;
            // Seven standard deviations, since there is no seed.
            assert!((got - want).abs() < 0.035, "{name}: {ids:?} has a share of {got}");
        }
    }
}

#[test]
fn what_cannot_be_sampled() {
    let word = with_trainer_option(UNIGRAM, 3, 3);
    for (name, model, count) in [("too many", UNIGRAM, 513), ("words", &word, -1)] {
        let inputs = inputs(load(model), texts(["ab"]), (count, 1.0), NO_FLAGS);
        assert_eq!(code(tester().op(OP).run(inputs)), Err(Code::Internal), "{name}");
    }
}

#[test]
fn options_for_each_string() {
    let run = |counts: &[i32]| {
        let mut inputs = inputs(load(BPE), texts(["ab", "ab"]), (0, 1.0), NO_FLAGS);
        inputs[2] = vector(counts);
        code(tester().op(OP).run_unchecked(inputs)).map(|outputs| rows(&outputs))
    };
    assert_eq!(run(&[0, -1]), Ok(vec![vec![9], vec![3, 4, 5]]));
    assert_eq!(run(&[0]), Err(Code::InvalidArgument));
}
