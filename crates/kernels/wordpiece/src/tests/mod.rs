//! Expected values are those of TensorFlow Text 2.19, and the models come from its builders. The
//! tries of `END_TO_END` and `LOWER_CASE` were cut down to the characters used here.

mod characters;
mod damage;
mod fast;
mod greedy;
mod normalizer;
mod phrase;

use std::sync::LazyLock;

use ff_framework::testing::{OpTester, TestOp, vector};
use ff_tensor::{Code, TString, Tensor};

macro_rules! seed {
    ($path:literal) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../fuzz/seeds/", $path))
    };
}

/// Of the WordPiece models, whose words have at most 12 bytes.
const VOCABULARY: [&str; 11] =
    ["[UNK]", "un", "##aff", "##able", "unable", "##ab", "tea", "é", "##s", ",", "中"];
/// It has no vocabulary to detokenize with.
const SINGLE_WORD: &[u8] = seed!("wordpiece_models/single_word");
const END_TO_END: &[u8] = seed!("wordpiece_models/end_to_end");
const LOWER_CASE: &[u8] = seed!("bert_normalizers/lower_case");
/// Both have the phrases `<UNK>`, `I`, `like`, `I like`, `I like tea`, `tea`, `.`, `'s` and `café`.
const LONGEST: &[u8] = seed!("phrase_models/longest");
const SHORTEST_WITH_ENDINGS: &[u8] = seed!("phrase_models/shortest_with_endings");

fn op(name: &str) -> TestOp<'static> {
    static TESTER: LazyLock<OpTester> =
        LazyLock::new(|| OpTester::new(&[crate::KERNELS, ff_kernels_state::KERNELS].concat()));
    TESTER.op(name)
}

fn run(op: TestOp, inputs: impl Into<Vec<Tensor>>) -> Result<Vec<Tensor>, Code> {
    op.run_all(inputs).map_err(|error| error.code())
}

fn texts(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Tensor {
    vector(texts.into_iter().map(|text| TString::from(text.as_ref())).collect::<Vec<_>>())
}

fn longs(values: impl IntoIterator<Item = i64>) -> Tensor {
    vector(values.into_iter().collect::<Vec<_>>())
}

fn splits(lens: impl IntoIterator<Item = usize>) -> Tensor {
    longs([0].into_iter().chain(lens).scan(0, |total, len| {
        *total += len as i64;
        Some(*total)
    }))
}

/// Each case alone, and then a batch of them all that takes several tasks and blocks.
fn batches<T: Copy>(cases: &[T]) -> impl Iterator<Item = Vec<T>> {
    cases.iter().map(|&case| vec![case]).chain([vec![], cases.repeat(2000)])
}
