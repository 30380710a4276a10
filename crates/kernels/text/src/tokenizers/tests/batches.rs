use ff_tensor::TString;

use super::*;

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
