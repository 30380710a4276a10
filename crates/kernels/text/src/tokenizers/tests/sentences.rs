use super::*;

#[test]
fn fragments_of_text() {
    check([(
        op("SentenceFragmentsV2"),
        vec![texts([
            "So?! (In the U.S. too.) Well...! ok :-)) x",
            "",
            " a\u{3002}\u{300d}\u{3000}b\u{fe15}c",
        ])],
        Ok(vec![
            longs([0, 5, 18, 24, 33, 41, 1, 9]),
            longs([4, 17, 23, 32, 40, 42, 8, 16]),
            longs([3, 3, 5, 3, 1, 0, 5, 0]),
            longs([2, 13, 21, 28, 36, -1, 2, -1]),
            longs([6, 0, 2]),
        ]),
    )]);
}

#[test]
fn fragments_of_words() {
    check([
        (
            op("SentenceFragments").attr("input_encoding", "UTF-8"),
            vec![
                longs([12, 0]),
                longs([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
                longs([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
                texts(["(", "a", ".", ")", "b", "...", "!", "?", "U.S.", "c", ":)", "d"]),
                longs([0, 0, 0, 0, 0, 0, 0, 0, 256, 0, 128, 0]),
            ],
            Ok(vec![
                longs([0, 4, 8, 9, 11]),
                longs([4, 8, 9, 11, 12]),
                longs([13, 3, 1, 1, 0]),
                longs([2, 6, 8, 10, -1]),
                longs([5, 0]),
            ]),
        ),
        (
            op("SentenceFragments").attr("input_encoding", "UTF-8"),
            vec![longs([2, 0]), longs([0, 0]), longs([0, 0]), texts(["a", ""]), longs([0, 0])],
            Err(Code::Internal),
        ),
        (
            op("SentenceFragments").attr("input_encoding", "UTF-8"),
            vec![longs([2]), longs([0]), longs([0]), texts(["a"]), longs([0])],
            INVALID,
        ),
    ]);
}
