//! Byte-pair encoding: neighbours merge while they form a piece, the best-scoring pair first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ff_kernels_common::Grow;
use ff_kernels_common::text::utf8::is_continuation;
use ff_tensor::Result;
use foldhash::HashMap;

use crate::lattice::Random;
use crate::schema::{Kind, Piece};
use crate::text::char_len;
use crate::trie::{Node, ROOT, Trie};
use crate::vocabulary::{Span, Vocabulary};

const JOINT_HASH_BITS: u32 = 19;

pub struct Bpe {
    /// A Bloom filter of the joints inside pieces. No merge crosses any other joint, so the text
    /// falls into short runs, usually words, that are merged one at a time.
    joints: Vec<u64>,
}

/// The word and bit for the character at `position` and the byte before it.
#[inline]
fn joint(text: &[u8], position: usize) -> (usize, u64) {
    let bytes = &text[position - 1..position + char_len(&text[position..])];
    let key = bytes.iter().fold(0, |key, &byte| key << 8 | u64::from(byte));
    let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - JOINT_HASH_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

#[derive(Clone, Copy)]
struct Symbol {
    start: u32,
    /// Equal to `start` once the symbol has merged into the one before it.
    end: u32,
    /// Indices of the neighbours, which are out of range if there are none.
    previous: u32,
    next: u32,
    /// Where its text leads in the trie of matchable pieces.
    node: Option<Node>,
    is_user_defined: bool,
}

/// The greatest merges first: the one with the best score, and of those the leftmost.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    score: i32,
    left: Reverse<u32>,
    end: u32,
    node: Node,
}

/// An integer that sorts as the float does, with both zeros equal.
fn rank(score: f32) -> i32 {
    let magnitude = score.abs().to_bits() as i32;
    if score < 0.0 { -magnitude } else { magnitude }
}

#[derive(Default)]
pub struct Merger {
    symbols: Vec<Symbol>,
    pairs: BinaryHeap<Pair>,
    /// For each unused piece that was formed, the length of its left part.
    unused_splits: HashMap<u32, u32>,
    pending_ends: Vec<u32>,
}

impl Bpe {
    pub fn new(pieces: &[Piece]) -> Bpe {
        let mut joints = vec![0; (1 << JOINT_HASH_BITS) / 64];
        for Piece { text, .. } in pieces {
            for position in (1..text.len()).filter(|&position| !is_continuation(text[position])) {
                let (word, bit) = joint(text, position);
                joints[word] |= bit;
            }
        }
        Bpe { joints }
    }

    #[inline]
    fn may_merge_across(&self, text: &[u8], position: usize) -> bool {
        let (word, bit) = joint(text, position);
        self.joints[word] & bit != 0 || is_continuation(text[position])
    }

    /// `dropout` is the chance that a merge is skipped, with a source of random numbers.
    pub fn segment(
        &self,
        (vocabulary, user_defined): (&Vocabulary, &Trie),
        text: &[u8],
        mut dropout: Option<(f32, Random)>,
        merger: &mut Merger,
        spans: &mut Vec<Span>,
    ) -> Result<()> {
        merger.unused_splits.clear();
        let mut start = 0;
        while start < text.len() {
            let rest = &text[start..];
            let whole = user_defined.longest_prefix(rest);
            let len = whole.unwrap_or_else(|| char_len(rest));
            let index = merger.symbols.len() as u32;
            merger.symbols.try_push(Symbol {
                start: start as u32,
                end: (start + len) as u32,
                previous: index.wrapping_sub(1),
                next: index + 1,
                node: vocabulary.matchable.descend(ROOT, &rest[..len]),
                is_user_defined: whole.is_some(),
            })?;
            start += len;
            if start == text.len() || !self.may_merge_across(text, start) {
                merger.merge(vocabulary, text, &mut dropout)?;
                merger.drain(vocabulary, text, spans)?;
            }
        }
        Ok(())
    }
}

impl Merger {
    /// Queues the pair that starts with symbol `index`, if it is a piece.
    #[inline]
    fn propose(&mut self, vocabulary: &Vocabulary, text: &[u8], index: u32) -> Option<()> {
        let left = self.symbols.get(index as usize).filter(|left| !left.is_user_defined)?;
        let right = self.symbols.get(left.next as usize).filter(|right| !right.is_user_defined)?;
        let trie = &vocabulary.matchable;
        let node = trie.descend(left.node?, &text[right.start as usize..right.end as usize])?;
        let id = trie.id(node)?;
        let entry = vocabulary.entry(id);
        if entry.kind == Kind::Unused {
            self.unused_splits.insert(id, left.end - left.start);
        }
        let score = rank(entry.score);
        self.pairs.push(Pair { score, left: Reverse(index), end: right.end, node });
        Some(())
    }

    fn merge(
        &mut self,
        vocabulary: &Vocabulary,
        text: &[u8],
        dropout: &mut Option<(f32, Random)>,
    ) -> Result<()> {
        // A merge takes one pair and adds at most two.
        self.pairs.try_reserve(2 * self.symbols.len())?;
        for index in 0..self.symbols.len() as u32 - 1 {
            self.propose(vocabulary, text, index);
        }
        while let Some(Pair { left: Reverse(index), end, node, .. }) = self.pairs.pop() {
            let left = self.symbols[index as usize];
            let is_current = |right: &&mut Symbol| left.start < left.end && right.end == end;
            let Some(right) = self.symbols.get_mut(left.next as usize).filter(is_current) else {
                continue;
            };
            if dropout.as_mut().is_some_and(|(chance, random)| random() < f64::from(*chance)) {
                continue;
            }
            right.end = right.start;
            let next = right.next;
            self.symbols[index as usize] = Symbol { end, next, node: Some(node), ..left };
            if let Some(after) = self.symbols.get_mut(next as usize) {
                after.previous = index;
            }
            self.propose(vocabulary, text, left.previous);
            self.propose(vocabulary, text, index);
        }
        Ok(())
    }

    /// Moves the symbols to `spans`, with each unused piece taken apart again.
    fn drain(&mut self, vocabulary: &Vocabulary, text: &[u8], spans: &mut Vec<Span>) -> Result<()> {
        let piece = |start: u32, end: u32| &text[start as usize..end as usize];
        for Symbol { mut start, mut end, node, .. } in self.symbols.drain(..) {
            if start == end {
                continue;
            }
            let mut id = (vocabulary.reserved.get(piece(start, end)))
                .or_else(|| vocabulary.matchable.id(node?))
                .unwrap_or(vocabulary.unknown);
            loop {
                if let Some(left_len) = self.unused_splits.get(&id) {
                    self.pending_ends.push(end);
                    end = start + left_len;
                } else {
                    spans.try_push(Span { id, end })?;
                    let Some(next_end) = self.pending_ends.pop() else { break };
                    (start, end) = (end, next_end);
                }
                id = vocabulary.id_of(piece(start, end));
            }
        }
        Ok(())
    }
}
