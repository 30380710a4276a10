//! WordPiece over a lookup table: the longest match first, from left to right.
//!
//! The table may change between calls, so nothing of it is kept. The words of a block advance
//! together instead, and each round looks up one candidate of every unfinished word.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, RunEnv, ShapeCtx, kernel};
use ff_kernels_common::ragged::Rows;
use ff_kernels_common::{Compose, Delegate, Grow};
use ff_tensor::{Code, DType, Result, TString, Tensor, invalid};

use crate::batch::runs;
use crate::characters::{character_at, without_last};
use crate::pieces::{Piece, Spelling};

pub const KERNELS: &[KernelDef] = &[KernelDef::new("WordpieceTokenizeWithOffsets", shape, build)];

/// Enough to hide the cost of a call to the table, and few enough to stay in cache.
const BLOCK_WORDS: usize = 1024;
/// Trying every prefix takes cubic time, so for a longer word it pays to find the longest key.
const LONG_WORD_BYTES: usize = 512;
/// A key with this value counts as absent, whatever default the model uses in its own lookups.
const ABSENT: i64 = -1;

fn gives_splits(attrs: &Attrs) -> Result<bool> {
    Ok(attrs.get::<&str>("output_row_partition_type")? == "row_splits")
}

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let [words] = c.input(0).expect_rank()?;
    c.input(1).with_rank(0)?;
    let extra = usize::from(gives_splits(c.attrs)?);
    c.set_output(1, [words.map(|words| words + extra)])?;
    [0, 2, 3].into_iter().try_for_each(|output| c.set_output(output, [None]))
}

struct Tokenizer {
    find: Delegate,
    suffix_indicator: Vec<u8>,
    unknown_token: Vec<u8>,
    max_word_bytes: i64,
    max_piece_chars: usize,
    uses_unknown_token: bool,
    splits_unknown_characters: bool,
    gives_splits: bool,
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs;
    let int32 = |name| {
        let value: i64 = attrs.get(name)?;
        i32::try_from(value).map_err(|_| invalid!("{name} is {value}, which is not an int32"))
    };
    let types = Attrs::new().with("Tin", DType::String).with("Tout", DType::I64);
    let tokenizer = Tokenizer {
        find: Delegate::new(node.registry()?, "LookupTableFindV2", &types)?,
        suffix_indicator: attrs.get::<&[u8]>("suffix_indicator")?.into(),
        unknown_token: attrs.get::<&[u8]>("unknown_token")?.into(),
        max_word_bytes: int32("max_bytes_per_word")?.into(),
        max_piece_chars: match int32("max_chars_per_token")? {
            ..=0 => usize::MAX,
            chars => chars as usize,
        },
        uses_unknown_token: attrs.get("use_unknown_token")?,
        splits_unknown_characters: attrs.get("split_unknown_characters")?,
        gives_splits: gives_splits(attrs)?,
    };
    kernel(move |cx| tokenizer.compute(cx))
}

impl Tokenizer {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let (words, table) = (cx.input(0).data::<TString>()?, cx.input(1));
        let is_long = |word: &TString| word.len() > LONG_WORD_BYTES && !self.is_too_long(word);
        let longest = words.iter().any(is_long).then(|| longest_key(cx, table)).flatten();
        let search = Search {
            tokenizer: self,
            env: cx.env,
            table,
            absent: Tensor::scalar(ABSENT)?,
            max_piece_bytes: longest.unwrap_or(usize::MAX),
        };
        let mut pieces = runs(cx.pool(), words)?.build(|run, rows| {
            words[run].chunks(BLOCK_WORDS).try_for_each(|block| search.tokenize(block, rows))
        })?;
        let spelling = self.spelling();
        let outputs = [
            pieces.strings(|row, piece, scratch| spelling.spell(piece, &words[row], scratch))?,
            if self.gives_splits {
                pieces.row_splits(DType::I64)?
            } else {
                pieces.row_lengths()?
            },
            pieces.column(|piece| Ok(i64::from(piece.start)))?,
            pieces.column(|piece| Ok(i64::from(piece.end)))?,
        ];
        cx.set_outputs(outputs)
    }

    fn spelling(&self) -> Spelling<'_> {
        Spelling { suffix_indicator: &self.suffix_indicator, unknown_token: &self.unknown_token }
    }

    fn is_too_long(&self, word: &[u8]) -> bool {
        word.len() as i64 > self.max_word_bytes
    }

    /// The one piece of a word that cannot be split.
    fn unsplit(&self, word: &[u8]) -> Piece {
        let is_unknown = self.uses_unknown_token;
        // TensorFlow Text ends a word that is too long at the length of the unknown token.
        let measured =
            if is_unknown && self.is_too_long(word) { &self.unknown_token } else { word };
        Piece { end: measured.len() as u32, is_unknown, ..Piece::default() }
    }
}

/// In bytes. `None` for a table that cannot be exported, whose first lookup will say what is wrong.
fn longest_key(cx: &KernelCtx, table: &Tensor) -> Option<usize> {
    let types = Attrs::new().with("Tkeys", DType::String).with("Tvalues", DType::I64);
    let keys = cx.call("LookupTableExportV2", types, &mut [table.clone()]).ok()?;
    Some(keys.data::<TString>().ok()?.iter().map(|key| key.len()).max().unwrap_or(0))
}

/// A piece that may be in the vocabulary, and the index of its word in the block.
type Candidate = (usize, Piece);

/// One call's use of the table.
struct Search<'a> {
    tokenizer: &'a Tokenizer,
    env: &'a RunEnv<'a>,
    table: &'a Tensor,
    absent: Tensor,
    max_piece_bytes: usize,
}

impl Search<'_> {
    /// The longest piece that starts at `start`. It has at least one character.
    #[inline]
    fn first_candidate(&self, word: &[u8], start: usize) -> Piece {
        let max_chars = self.tokenizer.max_piece_chars;
        let mut end = word.len();
        if end - start > max_chars.min(self.max_piece_bytes) {
            end = start;
            for _ in 0..max_chars {
                end += character_at(word, end).len();
                if end == word.len() || end - start >= self.max_piece_bytes {
                    break;
                }
            }
        }
        Piece { start: start as u32, end: end as u32, is_suffix: start > 0, ..Piece::default() }
    }

    fn look_up(&self, words: &[TString], candidates: &[Candidate]) -> Result<Tensor> {
        let spelling = self.tokenizer.spelling();
        let mut keys = Tensor::alloc(DType::String, &[candidates.len()])?;
        let mut scratch = Vec::new();
        for (key, (index, piece)) in keys.data_mut::<TString>()?.iter_mut().zip(candidates) {
            *key = spelling.spell(piece, &words[*index], &mut scratch)?;
        }
        let inputs = &mut [self.table.clone(), keys, self.absent.clone()];
        self.tokenizer.find.run(self.env, inputs).map_err(|error| match error.code() {
            Code::FailedPrecondition => invalid!("{}", error.message()),
            _ => error,
        })
    }

    fn tokenize(&self, words: &[TString], rows: &mut Rows<Piece>) -> Result<()> {
        let tokenizer = self.tokenizer;
        // How many pieces each word has so far, or `None` if it cannot be split.
        let mut counts = Vec::with_capacity(words.len());
        let mut candidates = Vec::with_capacity(words.len());
        for (index, word) in words.iter().enumerate() {
            let fits = !tokenizer.is_too_long(word);
            counts.push(fits.then_some(0));
            if fits && !word.is_empty() {
                candidates.push((index, self.first_candidate(word, 0)));
            }
        }
        let mut found = Vec::with_capacity(words.len());
        while !candidates.is_empty() {
            let values = self.look_up(words, &candidates)?;
            let mut kept = 0;
            for (position, &value) in values.data::<i64>()?.iter().enumerate() {
                let (index, mut piece) = candidates[position];
                let (word, end) = (&words[index][..], piece.end as usize);
                if value == ABSENT {
                    let shorter = without_last(&word[piece.start as usize..end]).len() as u32;
                    if shorter > 0 {
                        candidates[kept] = (index, Piece { end: piece.start + shorter, ..piece });
                        kept += 1;
                        continue;
                    }
                    if !tokenizer.splits_unknown_characters {
                        counts[index] = None;
                        continue;
                    }
                    piece.is_unknown = tokenizer.uses_unknown_token;
                }
                found.try_push((index, piece))?;
                counts[index] = counts[index].map(|count| count + 1);
                if end < word.len() {
                    candidates[kept] = (index, self.first_candidate(word, end));
                    kept += 1;
                }
            }
            candidates.truncate(kept);
        }
        self.put_in_order(words, counts, &found, rows)
    }

    /// Makes a row for each word out of pieces in the order that they were found in.
    fn put_in_order(
        &self,
        words: &[TString],
        mut places: Vec<Option<usize>>,
        found: &[Candidate],
        rows: &mut Rows<Piece>,
    ) -> Result<()> {
        rows.items.try_reserve(found.len() + words.len())?;
        // Each count becomes the place of the word's next piece.
        for (word, place) in words.iter().zip(&mut places) {
            match place {
                Some(count) => {
                    let start = rows.items.len();
                    rows.items.resize(start + std::mem::replace(count, start), Piece::default());
                }
                None => rows.items.push(self.tokenizer.unsplit(word)),
            }
            rows.end_row()?;
        }
        for &(index, piece) in found {
            if let Some(place) = &mut places[index] {
                rows.items[*place] = piece;
                *place += 1;
            }
        }
        Ok(())
    }
}
