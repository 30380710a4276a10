//! BMP: palettes of 1 to 8 bits with or without run lengths, and colours of 16, 24 or 32 bits.

mod header;
#[cfg(test)]
mod tests;

use ff_tensor::{DType, Result, Tensor, invalid, require, try_vec};
use header::{Colours, Header};

use super::write_pixels;

pub fn decode(file: &[u8], channels: Option<usize>) -> Result<Tensor> {
    require!(channels != Some(1), "`channels` must be 0, 3 or 4 for BMP, but got 1")?;
    let header = Header::read(file)?;
    let Header { width, height, .. } = header;
    super::check_size(1, height, width)?;
    let expanded;
    let (rows, stride, bits) = if header.is_run_length {
        expanded = expand_runs(&file[header.start..], &header)?;
        (&expanded[..], width, 8)
    } else {
        (&file[header.start..], header.stride(), header.bits)
    };
    // Some writers do not pad the last row.
    let needed = stride * (height - 1) + (width * bits).div_ceil(8);
    require!(
        rows.len() >= needed,
        "the BMP's header describes {needed} bytes of pixels, but there are {}",
        rows.len()
    )?;

    let channels = channels.unwrap_or(header.channels());
    let mut image = Tensor::alloc(DType::U8, &[height, width, channels])?;
    for (y, out) in image.data_mut::<u8>()?.chunks_mut(width * channels).enumerate() {
        let row = &rows[stride * if header.is_top_down { y } else { height - 1 - y }..];
        match &header.colours {
            Colours::Palette(colours) => {
                let colour = |x| colours[usize::from(index_at(row, x, bits))];
                write_pixels(out, channels, (0..width).map(colour));
            }
            Colours::Bgr => {
                let colour = |&[blue, green, red]: &[u8; 3]| [red, green, blue, u8::MAX];
                write_pixels(out, channels, row.as_chunks().0.iter().map(colour));
            }
            Colours::Bgra => {
                let colour = |&[blue, green, red, alpha]: &[u8; 4]| [red, green, blue, alpha];
                write_pixels(out, channels, row.as_chunks().0.iter().map(colour));
            }
            Colours::Masks(masks) => {
                let colour = |pixel| unmask(pixel, masks);
                write_pixels(out, channels, row.chunks_exact(bits / 8).map(colour));
            }
        }
    }
    Ok(image)
}

/// The leftmost pixel of a byte is in its high bits.
fn index_at(row: &[u8], x: usize, bits: usize) -> u8 {
    row[x * bits / 8] << (x * bits % 8) >> (8 - bits)
}

/// Scales each field to 8 bits.
fn unmask(pixel: &[u8], masks: &[u32; 4]) -> [u8; 4] {
    let pixel = pixel.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    std::array::from_fn(|channel| match u64::from(masks[channel]) {
        0 => [0, 0, 0, u8::MAX][channel],
        mask => (((pixel & mask) * 255 + mask / 2) / mask) as u8,
    })
}

/// Gives a byte for each index. Pixels that the runs skip are 0, and those outside the image are
/// dropped.
fn expand_runs(mut runs: &[u8], &Header { width, height, bits, .. }: &Header) -> Result<Vec<u8>> {
    let mut indices = try_vec(0, width * height)?;
    let mut take = |len: usize| {
        runs.split_off(..len).ok_or_else(|| invalid!("Invalid BMP data: its runs are cut short"))
    };
    let mut x = 0;
    let mut y = 0;
    while y * width + x.min(width) < indices.len() {
        let code = take(2)?;
        let (count, source) = match (code[0], code[1]) {
            (0, 0) => {
                (x, y) = (0, y + 1);
                continue;
            }
            (0, 1) => break,
            (0, 2) => {
                let jump = take(2)?;
                (x, y) = (x + usize::from(jump[0]), y + usize::from(jump[1]));
                continue;
            }
            (0, count) => (count, take((usize::from(count) * bits).div_ceil(16) * 2)?),
            (count, _) => (count, &code[1..]),
        };
        let period = source.len() * 8 / bits;
        let row = &mut indices[y * width..][x.min(width)..width];
        for (at, index) in row.iter_mut().take(count.into()).enumerate() {
            *index = index_at(source, at % period, bits);
        }
        x += usize::from(count);
    }
    Ok(indices)
}
