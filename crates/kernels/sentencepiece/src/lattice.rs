//! Every segmentation of a string under a unigram model, from which to take the best few or a
//! sample.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use ff_kernels_common::Grow;
use ff_kernels_common::text::utf8::is_continuation;
use ff_tensor::{Result, status, try_vec};

use crate::text::char_len;
use crate::unigram::Unigram;
use crate::vocabulary::{Span, Vocabulary};

/// Asking for more segmentations gives this many.
const MAX_NBEST: usize = 1024;
/// A search whose queue reaches this size keeps only the most promising paths.
const MAX_QUEUE: usize = 100_000;
const MAX_KEPT: usize = 512;
const KEPT_PER_RESULT: usize = 10;
/// Ties can make the search exponential, so it gives up after this many partial paths.
const MAX_PARTIAL_PATHS: usize = 1 << 26;

/// Gives numbers that are uniform in `0..1`.
pub type Random<'a> = &'a mut dyn FnMut() -> f64;

#[derive(Clone, Copy)]
struct Edge {
    start: u32,
    span: Span,
    score: f32,
    /// The score of the best path from the start of the string that ends with this edge.
    best: f32,
}

pub struct Lattice {
    /// By end, then by start. The first is empty, and leads to the start of the string.
    edges: Vec<Edge>,
    /// The first edge that ends at each position or later.
    firsts: Vec<usize>,
    len: u32,
}

/// A path from an edge to the end of the string.
#[derive(Clone, Copy)]
struct Suffix {
    edge: u32,
    /// The suffix that follows the edge.
    rest: u32,
    score: f32,
}

/// A suffix, ordered only by the score of the best whole path that ends with it.
struct Queued(f32, u32);

impl Ord for Queued {
    fn cmp(&self, other: &Queued) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Queued {
    fn partial_cmp(&self, other: &Queued) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Queued {
    fn eq(&self, other: &Queued) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Queued {}

/// An index with a chance in proportion to its weight, or 0 if the weights are of no use.
pub fn choose(weights: impl Iterator<Item = f64> + Clone, random: Random) -> usize {
    let mut left = random() * weights.clone().sum::<f64>();
    let mut weights = weights;
    let chosen = weights.position(|weight| {
        left -= weight;
        left < 0.0
    });
    chosen.unwrap_or(0)
}

impl Lattice {
    pub fn new(model: &Unigram, vocabulary: &Vocabulary, text: &[u8]) -> Result<Lattice> {
        let mut edges =
            vec![Edge { start: 0, span: Span { id: 0, end: 0 }, score: 0.0, best: 0.0 }];
        let mut best_to = try_vec(f32::NEG_INFINITY, text.len() + 1)?;
        best_to[0] = 0.0;
        let mut start = 0;
        while start < text.len() {
            let rest = &text[start..];
            let mut add = |len: usize, id, score: f32| {
                let (end, best) = (start + len, best_to[start] + score);
                best_to[end] = best_to[end].max(best);
                let span = Span { id, end: end as u32 };
                edges.try_push(Edge { start: start as u32, span, score, best })
            };
            let (first_len, mut is_known) = (char_len(rest), false);
            for (len, id) in vocabulary.matchable.prefixes(rest) {
                let chars = || rest[..len].iter().filter(|&&byte| !is_continuation(byte)).count();
                if let Some(score) = model.score(vocabulary, id, chars) {
                    add(len, id, score as f32)?;
                    is_known |= len == first_len;
                }
            }
            if !is_known {
                add(first_len, vocabulary.unknown, model.unknown_score)?;
            }
            start += first_len;
        }
        if u32::try_from(edges.len()).is_err() {
            return Err(status!(ResourceExhausted, "a string has too many possible pieces"));
        }
        edges.sort_unstable_by_key(|edge| (edge.span.end, edge.start));
        let mut firsts = try_vec(0, text.len() + 2)?;
        for edge in &edges {
            firsts[edge.span.end as usize + 1] += 1;
        }
        for position in 1..firsts.len() {
            firsts[position] += firsts[position - 1];
        }
        Ok(Lattice { edges, firsts, len: text.len() as u32 })
    }

    fn ending_at(&self, position: u32) -> &[Edge] {
        &self.edges[self.firsts[position as usize]..self.firsts[position as usize + 1]]
    }

    /// Walks back from the end. `pick` is given the edges that may come before the last one taken.
    fn trace(&self, mut pick: impl FnMut(&[Edge]) -> Edge) -> Result<Vec<Span>> {
        let (mut spans, mut position) = (Vec::new(), self.len);
        while position > 0 {
            let edge = pick(self.ending_at(position));
            spans.try_push(edge.span)?;
            position = edge.start;
        }
        spans.reverse();
        Ok(spans)
    }

    /// Sums are rounded before they are compared, so ties fall otherwise than in [`Unigram`].
    fn best_path(&self) -> Result<Vec<Span>> {
        let mut next_score = 0.0;
        self.trace(|edges| {
            let total = |edge: &Edge| edge.best + next_score;
            let best = edges.iter().fold(&edges[0], |a, b| if total(b) > total(a) { b } else { a });
            next_score = best.score;
            *best
        })
    }

    /// Up to `count` paths with their scores, best first, by A* search from the end.
    ///
    /// The order of equal paths is the heap's. `BinaryHeap` sifts as libstdc++ does, and a test
    /// holds it to that.
    pub fn best_paths(&self, count: usize) -> Result<Vec<(Vec<Span>, f32)>> {
        let count = count.min(MAX_NBEST);
        let best = self.ending_at(self.len).iter().map(|edge| edge.best).fold(f32::MIN, f32::max);
        if count <= 1 {
            return Ok(vec![(self.best_path()?, best)]);
        }
        // Suffix 0 is empty, and has no edge.
        let mut suffixes = vec![Suffix { edge: 0, rest: 0, score: 0.0 }];
        let mut queue = BinaryHeap::from([Queued(best, 0)]);
        let mut paths = Vec::new();
        while paths.len() < count
            && let Some(Queued(total, index)) = queue.pop()
        {
            let suffix = suffixes[index as usize];
            if index != 0 && suffix.edge == 0 {
                paths.push((self.spans_of(&suffixes, suffix.rest)?, total));
                continue;
            }
            let start = if index == 0 { self.len } else { self.edges[suffix.edge as usize].start };
            for (edge, number) in self.ending_at(start).iter().zip(self.firsts[start as usize]..) {
                queue.push(Queued(edge.best + suffix.score, suffixes.len() as u32));
                let score = edge.score + suffix.score;
                suffixes.try_push(Suffix { edge: number as u32, rest: index, score })?;
            }
            if suffixes.len() > MAX_PARTIAL_PATHS {
                let len = self.len;
                return Err(status!(
                    ResourceExhausted,
                    "the {count} best segmentations of {len} bytes take too long a search"
                ));
            }
            if queue.len() >= MAX_QUEUE {
                let mut all = std::mem::take(&mut queue);
                for _ in 0..MAX_KEPT.min(count * KEPT_PER_RESULT) {
                    queue.push(all.pop().expect("the queue is full"));
                }
            }
        }
        Ok(paths)
    }

    fn spans_of(&self, suffixes: &[Suffix], mut index: u32) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        while index != 0 {
            let Suffix { edge, rest, .. } = suffixes[index as usize];
            spans.try_push(self.edges[edge as usize].span)?;
            index = rest;
        }
        Ok(spans)
    }

    /// A path with a chance in proportion to `exp(alpha * score)`, by forward filtering and
    /// backward sampling.
    pub fn sample(&self, alpha: f32, random: Random) -> Result<Vec<Span>> {
        // The logarithm of the weight of all paths to each position.
        let mut totals = try_vec(0.0, self.len as usize + 1)?;
        let through = |totals: &[f64], edge: &Edge| {
            totals[edge.start as usize] + f64::from(alpha) * f64::from(edge.score)
        };
        for edges in self.edges[1..].chunk_by(|a, b| a.span.end == b.span.end) {
            let terms = edges.iter().map(|edge| through(&totals, edge));
            let max = terms.clone().fold(f64::MIN, f64::max);
            let total = max + terms.map(|term| (term - max).exp()).sum::<f64>().ln();
            totals[edges[0].span.end as usize] = total;
        }
        self.trace(|edges| {
            let total = totals[edges[0].span.end as usize];
            edges[choose(edges.iter().map(|edge| (through(&totals, edge) - total).exp()), random)]
        })
    }
}
