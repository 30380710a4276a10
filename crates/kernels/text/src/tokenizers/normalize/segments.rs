//! Normalizes a string by copying it, except for the segments that may change.

use std::ops::Range;

use ff_kernels_common::text::utf8::first_char;
use ff_tensor::Result;

use super::edits::Edits;
use super::form::{Entry, Form, Part, compose, reorder};
use crate::tokenizers::code_table::CodeTable;

const REPLACEMENT: &str = "\u{fffd}";

/// Holds buffers that serve string after string.
pub struct Normalizer {
    form: Form,
    table: &'static CodeTable<Entry>,
    parts: Vec<Part>,
    output: Vec<u8>,
    /// How much of the source `output` accounts for.
    done: usize,
}

impl Normalizer {
    pub fn new(form: Form) -> Normalizer {
        Normalizer { form, table: form.table(), parts: Vec::new(), output: Vec::new(), done: 0 }
    }

    /// Malformed bytes pass through the forms that compose, and become U+FFFD in the others.
    pub fn normalize<'a>(
        &'a mut self,
        source: &'a [u8],
        mut edits: Option<&mut Edits>,
    ) -> Result<&'a [u8]> {
        self.output.clear();
        self.done = 0;
        // The start of the current segment, and the class of its last character.
        let (mut start, mut class) = (0, 0);
        let mut at = 0;
        while at < source.len() {
            if source[at].is_ascii() {
                at += ascii_len(&source[at..]);
                (start, class) = (at - 1, 0);
                continue;
            }
            let (entry, mut end) = self.entry_at(source, at);
            match entry {
                Some(entry) if entry.is_stable && entry.starts_segment => (start, class) = (at, 0),
                Some(entry) if entry.is_stable && entry.own.class >= class => {
                    class = entry.own.class
                }
                Some(entry) => {
                    let first_end = end;
                    end = self.segment_end(source, end);
                    match (&entry.mapping, edits.as_deref_mut()) {
                        (Some(mapping), edits) if entry.starts_segment && end == first_end => {
                            self.replace(source, at..end, mapping.text.as_bytes(), edits)?
                        }
                        (_, edits) => {
                            let segment = if entry.starts_segment { at } else { start }..end;
                            match edits {
                                Some(edits) => self.rewrite_in_pieces(source, segment, edits)?,
                                None => self.rewrite(source, segment)?,
                            }
                        }
                    }
                    (start, class) = (end, 0);
                }
                None => {
                    if !self.form.composes() {
                        self.replace(source, at..end, REPLACEMENT.as_bytes(), None)?;
                    }
                    (start, class) = (end, 0);
                }
            }
            at = end;
        }
        if self.done == 0 && self.form != Form::NfkcCasefold {
            return Ok(source);
        }
        self.replace(source, at..at, &[], None)?;
        if self.form == Form::NfkcCasefold {
            self.output.make_ascii_lowercase();
        }
        Ok(&self.output)
    }

    /// The entry of a well-formed character, and where it ends.
    #[inline(always)]
    fn entry_at(&self, source: &[u8], at: usize) -> (Option<&'static Entry>, usize) {
        let (character, len) = first_char(&source[at..]);
        (character.map(|character| self.table.get(character)), at + len)
    }

    #[inline(always)]
    fn segment_end(&self, source: &[u8], mut at: usize) -> usize {
        while source.get(at).is_some_and(|byte| !byte.is_ascii())
            && let (Some(entry), end) = self.entry_at(source, at)
            && !entry.starts_segment
        {
            at = end;
        }
        at
    }

    /// Copies the source up to `span`, and then `text` in its place.
    #[inline(always)]
    fn replace(
        &mut self,
        source: &[u8],
        span: Range<usize>,
        text: &[u8],
        edits: Option<&mut Edits>,
    ) -> Result<()> {
        self.output.try_reserve(span.start - self.done + text.len())?;
        if self.done < span.start {
            self.output.extend_from_slice(&source[self.done..span.start]);
        }
        self.output.extend_from_slice(text);
        self.done = span.end;
        let end = self.output.len();
        edits.map_or(Ok(()), |edits| edits.add(span, end - text.len()..end))
    }

    fn rewrite(&mut self, source: &[u8], segment: Range<usize>) -> Result<()> {
        self.parts.clear();
        let mut at = segment.start;
        while at < segment.end {
            let (entry, end) = self.entry_at(source, at);
            let parts = entry.map_or(&[][..], Entry::parts);
            self.parts.try_reserve(parts.len())?;
            parts.iter().for_each(|&part| self.parts.push(part));
            at = end;
        }
        if !self.parts.is_sorted_by(|a, b| a.class <= b.class || b.class == 0) {
            reorder(&mut self.parts);
        }
        if self.form.composes() {
            compose(&mut self.parts);
        }
        self.replace(source, segment, &[], None)?;
        self.output.try_reserve(self.parts.len() * size_of::<char>())?;
        for part in &self.parts {
            part.character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| self.output.push(byte));
        }
        Ok(())
    }

    /// As `rewrite`, but with an edit for each of the pieces into which ICU would cut the segment.
    fn rewrite_in_pieces(
        &mut self,
        source: &[u8],
        segment: Range<usize>,
        edits: &mut Edits,
    ) -> Result<()> {
        let mut at = segment.start;
        while at < segment.end {
            let piece = at..self.piece_end(&source[..segment.end], at);
            let result_start = self.output.len() + piece.start - self.done;
            at = piece.end;
            self.rewrite(source, piece.clone())?;
            if self.output[result_start..] != source[piece.clone()] {
                edits.add(piece, result_start..self.output.len())?;
            }
        }
        Ok(())
    }

    /// ICU ends a piece after a whole Hangul syllable or a character that nothing later can change.
    /// It overlooks that of the character that made it start to decompose.
    fn piece_end(&self, segment: &[u8], start: usize) -> usize {
        let (mut at, mut is_decomposing) = (start, false);
        while at < segment.len() {
            let (Some(entry), end) = self.entry_at(segment, at) else { break };
            let is_plain =
                entry.starts_segment && (entry.is_stable || entry.maps_to_composed_text());
            if (is_decomposing || is_plain) && entry.ends_segment()
                || is_spelled_syllable(&segment[start..end])
            {
                return end;
            }
            is_decomposing |= !(entry.starts_segment && entry.is_stable);
            at = end;
        }
        segment.len()
    }
}

/// Whether the text is a Hangul syllable in two or three characters, with a final consonant.
fn is_spelled_syllable(text: &[u8]) -> bool {
    const FINALS: u32 = 28;
    if !matches!(text.len(), 6 | 9) {
        return false;
    }
    let code =
        |index: usize| text.get(3 * index..).and_then(|rest| first_char(rest).0).map(u32::from);
    match (code(0), code(1), code(2)) {
        (Some(0x1100..=0x1112), Some(0x1161..=0x1175), Some(0x11a8..=0x11c2)) => true,
        (Some(open @ 0xac00..=0xd7a3), Some(0x11a8..=0x11c2), None) => {
            (open - 0xac00) % FINALS == 0
        }
        _ => false,
    }
}

/// The length of the ASCII with which `bytes` begins.
#[inline(always)]
fn ascii_len(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let high_bits = u64::from_le_bytes(word) & u64::from_le_bytes([0x80; 8]);
        if high_bits != 0 {
            return 8 * index + high_bits.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| byte.is_ascii()).count()
}
