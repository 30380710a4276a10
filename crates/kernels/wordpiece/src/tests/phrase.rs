use ff_framework::testing::vector;

use super::{LONGEST, SHORTEST_WITH_ENDINGS, batches, longs, op, run, splits, texts};

const PHRASES: [&str; 9] = ["<UNK>", "I", "like", "I like", "I like tea", "tea", ".", "'s", "café"];

#[test]
fn tokenize() {
    // A text, and its ids under each model.
    let cases: &[(&[u8], [&[i64]; 2])] = &[
        (b" ", [&[], &[]]),
        (b"I like tea", [&[4], &[1, 2, 5]]),
        ("I  like\tteas café".as_bytes(), [&[3, 0, 8], &[1, 2, 0, 8]]),
        (b"tea's tea.", [&[0, 0], &[5, 7, 5, 6]]),
        (b".", [&[6], &[0, 6]]),
        ("tea\u{3000}I".as_bytes(), [&[0, 1], &[0, 1]]),
        (b"\xff I", [&[0, 1], &[0, 1]]),
    ];
    for (index, model) in [LONGEST, SHORTEST_WITH_ENDINGS].into_iter().enumerate() {
        for batch in batches(cases) {
            let ids = || batch.iter().flat_map(|case| case.1[index]).copied();
            let want = vec![
                texts(ids().map(|id| PHRASES[id as usize])),
                longs(ids()),
                splits(batch.iter().map(|case| case.1[index].len())),
            ];
            let inputs = [texts(batch.iter().map(|case| case.0)), vector(model)];
            assert_eq!(run(op("PhraseTokenize"), inputs), Ok(want));
        }
    }
}

#[test]
fn stops_early_by_chance() {
    let mut model = SHORTEST_WITH_ENDINGS.to_vec();
    let prob = model[..64].windows(4).position(|word| word == [100, 0, 0, 0]).unwrap();
    model[prob] = 30;
    let phrases = op("PhraseTokenize").run([texts(["I like"; 10_000]), vector(model)]).unwrap();
    // The mean is 13,000, and the standard deviation 46.
    assert!((12_600..13_400).contains(&phrases.len()), "{}", phrases.len());
}

#[test]
fn detokenize() {
    for (model, want) in [(LONGEST, "I like tea 's ."), (SHORTEST_WITH_ENDINGS, "I like tea's.")] {
        let inputs = [vector([3, 5, 7, 6, 6, 0]), splits([4, 0, 2]), vector(model)];
        assert_eq!(run(op("PhraseDetokenize"), inputs), Ok(vec![texts([want, "", ". <UNK>"])]));
    }
}
