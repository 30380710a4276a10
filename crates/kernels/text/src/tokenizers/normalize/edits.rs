//! The map from offsets in normalized text to those in its source.

use std::ops::Range;

use ff_kernels_common::Grow;
use ff_tensor::Result;

struct Change {
    source: Range<usize>,
    result: Range<usize>,
}

pub struct Edits {
    changes: Vec<Change>,
    source_len: usize,
}

impl Edits {
    pub fn new(source_len: usize) -> Edits {
        Edits { changes: Vec::new(), source_len }
    }

    /// Changes are added from left to right.
    pub fn add(&mut self, source: Range<usize>, result: Range<usize>) -> Result<()> {
        self.changes.try_push(Change { source, result })
    }

    /// An offset inside a replacement maps to the end of what it replaced.
    pub fn source_offset(&self, offset: usize) -> usize {
        let before = self.changes.partition_point(|change| change.result.start <= offset);
        let source = match self.changes[..before].last() {
            None => offset,
            Some(change) if change.result.start == offset => change.source.start,
            Some(change) => change.source.end + offset.saturating_sub(change.result.end),
        };
        source.min(self.source_len)
    }
}
