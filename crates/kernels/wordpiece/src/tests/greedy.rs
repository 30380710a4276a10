use ff_framework::testing::{TestOp, scalar, vector};
use ff_tensor::{Code, DType, Tensor};

use super::{VOCABULARY, batches, longs, op, run, splits, texts};

/// A word, and its pieces with their offsets.
type Case = (&'static [u8], &'static [(&'static [u8], i64, i64)]);

fn empty_table(kind: &str, values: DType) -> Tensor {
    op(kind).attr("key_dtype", DType::String).attr("value_dtype", values).run([]).unwrap()
}

fn vocabulary() -> Tensor {
    let table = empty_table("AnonymousHashTable", DType::I64);
    run(op("LookupTableImportV2"), [table.clone(), texts(VOCABULARY), longs(0..11)]).unwrap();
    table
}

fn tokenizer() -> TestOp<'static> {
    op("WordpieceTokenizeWithOffsets")
        .attr("suffix_indicator", "##")
        .attr("max_bytes_per_word", 12)
        .attr("use_unknown_token", true)
        .attr("unknown_token", "[UNK]")
}

#[track_caller]
fn check(tokenizer: impl Fn() -> TestOp<'static>, cases: &[Case]) {
    for batch in batches(cases) {
        let pieces = || batch.iter().flat_map(|case| case.1);
        let want = vec![
            texts(pieces().map(|piece| piece.0)),
            splits(batch.iter().map(|case| case.1.len())),
            longs(pieces().map(|piece| piece.1)),
            longs(pieces().map(|piece| piece.2)),
        ];
        let tokenizer = tokenizer().attr("output_row_partition_type", "row_splits");
        let words = texts(batch.iter().map(|case| case.0));
        assert_eq!(run(tokenizer, [words, vocabulary()]), Ok(want));
    }
}

#[test]
fn takes_the_longest_piece_first() {
    let cases: &[Case] = &[
        (b"", &[]),
        (b"unaffable", &[(b"un", 0, 2), (b"##aff", 2, 5), (b"##able", 5, 9)]),
        (b"unable", &[(b"unable", 0, 6)]),
        (b"un\xe4\xb8s", &[(b"[UNK]", 0, 5)]),
        (b"unaffableable", &[(b"[UNK]", 0, 5)]),
    ];
    check(tokenizer, cases);
    check(|| tokenizer().attr("max_chars_per_token", 3), &[(b"unable", &[(b"[UNK]", 0, 6)])]);
}

#[test]
fn unknown_words_and_characters() {
    let verbatim = || tokenizer().attr("use_unknown_token", false);
    let whole: &[Case] = &[
        (b"un\xc3\xa9s", &[(b"un\xc3\xa9s", 0, 5)]),
        (b"unaffableable", &[(b"unaffableable", 0, 13)]),
    ];
    check(verbatim, whole);
    check(
        || tokenizer().attr("split_unknown_characters", true),
        &[(b"un\xc3\xa9s", &[(b"un", 0, 2), (b"##[UNK]", 2, 4), (b"##s", 4, 5)])],
    );
    check(
        || verbatim().attr("split_unknown_characters", true),
        &[(b"un\xe4\xb8s", &[(b"un", 0, 2), (b"##\xe4\xb8", 2, 4), (b"##s", 4, 5)])],
    );
}

#[test]
fn sees_a_table_change() {
    let table = empty_table("AnonymousMutableHashTable", DType::I64);
    let cases = [("a", 0, "[UNK]"), ("ab", 1, "ab"), ("ab", -1, "[UNK]")];
    for (key, value, want) in cases {
        run(op("LookupTableInsertV2"), [table.clone(), texts([key]), longs([value])]).unwrap();
        assert_eq!(tokenizer().run([texts(["ab"]), table.clone()]).unwrap(), texts([want]));
    }
}

/// Trying every prefix would copy some 10^11 bytes.
#[test]
fn a_long_word_takes_linear_time() {
    let word = texts([["tea", &"able".repeat(4000)].concat(), "tea".into()]);
    let outputs = run(tokenizer().attr("max_bytes_per_word", 1 << 20), [word, vocabulary()]);
    assert_eq!(outputs.unwrap()[1], vector([4001i64, 1]));
}

#[test]
fn refuses_what_is_no_vocabulary() {
    let integers = empty_table("AnonymousMutableHashTable", DType::I32);
    let variable = op("VarHandleOp").attr("dtype", DType::I64);
    let variable = variable.attr("shape", ff_tensor::PartialShape::scalar()).run([]).unwrap();
    run(op("AssignVariableOp"), [variable.clone(), scalar(0i64)]).unwrap();
    let cases = [
        ("not initialised", empty_table("AnonymousHashTable", DType::I64)),
        ("int32 values", integers),
        ("not a table", variable),
    ];
    for (name, table) in cases {
        assert_eq!(run(tokenizer(), [texts(["a"]), table]), Err(Code::InvalidArgument), "{name}");
    }
}
