use super::*;
use crate::text::MAX_PIECE_BYTES;
use crate::trie::Trie;

#[test]
fn damaged_models() {
    let add = |field: Vec<u8>| [UNIGRAM, &field].concat();
    let sample = |expected: &str| {
        add(field(4, &field(1, &[field(1, b"aaa"), field(2, expected.as_bytes())].concat())))
    };
    let cases = [
        ("cut short", UNIGRAM[..UNIGRAM.len() - 1].to_vec(), "protocol buffer"),
        ("an empty piece", add(piece("", 1)), "0 bytes"),
        ("a long piece", add(piece(&"a".repeat(MAX_PIECE_BYTES + 1), 1)), "8193 bytes"),
        ("a repeated piece", add(piece("ab", 4)), "twice"),
        ("two unknown pieces", add(piece("?", 2)), "two unknown"),
        ("no unknown piece", piece("a", 1), "no unknown"),
        ("only an unknown piece", piece("?", 2), "only reserved"),
        ("a stray byte piece", add(piece("<0x00>", 6)), "no byte fallback"),
        ("a bad byte piece", with_byte_fallback(&add(piece("<0xff>", 6))), "names no byte"),
        ("no byte pieces", with_trainer_option(UNIGRAM, 35, 1), "lacks a piece"),
        ("a short charsmap", add(field(3, &field(2, &[9, 0, 0, 0, 1]))), "charsmap"),
        ("a failed self-test", sample("▁ a a a"), "fails its test"),
    ];
    for (name, model, cause) in cases {
        let error = resource_op(&tester(), &model).run([]).expect_err(name);
        assert_eq!(error.code(), Code::Internal, "{name}");
        assert!(error.message().contains(cause), "{name}: {error}");
    }
    assert_eq!(code(resource_op(&tester(), b"").run([])), Err(Code::InvalidArgument));
    assert!(resource_op(&tester(), &sample("▁ aa a")).run([]).is_ok(), "a tie passes");
}

#[test]
fn the_first_valid_model_takes_a_shared_name() {
    let (tester, larger) = (tester(), with_byte_fallback(BPE));
    let cases = [
        ("damaged", &UNIGRAM[..9], "", "shared", false, Err(Code::Internal)),
        ("first", UNIGRAM, "", "shared", false, Ok(15)),
        ("second", &larger, "", "shared", false, Ok(15)),
        ("without a model", b"", "", "shared", false, Ok(15)),
        ("another container", &larger, "other", "shared", false, Ok(271)),
        ("named as its node", &larger, "", "", true, Ok(271)),
        ("the same node name", UNIGRAM, "", "", true, Ok(271)),
        ("private", UNIGRAM, "", "", false, Ok(15)),
    ];
    for (name, model, container, shared_name, by_node, want) in cases {
        let op = resource_op(&tester, model).attr("container", container);
        let handle =
            op.attr("shared_name", shared_name).attr("use_node_name_sharing", by_node).run([]);
        let size = handle.and_then(|handle| tester.op("SentencepieceVocabSizeOp").run([handle]));
        assert_eq!(code(size), want.map(scalar), "{name}");
    }
}

#[test]
fn a_trie_of_many_blocks_finds_just_its_keys() {
    let mut random = random_words([3, 4]);
    let mut key = || (0..=random() % 4).map(|_| (random() % 52 * 5) as u8).collect::<Vec<_>>();
    let ids: foldhash::HashMap<_, _> = (0..20_000).map(|id| (key(), id)).collect();
    let trie = Trie::new(&ids.iter().map(|(key, &id)| (&key[..], id)).collect::<Vec<_>>()).unwrap();
    for key in ids.keys().cloned().chain((0..20_000).map(|_| key())) {
        assert_eq!(trie.get(&key), ids.get(&key).copied(), "{key:?}");
    }
}

#[test]
fn mutated_models() {
    survives_mutation(UNIGRAM, crate::accepts_sentencepiece_models);
    survives_mutation(BPE, crate::accepts_sentencepiece_models);
}
