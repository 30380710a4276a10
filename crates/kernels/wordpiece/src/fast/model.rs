//! The FlatBuffer table `FastWordpieceTokenizerConfig`.

use ff_kernels_common::double_array::{DoubleArray, Node};
use ff_kernels_common::flatbuffer::{Table, Word, damaged};
use ff_kernels_common::text::Text;
use ff_tensor::Result;

use crate::detokenize::{Detokenizer, Vocabulary};
use crate::pieces::Spelling;

const TRIE_ARRAY: usize = 0;
const FAILURE_STRUCT_ARRAY: usize = 1;
const FAILURE_POPS_POOL: usize = 2;
const TRIE_SUFFIX_ROOT: usize = 3;
const MAX_BYTES_PER_TOKEN: usize = 4;
const SUFFIX_INDICATOR: usize = 5;
const UNK_TOKEN: usize = 6;
const UNK_TOKEN_ID: usize = 7;
const PRECOMPUTED_RESULT_FOR_SUFFIX_INDICATOR: usize = 8;
const TRIE_PUNCT_FAILURE_LINK_NODE: usize = 9;
const END_TO_END: usize = 10;
const SUPPORT_DETOKENIZATION: usize = 11;
const VOCAB_ARRAY: usize = 12;
const VOCAB_IS_SUFFIX_ARRAY: usize = 13;

const NO_LINK: u32 = u32::MAX;

/// From the lowest bit: the length less one (8 bits), the id (22), and whether it is a suffix.
#[derive(Clone, Copy)]
pub struct Token(pub u32);

impl Token {
    pub fn read(word: &Word) -> Token {
        Token(u32::from_le_bytes(*word))
    }

    /// In bytes, without the suffix indicator. Never zero.
    pub fn len(self) -> usize {
        (self.0 & 0xff) as usize + 1
    }

    pub fn id(self) -> i32 {
        (self.0 >> 8 & 0x3f_ffff) as i32
    }

    pub fn is_suffix(self) -> bool {
        self.0 >> 30 != 0
    }
}

/// What to do at a node when the next character does not match.
#[derive(Clone, Copy)]
pub struct Failure {
    link: u32,
    /// The number of tokens to emit less one (8 bits), then where they start in the pool.
    pops: u32,
}

impl Failure {
    pub fn has_link(self) -> bool {
        self.link != NO_LINK
    }
}

pub struct Model<'a> {
    pub trie: DoubleArray<'a>,
    failures: &'a [[u8; 8]],
    pops: &'a [Word],
    /// Where a match goes on after the first piece of a word.
    pub suffix_root: u32,
    /// Where a match ends after a character that is a word alone.
    pub punctuation_sink: u32,
    pub max_word_bytes: i32,
    pub spelling: Spelling<'a>,
    pub unknown_id: i32,
    /// The tokens of a word that is just the suffix indicator.
    pub indicator_tokens: &'a [Word],
    /// Strings are texts to be cut into words, and not single words.
    pub is_end_to_end: bool,
}

impl<'a> Model<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Model<'a>> {
        let table = Table::root(bytes)?;
        Ok(Model {
            trie: DoubleArray::new(table.vector(TRIE_ARRAY)?)?,
            failures: table.vector(FAILURE_STRUCT_ARRAY)?,
            pops: table.vector(FAILURE_POPS_POOL)?,
            suffix_root: table.uint(TRIE_SUFFIX_ROOT)?,
            punctuation_sink: table.uint(TRIE_PUNCT_FAILURE_LINK_NODE)?,
            max_word_bytes: table.int(MAX_BYTES_PER_TOKEN)?,
            spelling: Spelling {
                suffix_indicator: table.bytes(SUFFIX_INDICATOR)?,
                unknown_token: table.bytes(UNK_TOKEN)?,
            },
            unknown_id: table.int(UNK_TOKEN_ID)?,
            indicator_tokens: table.vector(PRECOMPUTED_RESULT_FOR_SUFFIX_INDICATOR)?,
            is_end_to_end: table.flag(END_TO_END)?,
        })
    }

    #[inline]
    pub fn failure(&self, node: Node) -> Result<Failure> {
        let bytes = self.failures.get(node.index as usize);
        let both = u64::from_le_bytes(*bytes.ok_or_else(|| damaged("failure links are missing"))?);
        Ok(Failure { link: both as u32, pops: (both >> 32) as u32 })
    }

    #[inline]
    pub fn target(&self, failure: Failure) -> Result<Node> {
        Ok(self.trie.node(failure.link)?)
    }

    /// At least one token.
    #[inline]
    pub fn pops(&self, failure: Failure) -> Result<&'a [Word]> {
        let start = (failure.pops >> 8) as usize;
        let tokens = self.pops.get(start..=start + (failure.pops & 0xff) as usize);
        tokens.ok_or_else(|| damaged("failure pops lie outside their pool"))
    }
}

/// The part of the model that turns ids into text.
pub struct Joiner<'a> {
    vocabulary: Vocabulary<'a>,
    is_suffix: &'a [u8],
    suffix_indicator: &'a [u8],
}

impl<'a> Detokenizer<'a> for Joiner<'a> {
    fn read(model: &'a [u8]) -> Result<Self> {
        let table = Table::root(model)?;
        Ok(Joiner {
            vocabulary: Vocabulary::read(&table, SUPPORT_DETOKENIZATION, VOCAB_ARRAY)?,
            is_suffix: table.bytes(VOCAB_IS_SUFFIX_ARRAY)?,
            suffix_indicator: table.bytes(SUFFIX_INDICATOR)?,
        })
    }

    fn join(&self, ids: &[i32], text: &mut Text) -> Result<()> {
        for (position, &id) in ids.iter().enumerate() {
            let token = self.vocabulary.token(id)?;
            let flag = self.is_suffix.get(id as usize);
            match (position, *flag.ok_or_else(|| damaged("suffix flags are missing"))?) {
                (0, 1..) => text.push(self.suffix_indicator)?,
                (1.., 0) => text.push(" ")?,
                _ => {}
            }
            text.push(token)?;
        }
        Ok(())
    }
}
