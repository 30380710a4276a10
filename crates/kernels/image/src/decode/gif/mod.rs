//! GIF. As in TensorFlow, the canvas is as large as the largest frame, each frame is drawn over the
//! one before, and a damaged frame is dropped with all that follow it.

mod blocks;
mod lzw;
#[cfg(test)]
mod tests;

use blocks::{Frame, Frames};
use ff_tensor::{DType, Result, Tensor, invalid, require};

/// The first row and the step of each pass.
const INTERLACING: &[(usize, usize)] = &[(0, 8), (4, 8), (2, 4), (1, 2)];

pub fn decode(file: &[u8], channels: Option<usize>, only_first: bool) -> Result<Tensor> {
    require!(channels.is_none_or(|count| count == 3), "channels must be 0 or 3 for GIF")?;
    let mut frames = Vec::new();
    let mut height = 0;
    let mut width = 0;
    for frame in Frames::new(file)? {
        let is_wanted = frames.is_empty() || !only_first;
        let canvas = (frame.height.max(height), frame.width.max(width));
        if !is_wanted && canvas == (height, width) {
            continue;
        }
        super::check_size(frames.len() + usize::from(is_wanted), canvas.0, canvas.1)?;
        let Some(indices) = frame.decompress()? else { break };
        (height, width) = canvas;
        if is_wanted {
            frames.try_reserve(1)?;
            frames.push((frame, indices));
        }
    }
    require!(!frames.is_empty(), "Invalid GIF data: its first frame is missing or damaged")?;

    let mut image = Tensor::zeros(DType::U8, &[frames.len(), height, width, 3])?;
    let canvases = image.data_mut::<u8>()?.as_chunks_mut().0;
    let area = height * width;
    for (start, (frame, indices)) in (0..).step_by(area).zip(frames) {
        if start > 0 {
            canvases.copy_within(start - area..start, start);
        }
        draw(&frame, &indices, &mut canvases[start..][..area], width)?;
    }
    Ok(image)
}

fn draw(frame: &Frame, indices: &[u8], canvas: &mut [[u8; 3]], width: usize) -> Result<()> {
    let passes = if frame.is_interlaced { INTERLACING } else { &[(0, 1)] };
    let order = passes.iter().flat_map(|&(first, step)| (first..frame.height).step_by(step));
    for (y, stored) in order.zip(indices.chunks(frame.width)) {
        let Some(row) = canvas.chunks_mut(width).nth(frame.top + y) else { continue };
        for (pixel, &index) in row.iter_mut().skip(frame.left).zip(stored) {
            if Some(index) != frame.transparent {
                *pixel = *frame.palette.get(usize::from(index)).ok_or_else(|| {
                    let colours = frame.palette.len();
                    invalid!("Invalid GIF data: colour {index} is not in a palette of {colours}")
                })?;
            }
        }
    }
    Ok(())
}
