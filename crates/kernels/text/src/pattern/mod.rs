//! Matching and replacing with regular expressions.

mod syntax;

use std::sync::Arc;

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_tensor::{Bool, Result, invalid};
use parking_lot::Mutex;
use regex::bytes::Regex;

use crate::elements::{Text, is_continuation, measure, rewrite, scalar_string};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RegexFullMatch", shape, build_match),
    KernelDef::new("RegexReplace", shape, build_replace),
    KernelDef::new("StaticRegexFullMatch", shape, build_match),
    KernelDef::new("StaticRegexReplace", shape, build_replace),
];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    (1..c.input_count()).try_for_each(|input| c.input(input).with_rank(0).map(drop))?;
    shapes::unchanged(c)
}

/// The expression of a kernel: compiled from its attribute, or else from the input that it last saw.
struct Pattern {
    is_anchored: bool,
    latest: Mutex<Option<(Vec<u8>, Arc<Regex>)>>,
}

impl Pattern {
    fn new(node: &NodeInfo, is_anchored: bool) -> Result<Pattern> {
        let pattern = Pattern { is_anchored, latest: Mutex::default() };
        node.attrs.optional("pattern")?.map(|source| pattern.get(Some(source))).transpose()?;
        Ok(pattern)
    }

    fn get(&self, source: Option<&[u8]>) -> Result<Arc<Regex>> {
        let mut latest = self.latest.lock();
        if let Some((_, regex)) = latest.as_ref().filter(|(known, _)| source.is_none_or(|source| source == known)) {
            return Ok(regex.clone());
        }
        let source = source.unwrap_or_default();
        let regex = self
            .compile(source)
            .map_err(|error| invalid!("Invalid pattern: {}, error: {error}", String::from_utf8_lossy(source)))?;
        Ok(latest.insert((source.to_vec(), Arc::new(regex))).1.clone())
    }

    fn compile(&self, source: &[u8]) -> Result<Regex> {
        let source = syntax::translate(str::from_utf8(source).map_err(|_| invalid!("invalid UTF-8"))?)?;
        let source = if self.is_anchored { format!(r"\A(?:{source})\z") } else { source };
        // The lines before the last quote the translation, which the user has never seen.
        Regex::new(&source)
            .map_err(|error| invalid!("{}", error.to_string().rsplit("error: ").next().unwrap_or_default()))
    }
}

fn build_match(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let pattern = Pattern::new(node, true)?;
    kernel(move |cx| {
        let regex = pattern.get(cx.inputs().get(1).map(|source| scalar_string(source, "pattern")).transpose()?)?;
        measure(cx, |string| Bool::from(regex.is_match(string)))
    })
}

fn build_replace(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let pattern = Pattern::new(node, false)?;
    let fixed_template = node.attrs.optional::<&[u8]>("rewrite")?.unwrap_or_default().to_vec();
    let limit = if node.attrs.get("replace_global")? { usize::MAX } else { 1 };
    kernel(move |cx| {
        let (regex, template) = match cx.inputs() {
            [_, source, template] => {
                (pattern.get(Some(scalar_string(source, "pattern")?))?, scalar_string(template, "rewrite")?)
            }
            _ => (pattern.get(None)?, &fixed_template[..]),
        };
        match parse_template(template, regex.captures_len()) {
            Some(pieces) => rewrite(cx, |string, text| replace(&regex, &pieces, limit, string, text)),
            // RE2 replaces nothing with a faulty template, and TensorFlow does not report it.
            None => cx.set_output(0, cx.input(0).clone()),
        }
    })
}

enum Piece {
    Byte(u8),
    Group(usize),
}

/// `\0` to `\9` stand for groups, and `\\` for a backslash.
fn parse_template(template: &[u8], groups: usize) -> Option<Vec<Piece>> {
    let (mut bytes, mut pieces) = (template.iter().copied(), Vec::new());
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { Some(bytes.next()?) } else { None };
        pieces.push(match escaped {
            None | Some(b'\\') => Piece::Byte(byte),
            Some(digit) => {
                Piece::Group(char::from(digit).to_digit(10).filter(|&group| (group as usize) < groups)? as usize)
            }
        });
    }
    Some(pieces)
}

fn replace(regex: &Regex, pieces: &[Piece], limit: usize, string: &[u8], text: &mut Text) -> Result<()> {
    let needs_groups = pieces.iter().any(|piece| matches!(piece, Piece::Group(_)));
    let mut groups = needs_groups.then(|| regex.capture_locations());
    let splits_character = |at: usize| string.get(at).is_some_and(|&byte| is_continuation(byte));
    let mut copied = 0;
    for found in
        regex.find_iter(string).filter(|found| !found.is_empty() || !splits_character(found.start())).take(limit)
    {
        text.push(&string[copied..found.start()])?;
        copied = found.end();
        if let Some(groups) = &mut groups {
            regex.captures_read_at(groups, string, found.start());
        }
        for piece in pieces {
            match *piece {
                Piece::Byte(byte) => text.push([byte])?,
                Piece::Group(group) => {
                    let (start, end) = groups.as_ref().and_then(|groups| groups.get(group)).unwrap_or_default();
                    text.push(&string[start..end])?;
                }
            }
        }
    }
    text.push(&string[copied..])
}
