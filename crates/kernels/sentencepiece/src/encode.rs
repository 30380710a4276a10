//! From a string to its rows of tokens.

use ff_kernels_common::Grow;
use ff_kernels_common::philox::random_words;
use ff_tensor::{Result, TString, status};

use crate::batch::{Tokens, reverse_from};
use crate::bpe::Merger;
use crate::lattice::{Lattice, choose};
use crate::model::{Framing, Model, Segmenter};
use crate::normalizer::Normalized;
use crate::schema::Kind;
use crate::text::{SPACE_MARK, char_len};
use crate::unigram::Arrival;
use crate::vocabulary::Span;

/// The most segmentations that a sample can be drawn from, short of all.
const MAX_SAMPLED_NBEST: i32 = 512;

#[derive(Clone, Copy)]
pub enum Search {
    Best,
    /// A row for each of the best segmentations.
    NBest(usize),
    /// With `nbest_size` and `alpha`. A unigram model draws from that many segmentations, or from
    /// all if it is negative, with scores scaled by alpha. For BPE, alpha is the dropout.
    Sample(i32, f32),
}

/// What is wanted besides ids.
#[derive(Clone, Copy, Default)]
pub struct Outputs {
    pub pieces: bool,
    pub offsets: bool,
}

/// Keeps its buffers from one string to the next.
pub struct Encoder<'a> {
    model: &'a Model,
    framing: Framing,
    outputs: Outputs,
    normalized: Normalized,
    spans: Vec<Span>,
    arrivals: Vec<Arrival>,
    merger: Merger,
}

/// These ops take no seed.
fn fresh_random() -> impl FnMut() -> f64 {
    let mut word = random_words([0, 0]);
    move || f64::from(word()) / (1u64 << 32) as f64
}

impl<'a> Encoder<'a> {
    pub fn new(model: &'a Model, framing: Framing, outputs: Outputs) -> Encoder<'a> {
        let (normalized, spans, arrivals, merger) = Default::default();
        Encoder { model, framing, outputs, normalized, spans, arrivals, merger }
    }

    pub fn encode(&mut self, input: &[u8], search: Search, tokens: &mut Tokens) -> Result<()> {
        let Model { vocabulary, normalizer, segmenter, .. } = self.model;
        normalizer.normalize(input, self.outputs.offsets, &mut self.normalized)?;
        let (text, spans) = (&self.normalized.text[..], &mut self.spans);
        let pieces = (vocabulary, &normalizer.user_defined);
        spans.clear();
        match (segmenter, search) {
            (_, Search::Sample(count, _)) if count > MAX_SAMPLED_NBEST => {
                let most = MAX_SAMPLED_NBEST;
                return Err(status!(Internal, "nbest_size must be at most {most}, but is {count}"));
            }
            (Segmenter::Unigram(unigram), Search::Best) => {
                unigram.segment(vocabulary, text, &mut self.arrivals, spans)?;
            }
            (Segmenter::Unigram(unigram), Search::NBest(count)) => {
                let paths = Lattice::new(unigram, vocabulary, text)?.best_paths(count)?;
                return paths.iter().try_for_each(|(spans, _)| self.add_row(spans, tokens));
            }
            (Segmenter::Unigram(unigram), Search::Sample(..0, alpha)) => {
                let lattice = Lattice::new(unigram, vocabulary, text)?;
                *spans = lattice.sample(alpha, &mut fresh_random())?;
            }
            (Segmenter::Unigram(unigram), Search::Sample(count, alpha)) => {
                let lattice = Lattice::new(unigram, vocabulary, text)?;
                let mut paths = lattice.best_paths(count as usize)?;
                // As in SentencePiece, a long string's weights underflow, and the best is taken.
                let weights = paths.iter().map(|(_, score)| f64::from((alpha * score).exp()));
                *spans = paths.swap_remove(choose(weights, &mut fresh_random())).0;
            }
            (_, Search::NBest(_)) => {
                return Err(status!(Internal, "only a unigram model has n best segmentations"));
            }
            (Segmenter::Bpe(bpe), Search::Best) => {
                bpe.segment(pieces, text, None, &mut self.merger, spans)?;
            }
            (Segmenter::Bpe(bpe), Search::Sample(_, alpha)) => {
                let mut random = fresh_random();
                bpe.segment(pieces, text, Some((alpha, &mut random)), &mut self.merger, spans)?;
            }
            (_, Search::Sample(..)) => {
                return Err(status!(Internal, "a word or character model cannot be sampled"));
            }
            (Segmenter::Word, Search::Best) => self.split(word_len)?,
            (Segmenter::Char, Search::Best) => self.split(|rest| {
                normalizer.user_defined.longest_prefix(rest).unwrap_or_else(|| char_len(rest))
            })?,
        }
        self.add_row(&self.spans, tokens)
    }

    fn split(&mut self, first_len: impl Fn(&[u8]) -> usize) -> Result<()> {
        let (text, mut start) = (&self.normalized.text, 0);
        while start < text.len() {
            let end = start + first_len(&text[start..]);
            let id = self.model.vocabulary.id_of(&text[start..end]);
            self.spans.try_push(Span { id, end: end as u32 })?;
            start = end;
        }
        Ok(())
    }

    fn add_row(&self, spans: &[Span], tokens: &mut Tokens) -> Result<()> {
        let vocabulary = &self.model.vocabulary;
        let Normalized { text, origins } = &self.normalized;
        let first = tokens.items.len();
        // The markers have no range, and offsets of zero.
        let mut add = |id: u32, range: Option<[usize; 2]>| {
            if self.outputs.pieces {
                let piece = match range {
                    Some([start, end]) if id == vocabulary.unknown => &text[start..end],
                    _ => vocabulary.piece(id),
                };
                tokens.extras.pieces.try_push(TString::new(piece)?)?;
            }
            if self.outputs.offsets {
                tokens
                    .extras
                    .offsets
                    .try_push(range.map_or([0; 2], |ends| ends.map(|at| origins[at])))?;
            }
            tokens.items.try_push(id as i32)
        };

        self.framing.bos.map_or(Ok(()), |id| add(id, None))?;
        let mut start = 0;
        for (index, span) in spans.iter().enumerate() {
            let (id, end) = (span.id, span.end as usize);
            match (vocabulary.entry(id).kind, &vocabulary.byte_ids) {
                (Kind::Control, _) => {
                    let piece = String::from_utf8_lossy(vocabulary.piece(id));
                    return Err(status!(Internal, "the text has the control piece {piece:?}"));
                }
                // The last byte stands for the whole of the source.
                (Kind::Unknown, Some(byte_ids)) => {
                    for position in start..end {
                        let limit = if position + 1 == end { end } else { start };
                        add(byte_ids[usize::from(text[position])], Some([start, limit]))?;
                    }
                }
                // A run of unknown pieces is one token.
                (Kind::Unknown, None) if spans.get(index + 1).is_some_and(|next| next.id == id) => {
                    continue;
                }
                _ => add(id, Some([start, end]))?,
            }
            start = end;
        }
        self.framing.eos.map_or(Ok(()), |id| add(id, None))?;
        if self.framing.reverse {
            reverse_from(tokens, first);
        }
        tokens.end_row()
    }
}

/// A word runs up to the next space mark.
fn word_len(text: &[u8]) -> usize {
    let mut len = char_len(text);
    while len < text.len() && !text[len..].starts_with(SPACE_MARK) {
        len += char_len(&text[len..]);
    }
    len
}
