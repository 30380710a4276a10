use super::*;

#[test]
fn case_folding() {
    check([
        (
            op("CaseFoldUTF8"),
            vec![texts([
                "Stra\u{df}e",
                "",
                "\u{fb01}\u{ad}X",
                "A\u{301}",
                "\u{1f88}\u{130}",
                "\u{a7c7}\u{1fbf1}",
            ])],
            Ok(vec![texts([
                "strasse",
                "",
                "fix",
                "\u{e1}",
                "\u{1f00}\u{3b9}i\u{307}",
                "\u{a7c7}\u{1fbf1}",
            ])]),
        ),
        (
            op("CaseFoldUTF8"),
            vec![bytes(b"A\xff\xcc\x81\xe2\x82B")],
            Ok(vec![bytes(b"a\xff\xcc\x81\xe2\x82b")]),
        ),
    ]);
}

#[test]
fn forms() {
    check([
        (
            op("NormalizeUTF8").attr("normalization_form", "NFC"),
            vec![texts([
                "\u{212b}\u{b2}",
                "e\u{301}\u{323}",
                "\u{1100}\u{1161}\u{11a8}\u{ac00}",
                "\u{105d2}\u{307}",
            ])],
            Ok(vec![texts([
                "\u{c5}\u{b2}",
                "\u{1eb9}\u{301}",
                "\u{ac01}\u{ac00}",
                "\u{105d2}\u{307}",
            ])]),
        ),
        (
            op("NormalizeUTF8").attr("normalization_form", "nfd"),
            vec![texts([
                "\u{212b}\u{b2}",
                "e\u{301}\u{323}",
                "\u{1100}\u{1161}\u{11a8}\u{ac00}",
                "\u{105d2}\u{307}",
            ])],
            Ok(vec![texts([
                "A\u{30a}\u{b2}",
                "e\u{323}\u{301}",
                "\u{1100}\u{1161}\u{11a8}\u{1100}\u{1161}",
                "\u{105d2}\u{307}",
            ])]),
        ),
        (
            op("NormalizeUTF8").attr("normalization_form", "NFKC"),
            vec![texts([
                "\u{212b}\u{b2}",
                "e\u{301}\u{323}",
                "\u{1100}\u{1161}\u{11a8}\u{ac00}",
                "\u{105d2}\u{307}",
            ])],
            Ok(vec![texts(["\u{c5}2", "\u{1eb9}\u{301}", "\u{ac01}\u{ac00}", "\u{105d2}\u{307}"])]),
        ),
        (
            op("NormalizeUTF8").attr("normalization_form", "NFKD"),
            vec![texts([
                "\u{212b}\u{b2}",
                "e\u{301}\u{323}",
                "\u{1100}\u{1161}\u{11a8}\u{ac00}",
                "\u{105d2}\u{307}",
            ])],
            Ok(vec![texts([
                "A\u{30a}2",
                "e\u{323}\u{301}",
                "\u{1100}\u{1161}\u{11a8}\u{1100}\u{1161}",
                "\u{105d2}\u{307}",
            ])]),
        ),
        (
            op("NormalizeUTF8").attr("normalization_form", "NFC"),
            vec![bytes(b"e\xed\xa0\x80\xcc\x81\xf0\x9f")],
            Ok(vec![bytes(b"e\xed\xa0\x80\xcc\x81\xf0\x9f")]),
        ),
        (
            op("NormalizeUTF8").attr("normalization_form", "NFD"),
            vec![bytes(b"e\xed\xa0\x80\xcc\x81\xf0\x9f")],
            Ok(vec![texts(["e\u{fffd}\u{fffd}\u{fffd}\u{301}\u{fffd}"])]),
        ),
        (op("NormalizeUTF8").attr("normalization_form", "NFX"), vec![texts(["a"])], INVALID),
        (
            op("NormalizeUTF8WithOffsetsMap").attr("normalization_form", "NFD"),
            vec![texts(["a"])],
            Err(Code::Internal),
        ),
    ]);
}

#[test]
fn offsets_lead_back_to_the_source() {
    // The sources of the offsets from -1 to one past the end.
    let cases: [(&str, &str, &str, &[i64]); 6] = [
        ("NFKC", "a\u{fb01}\u{ff21}e\u{301}z", "afiA\u{e9}z", &[0, 0, 1, 4, 4, 7, 10, 10, 11, 11]),
        (
            "NFC",
            "\u{1100}\u{1161}\u{11a8}\u{301}\u{323}",
            "\u{ac01}\u{323}\u{301}",
            &[0, 0, 9, 9, 9, 13, 13, 13, 13, 13],
        ),
        ("NFC", "q\u{301}\u{323}", "q\u{323}\u{301}", &[0, 0, 1, 5, 5, 5, 5, 5]),
        (
            "NFKC",
            "\u{bd}\u{301}\u{323}",
            "1\u{2044}2\u{323}\u{301}",
            &[0, 0, 2, 2, 2, 2, 2, 6, 6, 6, 6, 6],
        ),
        (
            "NFKC",
            "\u{3300}\u{316}",
            "\u{30a2}\u{30d1}\u{30fc}\u{30c8}\u{316}",
            &[0, 0, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5],
        ),
        ("NFC", "", "", &[0, 0, 0]),
    ];
    for (form, source, normalized, sources) in cases {
        let normalizer = op("NormalizeUTF8WithOffsetsMap").attr("normalization_form", form);
        let outputs = normalizer.run_all([texts([source])]).unwrap();
        assert_eq!(outputs[0], texts([normalized]));
        let offsets: Vec<i64> = (-1..).take(sources.len()).collect();
        let (map, len) = (outputs[1].clone(), offsets.len() as i64);
        let find = |splits| vec![map.clone(), vector(&offsets), splits];
        check([
            (op("FindSourceOffsets"), find(longs([0, 0, len])), Ok(vec![vector(sources)])),
            (op("FindSourceOffsets"), find(longs([0, 1, len])), INVALID),
        ]);
    }
}
