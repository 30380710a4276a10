//! Walks the trie along one string.

use ff_kernels_common::Grow;
use ff_kernels_common::double_array::{Node, ROOT};
use ff_kernels_common::flatbuffer::damaged;
use ff_tensor::Result;

use super::model::{Model, Token};
use crate::characters::{character_at, is_space, stands_alone};
use crate::pieces::Piece;

/// How far pieces may run ahead of the bytes that were read. Every failure link emits at least a
/// byte, so this bounds a cycle of them. It is not zero because the builder cuts an edge by giving
/// it the label 0, and in a sound model a zero byte can then stand in for the suffix indicator.
const MAX_OVERRUN: usize = 256;

/// Appends the pieces of `text`.
pub fn tokenize(model: &Model, text: &[u8], pieces: &mut Vec<Piece>) -> Result<()> {
    let (node, settled) = (model.trie.root, pieces.len());
    let mut matcher = Matcher { model, pieces, settled, node, word: 0, emitted: 0, read: 0 };
    if model.is_end_to_end { matcher.match_text(text) } else { matcher.match_word(text) }
}

struct Matcher<'a> {
    model: &'a Model<'a>,
    pieces: &'a mut Vec<Piece>,
    /// How many pieces stay if the word turns out to be unknown.
    settled: usize,
    node: Node,
    /// Byte offsets: of the word, of the end of its last piece, and of the next character.
    word: usize,
    emitted: usize,
    read: usize,
}

impl Matcher<'_> {
    fn match_word(&mut self, word: &[u8]) -> Result<()> {
        // A negative limit is none, here but not end to end.
        if usize::try_from(self.model.max_word_bytes).is_ok_and(|limit| word.len() > limit) {
            return self.give_up(word.len());
        }
        for &byte in word {
            if !self.advance(&[byte])? {
                return self.give_up(word.len());
            }
        }
        self.finish_word()
    }

    /// The trie has no edge across the end of a word, so characters are classified only where
    /// matching stops.
    fn match_text(&mut self, text: &[u8]) -> Result<()> {
        let max_word_bytes = usize::try_from(self.model.max_word_bytes).unwrap_or(0);
        // The last two characters that were tried, which may be the same one twice.
        let (mut previous, mut character): (&[u8], &[u8]);
        character = &[];
        while self.read < text.len() {
            (self.node, self.word, self.emitted) = (self.model.trie.root, self.read, self.read);
            loop {
                (previous, character) = (character, character_at(text, self.read));
                let fits = self.read + character.len() - self.word <= max_word_bytes;
                if !(fits && self.advance(character)?) {
                    break;
                }
                if self.read == text.len() {
                    return self.finish_word();
                }
            }
            if is_space(character) {
                self.finish_word()?;
                self.read += character.len();
            } else if !(stands_alone(character) || stands_alone(previous)) {
                self.read += character.len();
                self.skip_word(text)?;
            } else if self.read > self.word {
                self.finish_word()?;
            } else {
                self.read += character.len();
                self.give_up(self.read)?;
            }
        }
        Ok(())
    }

    /// Passes over the rest of an unknown word, and one space after it.
    fn skip_word(&mut self, text: &[u8]) -> Result<()> {
        let mut end = self.read;
        while self.read == end && end < text.len() {
            let character = character_at(text, end);
            if stands_alone(character) {
                break;
            }
            self.read += character.len();
            if !is_space(character) {
                end = self.read;
            }
        }
        self.give_up(end)
    }

    /// Reads `bytes`, after as many failure links as it takes. False if they run out.
    #[inline(always)]
    fn advance(&mut self, bytes: &[u8]) -> Result<bool> {
        loop {
            if let Some(node) = self.model.trie.descend(self.node, bytes)? {
                self.node = node;
                self.read += bytes.len();
                return Ok(true);
            }
            if !self.follow_failure_link()? {
                return Ok(false);
            }
        }
    }

    #[inline(always)]
    fn follow_failure_link(&mut self) -> Result<bool> {
        let model = self.model;
        let failure = model.failure(self.node)?;
        match model.trie.value(self.node)? {
            Some(token) => self.emit(Token(token))?,
            None if failure.has_link() => {
                model.pops(failure)?.iter().try_for_each(|token| self.emit(Token::read(token)))?
            }
            None => return Ok(false),
        }
        self.node = model.target(failure)?;
        Ok(true)
    }

    #[inline(always)]
    fn emit(&mut self, token: Token) -> Result<()> {
        let (start, is_suffix) = (self.emitted, self.emitted > self.word);
        self.emitted += token.len();
        // The word itself begins with the suffix indicator.
        if token.is_suffix() && !is_suffix {
            self.emitted += self.model.spelling.suffix_indicator.len();
        }
        if self.emitted > self.read + MAX_OVERRUN {
            return Err(damaged("its failure links emit more than the text holds"));
        }
        let (id, is_unknown) = (token.id(), token.id() == self.model.unknown_id);
        let (start, end) = (start as u32, self.emitted as u32);
        self.pieces.try_push(Piece { start, end, id, is_suffix, is_unknown })
    }

    /// Emits what lies on the path to the current node.
    #[inline(always)]
    fn finish_word(&mut self) -> Result<()> {
        let model = self.model;
        // With an empty suffix indicator a word can end here, and TensorFlow Text then leaves its
        // pieces unsettled.
        if self.node.index == ROOT {
            return Ok(());
        }
        if self.node.index == model.suffix_root && self.pieces.len() == self.settled {
            match model.indicator_tokens {
                [only] if Token::read(only).id() == model.unknown_id => {
                    return self.give_up(self.read);
                }
                tokens => tokens.iter().try_for_each(|token| self.emit(Token::read(token)))?,
            }
        }
        while ![model.suffix_root, model.punctuation_sink].contains(&self.node.index) {
            if !self.follow_failure_link()? {
                return self.give_up(self.read);
            }
        }
        self.settled = self.pieces.len();
        Ok(())
    }

    /// Replaces the pieces of the word, which ends at `end`, with the unknown token.
    fn give_up(&mut self, end: usize) -> Result<()> {
        self.pieces.truncate(self.settled);
        self.settled += 1;
        let (start, end, id) = (self.word as u32, end as u32, self.model.unknown_id);
        self.pieces.try_push(Piece { start, end, id, is_suffix: false, is_unknown: true })
    }
}
