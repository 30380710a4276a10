//! Sets of code points, with RE2's names for them and the bytes that it takes for their members.

use std::sync::LazyLock;

use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind,
};
use unicode_script::Script;

const SURROGATES: (u32, u32) = (0xd800, 0xdfff);
const CONTINUATION: (u8, u8) = (0x80, 0xbf);

const CATEGORIES: &str = "Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps \
                          S Sc Sk Sm So Z Zl Zp Zs";

/// The characters of Unicode 15.0, the version of TensorFlow's RE2. Later ones have no category,
/// script or case.
static ASSIGNED: LazyLock<ClassUnicode> =
    LazyLock::new(|| parse(r"\p{Age=15.0}").expect("the tables have ages"));

/// Without those that were first folded together in a later version.
static FOLDABLE: LazyLock<ClassUnicode> = LazyLock::new(|| {
    parse(r"[\p{Age=15.0}--\x{1fd3}\x{1fe3}\x{fb05}]").expect("the tables have ages")
});

/// The one character whose category has changed since, from `Mn` to `Mc`.
const AHOM_MEDIAL_RA: u32 = 0x1171e;

/// A class in the syntax of `regex_syntax`.
pub fn parse(source: &str) -> Option<ClassUnicode> {
    let single = |character| ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    match regex_syntax::parse(source).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => str::from_utf8(&literal.0).ok()?.chars().next().map(single),
        _ => None,
    }
}

/// Unlike a `char`, a member may be a surrogate.
#[derive(Clone)]
pub struct CodePoints {
    characters: ClassUnicode,
    /// Each surrogate, as its offset from the first.
    surrogates: ClassUnicode,
}

impl From<ClassUnicode> for CodePoints {
    fn from(characters: ClassUnicode) -> CodePoints {
        CodePoints { characters, surrogates: ClassUnicode::empty() }
    }
}

impl CodePoints {
    pub fn empty() -> CodePoints {
        ClassUnicode::empty().into()
    }

    pub fn range(first: u32, last: u32) -> CodePoints {
        let part = |(low, high): (u32, u32), origin: u32| {
            let [start, end] = [first.max(low), last.min(high)];
            let character = |code| char::from_u32(code - origin);
            (start <= end)
                .then(|| Some(ClassUnicodeRange::new(character(start)?, character(end)?)))
                .flatten()
        };
        let sides = [(0, SURROGATES.0 - 1), (SURROGATES.1 + 1, char::MAX.into())];
        CodePoints {
            characters: ClassUnicode::new(sides.into_iter().filter_map(|side| part(side, 0))),
            surrogates: ClassUnicode::new(part(SURROGATES, SURROGATES.0)),
        }
    }

    /// The class of `\d`, `\s` or `\w`.
    pub fn perl(letter: char) -> Option<CodePoints> {
        match letter {
            'd' => CodePoints::posix("digit"),
            's' => parse(r"[\t\n\f\r ]").map(CodePoints::from),
            'w' => CodePoints::posix("word"),
            _ => None,
        }
    }

    pub fn posix(name: &str) -> Option<CodePoints> {
        let names =
            "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
        names.split(' ').find(|&known| known == name)?;
        parse(&format!("[[:{name}:]]")).map(CodePoints::from)
    }

    /// A general category or a script.
    pub fn property(name: &str) -> Option<CodePoints> {
        let assigned = |source: &str| {
            let mut class = parse(source)?;
            class.intersect(&ASSIGNED);
            (!class.ranges().is_empty()).then(|| CodePoints::from(class))
        };
        match name {
            "Any" => Some(CodePoints::empty().negated()),
            "Cs" => Some(CodePoints::range(SURROGATES.0, SURROGATES.1)),
            "C" => Some(CodePoints {
                characters: assigned(r"[\p{Cc}\p{Cf}\p{Co}]")?.characters,
                ..CodePoints::property("Cs")?
            }),
            "Mn" => assigned(&format!(r"[\p{{Mn}}\x{{{AHOM_MEDIAL_RA:x}}}]")),
            "Mc" => assigned(&format!(r"[\p{{Mc}}--\x{{{AHOM_MEDIAL_RA:x}}}]")),
            _ if CATEGORIES.split(' ').any(|known| known == name) => {
                assigned(&format!(r"\p{{gc={name}}}"))
            }
            _ => Script::from_full_name(name).and_then(|_| assigned(&format!(r"\p{{sc={name}}}"))),
        }
    }

    pub fn add(&mut self, other: &CodePoints) {
        self.characters.union(&other.characters);
        self.surrogates.union(&other.surrogates);
    }

    fn without(mut self, other: &CodePoints) -> CodePoints {
        self.characters.difference(&other.characters);
        self.surrogates.difference(&other.surrogates);
        self
    }

    pub fn negated(self) -> CodePoints {
        CodePoints::range(0, char::MAX.into()).without(&self)
    }

    /// With every case of each member.
    pub fn folded(mut self) -> CodePoints {
        let mut cased = self.characters.clone();
        cased.intersect(&FOLDABLE);
        cased.case_fold_simple();
        cased.intersect(&FOLDABLE);
        self.characters.union(&cased);
        self
    }

    /// Matches the UTF-8 of one member.
    pub fn into_hir(mut self) -> Hir {
        let beyond_ascii = CodePoints::range(0x80, char::MAX.into());
        let lacking = beyond_ascii.clone().without(&self);
        let sequences =
            if lacking.characters.ranges().is_empty() && lacking.surrogates.ranges().is_empty() {
                // Here RE2 looks only at a sequence's length, and so also takes overlong forms and
                // codes past the last.
                self.characters.difference(&beyond_ascii.characters);
                vec![
                    sequence(&[(0xc2, 0xdf), CONTINUATION]),
                    sequence(&[(0xe0, 0xef), CONTINUATION, CONTINUATION]),
                    sequence(&[(0xf0, 0xf4), CONTINUATION, CONTINUATION, CONTINUATION]),
                ]
            } else {
                self.surrogates.iter().flat_map(surrogate_sequences).collect()
            };
        let characters = Hir::class(Class::Unicode(self.characters));
        Hir::alternation([characters].into_iter().chain(sequences).collect())
    }
}

fn sequence(bytes: &[(u8, u8)]) -> Hir {
    let class = |&(first, last)| {
        Hir::class(Class::Bytes(ClassBytes::new([ClassBytesRange::new(first, last)])))
    };
    Hir::concat(bytes.iter().map(class).collect())
}

/// The three-byte forms of a range of surrogates, given as offsets.
fn surrogate_sequences(offsets: &ClassUnicodeRange) -> Vec<Hir> {
    let bytes = |offset: char| (0xa0 | (offset as u32 >> 6) as u8, 0x80 | (offset as u8 & 0x3f));
    let first = bytes(offsets.start());
    let last = bytes(offsets.end());
    if (first.1, last.1) == CONTINUATION {
        return vec![sequence(&[(0xed, 0xed), (first.0, last.0), CONTINUATION])];
    }
    let with_middle = |middle| {
        let low = if middle == first.0 { first.1 } else { CONTINUATION.0 };
        let high = if middle == last.0 { last.1 } else { CONTINUATION.1 };
        sequence(&[(0xed, 0xed), (middle, middle), (low, high)])
    };
    (first.0..=last.0).map(with_middle).collect()
}
