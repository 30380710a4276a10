//! Reads a GIF's frames by giflib's rules: the first fault ends the file, and what came before it
//! counts.

use ff_tensor::{Result, invalid, try_vec};
use weezl::decode::Configuration;
use weezl::{BitOrder, LzwStatus};

const SCREEN_BYTES: usize = 13;
const IMAGE: u8 = b',';
const EXTENSION: u8 = b'!';
const GRAPHIC_CONTROL: u8 = 0xf9;
const MAX_CODE_SIZE: u8 = 8;

type Palette<'a> = &'a [[u8; 3]];

pub struct Frame<'a> {
    pub left: usize,
    pub top: usize,
    pub width: usize,
    pub height: usize,
    pub is_interlaced: bool,
    pub palette: Palette<'a>,
    pub transparent: Option<u8>,
    code_size: u8,
    /// The rest of the file, from the frame's first sub-block.
    data: &'a [u8],
    is_terminated: bool,
}

impl Frame<'_> {
    /// The rows as they are stored, and whether the frame is sound. Missing indices are 0.
    pub fn decompress(&self) -> Result<(Vec<u8>, bool)> {
        let mut indices = try_vec(0, self.width * self.height)?;
        let mut decoder = Configuration::new(BitOrder::Lsb, self.code_size)
            .with_yield_on_full_buffer(true)
            .build();
        let mut blocks = self.data;
        let mut codes: &[u8] = &[];
        let mut filled = 0;
        while filled < indices.len() {
            let step = decoder.decode_bytes(codes, &mut indices[filled..]);
            filled += step.consumed_out;
            codes = &codes[step.consumed_in..];
            if matches!(step.status, Ok(LzwStatus::Done) | Err(_)) {
                break;
            }
            if step.consumed_in + step.consumed_out == 0 {
                match sub_block(&mut blocks) {
                    Some(block) if codes.is_empty() && !block.is_empty() => codes = block,
                    _ => break,
                }
            }
        }
        let is_sound = filled == indices.len() && self.is_terminated;
        Ok((indices, is_sound))
    }
}

/// An empty one ends a series.
fn sub_block<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = *rest.split_off_first()?;
    rest.split_off(..usize::from(len))
}

fn skip_sub_blocks(rest: &mut &[u8]) -> Option<()> {
    while !sub_block(rest)?.is_empty() {}
    Some(())
}

/// The palette that a descriptor's flags announce, or an empty one.
fn palette<'a>(rest: &mut &'a [u8], flags: u8) -> Option<Palette<'a>> {
    let colours = if flags & 0x80 == 0 { 0 } else { 2 << (flags & 7) };
    Some(rest.split_off(..3 * colours)?.as_chunks().0)
}

pub struct Frames<'a> {
    rest: &'a [u8],
    global_palette: Palette<'a>,
}

impl<'a> Frames<'a> {
    pub fn new(mut rest: &'a [u8]) -> Result<Frames<'a>> {
        let global_palette = rest
            .split_off(..SCREEN_BYTES)
            .and_then(|screen| palette(&mut rest, screen[10]))
            .ok_or_else(|| invalid!("Invalid GIF data: its header is cut short"))?;
        Ok(Frames { rest, global_palette })
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Frame<'a>;

    fn next(&mut self) -> Option<Frame<'a>> {
        let mut rest = std::mem::take(&mut self.rest);
        let mut control = None;
        loop {
            match *rest.split_off_first()? {
                IMAGE => break,
                EXTENSION => {
                    let label = *rest.split_off_first()?;
                    let first = sub_block(&mut rest)?;
                    if !first.is_empty() {
                        control = control.or((label == GRAPHIC_CONTROL).then_some(first));
                        skip_sub_blocks(&mut rest)?;
                    }
                }
                _ => return None,
            }
        }
        let (fields, flags) = rest.split_off(..9)?.as_chunks();
        let [left, top, width, height] = [0, 1, 2, 3].map(|i| u16::from_le_bytes(fields[i]).into());
        let local_palette = palette(&mut rest, flags[0])?;
        let code_size = *rest.split_off_first().filter(|&&size| size <= MAX_CODE_SIZE)?;
        let data = rest;
        let is_terminated = skip_sub_blocks(&mut rest).is_some();
        if is_terminated {
            self.rest = rest;
        }
        Some(Frame {
            left,
            top,
            width,
            height,
            is_interlaced: flags[0] & 0x40 != 0,
            palette: if local_palette.is_empty() { self.global_palette } else { local_palette },
            transparent: match control {
                Some(&[flags, _, _, index]) if flags & 1 != 0 => Some(index),
                _ => None,
            },
            code_size,
            data,
            is_terminated,
        })
    }
}
