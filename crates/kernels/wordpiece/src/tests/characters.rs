use crate::characters::{character_at, decode, stands_alone, without_last};

/// The standard library replaces the same runs of bytes that ICU takes for one character.
#[test]
fn characters_are_those_of_lossy_decoding() {
    let edges = b"a\x80\x8f\x90\x9f\xa0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5";
    for number in 0..edges.len().pow(4) {
        let text = [0, 1, 2, 3].map(|place| edges[number / edges.len().pow(place) % edges.len()]);
        let (mut at, mut decoded) = (0, String::new());
        while at < text.len() {
            let character = character_at(&text, at);
            decoded.push(decode(character).unwrap_or(char::REPLACEMENT_CHARACTER));
            assert_eq!(without_last(&text[..at + character.len()]).len(), at, "{text:x?}");
            at += character.len();
        }
        assert_eq!(decoded, String::from_utf8_lossy(&text), "{text:x?}");
    }
}

#[test]
fn punctuation_is_that_of_unicode_12() {
    let cases = [("$", true), ("¿", true), ("€", false), ("\u{2e4f}", true), ("\u{2e52}", false)];
    for (character, want) in cases {
        assert_eq!(stands_alone(character.as_bytes()), want, "{character}");
    }
}
