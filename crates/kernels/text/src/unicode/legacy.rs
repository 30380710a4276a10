//! Decodes the encodings from before Unicode.
//!
//! encoding_rs has their tables, as web browsers read them. TensorFlow reads them with ICU, which
//! ends a malformed sequence at other places and gives some cells other characters. So the text is
//! cut into sequences here, and encoding_rs is asked for one at a time.

use encoding_rs::{DecoderResult, Encoding};
use ff_tensor::Result;

use super::encoding::Visitor;

/// Ranges, each with its first and last byte.
pub type ByteSet = &'static [(u8, u8)];

/// The first and last of some sequences, as big-endian numbers, and the code point of the first.
/// Each further cell has the next code point.
pub type Run = (u32, u32, u32);

/// In place of a run's code point: its sequences are malformed.
pub const UNASSIGNED: u32 = u32::MAX;

pub const EUC_CELLS: ByteSet = &[(0xa1, 0xfe)];
const DIGITS: ByteSet = &[(b'0', b'9')];

pub struct Charset {
    pub table: &'static Encoding,
    /// The bytes that start a sequence of several.
    pub leads: ByteSet,
    /// The bytes that belong with a lead before them, even if the two make no character.
    pub trails: ByteSet,
    /// The trails that can make a character.
    pub cells: ByteSet,
    /// Where ICU departs from `table`, in ascending order.
    pub runs: &'static [Run],
}

fn has(set: ByteSet, byte: u8) -> bool {
    set.iter().any(|&(first, last)| (first..=last).contains(&byte))
}

impl Charset {
    pub const fn single_bytes(table: &'static Encoding, runs: &'static [Run]) -> Charset {
        Charset { table, leads: &[], trails: &[], cells: &[], runs }
    }

    pub fn decode(&self, bytes: &[u8], visit: Visitor) -> Result<()> {
        let mut at = 0;
        while at < bytes.len() {
            let len = self.sequence_len(&bytes[at..]);
            visit(self.character(&bytes[at..at + len]), at)?;
            at += len;
        }
        Ok(())
    }

    /// A sequence that breaks off has only its lead, unless the text ends there.
    fn sequence_len(&self, bytes: &[u8]) -> usize {
        let is_euc_jp = self.table == encoding_rs::EUC_JP;
        let followers: &[ByteSet] = match *bytes {
            [lead, ..] if !has(self.leads, lead) => &[],
            [0x8e, ..] if is_euc_jp => &[&[(0xa0, 0xe4), (0xff, 0xff)]],
            [0x8f, 0xa1..=0xfe, ..] if is_euc_jp => &[EUC_CELLS, EUC_CELLS],
            [_, b'0'..=b'9', ..] if self.table == encoding_rs::GB18030 => {
                &[DIGITS, &[(0x81, 0xfe)], DIGITS]
            }
            _ => &[self.trails],
        };
        let fits = followers.iter().zip(&bytes[1..]).all(|(set, &byte)| has(set, byte));
        if fits { bytes.len().min(1 + followers.len()) } else { 1 }
    }

    fn character(&self, sequence: &[u8]) -> Option<char> {
        if matches!(*sequence, [_, trail] if !has(self.cells, trail)) {
            return None;
        }
        let number = sequence.iter().fold(0, |number, &byte| number << 8 | u32::from(byte));
        let run = self.runs.get(self.runs.partition_point(|&(_, last, _)| last < number));
        match run.filter(|&&(first, ..)| first <= number) {
            Some(&(_, _, UNASSIGNED)) => None,
            Some(&(first, _, code)) => char::from_u32(code + self.rank(number) - self.rank(first)),
            None if number < 0x80 => char::from_u32(number),
            None => {
                let mut decoder = self.table.new_decoder_without_bom_handling();
                let mut units = [0; 4];
                let (outcome, _, len) =
                    decoder.decode_to_utf16_without_replacement(sequence, &mut units, true);
                first_character(&units[..len]).filter(|_| outcome == DecoderResult::InputEmpty)
            }
        }
    }

    /// Numbers the sequences of one length, leaving out those that are no cells.
    fn rank(&self, number: u32) -> u32 {
        let cells_below = |end: u32| -> u32 {
            let part = |&(first, last): &(u8, u8)| {
                end.min(u32::from(last) + 1).saturating_sub(first.into())
            };
            self.cells.iter().map(part).sum()
        };
        match number >> 8 {
            0 => number,
            row => row * cells_below(0x100) + cells_below(number & 0xff),
        }
    }
}

fn first_character(units: &[u16]) -> Option<char> {
    char::decode_utf16(units.iter().copied()).next()?.ok()
}

/// An escape sequence counts as part of the character after it.
pub fn decode_iso_2022_jp(bytes: &[u8], visit: Visitor) -> Result<()> {
    let mut decoder = encoding_rs::ISO_2022_JP.new_decoder_without_bom_handling();
    let (mut start, mut at) = (0, 0);
    loop {
        // One byte at a time, to see where each character ends.
        let next = &bytes[at..bytes.len().min(at + 1)];
        let mut units = [0; 4];
        let (outcome, read, len) =
            decoder.decode_to_utf16_without_replacement(next, &mut units, next.is_empty());
        at += read;
        // The decoder may have held back a byte from an escape sequence that came to nothing.
        for (index, &unit) in units[..len].iter().enumerate() {
            visit(char::from_u32(unit.into()), start)?;
            let is_last = index + 1 == len && outcome == DecoderResult::InputEmpty;
            start = if is_last { at } else { start + 1 };
        }
        match outcome {
            DecoderResult::Malformed(_, read_ahead) => {
                visit(None, start)?;
                start = at - usize::from(read_ahead);
            }
            _ if next.is_empty() => return Ok(()),
            _ => {}
        }
    }
}
