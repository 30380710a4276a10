use super::*;

#[test]
fn ngrams() {
    check([
        (
            op("NgramsStringJoin")
                .attr("width", 2i64)
                .attr("axis", -1i64)
                .attr("RAGGED_RANK", 0i64)
                .attr("string_separator", "-"),
            vec![strings([2, 3], ["a", "b", "c", "d", "e", "f"])],
            Ok(vec![strings([2, 2], ["a-b", "b-c", "d-e", "e-f"])]),
        ),
        (
            op("NgramsStringJoin")
                .attr("width", 4i64)
                .attr("axis", -1i64)
                .attr("RAGGED_RANK", 0i64)
                .attr("string_separator", "-"),
            vec![strings([2, 3], ["a", "b", "c", "d", "e", "f"])],
            Ok(vec![strings([2, 0], [])]),
        ),
        (
            op("NgramsStringJoin")
                .attr("width", 2i64)
                .attr("axis", -1i64)
                .attr("RAGGED_RANK", 2i64)
                .attr("string_separator", "-"),
            vec![texts(["a", "b", "c", "d"]), longs([0, 2]), longs([0, 1, 4])],
            Ok(vec![texts(["b-c", "c-d"]), longs([0, 2]), longs([0, 0, 2])]),
        ),
        (
            op("NgramsStringJoin")
                .attr("width", 1i64)
                .attr("axis", 0i64)
                .attr("RAGGED_RANK", 0i64)
                .attr("string_separator", "-"),
            vec![texts(["a"])],
            Err(Code::Internal),
        ),
    ]);
}

#[test]
fn round_robin() {
    check([
        (
            op("RoundRobinTrim").attr("N", 2i64),
            vec![
                scalar(3),
                texts(["a", "b", "c", "d"]),
                texts(["v", "w", "x", "y", "z"]),
                longs([0, 3, 4]),
                longs([0, 2, 5]),
            ],
            Ok(vec![
                texts(["a", "b", "d"]),
                texts(["v", "x", "y"]),
                longs([0, 2, 3]),
                longs([0, 1, 3]),
            ]),
        ),
        (
            op("RoundRobinTrim").attr("N", 2i64),
            vec![
                scalar(-1),
                texts(["a", "b", "c", "d"]),
                texts(["v", "w", "x", "y", "z"]),
                longs([0, 3, 4]),
                longs([0, 2, 5]),
            ],
            Ok(vec![texts([]), texts([]), longs([0, 0, 0]), longs([0, 0, 0])]),
        ),
        (
            op("RoundRobinGenerateMasks").attr("N", 2i64),
            vec![
                scalar(3),
                texts(["a", "b", "c", "d"]),
                texts(["v", "w", "x", "y", "z"]),
                longs([0, 3, 4]),
                longs([0, 2, 5]),
            ],
            Ok(vec![
                bools([4], [true, true, false, true]),
                bools([5], [true, false, true, true, false]),
            ]),
        ),
        (
            op("RoundRobinGenerateMasks").attr("N", 2i64),
            vec![
                scalar(-1),
                texts(["a", "b", "c", "d"]),
                texts(["v", "w", "x", "y", "z"]),
                longs([0, 3, 4]),
                longs([0, 2, 5]),
            ],
            Ok(vec![
                bools([4], [false, false, false, false]),
                bools([5], [false, false, false, false, false]),
            ]),
        ),
        // The segments have different numbers of rows.
        (
            op("RoundRobinGenerateMasks").attr("N", 2i64),
            vec![scalar(3), ints([1]), ints([2]), longs([0, 1]), longs([0, 0, 1])],
            INVALID,
        ),
    ]);
}

#[test]
fn boise_tags() {
    check([
        (
            op("OffsetsToBoiseTags"),
            vec![
                ints([0, 3, 6, 9, 12]),
                ints([2, 5, 8, 11, 14]),
                ints([1, 12]),
                ints([7, 14]),
                texts(["x", "y"]),
                longs([0, 5]),
                longs([0, 5]),
                longs([0, 2]),
                longs([0, 2]),
                longs([0, 2]),
                bools([], [false]),
            ],
            Ok(vec![texts(["B-x", "I-x", "E-x", "O", "S-y"])]),
        ),
        (
            op("OffsetsToBoiseTags"),
            vec![
                ints([0, 3, 6, 9, 12]),
                ints([2, 5, 8, 11, 14]),
                ints([1, 12]),
                ints([7, 14]),
                texts(["x", "y"]),
                longs([0, 5]),
                longs([0, 5]),
                longs([0, 2]),
                longs([0, 2]),
                longs([0, 2]),
                bools([], [true]),
            ],
            Ok(vec![texts(["O", "I-x", "O", "O", "S-y"])]),
        ),
        (
            op("BoiseTagsToOffsets"),
            vec![
                ints([0, 3, 6, 9, 12]),
                ints([2, 5, 8, 11, 14]),
                texts(["B-x", "E-y", "I-z", "O", "B-w"]),
                longs([0, 4, 5]),
                longs([0, 4, 5]),
                longs([0, 4, 5]),
            ],
            Ok(vec![ints([0, 6, 12]), ints([5, 8, 14]), texts(["y", "z", "w"]), longs([0, 2, 3])]),
        ),
        (
            op("BoiseTagsToOffsets"),
            vec![
                ints([0]),
                ints([2, 5]),
                texts(["O"]),
                longs([0, 1]),
                longs([0, 1]),
                longs([0, 1]),
            ],
            INVALID,
        ),
    ]);
}
