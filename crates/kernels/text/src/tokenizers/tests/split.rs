use super::*;

#[test]
fn regex_split() {
    check([
        (
            op("RegexSplitWithOffsets"),
            vec![texts(["a, b  c!", "", "x\u{0} y"]), text("(\\s+|\\pP)"), text("\\pP")],
            Ok(vec![
                texts(["a", ",", "b", "c", "!", "x"]),
                longs([0, 1, 3, 6, 7, 0]),
                longs([1, 2, 4, 7, 8, 1]),
                longs([0, 5, 5, 6]),
            ]),
        ),
        (
            op("RegexSplitWithOffsets"),
            vec![texts(["aab"]), text("(^a)"), text("a")],
            Ok(vec![texts(["a", "a", "b"]), longs([0, 1, 2]), longs([1, 2, 3]), longs([0, 3])]),
        ),
        (
            op("RegexSplitWithOffsets"),
            vec![texts(["1<2>3"]), text("<(\\d)>"), text("\\d")],
            Ok(vec![texts(["1<", "2", "3"]), longs([0, 2, 4]), longs([2, 3, 5]), longs([0, 3])]),
        ),
        (
            op("RegexSplitWithOffsets"),
            vec![texts(["a b"]), text(" "), text("")],
            Ok(vec![texts(["a b"]), longs([0]), longs([3]), longs([0, 1])]),
        ),
        (op("RegexSplitWithOffsets"), vec![texts(["a"]), text("("), text("")], INVALID),
        (op("RegexSplitWithOffsets"), vec![texts(["a"]), text("(a)"), text("[")], INVALID),
        // TensorFlow Text never returns.
        (op("RegexSplitWithOffsets"), vec![texts(["a b"]), text("(\\s*)"), text("")], INVALID),
        // TensorFlow Text follows a null pointer.
        (op("RegexSplitWithOffsets"), vec![texts(["ab"]), text("(a)|b"), text("")], INVALID),
    ]);
}

#[test]
fn runs() {
    check([
        (
            op("WhitespaceTokenizeWithOffsetsV2"),
            vec![texts([" ab  c", "", " "]), text("\u{0}\u{0}\u{0}\u{0}\u{1}")],
            Ok(vec![texts(["ab", "c"]), longs([0, 2, 2, 2]), ints([1, 5]), ints([3, 6])]),
        ),
        (
            op("WhitespaceTokenizeWithOffsets"),
            vec![ints([32, 97, 98, 12288, 99, 100, 32]), ints([0, 5, 5, 7])],
            Ok(vec![
                ints([97, 98, 99, 100]),
                ints([0, 2, 3, 4]),
                longs([1, 4, 0]),
                longs([3, 5, 1]),
                ints([0, 2, 2, 3]),
            ]),
        ),
        // The splits run past the values.
        (op("WhitespaceTokenizeWithOffsets"), vec![ints([97]), longs([0, 2])], INVALID),
        (
            op("UnicodeScriptTokenizeWithOffsets").attr("keep_whitespace", false),
            vec![ints([97, 1078, 44, 32, 1417, 32, 98, 42951]), longs([0, 8])],
            Ok(vec![
                ints([97, 1078, 44, 1417, 98, 42951]),
                longs([0, 1, 2, 4, 5, 6]),
                longs([0, 1, 2, 6, 7]),
                longs([1, 2, 5, 7, 8]),
                longs([0, 5]),
            ]),
        ),
        (
            op("UnicodeScriptTokenizeWithOffsets").attr("keep_whitespace", true),
            vec![ints([97, 1078, 44, 32, 1417, 32, 98, 42951]), longs([0, 8])],
            Ok(vec![
                ints([97, 1078, 44, 32, 1417, 32, 98, 42951]),
                longs([0, 1, 2, 3, 4, 5, 6, 7, 8]),
                longs([0, 1, 2, 3, 4, 5, 6, 7]),
                longs([1, 2, 3, 4, 5, 6, 7, 8]),
                longs([0, 8]),
            ]),
        ),
    ]);
}

#[test]
fn bytes_and_bits() {
    check([
        (
            op("ByteSplitWithOffsets"),
            vec![texts(["a\u{e9}", "", "b"])],
            Ok(vec![
                vector::<u8>([97, 195, 169, 98]),
                longs([0, 3, 3, 4]),
                ints([0, 1, 2, 0]),
                ints([1, 2, 3, 1]),
            ]),
        ),
        (
            op("ByteSplitByOffsets"),
            vec![texts(["abc", "d"]), ints([0, 1, 1]), ints([2, 3, 1]), longs([0, 2, 3])],
            Ok(vec![texts(["ab", "bc", ""]), longs([0, 2, 3])]),
        ),
        (
            op("ByteSplitByOffsets"),
            vec![texts(["abc", "d"]), ints([0, 1, 1]), ints([2, 4, 1]), longs([0, 2, 3])],
            INVALID,
        ),
        (
            op("Utf8Binarize")
                .attr("word_length", 2i64)
                .attr("bits_per_char", 3i64)
                .attr("replacement_char", 6i64),
            vec![texts(["ab", "", "\u{e9}\u{e9}\u{e9}"])],
            Ok(vec![tensor::<f32>(
                [3, 6],
                [
                    1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0,
                    0.0, 0.0,
                ],
            )]),
        ),
        (
            op("Utf8Binarize")
                .attr("word_length", 2i64)
                .attr("bits_per_char", 3i64)
                .attr("replacement_char", 6i64),
            vec![bytes(b"\xffb")],
            Ok(vec![tensor::<f32>([1, 6], [0.0, 1.0, 1.0, 0.0, 1.0, 0.0])]),
        ),
    ]);
}

#[test]
fn split_merge() {
    check([
        (
            op("SplitMergeTokenizeWithOffsets").attr("force_split_at_break_character", true),
            vec![texts(["a\u{e9} cd", ""]), ints([1, 1, 0, 1, 0]), ints([0, 5, 5])],
            Ok(vec![
                texts(["a\u{e9}", "c", "d"]),
                longs([0, 3, 3]),
                longs([0, 4, 5]),
                longs([3, 5, 6]),
            ]),
        ),
        (
            op("SplitMergeTokenizeWithOffsets").attr("force_split_at_break_character", false),
            vec![texts(["a\u{e9} cd", ""]), ints([1, 1, 0, 1, 0]), ints([0, 5, 5])],
            Ok(vec![texts(["a\u{e9}c", "d"]), longs([0, 2, 2]), longs([0, 5]), longs([5, 6])]),
        ),
        (
            op("SplitMergeTokenizeWithOffsets"),
            vec![texts(["ab"]), ints([0]), ints([0, 1])],
            INVALID,
        ),
        (
            op("TokenizerFromLogits"),
            vec![
                texts(["abc"]),
                tensor::<f32>([1, 3, 2], [0.0, 1.0, 1.0, 1.0, 2.0, 1.0]),
                bools([], [true]),
            ],
            Ok(vec![texts(["ab", "c"]), longs([0, 2]), longs([0, 2]), longs([2, 3])]),
        ),
        (
            op("TokenizerFromLogits"),
            vec![texts(["a"]), tensor::<f32>([1, 1, 1], [0.0]), bools([], [true])],
            Err(Code::Internal),
        ),
    ]);
}
