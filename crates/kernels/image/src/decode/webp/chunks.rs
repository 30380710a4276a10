//! Finds the frames in a WebP file's chunks. Metadata is skipped, whatever the flags say of it.

use std::io::Cursor;

use ff_tensor::{Result, Status, invalid, require};
use image_webp::WebPDecoder;

const HAS_ALPHA: u8 = 0x10;
const IS_ANIMATED: u8 = 0x02;
const LOSSLESS: &[u8] = b"VP8L";
const CHUNK_HEADER_BYTES: usize = 8;

fn damaged(fault: impl std::fmt::Display) -> Status {
    invalid!("Invalid WebP data: {fault}")
}

/// A little-endian number.
fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

struct Chunk<'a> {
    name: &'a [u8],
    data: &'a [u8],
}

impl<'a> Chunk<'a> {
    fn take(rest: &mut &'a [u8]) -> Result<Chunk<'a>> {
        let cut_short = || damaged("it is cut short");
        let (name, len) = rest.split_off(..CHUNK_HEADER_BYTES).ok_or_else(cut_short)?.split_at(4);
        let data = rest.split_off(..number(len)).ok_or_else(cut_short)?;
        *rest = rest.get(data.len() % 2..).unwrap_or_default();
        Ok(Chunk { name, data })
    }

    fn split(&self, len: usize) -> Result<(&'a [u8], &'a [u8])> {
        let name = self.name.escape_ascii();
        self.data.split_at_checked(len).ok_or_else(|| damaged(format!("a short {name} chunk")))
    }
}

fn file_of(chunks: &[&Chunk]) -> Result<Cursor<Vec<u8>>> {
    let framed = |chunk: &&Chunk| CHUNK_HEADER_BYTES + chunk.data.len().next_multiple_of(2);
    let len = 4 + chunks.iter().map(framed).sum::<usize>();
    let mut file = [*b"RIFF", (len as u32).to_le_bytes(), *b"WEBP"].concat();
    file.try_reserve(len)?;
    for Chunk { name, data } in chunks {
        for part in [name, &(data.len() as u32).to_le_bytes()[..], data, &[0][..data.len() % 2]] {
            file.extend_from_slice(part);
        }
    }
    Ok(Cursor::new(file))
}

/// A still image, or what a frame draws.
pub struct Picture<'a> {
    pub width: usize,
    pub height: usize,
    pub has_alpha: bool,
    alpha: Option<Chunk<'a>>,
    colour: Chunk<'a>,
}

impl<'a> Picture<'a> {
    fn find(mut chunks: &'a [u8]) -> Result<Picture<'a>> {
        let mut alpha = None;
        let colour = loop {
            let chunk = Chunk::take(&mut chunks)?;
            match chunk.name {
                b"ALPH" => alpha = Some(chunk),
                b"VP8 " | LOSSLESS => break chunk,
                _ => {}
            }
        };
        let start = Chunk { name: colour.name, data: colour.data.get(..10).unwrap_or(colour.data) };
        let header = WebPDecoder::new(file_of(&[&start])?).map_err(damaged)?;
        let (width, height) = header.dimensions();
        let has_alpha = header.has_alpha() || alpha.is_some();
        Ok(Picture { width: width as usize, height: height as usize, has_alpha, alpha, colour })
    }

    /// The channels that `decode` writes.
    pub fn channels(&self) -> usize {
        3 + usize::from(self.has_alpha || self.colour.name == LOSSLESS)
    }

    /// Hands the crate a file of just this picture.
    pub fn decode(&self, pixels: &mut [u8]) -> Result<()> {
        let flags = if self.channels() == 4 { HAS_ALPHA } else { 0 };
        let [width, height] = [self.width, self.height].map(|size| (size - 1).to_le_bytes());
        let canvas = [&[flags, 0, 0, 0], &width[..3], &height[..3]].concat();
        let canvas = Chunk { name: b"VP8X", data: &canvas };
        let chunks = [Some(&canvas), self.alpha.as_ref(), Some(&self.colour)];
        let file = file_of(&chunks.into_iter().flatten().collect::<Vec<_>>())?;
        WebPDecoder::new(file).and_then(|mut decoder| decoder.read_image(pixels)).map_err(damaged)
    }
}

pub struct Frame<'a> {
    pub left: usize,
    pub top: usize,
    pub picture: Picture<'a>,
    /// Whether it is laid over the canvas, and does not replace what it covers.
    pub blends: bool,
    /// Whether its rectangle is cleared before the next frame.
    pub is_disposed: bool,
}

pub enum Contents<'a> {
    Still { picture: Picture<'a>, has_alpha: bool },
    Animation { width: usize, height: usize, frames: Vec<Frame<'a>> },
}

impl<'a> Contents<'a> {
    pub fn read(mut file: &'a [u8]) -> Result<Contents<'a>> {
        let (_, mut chunks) = Chunk::take(&mut file)?.split(4)?;
        if !chunks.starts_with(b"VP8X") {
            let picture = Picture::find(chunks)?;
            return Ok(Contents::Still { has_alpha: picture.has_alpha, picture });
        }
        let (canvas, _) = Chunk::take(&mut chunks)?.split(10)?;
        let [width, height] = [4, 7].map(|at| number(&canvas[at..at + 3]) + 1);
        if canvas[0] & IS_ANIMATED == 0 {
            let picture = Picture::find(chunks)?;
            require!(
                (picture.width, picture.height) == (width, height),
                "Invalid WebP data: its image is not the size of its canvas, {width} by {height}"
            )?;
            // A lossless image's own header overrides the flag.
            let is_flagged = canvas[0] & HAS_ALPHA != 0 && picture.colour.name != LOSSLESS;
            return Ok(Contents::Still { has_alpha: picture.has_alpha || is_flagged, picture });
        }

        let mut frames = Vec::new();
        while !chunks.is_empty() {
            let chunk = Chunk::take(&mut chunks)?;
            if chunk.name == b"ANMF" {
                let (fields, own_chunks) = chunk.split(16)?;
                let [left, top] = [0, 3].map(|at| 2 * number(&fields[at..at + 3]));
                let picture = Picture::find(own_chunks)?;
                require!(
                    left + picture.width <= width && top + picture.height <= height,
                    "Invalid WebP data: frame {} is not inside its canvas of {width} by {height}",
                    frames.len()
                )?;
                let (blends, is_disposed) = (fields[15] & 2 == 0, fields[15] & 1 != 0);
                frames.try_reserve(1)?;
                frames.push(Frame { left, top, picture, blends, is_disposed });
            }
        }
        Ok(Contents::Animation { width, height, frames })
    }
}
