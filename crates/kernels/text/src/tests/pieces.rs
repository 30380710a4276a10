use ff_framework::AttrValue;
use ff_framework::testing::{scalar, strings, tensor, vector};
use ff_tensor::Code;

use super::{INVALID, check, one, op, text, texts};

#[test]
fn joining() {
    let square = || strings([2, 2], ["a", "b", "c", "d"]);
    let join = |name| op(name).attr("separator", "-");
    check([
        (
            join("StringJoin"),
            vec![text("x"), texts(["a", "b"]), text("")],
            one(texts(["x-a-", "x-b-"])),
        ),
        (join("StringJoin"), vec![texts([]), text("x")], one(texts([]))),
        (join("StringJoin"), vec![texts(["a"]), texts(["a", "b"])], INVALID),
        (join("ReduceJoin"), vec![square(), vector([0, 1])], one(text("a-c-b-d"))),
        (
            join("ReduceJoin").attr("keep_dims", true),
            vec![square(), scalar(-1)],
            one(strings([2, 1], ["a-b", "c-d"])),
        ),
        (join("ReduceJoin"), vec![strings([0, 1], []), scalar(0)], one(texts([""]))),
        (join("ReduceJoin"), vec![square(), vector([1, -1])], INVALID),
        (join("ReduceJoin"), vec![square(), scalar(2)], Err(Code::OutOfRange)),
        (
            join("UnsortedSegmentJoin"),
            vec![square(), vector([1, 1]), scalar(2)],
            one(strings([2, 2], ["", "", "a-c", "b-d"])),
        ),
        (
            join("UnsortedSegmentJoin"),
            vec![texts(["", "a", ""]), vector([0; 3]), scalar(1)],
            one(texts(["a-"])),
        ),
        (join("UnsortedSegmentJoin"), vec![square(), scalar(0), scalar(2)], INVALID),
        (join("UnsortedSegmentJoin"), vec![square(), vector([0, -1]), scalar(2)], INVALID),
    ]);
}

#[test]
fn splitting() {
    let by_bytes = |skips_empty: bool| op("StringSplit").attr("skip_empty", skips_empty);
    let by_separator = |limit: i32| op("StringSplitV2").attr("maxsplit", limit);
    let cases: [(_, _, _, &[&str]); 10] = [
        (by_bytes(true), ",a;,b", ",;", &["a", "b"]),
        (by_bytes(false), ",a;", ",;", &["", "a", ""]),
        (by_bytes(false), "", ",", &[]),
        (by_bytes(true), "ab", "", &["a", "b"]),
        (by_separator(-1), " a \t b ", "", &["a", "b"]),
        (by_separator(1), " a  b c ", "", &["a", "b c "]),
        (by_separator(-1), "a<><>b<>", "<>", &["a", "", "b", ""]),
        (by_separator(1), "a,,b", ",", &["a", ",b"]),
        (by_separator(0), " a b", "", &[" a b"]),
        (by_separator(-1), "", ",", &[""]),
    ];
    check(cases.map(|(op, string, delimiter, tokens)| {
        let len = tokens.len();
        let places: Vec<i64> =
            (0..2).flat_map(|row| (0..len as i64).flat_map(move |column| [row, column])).collect();
        let want = vec![
            tensor([2 * len, 2], places),
            strings([2 * len], tokens.repeat(2)),
            vector([2, len as i64]),
        ];
        (op, vec![texts([string; 2]), text(delimiter)], Ok(want))
    }));
}

#[test]
fn ngrams() {
    let ngrams = |widths: &[i32], padding: i32, keeps_short: bool| {
        let op =
            op("StringNGrams").attr("separator", "|").attr("left_pad", "L").attr("right_pad", "R");
        let op = op.attr("ngram_widths", widths.iter().copied().collect::<AttrValue>());
        op.attr("pad_width", padding).attr("preserve_short_sequences", keeps_short)
    };
    let rows = || vec![texts(["a", "b"]), vector([0, 0, 2])];
    let padded = texts(["L|L|R", "L|R|R", "L|L|a", "L|a|b", "a|b|R", "b|R|R"]);
    check([
        (ngrams(&[1, 2], 0, false), rows(), Ok(vec![texts(["a", "b", "a|b"]), vector([0, 0, 3])])),
        (ngrams(&[3], -1, false), rows(), Ok(vec![padded, vector([0, 2, 6])])),
        (ngrams(&[5], 1, true), rows(), Ok(vec![texts(["L|a|b|R"]), vector([0, 0, 1])])),
        (ngrams(&[], -1, true), rows(), INVALID),
        (ngrams(&[0], 0, false), rows(), INVALID),
        (ngrams(&[1], 0, false), vec![texts(["a"]), vector([0, 2])], INVALID),
    ]);
}

#[test]
fn characters() {
    let by_character = |name| op(name).attr("unit", "UTF8_CHAR");
    let range = |string, position: i32, len: i32| vec![text(string), scalar(position), scalar(len)];
    let spread = vec![strings([2, 1], ["abc", "def"]), vector([0, 2]), vector([2, 2])];
    check([
        (op("StringLength"), vec![texts(["aé", ""])], one(vector([3, 0]))),
        (by_character("StringLength"), vec![text("aé")], one(scalar(2))),
        (op("StringStrip"), vec![texts(["\x0b a b\n", " "])], one(texts(["a b", ""]))),
        (op("StringLower"), vec![text("AÉ")], one(text("aÉ"))),
        (op("StringLower").attr("encoding", "utf-8"), vec![text("ΑΣ")], one(text("ας"))),
        (op("StringUpper").attr("encoding", "utf-8"), vec![text("ßa\0b")], one(text("SSA"))),
        (op("StringUpper").attr("encoding", "latin1"), vec![text("a")], INVALID),
        (op("Substr"), range("abc", 3, 1), one(text(""))),
        (op("Substr"), range("abc", -2, -1), one(text("bc"))),
        (op("Substr"), range("abc", -4, 1), INVALID),
        (by_character("Substr"), range("aéc", -2, 5), one(text("éc"))),
        (by_character("Substr"), range("aéc", 4, 0), INVALID),
        (
            op("Substr"),
            vec![strings([1, 1, 1], ["abc"]), vector([0, 1]), vector([1, 1])],
            Err(ff_tensor::Code::Unimplemented),
        ),
        (op("Substr"), spread, one(strings([2, 2], ["ab", "c", "de", "f"]))),
    ]);
}
