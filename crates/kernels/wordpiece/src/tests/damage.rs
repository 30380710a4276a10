//! A damaged model gives a status, and never a panic or a loop without end.

use std::ops::Range;

use ff_framework::testing::vector;
use ff_kernels_common::flatbuffer::{Table, Word};
use ff_kernels_common::philox::random_words;
use ff_tensor::Code;

use super::{END_TO_END, LONGEST, LOWER_CASE, SHORTEST_WITH_ENDINGS, SINGLE_WORD, op, texts};
use crate::{accepts_bert_normalizers, accepts_phrase_models, accepts_wordpiece_models};

fn mutate(model: &[u8], accepts: fn(&[u8]) -> bool) {
    const TRIALS: usize = 1500;
    assert!(accepts(model) && !accepts(&[]) && !accepts(&model[..model.len() / 2]));
    let mut random = random_words([1, 2]);
    let mut refused = 0;
    for trial in 0..TRIALS {
        let mut bytes = model.to_vec();
        // Every other trial aims at the root table.
        let reach = if trial % 2 == 0 { model.len() } else { 96 };
        for _ in 0..1 + trial % 16 {
            bytes[random() as usize % reach] ^= (random() as u8) >> (random() % 8);
        }
        refused += usize::from(!accepts(&bytes));
    }
    assert!((1..TRIALS).contains(&refused), "{refused} were refused");
}

#[test]
fn mutated_models() {
    mutate(SINGLE_WORD, accepts_wordpiece_models);
    mutate(END_TO_END, accepts_wordpiece_models);
    mutate(LOWER_CASE, accepts_bert_normalizers);
    mutate(LONGEST, accepts_phrase_models);
    mutate(SHORTEST_WITH_ENDINGS, accepts_phrase_models);
}

fn place(model: &[u8], part: &[u8]) -> Range<usize> {
    let start = part.as_ptr().addr() - model.as_ptr().addr();
    start..start + part.len()
}

#[track_caller]
fn assert_refused(name: &str, text: &str, model: Vec<u8>, cause: &str) {
    let error = op(name).run([texts([text]), vector(model)]).unwrap_err();
    assert!(error.code() == Code::InvalidArgument && error.message().contains(cause), "{error}");
}

#[test]
fn failure_links_in_a_cycle() {
    for model in [SINGLE_WORD, END_TO_END] {
        let failures = Table::root(model).unwrap().vector::<8>(1).unwrap().as_flattened();
        let mut bytes = model.to_vec();
        let (failures, _) = bytes[place(model, failures)].as_chunks_mut();
        // Each node links to itself, and pops the first token of the pool.
        (0u64..).zip(failures).for_each(|(node, failure)| *failure = node.to_le_bytes());
        for text in ["tea", "te", "teax", "x"] {
            assert_refused(
                "FastWordpieceTokenizeWithOffsets",
                text,
                bytes.clone(),
                "failure links",
            );
        }
    }
}

#[test]
fn phrase_trie_in_a_cycle() {
    let nodes: &[Word] = Table::root(LONGEST).unwrap().table(5).unwrap().vector(0).unwrap();
    let mut bytes = LONGEST.to_vec();
    let (units, _) = bytes[place(LONGEST, nodes.as_flattened())].as_chunks_mut();
    // Each unit has its own index for label and for offset, so every byte leads on from every node.
    (0u32..).zip(units).for_each(|(index, unit)| *unit = (index << 10 | index).to_le_bytes());
    assert_refused("PhraseTokenize", &"a ".repeat(5000), bytes, "phrase of over");
}
