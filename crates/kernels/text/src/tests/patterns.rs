use ff_framework::testing::bools;

use super::{INVALID, check, one, op, text};

#[test]
fn patterns_have_re2s_syntax() {
    let cases = [
        ("^s3://.*", "s3://bucket", Some(true)),
        ("a|ab", "ab", Some(true)),
        ("a", "a\n", Some(false)),
        (r"\w+", "é", Some(false)),
        (r"[^\W\d]\b.\pL\p{Greek}\p{^Lu}", "a éλa", Some(true)),
        ("(?i)(?P<name>é){2}?", "Éé", Some(true)),
        ("a{,2}}", "a{,2}}", Some(true)),
        ("[][a&&b~~]+", "[&~]", Some(true)),
        ("[a-b-d[:digit:]]+", "-d7", Some(true)),
        (r"\Q.*\E\101\x41\x{41}\<\C", ".*AAA<\n", Some(true)),
        ("a)(b", "ab", None),
        ("(a", "a", None),
        ("[a", "a", None),
        ("a**", "a", None),
        ("a{1001}", "a", None),
        (r"(a)\1", "aa", None),
        ("(?=a)", "a", None),
    ];
    check(cases.into_iter().flat_map(|(pattern, string, want)| {
        let want = want.map_or(INVALID, |matches| one(bools([], [matches])));
        [
            (op("StaticRegexFullMatch").attr("pattern", pattern), vec![text(string)], want.clone()),
            (op("RegexFullMatch"), vec![text(string), text(pattern)], want),
        ]
    }));
}

#[test]
fn replacing() {
    let cases = [
        ("a*", "-", true, "baaé", "-b-é-"),
        ("a", "-", false, "aa", "-a"),
        ("(a)|b", r"[\1\\\0]", true, "ab", r"[a\a][\b]"),
        ("a", r"\1", true, "a", "a"),
        (r##"[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']"##, "", true, "it's [a-b], c!", "its ab c"),
    ];
    check(cases.into_iter().flat_map(|(pattern, rewrite, is_global, string, want)| {
        let op = |name| op(name).attr("replace_global", is_global);
        [
            (
                op("StaticRegexReplace").attr("pattern", pattern).attr("rewrite", rewrite),
                vec![text(string)],
                one(text(want)),
            ),
            (op("RegexReplace"), vec![text(string), text(pattern), text(rewrite)], one(text(want))),
        ]
    }));
}
