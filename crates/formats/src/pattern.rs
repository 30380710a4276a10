//! Finds files by a pattern: `*`, `?` and `[a-z]` within one name, and `\` before a character that is meant as it is.

use std::os::unix::ffi::OsStringExt;

use ff_tensor::{Code, Result};

use crate::fs::{self, path_from_bytes};

/// The paths that match, sorted. As in TensorFlow, those of a pattern that starts in the working directory get `./`.
pub fn matching_paths(pattern: &[u8]) -> Result<Vec<Vec<u8>>> {
    let is_special = |byte: &u8| b"*?[\\".contains(byte);
    let literal = &pattern[..pattern.iter().position(is_special).unwrap_or(pattern.len())];
    let (start, rest) = match literal.iter().rposition(|&byte| byte == b'/') {
        Some(slash) => (&pattern[..slash], &pattern[slash + 1..]),
        None if pattern.is_empty() => return Ok(Vec::new()),
        None => (&b"."[..], pattern),
    };
    let mut paths = vec![start.to_vec()];
    for part in rest.split(|&byte| byte == b'/').filter(|part| !part.is_empty()) {
        let mut found = Vec::new();
        for dir in paths.iter().map(|path| [path, &b"/"[..]].concat()) {
            let names = if part.iter().any(is_special) { names_in(&dir)? } else { vec![part.to_vec()] };
            found.extend(names.iter().filter(|name| matches(part, name)).map(|name| [&dir[..], name].concat()));
        }
        paths = found;
    }
    fs::of(path_from_bytes(pattern))?;
    paths.retain(|path| fs::find(path_from_bytes(path)).is_ok_and(|stat| stat.is_some()));
    paths.sort_unstable();
    Ok(paths)
}

/// What is not a directory that may be read holds nothing.
fn names_in(dir: &[u8]) -> Result<Vec<Vec<u8>>> {
    let dir = path_from_bytes(dir);
    match fs::of(dir)?.children(dir) {
        Err(error) if matches!(error.code(), Code::Unimplemented | Code::Unavailable) => Err(error),
        names => Ok(names.into_iter().flatten().map(OsStringExt::into_vec).collect()),
    }
}

/// Only the last `*` is ever retried, so the cost is at most the product of the lengths.
fn matches(mut pattern: &[u8], mut name: &[u8]) -> bool {
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, name)));
            continue;
        }
        let Some((&byte, later)) = name.split_first() else { return pattern.is_empty() };
        match (after_match(pattern, byte), retry) {
            (Some(rest), _) => (pattern, name) = (rest, later),
            (None, Some((after_star, [_, later @ ..]))) => {
                (pattern, name, retry) = (after_star, later, Some((after_star, later)));
            }
            (None, _) => return false,
        }
    }
}

/// The rest of the pattern, if its first item takes `byte`.
fn after_match(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    if let Some((has_byte, rest)) = pattern.strip_prefix(b"[").and_then(|class| read_class(class, byte)) {
        return has_byte.then_some(rest);
    }
    read_literal(pattern).filter(|&(own, _)| own == byte || pattern[0] == b'?').map(|(_, rest)| rest)
}

fn read_literal(pattern: &[u8]) -> Option<(u8, &[u8])> {
    match pattern {
        [b'\\', own, rest @ ..] | [own, rest @ ..] => Some((*own, rest)),
        [] => None,
    }
}

/// Whether a class has `byte`, and what follows it. None if it is never closed.
fn read_class(class: &[u8], byte: u8) -> Option<(bool, &[u8])> {
    let is_negated = matches!(class.first(), Some(b'!' | b'^'));
    let (mut rest, mut has_byte) = (&class[usize::from(is_negated)..], false);
    loop {
        let (low, after) = read_literal(rest)?;
        let (high, after) = match after {
            [b'-', end @ ..] if !end.starts_with(b"]") => read_literal(end)?,
            _ => (low, after),
        };
        has_byte |= (low..=high).contains(&byte);
        match after {
            [b']', after @ ..] => return Some((has_byte != is_negated, after)),
            _ => rest = after,
        }
    }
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
    ];
    for (pattern, name, want) in cases {
        assert_eq!(matches(pattern.as_bytes(), name.as_bytes()), want, "{pattern} {name}");
    }
}
