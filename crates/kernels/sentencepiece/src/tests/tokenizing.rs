use ff_tensor::DType;

use super::*;
use crate::schema::ModelProto;

const WITH_OFFSETS: &str = "SentencepieceTokenizeWithOffsetsOp";

/// Each token as `piece:id:start-limit`.
fn describe(model: &[u8], text: &[u8], flags: [bool; 3]) -> Result<String, Code> {
    let (tester, inputs) = (tester(), inputs(load(model), texts([text]), (0, 1.0), flags));
    let run = |dtype| code(tester.op(WITH_OFFSETS).attr("out_type", dtype).run_all(inputs.clone()));
    let (ids, pieces) = (run(DType::I32)?, run(DType::String)?);
    assert_eq!(ids[1..], pieces[1..]);
    assert_eq!(ids[1], vector([0, ids[0].len() as i64]));
    assert_eq!(tester.op("SentencepieceTokenizeOp").run_all(inputs.clone()).unwrap(), ids[..2]);
    let tokens = pieces[0].data::<TString>().unwrap().iter().enumerate().map(|(index, piece)| {
        let [id, start, limit] = [0, 2, 3].map(|output| ids[output].to_indices().unwrap()[index]);
        format!("{}:{id}:{start}-{limit}", str::from_utf8(piece).unwrap())
    });
    Ok(tokens.collect::<Vec<_>>().join(" "))
}

#[test]
fn segments() {
    let [word, char] = [3, 4].map(|algorithm| with_trainer_option(UNIGRAM, 3, algorithm));
    let bytes = with_byte_fallback(BPE);
    let cases: [(&str, &[u8], &[u8], &str); _] = [
        ("empty", UNIGRAM, b"", ""),
        ("only spaces", UNIGRAM, b"  ", ""),
        ("extra spaces", UNIGRAM, b"  Ab \t c ", "▁ab:9:2-4 ▁:3:4-7 c:6:7-8"),
        (
            "charsmap",
            UNIGRAM,
            "Ｃ Ａe\u{301}".as_bytes(),
            "▁:3:0-0 Ｃ:0:0-3 ▁:3:3-4 a:4:4-7 é:7:7-10",
        ),
        ("unknown run", UNIGRAM, b"axyb", "▁:3:0-0 a:4:0-1 xy:0:1-3 b:5:3-4"),
        ("malformed", UNIGRAM, b"a\xff\xe2\x96", "▁:3:0-0 a:4:0-1 \u{fffd}\u{fffd}\u{fffd}:0:1-4"),
        ("user-defined", UNIGRAM, b"a<A>A", "▁:3:0-0 a:4:0-1 <A>:13:1-4 a:4:4-5"),
        ("tie", UNIGRAM, b"aaa", "▁:3:0-0 a:4:0-1 aa:10:1-3"),
        ("unused", UNIGRAM, b"bc", "▁:3:0-0 b:5:0-1 c:6:1-2"),
        ("leftmost merge", BPE, b"ab aaa", "▁ab:9:0-2 ▁:3:2-3 aa:10:3-5 a:4:5-6"),
        ("unused merge", BPE, b"abc", "▁:3:0-0 a:4:0-1 b:5:1-2 c:6:2-3"),
        ("through an unused merge", BPE, b"abcc", "▁:3:0-0 a:4:0-1 bcc:12:1-4"),
        ("never merged", BPE, b"b<A>x", "▁:3:0-0 b:5:0-1 <A>:13:1-4 x:0:4-5"),
        ("bytes", &bytes, "añ".as_bytes(), "▁:3:0-0 a:4:0-1 <0xC3>:210:1-1 <0xB1>:192:1-3"),
        ("words", &word, b"ab c x ab", "▁ab:9:0-2 ▁c▁x:0:2-6 ▁ab:9:6-9"),
        ("characters", &char, b"ab<A>x", "▁:3:0-0 a:4:0-1 b:5:1-2 <A>:13:2-5 x:0:5-6"),
    ];
    for (name, model, text, want) in cases {
        assert_eq!(describe(model, text, NO_FLAGS).as_deref(), Ok(want), "{name}");
    }
    assert_eq!(describe(&char, b"a!", NO_FLAGS), Err(Code::Internal), "a control piece");
}

#[test]
fn whitespace_options() {
    let cases = [
        ("no dummy", without_normalizer_option(3), "ab:8:1-3 ▁:3:3-5 c:6:5-6"),
        (
            "all kept",
            without_normalizer_option(4),
            "▁:3:0-0 ▁ab:9:0-3 ▁:3:3-4 ▁:3:4-5 c:6:5-6 ▁:3:6-7",
        ),
        ("unescaped", without_normalizer_option(5), " :0:1-1 ab:8:1-3  :0:3-5 c:6:5-6"),
        ("suffix", with_trainer_option(UNIGRAM, 24, 1), "ab:8:1-3 ▁:3:3-5 c:6:5-6 ▁:3:6-6"),
    ];
    for (name, model, want) in cases {
        assert_eq!(describe(&model, b" ab  c ", NO_FLAGS).as_deref(), Ok(want), "{name}");
    }
}

#[test]
fn markers_and_reversal() {
    let want = "</s>:2:0-0 c:6:3-4 ▁:3:2-3 ▁ab:9:0-2 <s>:1:0-0";
    assert_eq!(describe(UNIGRAM, b"ab c", [true; 3]).as_deref(), Ok(want));
    let without_bos = [UNIGRAM, &field(2, &field(46, b"[BOS]"))].concat();
    assert_eq!(describe(&without_bos, b"ab", [true, false, false]), Err(Code::Internal));
}

#[test]
fn a_large_batch_keeps_its_order() {
    let (tester, lens) = (tester(), (0..3000).map(|row| row % 11));
    let batch = texts(lens.clone().map(|len| "ab ".repeat(len)));
    let op = tester.op("SentencepieceTokenizeOp").attr("Tsplits", DType::I32);
    let got = op.run_all(inputs(load(BPE), batch, (0, 1.0), NO_FLAGS)).unwrap();
    assert_eq!(rows(&got), lens.clone().map(|len| vec![9; len]).collect::<Vec<_>>());
    let want = texts(lens.map(|len| vec!["ab"; len].join(" ")));
    assert_eq!(detokenize(BPE, got[0].clone(), got[1].clone(), NO_FLAGS), Ok(want));
}

fn detokenize(
    model: &[u8],
    values: Tensor,
    splits: Tensor,
    flags: [bool; 3],
) -> Result<Tensor, Code> {
    let [bos, eos, reverse] = flags.map(|flag| scalar(Bool::from(flag)));
    let inputs = [load(model), values, splits, bos, eos, reverse];
    code(tester().op("SentencepieceDetokenizeOp").run(inputs))
}

#[test]
fn detokenizes() {
    let charsmap = ModelProto::parse(UNIGRAM).unwrap().normalizer.charsmap;
    let denormalizer = [field(2, charsmap), int_field(3, 0), int_field(5, 0)].concat();
    let denormalizing = [UNIGRAM, &field(5, &denormalizer)].concat();
    let bytes = with_byte_fallback(UNIGRAM);
    let cases = [
        ("control and unknown", UNIGRAM, vector([1, 9, 3, 6, 0, 2]), Ok("ab c ⁇ ")),
        ("leading spaces", UNIGRAM, vector([3, 3, 9]), Ok("ab")),
        ("pieces", UNIGRAM, texts(["▁ab", "▁x", "<unk>", "</s>"]), Ok("ab▁x ⁇ ")),
        ("bytes", &bytes, vector([210, 192, 241, 165, 4]), Ok("ñ\u{fffd}\u{fffd}a")),
        ("denormaliser", &denormalizing, vector([9, 13]), Ok("ab<a>")),
        ("no such id", UNIGRAM, vector([15]), Err(Code::OutOfRange)),
        ("negative id", UNIGRAM, vector([-1]), Err(Code::OutOfRange)),
    ];
    for (name, model, values, want) in cases {
        let splits = vector([0, values.len() as i64]);
        let want = want.map(|text| texts([text]));
        assert_eq!(detokenize(model, values, splits, NO_FLAGS), want, "{name}");
    }

    let cases: [(&str, &[i64], _); _] = [
        ("reversed rows", &[0, 0, 2, 3], Ok(texts(["", "ba", "c"]))),
        ("some of the values", &[1, 2], Ok(texts(["b"]))),
        ("past the end", &[0, 4, 4], Err(Code::OutOfRange)),
        ("unsorted", &[2, 1], Err(Code::InvalidArgument)),
        ("none", &[], Err(Code::InvalidArgument)),
    ];
    for (name, splits, want) in cases {
        assert_eq!(
            detokenize(UNIGRAM, vector([4, 5, 6]), vector(splits), [true; 3]),
            want,
            "{name}"
        );
    }
}

#[test]
fn looks_up_pieces() {
    let (tester, model) = (tester(), load(UNIGRAM));
    let run = |op, input| code(tester.op(op).run([model.clone(), input]));
    assert_eq!(tester.op("SentencepieceVocabSizeOp").run([model.clone()]).unwrap(), scalar(15));
    let pieces = texts(["</s>", "bc", "▁ab", "▁a", ""]);
    assert_eq!(run("SentencepieceStringToIdOp", pieces), Ok(vector([2, 11, 9, 0, 0])));
    assert_eq!(run("SentencepieceIdToStringOp", vector([0, 7])), Ok(texts(["<unk>", "é"])));
    assert_eq!(run("SentencepieceIdToStringOp", vector([15])), Err(Code::OutOfRange));
}
