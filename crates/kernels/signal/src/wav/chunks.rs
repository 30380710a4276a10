//! Finds the format and the samples among a WAV file's chunks.

use ff_tensor::{Result, invalid, require};

use super::samples::{Encoding, Samples};

const RIFF_HEADER_BYTES: usize = 12;
const CHUNK_HEADER_BYTES: usize = 8;
/// A program that writes to a pipe cannot go back to fill in a length. It leaves 0, or a number
/// near 2^31 or 2^32. RF64 has the latter too, and the true length in a chunk of its own.
const LEAST_PLACEHOLDER: usize = 0x7f00_0000;
const EXTENSIBLE: u16 = 0xfffe;
/// What follows the audio format in the GUID of an extensible header.
const GUID_TAIL: &[u8] = b"\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";

/// A little-endian number.
fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// The name and the claimed length of the first chunk, and all that follows them.
fn split_header(chunks: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let (header, rest) = chunks.split_at_checked(CHUNK_HEADER_BYTES)?;
    Some((&header[..4], number(&header[4..]), rest))
}

fn starts_with_chunk(bytes: &[u8]) -> bool {
    split_header(bytes).is_some_and(|(name, len, rest)| {
        name.iter().all(|byte| matches!(byte, b' '..=b'~'))
            && (len <= rest.len() || name == b"data")
    })
}

pub struct Contents<'a> {
    pub samples: Samples<'a>,
    pub frames: usize,
    pub rate: u32,
}

impl<'a> Contents<'a> {
    pub fn read(file: &'a [u8]) -> Result<Contents<'a>> {
        let (header, mut chunks) = file
            .split_at_checked(RIFF_HEADER_BYTES)
            .ok_or_else(|| invalid!("Data too short: a WAV file of {} bytes", file.len()))?;
        let (container, form) = (&header[..4], &header[8..]);
        require!(
            matches!(container, b"RIFF" | b"RF64" | b"BW64") && form == b"WAVE",
            "Header mismatch: Expected RIFF and WAVE but found {} and {}",
            container.escape_ascii(),
            form.escape_ascii()
        )?;
        let mut format = None;
        let mut data = None;
        let mut long_len = None;
        while let Some((name, mut len, rest)) = split_header(chunks) {
            match name {
                b"fmt " => format = format.or(rest.get(..len)),
                b"ds64" => long_len = rest.get(8..16).map(number),
                b"data" => {
                    require!(data.is_none(), "More than one data chunk found in WAV")?;
                    len = long_len.filter(|_| len == u32::MAX as usize).unwrap_or(len);
                    let is_placeholder = len >= LEAST_PLACEHOLDER && len > rest.len();
                    if is_placeholder || (len == 0 && !starts_with_chunk(rest)) {
                        len = rest.len();
                    }
                    data = Some((len, rest));
                }
                _ => {}
            }
            chunks = rest.get(len..).unwrap_or_default();
            // A byte of padding should follow an odd length, but not every program writes it.
            if len % 2 == 1 && !starts_with_chunk(chunks) {
                chunks.split_off_first();
            }
        }

        let format = format.ok_or_else(|| invalid!("No whole format chunk found in WAV"))?;
        let format = Format::read(format)?;
        let (len, rest) = data.ok_or_else(|| invalid!("No data chunk found in WAV"))?;
        let frames = len.min(rest.len()) / format.frame_bytes;
        // If the file is as long as its first header says, only the chunk's length is wrong.
        let is_whole = CHUNK_HEADER_BYTES + number(&header[4..8]) <= file.len();
        require!(
            is_whole || frames == len / format.frame_bytes,
            "Data too short: a WAV file has {} of its {len} bytes of samples",
            rest.len()
        )?;
        let Format { encoding, channels, rate, frame_bytes } = format;
        let samples = Samples { data: &rest[..frames * frame_bytes], encoding, channels };
        Ok(Contents { samples, frames, rate })
    }
}

struct Format {
    encoding: Encoding,
    channels: usize,
    rate: u32,
    frame_bytes: usize,
}

impl Format {
    /// The bytes a second are ignored, since they follow from the rest and are often wrong.
    fn read(chunk: &[u8]) -> Result<Format> {
        let len = chunk.len();
        require!(len >= 16, "a WAV format chunk must have at least 16 bytes, not {len}")?;
        let short = |at: usize| u16::from_le_bytes([chunk[at], chunk[at + 1]]);
        let is_extended = short(0) == EXTENSIBLE && chunk.get(26..40) == Some(GUID_TAIL);
        let bits = short(14);
        let encoding = Encoding::new(short(if is_extended { 24 } else { 0 }), bits)?;
        let channels = usize::from(short(2));
        let frame_bytes = usize::from(short(12));
        require!(channels > 0, "the WAV file has no channels")?;
        require!(
            frame_bytes == channels * usize::from(bits.div_ceil(8)),
            "WAV frames of {frame_bytes} bytes do not suit {channels} channels of {bits} bits"
        )?;
        Ok(Format { encoding, channels, rate: number(&chunk[4..8]) as u32, frame_bytes })
    }
}
