use ff_framework::testing::vector;
use ff_tensor::Code;

use super::{INVALID, bytes, check, one, op, texts};

#[test]
fn decoding() {
    type Characters = &'static [(i32, i64)];
    let cases: [(_, _, &[u8], Result<Characters, _>); 9] = [
        ("UTF-8", "replace", b"a\xe2\x82\xc3\xa9\x01", Ok(&[(97, 0), (63, 1), (233, 3), (63, 5)])),
        ("utf8", "ignore", b"\xffa\x01b", Ok(&[(97, 1), (98, 3)])),
        ("UTF-8", "strict", b"\xff", Err(Code::InvalidArgument)),
        (
            "UTF-16-BE",
            "replace",
            b"\xd8\x34\xdd\x1e\xdc\0\0",
            Ok(&[(0x1d11e, 0), (63, 4), (63, 6)]),
        ),
        ("UTF-16", "strict", b"\xff\xfea\0b\0", Ok(&[(97, 0), (98, 4)])),
        ("UTF-32-BE", "replace", b"\0\x11\0\0\0\0\0a", Ok(&[(63, 0), (97, 4)])),
        ("ISO-8859-1", "strict", b"\xe9", Ok(&[(233, 0)])),
        ("IBM037", "strict", b"", Err(Code::Unimplemented)),
        ("nonsense", "strict", b"", Err(Code::InvalidArgument)),
    ];
    check(cases.map(|(encoding, errors, input, want)| {
        let op =
            op("UnicodeDecodeWithOffsets").attr("input_encoding", encoding).attr("errors", errors);
        let want = want.map(|characters| {
            let (codes, offsets): (Vec<_>, Vec<_>) = characters.iter().copied().unzip();
            vec![vector([0, codes.len() as i64]), vector(codes), vector(offsets)]
        });
        (
            op.attr("replacement_char", 63).attr("replace_control_characters", true),
            vec![bytes(input)],
            want,
        )
    }));
    let without_offsets = op("UnicodeDecode").attr("input_encoding", "UTF-8");
    check([(
        without_offsets,
        vec![bytes("é1".as_bytes())],
        Ok(vec![vector([0i64, 2]), vector([233, 49])]),
    )]);
}

#[test]
fn encodings_are_named_and_read_as_in_icu() {
    // Each `?` is a malformed sequence.
    let cases: [(&str, &[u8], &str, &[i64]); _] = [
        ("", "é".as_bytes(), "é", &[0]),
        ("UCS-2", b"\xfe\xff\0a\xd8\0\xdc", "a?", &[0, 4]),
        ("ucs4", b"\0\0\0a", "a", &[0]),
        ("ANSI_X3.4-1968", b"a\xe9", "a?", &[0, 1]),
        ("ISO-8859-01", b"\x80", "\u{80}", &[0]),
        ("x-cp1252", b"\x80\x81\xe9", "€\u{81}é", &[0, 1, 2]),
        ("latin5", b"\x80\xfd", "\u{80}ı", &[0, 1]),
        ("ISO-8859-3", b"\xa5\xa6", "?Ĥ", &[0, 1]),
        ("KOI8-U", b"\xa4\xae", "є╝", &[0, 1]),
        ("Shift_JIS", b"\x5c\x82\xa0\xb1\x1a", "\\あｱ\x1c", &[0, 1, 3, 4]),
        ("sjis", b"\x82 \x85\x40\x80\x82", "? ???", &[0, 1, 2, 4, 5]),
        ("EUC-JP", b"\xa4\xa2\x8e\xb1\x8f\xb0\xa1\x8f\xf3\xa2", "あｱ丂ⅱ", &[0, 2, 4, 7]),
        ("EUC-JP", b"\x8f\xb0a\xa4\xff\x8f\xb0", "??a??", &[0, 1, 2, 3, 5]),
        ("GB2312", b"\xd6\xd0\xa1\xa4\xa9\xa1\xaa\xa0", "中・\u{e092}?", &[0, 2, 4, 6]),
        ("GBK", b"\x81\x40\x80\xfe\x80\x81\x30", "丂€\u{e844}?0", &[0, 2, 3, 5, 6]),
        ("GB18030", b"\x94\x39\xfc\x36\x81\x30a\x81\x30", "😀?0a?", &[0, 4, 5, 6, 7]),
        ("Big5", b"\xa4\xa4\x82\xa1\x81\x80", "中\u{ef94}?", &[0, 2, 4]),
        ("Big5-HKSCS", b"\x87\x40\x88\x62", "䏰\u{f325}", &[0, 2]),
        ("EUC-KR", b"\xb0\xa1\x81\x41", "가\u{81}A", &[0, 2, 3]),
        ("windows-949", b"\xb0\xa1\x81\x41", "가갂", &[0, 2]),
        ("ISO-2022-JP", b"a\x1b$B$3$s\x1b(Bb\x80c", "aこんb?c", &[0, 1, 6, 8, 12, 13]),
    ];
    check(cases.map(|(encoding, input, text, offsets)| {
        let op = op("UnicodeDecodeWithOffsets").attr("input_encoding", encoding);
        let codes: Vec<_> = text.chars().map(|character| character as i32).collect();
        let want = vec![vector([0, codes.len() as i64]), vector(codes), vector(offsets)];
        (op.attr("replacement_char", 63), vec![bytes(input)], Ok(want))
    }));
}

#[test]
fn transcoding_repairs_as_it_is_told() {
    let transcode = |errors: &str| {
        let op = op("UnicodeTranscode").attr("input_encoding", "windows-1253");
        let op = op.attr("output_encoding", "UTF-8").attr("errors", errors);
        op.attr("replace_control_characters", true)
    };
    check([
        (transcode("replace"), vec![bytes(b"\xe1\xff\t")], one(texts(["α\u{fffd}\u{fffd}"]))),
        (transcode("ignore"), vec![bytes(b"\xe1\xff\t")], one(texts(["α"]))),
        (transcode("strict"), vec![bytes(b"\xe1")], one(texts(["α"]))),
        (transcode("strict"), vec![bytes(b"\xff")], INVALID),
        (transcode("strict"), vec![bytes(b"\t")], INVALID),
    ]);
}

#[test]
fn encoding_and_scripts() {
    let encode =
        |errors: &str| op("UnicodeEncode").attr("output_encoding", "UTF-8").attr("errors", errors);
    let rows = || vec![vector([233, 0xd800, 97]), vector([0, 2, 3])];
    let transcode = |to: &str| {
        op("UnicodeTranscode").attr("input_encoding", "UTF-8").attr("output_encoding", to)
    };
    check([
        (encode("replace"), rows(), one(texts(["é\u{fffd}", "a"]))),
        (encode("ignore"), rows(), one(texts(["é", "a"]))),
        (encode("ignore"), vec![vector([0xfdd0, 0x1ffff, 97]), vector([0, 3])], one(texts(["a"]))),
        (encode("strict"), rows(), INVALID),
        (encode("replace"), vec![vector([97]), vector([0, 2, 1])], INVALID),
        (transcode("UTF-16-BE"), vec![texts(["a𝄞"])], one(bytes(b"\0a\xd8\x34\xdd\x1e"))),
        (transcode("UTF-32-BE"), vec![texts(["a"])], one(bytes(b"\0\0\0a"))),
        (
            op("UnicodeScript"),
            vec![vector([0x10940, 0x16ea0, 0x11db0, 0x1e6c0])],
            one(vector([209, 208, 211, 210])),
        ),
        (
            op("UnicodeScript"),
            vec![vector([32, 97, 0x6c34, 0xe01, 0xd800, -1])],
            one(vector([0, 25, 17, 38, 103, -1])),
        ),
    ]);
}
