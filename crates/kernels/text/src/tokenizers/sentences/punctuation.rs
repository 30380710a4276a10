//! The characters and emoticons that bear on where a sentence ends.

use std::sync::LazyLock;

use unicode_linebreak::{BreakClass, break_property};

use crate::tokenizers::code_table::CodeTable;
use crate::tokenizers::repertoire::{CharSet, is_assigned};

const ELLIPSIS: char = '\u{2026}';
pub const THREE_DOTS: &[u8] = b"...";

/// Unicode's sentence terminators, less those that it named after 12.1, and a few more.
const TERMINALS: &str = concat!(
    r"[\p{sb=ATerm}\p{sb=STerm}\u037e\u055c\u055e\u17d4\u2026",
    r"--\u17d5\u2cf9-\u2cfb\ufe12\ufe15\ufe16]"
);

/// Those that TensorFlow Text recognizes, in byte order.
const EMOTICONS: &str = r"
    #-) (=^..^=) (=^.^=) (]:{ *) *-) -<@% -_- 0:) 0:-) 0;^) 3:-) 8'( 8-) :# :$ :& :'( :') :'-( :'-)
    :( :(:) :) :* :-# :-& :-( :-) :-)) :-))) :-)))) :-))))) :-* :-, :-. :-/ :-< :-D :-J :-O :-P :-S
    :-[ :-\ :-c :-o :-p :-s :-| :-|| :/ :3 :< :> :@ :D :O :P :S :X) :[ :\ :] :^) :^* :c :o :o) :p :s
    :{ :| :} ;( ;) ;* ;-) ;-*=( ;-P ;-] ;-p ;P ;] ;^) ;_; ;p <3 <\3 ='( =) =/ =D =O =P =\ =] =^_^=
    =o =p =| >.< >:( >:) >:-( >:-) >:/ >:O >:P >:[ >:\ >;) >=( >_< >_>^ B) B-) D: D:< DX O.O O:-)
    O=) T_T X( X-( X-O X-o XD ^<_< ^_^ o.o o_o; u_u x_x |-O |;-) }:) }:-) }=) ~@~";

#[derive(Clone, Copy, Default)]
pub struct Punctuation {
    pub is_terminal: bool,
    pub is_ellipsis: bool,
    pub opens: bool,
    pub closes: bool,
    pub is_any: bool,
}

impl Punctuation {
    pub const DOTS: Punctuation = Punctuation {
        is_terminal: true,
        is_ellipsis: true,
        opens: false,
        closes: false,
        is_any: true,
    };

    #[inline]
    pub fn of(character: Option<char>) -> Punctuation {
        static TABLE: LazyLock<CodeTable<Punctuation>> = LazyLock::new(|| {
            let terminals = CharSet::new(TERMINALS);
            let all = CharSet::new(r"[\pP`<>~]");
            CodeTable::new(move |character| {
                if !is_assigned(character) {
                    return Punctuation::default();
                }
                let class = break_property(character.into());
                Punctuation {
                    is_terminal: terminals.contains(character),
                    is_ellipsis: character == ELLIPSIS,
                    opens: class == BreakClass::OpenPunctuation
                        || character == '<'
                        || character == '\u{fd3e}',
                    closes: matches!(
                        class,
                        BreakClass::ClosePunctuation | BreakClass::CloseParenthesis
                    ) || character == '>'
                        || character == '\u{fd3f}',
                    is_any: all.contains(character),
                }
            })
        });
        character.map_or(Punctuation::default(), |character| *TABLE.get(character))
    }
}

/// The length of the longest emoticon with which `text` begins.
#[inline]
pub fn emoticon_len(text: &[u8]) -> Option<usize> {
    static BY_FIRST_BYTE: LazyLock<[Vec<&[u8]>; 128]> = LazyLock::new(|| {
        let all = || EMOTICONS.split_whitespace().map(str::as_bytes);
        std::array::from_fn(|byte| all().filter(|face| usize::from(face[0]) == byte).collect())
    });
    let faces = BY_FIRST_BYTE.get(usize::from(*text.first()?))?;
    let second = text.get(1)?;
    faces.iter().rfind(|face| face[1] == *second && text.starts_with(face)).map(|face| face.len())
}
