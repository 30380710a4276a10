//! Reads a GIF's frames by giflib's rules: the first fault ends the file, and what came before it
//! counts.

use ff_tensor::{Result, invalid};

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
}

impl Frame<'_> {
    /// The rows as they are stored, or `None` if the codes are damaged or too few.
    pub fn decompress(&self) -> Result<Option<Vec<u8>>> {
        let mut rest = self.data;
        let blocks = std::iter::from_fn(|| sub_block(&mut rest).filter(|block| !block.is_empty()));
        super::lzw::decompress(blocks.flatten().copied(), self.code_size, self.width * self.height)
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
    has_given_a_frame: bool,
}

impl<'a> Frames<'a> {
    pub fn new(mut rest: &'a [u8]) -> Result<Frames<'a>> {
        let global_palette = rest
            .split_off(..SCREEN_BYTES)
            .and_then(|screen| palette(&mut rest, screen[10]))
            .ok_or_else(|| invalid!("Invalid GIF data: its header is cut short"))?;
        Ok(Frames { rest, global_palette, has_given_a_frame: false })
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
                    // giflib reads on past the end of an empty extension, and so loses the later
                    // frames. That is followed only where TensorFlow still gives an image.
                    if !first.is_empty() || self.has_given_a_frame {
                        control = control.or((label == GRAPHIC_CONTROL).then_some(first));
                        skip_sub_blocks(&mut rest)?;
                    }
                }
                _ => return None,
            }
        }
        let (fields, flags) = rest.split_off(..9)?.as_chunks();
        let [left, top, width, height] =
            [0, 1, 2, 3].map(|i| usize::from(u16::from_le_bytes(fields[i])));
        if width * height == 0 {
            return None;
        }
        let local_palette = palette(&mut rest, flags[0])?;
        let code_size = *rest.split_off_first().filter(|&&size| size <= MAX_CODE_SIZE)?;
        let data = rest;
        skip_sub_blocks(&mut rest)?;
        self.rest = rest;
        self.has_given_a_frame = true;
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
        })
    }
}
