//! Expected values are those of TensorFlow Text 2.19.

mod fast;
mod loading;
mod sampling;
mod tokenizing;

use ff_framework::AttrValue;
use ff_framework::testing::{OpTester, TestOp, scalar, vector};
use ff_kernels_common::philox::random_words;
use ff_tensor::{Bool, Code, Result, TString, Tensor};

/// Ids 0 to 14 are `<unk> <s> </s> ▁ a b c é ab ▁ab aa bc bcc <A> !`, of which `bc` is unused,
/// `<A>` user-defined and `!` a control piece. Its charsmap turns `A` and `Ａ` into `a`, a tab
/// into a space, and composes `é`.
const UNIGRAM: &[u8] = include_bytes!("../../../../../fuzz/seeds/sentencepiece_models/unigram");
/// The same pieces.
const BPE: &[u8] = include_bytes!("../../../../../fuzz/seeds/sentencepiece_models/bpe");

const NO_FLAGS: [bool; 3] = [false; 3];

/// A length-delimited field. Appended to a model, it merges into it.
fn field(number: u64, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    buffa::encoding::encode_varint(number << 3 | 2, &mut out);
    buffa::encoding::encode_varint(bytes.len() as u64, &mut out);
    [&out, bytes].concat()
}

fn int_field(number: u64, value: u8) -> Vec<u8> {
    let mut out = Vec::new();
    buffa::encoding::encode_varint(number << 3, &mut out);
    [out, vec![value]].concat()
}

fn piece(text: &str, kind: u8) -> Vec<u8> {
    field(1, &[field(1, text.as_bytes()), int_field(3, kind)].concat())
}

fn with_trainer_option(model: &[u8], number: u64, value: u8) -> Vec<u8> {
    [model, &field(2, &int_field(number, value))].concat()
}

fn without_normalizer_option(number: u64) -> Vec<u8> {
    [UNIGRAM, &field(3, &int_field(number, 0))].concat()
}

/// Byte `n` has id `15 + n`.
fn with_byte_fallback(model: &[u8]) -> Vec<u8> {
    let pieces = (0..=255).flat_map(|byte| piece(&format!("<0x{byte:02X}>"), 6));
    with_trainer_option(model, 35, 1).into_iter().chain(pieces).collect()
}

fn texts<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Tensor {
    vector(texts.into_iter().map(|text| TString::from(text.as_ref())).collect::<Vec<_>>())
}

fn code<T>(result: Result<T>) -> Result<T, Code> {
    result.map_err(|error| error.code())
}

fn tester() -> OpTester {
    OpTester::new(crate::KERNELS)
}

fn resource_op<'a>(tester: &'a OpTester, model: &[u8]) -> TestOp<'a> {
    tester.op("SentencepieceOp").attr("model", AttrValue::String(model.to_vec()))
}

fn load(model: &[u8]) -> Tensor {
    resource_op(&tester(), model).run([]).unwrap()
}

/// The inputs of a tokenizing op.
fn inputs(model: Tensor, texts: Tensor, sampling: (i32, f32), flags: [bool; 3]) -> Vec<Tensor> {
    let first = [model, texts, scalar(sampling.0), scalar(sampling.1)];
    first.into_iter().chain(flags.map(|flag| scalar(Bool::from(flag)))).collect()
}

/// The ids of each row.
fn rows(outputs: &[Tensor]) -> Vec<Vec<i32>> {
    let (ids, splits) = (outputs[0].data::<i32>().unwrap(), outputs[1].to_indices().unwrap());
    splits.windows(2).map(|row| ids[row[0] as usize..row[1] as usize].to_vec()).collect()
}

/// Damages the seed in many ways, none of which may panic, and some of which must be refused.
fn survives_mutation(seed: &[u8], accepts: fn(&[u8]) -> bool) {
    assert!(accepts(seed));
    let mut random = random_words([1, 2]);
    let mut refused = (0..seed.len()).step_by(7).filter(|&len| !accepts(&seed[..len])).count();
    for _ in 0..1000 {
        let mut bytes = seed.to_vec();
        for _ in 0..=random() % 8 {
            bytes[random() as usize % seed.len()] = random() as u8;
        }
        refused += usize::from(!accepts(&bytes));
    }
    assert!(refused > 0);
}
