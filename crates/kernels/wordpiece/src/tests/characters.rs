use crate::characters::{character_at, stands_alone, without_last};

#[test]
fn characters_are_the_same_from_either_end() {
    let edges = b"a\x80\x8f\x90\x9f\xa0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5";
    for number in 0..edges.len().pow(4) {
        let text = [0, 1, 2, 3].map(|place| edges[number / edges.len().pow(place) % edges.len()]);
        let mut at = 0;
        while at < text.len() {
            let end = at + character_at(&text, at).len();
            assert_eq!(without_last(&text[..end]).len(), at, "{text:x?}");
            at = end;
        }
    }
}

#[test]
fn punctuation_is_that_of_unicode_12() {
    let cases = [("$", true), ("¿", true), ("€", false), ("\u{2e4f}", true), ("\u{2e52}", false)];
    for (character, want) in cases {
        assert_eq!(stands_alone(character.as_bytes()), want, "{character}");
    }
}
