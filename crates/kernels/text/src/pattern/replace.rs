//! Replaces matches by a template, as RE2 does.

use ff_kernels_common::text::Text;
use ff_kernels_common::text::utf8::is_continuation;
use ff_tensor::Result;
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;

enum Piece {
    Byte(u8),
    Group(usize),
}

pub struct Template {
    pieces: Vec<Piece>,
    /// The highest group that it names.
    last_group: usize,
    is_global: bool,
}

impl Template {
    /// `\0` to `\9` stand for groups, and `\\` for a backslash. Gives `None` for a template with
    /// which RE2 replaces nothing, a failure that TensorFlow does not report.
    pub fn parse(source: &[u8], groups: usize, is_global: bool) -> Option<Template> {
        let mut template = Template { pieces: Vec::new(), last_group: 0, is_global };
        let mut first_fault = None;
        let mut bytes = source.iter().copied();
        while let Some(byte) = bytes.next() {
            match (byte == b'\\').then(|| bytes.next()) {
                None | Some(Some(b'\\')) => template.pieces.push(Piece::Byte(byte)),
                Some(Some(digit @ b'0'..=b'9')) => {
                    let group = usize::from(digit - b'0');
                    template.last_group = template.last_group.max(group);
                    template.pieces.push(Piece::Group(group));
                }
                Some(_) => first_fault = first_fault.or(Some(template.pieces.len())),
            }
        }
        // A global replacement uses what comes before an unknown escape.
        template.pieces.truncate(first_fault.unwrap_or(usize::MAX));
        (template.last_group <= groups && (is_global || first_fault.is_none())).then_some(template)
    }

    pub fn replace(&self, regex: &Regex, string: &[u8], text: &mut Text) -> Result<()> {
        let mut slots = [None::<NonMaxUsize>; 20];
        let slots = &mut slots[..2 * (self.last_group + 1)];
        let mut copied = 0;
        let mut start = 0;
        let mut last_end = None;
        while start <= string.len()
            && regex.search_slots(&Input::new(string).range(start..), slots).is_some()
        {
            let span = |group: usize| {
                slots[2 * group].zip(slots[2 * group + 1]).map(|(from, to)| from.get()..to.get())
            };
            let found = span(0).unwrap_or_default();
            // An empty match cannot touch the one before it.
            if last_end == Some(found.end) {
                start += character_len(&string[start..]);
                continue;
            }
            text.push(&string[copied..found.start])?;
            for piece in &self.pieces {
                match *piece {
                    Piece::Byte(byte) => text.push([byte])?,
                    Piece::Group(group) => text.push(&string[span(group).unwrap_or_default()])?,
                }
            }
            (copied, start, last_end) = (found.end, found.end, Some(found.end));
            if !self.is_global {
                break;
            }
        }
        text.push(&string[copied..])
    }
}

/// The length of the first character, which may be a surrogate, or 1 if there is none.
fn character_len(bytes: &[u8]) -> usize {
    match *bytes {
        [0xed, second, third, ..] if is_continuation(second) && is_continuation(third) => 3,
        _ => {
            let first = bytes[..bytes.len().min(4)]
                .utf8_chunks()
                .next()
                .and_then(|chunk| chunk.valid().chars().next());
            first.map_or(1, char::len_utf8)
        }
    }
}
