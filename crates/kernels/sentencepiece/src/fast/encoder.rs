//! The tokenizer of an `EncoderConfig`. It treats every model as a unigram model, steps over
//! unknown text by bytes, and has its own rules for whitespace.

use ff_kernels_common::Grow;
use ff_kernels_common::double_array::DoubleArray;
use ff_kernels_common::flatbuffer::Table;
use ff_tensor::{Result, invalid};

use super::open;
use crate::batch::{Tokens, reverse_from};
use crate::charsmap::{Charsmap, prefixes};
use crate::text::{SPACE_MARK, check_len};
use crate::unigram::Arrival;

mod field {
    pub const START_CODE: usize = 1;
    pub const END_CODE: usize = 2;
    pub const UNKNOWN_CODE: usize = 3;
    pub const UNKNOWN_PENALTY: usize = 4;
    pub const ENCODING_OFFSET: usize = 5;
    pub const PIECES: usize = 6;
    pub const PIECES_SCORES: usize = 7;
    pub const REMOVE_EXTRA_WHITESPACES: usize = 8;
    pub const ADD_DUMMY_PREFIX: usize = 9;
    pub const ESCAPE_WHITESPACES: usize = 10;
    pub const NORMALIZED_PREFIXES: usize = 11;
    pub const NORMALIZED_REPLACEMENTS: usize = 12;
    /// Of a `Trie`.
    pub const NODES: usize = 0;
}

pub struct Encoder<'a> {
    bos: i32,
    eos: i32,
    /// If it is negative, a string with unknown text gets no tokens.
    unknown: i32,
    unknown_score: f32,
    id_offset: i32,
    pieces: DoubleArray<'a>,
    scores: &'a [[u8; 4]],
    charsmap: Charsmap<'a>,
    remove_extra_whitespace: bool,
    add_dummy_prefix: bool,
    escape_whitespace: bool,
}

#[derive(Default)]
pub struct Buffers {
    text: Vec<u8>,
    replaced: Vec<u8>,
    arrivals: Vec<Arrival>,
}

fn trie(config: Table<'_>, field: usize) -> Result<Option<DoubleArray<'_>>> {
    let Some(trie) = config.optional(field, Table::table)? else { return Ok(None) };
    let units = trie.optional(field::NODES, Table::vector)?;
    Ok(units.map(|units| DoubleArray::new(units).unwrap_or_default()))
}

fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Encoder<'a> {
    pub fn new(model: &'a [u8]) -> Result<Encoder<'a>> {
        let config = open(model)?;
        let lacks = |what| invalid!("the SentencePiece FlatBuffer has no {what} to tokenize with");
        let replacements = config.optional(field::NORMALIZED_REPLACEMENTS, Table::bytes)?;
        let charsmap = trie(config, field::NORMALIZED_PREFIXES)?
            .zip(replacements)
            .map(|(patterns, replacements)| Charsmap { patterns, replacements });
        Ok(Encoder {
            bos: config.int(field::START_CODE)?,
            eos: config.int(field::END_CODE)?,
            unknown: config.optional(field::UNKNOWN_CODE, Table::int)?.unwrap_or(-1),
            unknown_score: f32::from_le_bytes(config.scalar(field::UNKNOWN_PENALTY)?),
            id_offset: config.int(field::ENCODING_OFFSET)?,
            pieces: trie(config, field::PIECES)?.ok_or_else(|| lacks("pieces"))?,
            scores: config
                .optional(field::PIECES_SCORES, Table::vector)?
                .ok_or_else(|| lacks("scores"))?,
            charsmap: charsmap.unwrap_or_default(),
            remove_extra_whitespace: config.flag(field::REMOVE_EXTRA_WHITESPACES)?,
            add_dummy_prefix: config.flag(field::ADD_DUMMY_PREFIX)?,
            escape_whitespace: config.flag(field::ESCAPE_WHITESPACES)?,
        })
    }

    pub fn encode(
        &self,
        input: &[u8],
        [add_bos, add_eos, reverse]: [bool; 3],
        buffers: &mut Buffers,
        tokens: &mut Tokens,
    ) -> Result<()> {
        self.normalize(input, buffers)?;
        let Buffers { text, arrivals, .. } = buffers;
        self.search(text, arrivals)?;

        // The path is read from its end.
        let first = tokens.items.len();
        if add_eos {
            tokens.items.try_push(self.eos)?;
        }
        let mut end = text.len();
        while let Arrival { id, len: len @ 1.., .. } = arrivals[end] {
            let offset = if id as i32 == self.unknown { 0 } else { self.id_offset };
            tokens.items.try_push(offset.wrapping_add(id as i32))?;
            end -= len as usize;
        }
        if add_bos {
            tokens.items.try_push(self.bos)?;
        }
        if !reverse {
            reverse_from(tokens, first);
        }
        tokens.end_row()
    }

    fn normalize(&self, input: &[u8], Buffers { text, replaced, .. }: &mut Buffers) -> Result<()> {
        // The prefix goes in first, because a rule may match it.
        text.clear();
        if self.add_dummy_prefix && !input.is_empty() {
            text.try_push(b' ')?;
        }
        text.try_extend(input)?;

        replaced.clear();
        let mut rest = &text[..];
        while let [byte, after @ ..] = rest {
            if let Some((len, replacement)) = self.charsmap.longest_match(rest)? {
                replaced.try_extend(replacement)?;
                check_len(replaced)?;
                rest = &rest[len..];
            } else {
                replaced.try_push(*byte)?;
                rest = after;
            }
        }

        text.clear();
        let mut rest = &replaced[..];
        while let [byte, after @ ..] = rest {
            rest = after;
            if !is_whitespace(*byte) {
                text.try_push(*byte)?;
                continue;
            }
            let mut space = *byte;
            if self.remove_extra_whitespace {
                while rest.first().is_some_and(|&next| is_whitespace(next)) {
                    (space, rest) = (b' ', &rest[1..]);
                }
                if rest.is_empty() {
                    break;
                }
            }
            match self.escape_whitespace {
                true => text.try_extend(SPACE_MARK)?,
                false => text.try_push(space)?,
            }
        }
        check_len(text)
    }

    fn search(&self, text: &[u8], arrivals: &mut Vec<Arrival>) -> Result<()> {
        arrivals.clear();
        arrivals.try_resize(text.len() + 1, Arrival::NONE)?;
        for start in 0..text.len() {
            let ahead = &mut arrivals[start..];
            let here = ahead[0];
            if start > 0 && here.len == 0 {
                continue;
            }
            if let Ok(unknown) = u32::try_from(self.unknown) {
                // An unknown byte lengthens an unknown token before it.
                let len = 1 + if here.id == unknown { here.len as usize } else { 0 };
                ahead[1].offer((here.score + self.unknown_score).into(), unknown, len);
            }
            for (len, id) in prefixes(self.pieces, &text[start..]) {
                let score = self.scores.get(id).ok_or_else(|| {
                    invalid!("the SentencePiece FlatBuffer has no score for piece {id}")
                })?;
                ahead[len].offer((here.score + f32::from_le_bytes(*score)).into(), id as u32, len);
            }
        }
        Ok(())
    }
}
