use ff_tensor::DType;

use super::*;

/// Converted from [`UNIGRAM`] without its unused piece.
const ENCODER: &[u8] =
    include_bytes!("../../../../../fuzz/seeds/fast_sentencepiece_encoders/unigram");
const DECODER: &[u8] =
    include_bytes!("../../../../../fuzz/seeds/fast_sentencepiece_decoders/unigram");

const TOKENIZE: &str = "FastSentencepieceTokenize";

fn tokenize(model: &[u8], text: &[u8], flags: [bool; 3]) -> Result<Vec<Vec<i32>>, Code> {
    let inputs = inputs(vector(model), texts([text]), (0, 0.0), flags);
    code(tester().op(TOKENIZE).run_all(inputs)).map(|outputs| rows(&outputs))
}

#[test]
fn tokenizes() {
    let long = "ab ".repeat(40_000);
    let cases = [
        ("empty", &b""[..], NO_FLAGS, vec![]),
        ("extra spaces", b"  Ab \t c ", NO_FLAGS, vec![9, 3, 6]),
        ("unknown run", "axñb".as_bytes(), NO_FLAGS, vec![3, 4, 0, 5]),
        ("malformed", b"a\xff", NO_FLAGS, vec![3, 4, 0]),
        ("tie", b"aaa", NO_FLAGS, vec![3, 4, 10]),
        ("user-defined pieces are normalised", b"a<A>", NO_FLAGS, vec![3, 4, 0, 4, 0]),
        ("markers", b"ab c", [true, true, false], vec![1, 9, 3, 6, 2]),
        ("reversed", b"ab c", [true, false, true], vec![6, 3, 9, 1]),
        ("more than TensorFlow can count", long.as_bytes(), NO_FLAGS, vec![9; 40_000]),
    ];
    for (name, text, flags, want) in cases {
        assert_eq!(tokenize(ENCODER, text, flags), Ok(vec![want]), "{name}");
    }
    for model in [&[], &ENCODER[..100], DECODER] {
        assert_eq!(tokenize(model, b"ab", NO_FLAGS), Err(Code::InvalidArgument));
    }
    let inputs = inputs(vector(ENCODER), texts(["ab"]), (0, 0.0), NO_FLAGS);
    let pieces = tester().op(TOKENIZE).attr("out_type", DType::String).run(inputs);
    assert_eq!(code(pieces), Err(Code::Unimplemented));
}

#[test]
fn detokenizes() {
    let cases: [(&str, &[i32], &[i64], _); _] = [
        ("rows", &[9, 3, 6, 0, 1, 9], &[0, 4, 4, 6], Ok(texts(["ab c ⁇ ", "", " ab"]))),
        ("only lengths count", &[4, 5], &[1, 2], Ok(texts(["a"]))),
        ("no such id", &[14], &[0, 1], Err(Code::Internal)),
        ("negative id", &[-1], &[0, 1], Err(Code::Internal)),
        ("past the end", &[4], &[0, 2], Err(Code::InvalidArgument)),
    ];
    for (name, ids, splits, want) in cases {
        let inputs = [vector(DECODER), vector(ids), vector(splits)];
        assert_eq!(code(tester().op("FastSentencepieceDetokenize").run(inputs)), want, "{name}");
    }
}

#[test]
fn mutated_models() {
    survives_mutation(ENCODER, crate::accepts_fast_sentencepiece_encoders);
    survives_mutation(DECODER, crate::accepts_fast_sentencepiece_decoders);
}
