//! The most probable segmentation under a unigram model, by the Viterbi algorithm.

use ff_kernels_common::Grow;
use ff_tensor::{Result, status};

use crate::schema::{Kind, Piece};
use crate::text::char_len;
use crate::vocabulary::{Span, Vocabulary};

/// How far below the rarest piece an unknown character scores.
const UNKNOWN_PENALTY: f32 = 10.0;
/// What a user-defined piece costs. That is less than any other, so it wins wherever it matches.
const USER_DEFINED_PENALTY: f64 = 0.1;

pub struct Unigram {
    pub unknown_score: f32,
    /// Never below the least positive float, and so just that in a trained model.
    max_score: f32,
}

/// The last piece of the best path to a position.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub score: f32,
    pub id: u32,
    /// Zero until a path arrives.
    pub len: u32,
}

impl Arrival {
    pub const NONE: Arrival = Arrival { score: 0.0, id: 0, len: 0 };

    /// A new score is compared before it is rounded, and an earlier one after. Ties depend on it.
    #[inline]
    pub fn offer(&mut self, score: f64, id: u32, len: usize) {
        if self.len == 0 || score > f64::from(self.score) {
            *self = Arrival { score: score as f32, id, len: len as u32 };
        }
    }
}

impl Unigram {
    pub fn new(pieces: &[Piece]) -> Result<Unigram> {
        use Kind::{Normal, Unused, UserDefined};
        if !pieces.iter().any(|piece| matches!(piece.kind, Normal | Unused | UserDefined)) {
            return Err(status!(Internal, "the SentencePiece model has only reserved pieces"));
        }
        let scores = pieces.iter().filter(|piece| piece.kind == Normal).map(|piece| piece.score);
        Ok(Unigram {
            unknown_score: scores.clone().fold(f32::MAX, f32::min) - UNKNOWN_PENALTY,
            max_score: scores.fold(f32::MIN_POSITIVE, f32::max),
        })
    }

    /// `None` for an unused piece. `len` is asked only of a user-defined one.
    #[inline]
    pub fn score(
        &self,
        vocabulary: &Vocabulary,
        id: u32,
        len: impl FnOnce() -> usize,
    ) -> Option<f64> {
        let entry = vocabulary.entry(id);
        match entry.kind {
            Kind::Unused => None,
            Kind::UserDefined => {
                Some(f64::from(len() as f32 * self.max_score) - USER_DEFINED_PENALTY)
            }
            _ => Some(entry.score.into()),
        }
    }

    pub fn segment(
        &self,
        vocabulary: &Vocabulary,
        text: &[u8],
        arrivals: &mut Vec<Arrival>,
        spans: &mut Vec<Span>,
    ) -> Result<()> {
        arrivals.clear();
        arrivals.try_resize(text.len() + 1, Arrival::NONE)?;
        let mut start = 0;
        while start < text.len() {
            let (rest, ahead) = (&text[start..], &mut arrivals[start..]);
            let (so_far, first_len) = (ahead[0].score, char_len(rest));
            let mut is_known = false;
            for (len, id) in vocabulary.matchable.prefixes(rest) {
                if let Some(score) = self.score(vocabulary, id, || len) {
                    ahead[len].offer(score + f64::from(so_far), id, len);
                    is_known |= len == first_len;
                }
            }
            if !is_known {
                let score = self.unknown_score + so_far;
                ahead[first_len].offer(score.into(), vocabulary.unknown, first_len);
            }
            start += first_len;
        }

        let mut end = text.len() as u32;
        while end > 0 {
            let Arrival { id, len, .. } = arrivals[end as usize];
            spans.try_push(Span { id, end })?;
            end -= len;
        }
        spans.reverse();
        Ok(())
    }
}
