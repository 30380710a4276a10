//! Cuts text into the longest phrases, of one or more words, that a vocabulary has.

use ff_framework::{KernelCtx, KernelDef, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::double_array::DoubleArray;
use ff_kernels_common::flatbuffer::Table;
use ff_kernels_common::philox::random_words;
use ff_kernels_common::ragged::Ragged;
use ff_kernels_common::text::Text;
use ff_tensor::{DType, Result, TString, invalid};

use crate::SAMPLES;
use crate::batch::{batch_size, runs, text_vector};
use crate::characters::{character_at, decode};
use crate::detokenize::{self, Detokenizer, Vocabulary, detokenize, joins_sample};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("PhraseDetokenize", detokenize::shape, |_| {
        kernel(|cx| cx.set_output(0, detokenize::<Joiner>(cx)?))
    }),
    KernelDef::new("PhraseTokenize", shape, |_| kernel(compute)),
];

// The fields of the FlatBuffer table `PhraseTokenizerConfig`, and the one field of its `Trie`.
const PROB: usize = 0;
const UNK_TOKEN: usize = 1;
const UNK_TOKEN_ID: usize = 2;
const SUPPORT_DETOKENIZATION: usize = 3;
const VOCAB_ARRAY: usize = 4;
const VOCAB_TRIE: usize = 5;
const WHITESPACE_CONFIG: usize = 6;
const SPLIT_END_PUNCTUATION: usize = 7;
const NODES: usize = 0;

/// Without a limit, a trie with a cycle would take quadratic time.
const MAX_PHRASE_BYTES: usize = 4096;

/// The length of the punctuation or contraction that `split_end_punctuation` takes off a word.
fn ending_len(word: &[u8]) -> Option<usize> {
    match word {
        [.., b'.' | b',' | b'!' | b'?'] => Some(1),
        [.., b'\'', b'd' | b'm' | b's' | b't'] => Some(2),
        [.., b'\'', b'l', b'l'] | [.., b'\'', b'r' | b'v', b'e'] => Some(3),
        _ => None,
    }
}

fn shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(2, [batch_size(c)?.map(|texts| texts + 1)])?;
    [0, 1].into_iter().try_for_each(|output| c.set_output(output, [None]))
}

fn compute(cx: &mut KernelCtx) -> Result<()> {
    let model = Model::read(cx.input(1).data()?)?;
    let texts = text_vector(cx.input(0))?;
    let mut phrases: Ragged<Phrase> = runs(cx.pool(), texts)?.build(|run, rows| {
        let (mut scratch, mut random) = (Text::default(), random_words([0, 0]));
        for text in &texts[run] {
            model.tokenize(text, &mut scratch, &mut random, &mut rows.items)?;
            rows.end_row()?;
        }
        Ok(())
    })?;
    let outputs = [
        phrases.column(|phrase| TString::new(&phrase.text))?,
        phrases.column(|phrase| Ok(i64::from(phrase.id)))?,
        phrases.row_splits(DType::I64)?,
    ];
    cx.set_outputs(outputs)
}

struct Phrase {
    text: TString,
    id: i32,
}

struct Model<'a> {
    trie: DoubleArray<'a>,
    /// The chance, in percent, of taking a phrase without looking for a longer one.
    stop_percent: u64,
    unknown_token: &'a [u8],
    unknown_id: i32,
    /// A bit for each code point.
    spaces: &'a [u8],
    splits_endings: bool,
}

impl<'a> Model<'a> {
    fn read(bytes: &'a [u8]) -> Result<Model<'a>> {
        let table = Table::root(bytes)?;
        Ok(Model {
            trie: DoubleArray::new(table.table(VOCAB_TRIE)?.vector(NODES)?)?,
            stop_percent: table.int(PROB)?.max(0) as u64,
            unknown_token: table.bytes(UNK_TOKEN)?,
            unknown_id: table.int(UNK_TOKEN_ID)?,
            spaces: table.bytes(WHITESPACE_CONFIG)?,
            splits_endings: table.flag(SPLIT_END_PUNCTUATION)?,
        })
    }

    #[inline]
    fn is_space(&self, character: &[u8]) -> bool {
        decode(character).map(|character| character as usize).is_some_and(|code| {
            self.spaces.get(code / 8).is_some_and(|bits| bits >> (code % 8) & 1 != 0)
        })
    }

    /// Writes the words of `text` with one space between them.
    fn respace(&self, text: &[u8], words: &mut Text) -> Result<()> {
        words.clear();
        let mut push = |word: &[u8]| {
            if !words.as_bytes().is_empty() {
                words.push(" ")?;
            }
            match self.splits_endings.then(|| ending_len(word)).flatten() {
                Some(len) => words.join(<[_; 2]>::from(word.split_at(word.len() - len)), b" "),
                None => words.push(word),
            }
        };
        let (mut start, mut at) = (0, 0);
        while at < text.len() {
            let character = character_at(text, at);
            let next = at + character.len();
            if self.is_space(character) {
                // TensorFlow Text leaves all but the last byte of a space on the word before it.
                if start < at {
                    push(&text[start..next - 1])?;
                }
                start = next;
            }
            at = next;
        }
        if start < at { push(&text[start..]) } else { Ok(()) }
    }

    /// The length and id of a phrase that `words` begin with.
    fn find(&self, words: &[u8], random: &mut impl FnMut() -> u32) -> Result<Option<(usize, i32)>> {
        let (mut node, mut found) = (self.trie.root, None);
        for (len, &byte) in (1..).zip(words) {
            let Some(child) = self.trie.child(node, byte)? else { break };
            if len > MAX_PHRASE_BYTES {
                return Err(invalid!("the model has a phrase of over {MAX_PHRASE_BYTES} bytes"));
            }
            node = child;
            if words.get(len).is_none_or(|&next| next == b' ')
                && let Some(id) = self.trie.value(node)?
            {
                found = Some((len, id as i32));
                if self.stop_percent > 0 && (u64::from(random()) * 100) >> 32 < self.stop_percent {
                    break;
                }
            }
        }
        Ok(found)
    }

    fn tokenize(
        &self,
        text: &[u8],
        scratch: &mut Text,
        random: &mut impl FnMut() -> u32,
        phrases: &mut Vec<Phrase>,
    ) -> Result<()> {
        self.respace(text, scratch)?;
        let mut rest = scratch.as_bytes();
        while !rest.is_empty() {
            let (len, text, id) = match self.find(rest, random)? {
                Some((len, id)) => (len, &rest[..len], id),
                None => {
                    let len = rest.iter().take_while(|&&byte| byte != b' ').count();
                    (len, self.unknown_token, self.unknown_id)
                }
            };
            phrases.try_push(Phrase { text: TString::new(text)?, id })?;
            rest = rest.get(len + 1..).unwrap_or_default();
        }
        Ok(())
    }
}

/// The part of the model that turns ids into text.
struct Joiner<'a> {
    vocabulary: Vocabulary<'a>,
    splits_endings: bool,
}

impl<'a> Detokenizer<'a> for Joiner<'a> {
    fn read(model: &'a [u8]) -> Result<Self> {
        let table = Table::root(model)?;
        Ok(Joiner {
            vocabulary: Vocabulary::read(&table, SUPPORT_DETOKENIZATION, VOCAB_ARRAY)?,
            splits_endings: table.flag(SPLIT_END_PUNCTUATION)?,
        })
    }

    fn join(&self, ids: &[i32], text: &mut Text) -> Result<()> {
        for (position, &id) in ids.iter().enumerate() {
            let phrase = self.vocabulary.token(id)?;
            let needs_space = if self.splits_endings {
                !text.as_bytes().is_empty() && ending_len(phrase) != Some(phrase.len())
            } else {
                position > 0
            };
            if needs_space {
                text.push(" ")?;
            }
            text.push(phrase)?;
        }
        Ok(())
    }
}

/// For fuzzing: whether `bytes` work as the model of the phrase ops.
pub fn accepts_phrase_models(bytes: &[u8]) -> bool {
    let tokenize = |text| {
        let mut random = random_words([1, 1]);
        Model::read(bytes)?.tokenize(text, &mut Text::default(), &mut random, &mut Vec::new())
    };
    SAMPLES.iter().all(|text| tokenize(text).is_ok()) & joins_sample::<Joiner>(bytes)
}
