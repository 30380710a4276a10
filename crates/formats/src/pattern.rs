//! Finds files by a pattern: `*`, `?`, `[a-z]` and `[[:digit:]]` within one name, and `\` before a
//! character that is meant as it is. On Windows `\` is a separator instead.

use std::ffi::OsString;

use ff_tensor::{Code, ColdSort, Result};

use self::Letter::{Byte, Wide};
use crate::fs::{self, path_from_bytes};

/// The paths that match, sorted. As in TensorFlow, a pattern without wildcards is given as it is
/// spelt, and the paths of any other that starts in the working directory get `./`.
pub fn matching_paths(pattern: &[u8]) -> Result<Vec<Vec<u8>>> {
    let pattern = &*ff_os::path::with_slashes(pattern);
    let is_special = |byte: &u8| b"*?[\\".contains(byte);
    let literal = &pattern[..pattern.iter().position(is_special).unwrap_or(pattern.len())];
    if literal.len() == pattern.len() && !pattern.is_empty() {
        let path = path_from_bytes(pattern);
        let trimmed = pattern
            .strip_suffix(b"/")
            .filter(|rest| !rest.is_empty())
            .map_or(path, path_from_bytes);
        fs::of(path)?;
        let exists =
            [path, trimmed].iter().any(|path| fs::find(path).is_ok_and(|stat| stat.is_some()));
        return Ok(exists.then(|| pattern.to_vec()).into_iter().collect());
    }
    let (start, rest) = match literal.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&pattern[..slash], &pattern[slash + 1..]),
        None if pattern.is_empty() => return Ok(Vec::new()),
        None => (&b"."[..], pattern),
    };
    let mut paths = vec![start.to_vec()];
    for part in rest.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
        let mut found = Vec::new();
        for dir in paths.iter().map(|path| [path, &b"/"[..]].concat()) {
            let names =
                if part.iter().any(is_special) { names_in(&dir)? } else { vec![part.to_vec()] };
            found.extend(
                names
                    .iter()
                    .filter(|name| matches(part, name))
                    .map(|name| [&dir[..], name].concat()),
            );
        }
        paths = found;
    }
    fs::of(path_from_bytes(pattern))?;
    paths.retain(|path| fs::find(path_from_bytes(path)).is_ok_and(|stat| stat.is_some()));
    paths.cold_sort();
    Ok(paths)
}

/// What is not a directory that may be read holds nothing.
fn names_in(dir: &[u8]) -> Result<Vec<Vec<u8>>> {
    let dir = path_from_bytes(dir);
    match fs::of(dir)?.children(dir) {
        Err(error) if matches!(error.code(), Code::Unimplemented | Code::Unavailable) => Err(error),
        names => Ok(names.into_iter().flatten().map(OsString::into_encoded_bytes).collect()),
    }
}

/// As `fnmatch` does in a UTF-8 locale, it tries the name as characters, and as bytes.
fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let bytes = |text: &[u8]| text.iter().copied().map(Letter::Byte).collect::<Vec<_>>();
    let characters =
        |text| Some(str::from_utf8(text).ok()?.chars().map(Letter::from).collect::<Vec<_>>());
    matches_letters(&bytes(pattern), &bytes(name))
        || !name.is_ascii()
            && characters(pattern)
                .zip(characters(name))
                .is_some_and(|(pattern, name)| matches_letters(&pattern, &name))
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Letter {
    Byte(u8),
    /// Beyond ASCII.
    Wide(char),
}

impl From<char> for Letter {
    fn from(letter: char) -> Letter {
        if letter.is_ascii() { Byte(letter as u8) } else { Wide(letter) }
    }
}

/// Only the last `*` is ever retried, so the cost is at most the product of the lengths.
fn matches_letters(mut pattern: &[Letter], mut name: &[Letter]) -> bool {
    let mut retry = None;
    loop {
        if let [Byte(b'*'), rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, name)));
            continue;
        }
        let Some((&letter, later)) = name.split_first() else { return pattern.is_empty() };
        match (after_match(pattern, letter), retry) {
            (Some(rest), _) => (pattern, name) = (rest, later),
            (None, Some((after_star, [_, later @ ..]))) => {
                (pattern, name, retry) = (after_star, later, Some((after_star, later)));
            }
            (None, _) => return false,
        }
    }
}

/// The rest of the pattern, if its first item takes `letter`.
fn after_match(pattern: &[Letter], letter: Letter) -> Option<&[Letter]> {
    if let Some((has_letter, rest)) =
        pattern.strip_prefix(&[Byte(b'[')]).and_then(|set| read_set(set, letter))
    {
        return has_letter.then_some(rest);
    }
    read_literal(pattern)
        .filter(|&(own, _)| own == letter || pattern[0] == Byte(b'?'))
        .map(|(_, rest)| rest)
}

fn read_literal(pattern: &[Letter]) -> Option<(Letter, &[Letter])> {
    match pattern {
        [] | [Byte(b'\\')] => None,
        [Byte(b'\\'), own, rest @ ..] | [own, rest @ ..] => Some((*own, rest)),
    }
}

/// Within a set, `[.x.]` and `[=x=]` also stand for `x`.
fn read_member(set: &[Letter]) -> Option<(Letter, &[Letter])> {
    match set {
        [Byte(b'['), Byte(open @ (b'.' | b'=')), own, Byte(close), Byte(b']'), rest @ ..]
            if open == close =>
        {
            Some((*own, rest))
        }
        _ => read_literal(set),
    }
}

/// Whether a set has `letter`, and what follows it. None if it is never closed.
fn read_set(set: &[Letter], letter: Letter) -> Option<(bool, &[Letter])> {
    let is_negated = matches!(set.first(), Some(Byte(b'!' | b'^')));
    let mut rest = &set[usize::from(is_negated)..];
    let mut has_letter = false;
    loop {
        if let Some((class, after)) = read_class(rest) {
            // Nothing matches a set with an unknown class.
            let Some(is_member) = is_in_class(&class, letter) else { return Some((false, after)) };
            has_letter |= is_member;
            rest = after;
        } else {
            let (low, after) = read_member(rest)?;
            let (high, after) = match after {
                [Byte(b'-'), end @ ..] if !end.starts_with(&[Byte(b']')]) => read_member(end)?,
                _ => (low, after),
            };
            has_letter |= (low..=high).contains(&letter);
            rest = after;
        }
        if let [Byte(b']'), after @ ..] = rest {
            return Some((has_letter != is_negated, after));
        }
    }
}

/// The name in a leading `[:name:]`, and what follows.
fn read_class(set: &[Letter]) -> Option<(String, &[Letter])> {
    let rest = set.strip_prefix(&[Byte(b'['), Byte(b':')])?;
    let lowercase = |letter: &Letter| {
        if let Byte(byte @ b'a'..=b'z') = *letter { Some(char::from(byte)) } else { None }
    };
    let name: String = rest.iter().map_while(lowercase).collect();
    rest[name.len()..].strip_prefix(&[Byte(b':'), Byte(b']')]).map(|after| (name, after))
}

fn is_in_class(class: &str, letter: Letter) -> Option<bool> {
    let is_graphic = |letter: char| !letter.is_control() && !letter.is_whitespace();
    let test: &dyn Fn(char) -> bool = match class {
        "alnum" => &char::is_alphanumeric,
        "alpha" => &char::is_alphabetic,
        "blank" => &|letter| letter == '\t' || letter.is_whitespace() && !letter.is_control(),
        "cntrl" => &char::is_control,
        "digit" => &|letter| letter.is_ascii_digit(),
        "graph" => &is_graphic,
        "lower" => &char::is_lowercase,
        "print" => &|letter| !letter.is_control(),
        "punct" => &|letter| is_graphic(letter) && !letter.is_alphanumeric(),
        "space" => &char::is_whitespace,
        "upper" => &char::is_uppercase,
        "xdigit" => &|letter| letter.is_ascii_hexdigit(),
        _ => return None,
    };
    Some(match letter {
        Byte(byte) => byte.is_ascii() && test(byte.into()),
        Wide(letter) => test(letter),
    })
}

#[test]
fn names_match_as_in_a_shell() {
    let cases = [
        ("*.txt", "a.b.txt", true),
        ("*.txt", "a.txt.gz", false),
        ("a*b*c", "abxbc", true),
        ("?", "", false),
        ("part-[0-4]?", "part-39", true),
        ("[!0-4]", "3", false),
        ("[^0-4]", "5", true),
        ("[]-]", "-", true),
        ("a[", "a[", true),
        ("\\*\\?", "*?", true),
        ("\\?", "x", false),
        ("a\\", "a\\", false),
        ("a[[:digit:]]", "a1", true),
        ("a[[:digit:]]", "ad]", false),
        ("[![:digit:]x]", "y", true),
        ("[[:upper:][:space:]]", " ", true),
        ("[![:bogus:]]", "1", false),
        ("[[=1=]][[.a.]-c]", "1b", true),
        ("[[:alpha:]]", "é", true),
        ("a?", "aé", true),
        ("a??", "aé", true),
        ("[à-ï]", "é", true),
    ];
    for (pattern, name, want) in cases {
        assert_eq!(matches(pattern.as_bytes(), name.as_bytes()), want, "{pattern} {name}");
    }
}
