//! What each normalization form does to a single character.

use std::iter::once;
use std::ops::RangeInclusive;
use std::sync::{LazyLock, OnceLock};

use caseless::Caseless;
use unicode_normalization::char::{canonical_combining_class, compose as compose_pair};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::tokenizers::code_table::CodeTable;
use crate::tokenizers::repertoire::{CharSet, is_assigned};

/// `Default_Ignorable_Code_Point`, which case folding drops.
static IGNORABLE: LazyLock<CharSet> = LazyLock::new(|| {
    CharSet::new(concat!(
        r"[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180e\u200b-\u200f\u202a-\u202e",
        r"\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\x{1bca0}-\x{1bca3}",
        r"\x{1d173}-\x{1d17a}\x{e0000}-\x{e0fff}]"
    ))
});

/// Holds every character that can be the second of a composite.
const SECONDS_RANGE: RangeInclusive<char> = '\u{300}'..='\u{11fff}';
static SECONDS: LazyLock<Vec<Part>> =
    LazyLock::new(|| SECONDS_RANGE.map(Part::new).filter(|part| part.is_second).collect());

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
    NfkcCasefold,
}

/// A character of a decomposition.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub character: char,
    /// The canonical combining class.
    pub class: u8,
    /// Whether it can compose with a character before it.
    is_second: bool,
}

impl Part {
    fn new(character: char) -> Part {
        let (class, quick) = (canonical_combining_class(character), is_nfc_quick(once(character)));
        let is_second = quick == IsNormalized::Maybe;
        let is_known = (class > 0 || is_second) && is_assigned(character);
        Part {
            character,
            class: if is_known { class } else { 0 },
            is_second: is_known && is_second,
        }
    }
}

pub struct Entry {
    pub own: Part,
    /// Whether the form leaves it as it is, provided that marks are in order.
    pub is_stable: bool,
    /// Whether nothing before it affects it or what follows.
    pub starts_segment: bool,
    /// The cached result of `Entry::ends_segment`.
    ends_segment: OnceLock<bool>,
    pub mapping: Option<Box<Mapping>>,
}

pub struct Mapping {
    pub parts: Vec<Part>,
    /// The normalized text of the character alone.
    pub text: String,
}

impl Form {
    pub fn composes(self) -> bool {
        !matches!(self, Form::Nfd | Form::Nfkd)
    }

    pub fn table(self) -> &'static CodeTable<Entry> {
        static TABLES: [OnceLock<CodeTable<Entry>>; 5] = [const { OnceLock::new() }; 5];
        TABLES[self as usize].get_or_init(|| CodeTable::new(move |character| self.entry(character)))
    }

    fn decompose(self, character: char) -> Vec<Part> {
        match self {
            Form::NfkcCasefold if IGNORABLE.contains(character) => Vec::new(),
            _ if !is_assigned(character) => vec![Part::new(character)],
            Form::Nfc | Form::Nfd => once(character).nfd().map(Part::new).collect(),
            Form::Nfkc | Form::Nfkd => once(character).nfkd().map(Part::new).collect(),
            Form::NfkcCasefold => {
                once(character).nfkd().default_case_fold().nfkd().map(Part::new).collect()
            }
        }
    }

    fn entry(self, character: char) -> Entry {
        let (own, parts) = (Part::new(character), self.decompose(character));
        let mut alone = parts.clone();
        if self.composes() {
            compose(&mut alone);
        }
        let joins = |part: &Part| part.is_second && self.composes();
        let text: String = alone.iter().map(|part| part.character).collect();
        Entry {
            own,
            is_stable: text.chars().eq([character]) && !joins(&own),
            starts_segment: parts.first().is_some_and(|first| first.class == 0 && !joins(first)),
            ends_segment: OnceLock::new(),
            mapping: (parts != [own]).then(|| Box::new(Mapping { parts, text })),
        }
    }
}

impl Entry {
    pub fn parts(&self) -> &[Part] {
        self.mapping.as_ref().map_or(std::slice::from_ref(&self.own), |mapping| &mapping.parts)
    }

    /// Whether its decomposition has nothing to compose.
    pub fn maps_to_composed_text(&self) -> bool {
        self.mapping
            .as_ref()
            .is_some_and(|mapping| mapping.text.chars().count() == mapping.parts.len())
    }

    /// Whether, in a form that composes, no character after it can change it.
    pub fn ends_segment(&self) -> bool {
        *self.ends_segment.get_or_init(|| {
            let parts = self.parts();
            let Some(starter) = parts.iter().rposition(|part| part.class == 0) else {
                return false;
            };
            let may_reorder = !self.is_stable && parts[parts.len() - 1].class > 1;
            if may_reorder || (starter == 0 && parts[0].is_second) {
                return false;
            }
            let composed = |extra: &[Part]| {
                let mut parts = [parts, extra].concat();
                reorder(&mut parts);
                compose(&mut parts);
                parts
            };
            let alone = composed(&[]);
            let len = alone.iter().rposition(|part| part.class == 0).map_or(0, |last| last + 1);
            SECONDS.iter().all(|&second| composed(&[second]).starts_with(&alone[..len]))
        })
    }
}

/// Sorts each run of marks by combining class.
pub fn reorder(parts: &mut [Part]) {
    for marks in parts.split_mut(|part| part.class == 0) {
        marks.sort_by_key(|part| part.class);
    }
}

/// Canonical composition, of parts that are in order.
pub fn compose(parts: &mut Vec<Part>) {
    let (mut starter, mut len) = (None::<usize>, 0);
    for index in 0..parts.len() {
        let part = parts[index];
        if let Some(starter) = starter
            && part.is_second
            && (starter + 1 == len || parts[len - 1].class < part.class)
            && let Some(composite) = compose_pair(parts[starter].character, part.character)
            // No composite has been added to the first plane since.
            && (composite <= '\u{ffff}' || is_assigned(composite))
        {
            parts[starter].character = composite;
            continue;
        }
        if part.class == 0 {
            starter = Some(len);
        }
        parts[len] = part;
        len += 1;
    }
    parts.truncate(len);
}
