//! The characters that TensorFlow Text knows. Its ICU has Unicode 12.1, so a later character has no
//! script, case, decomposition or other property.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex_syntax::hir::ClassUnicode;

use crate::pattern::class::parse;

static ASSIGNED: LazyLock<CharSet> = LazyLock::new(|| CharSet::new(r"\p{Age=12.1}"));

pub fn is_assigned(character: char) -> bool {
    ASSIGNED.contains(character)
}

pub struct CharSet(ClassUnicode);

impl CharSet {
    /// `source` is a class in the syntax of `regex_syntax`.
    pub fn new(source: &'static str) -> CharSet {
        CharSet(parse(source).expect("the class is well formed"))
    }

    pub fn contains(&self, character: char) -> bool {
        let found = self.0.ranges().binary_search_by(|range| {
            if range.end() < character {
                Ordering::Less
            } else {
                range.start().max(character).cmp(&character)
            }
        });
        found.is_ok()
    }
}
