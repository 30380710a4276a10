//! WebP, with libwebp's results. The image-webp crate decodes each picture. Animations are composed
//! here, because the crate blends with another rounding.

mod chunks;
#[cfg(test)]
mod tests;

use chunks::{Contents, Frame, Picture};
use ff_tensor::{DType, Result, Tensor, require, try_vec};

use super::{check_size, write_pixels};

type Rgba = [u8; 4];

/// Gives a batch of frames, even for a still image.
pub fn decode(file: &[u8], channels: Option<usize>, only_first: bool) -> Result<Tensor> {
    require!(channels != Some(1), "`channels` must be 0, 3 or 4 for WebP, but got 1")?;
    match Contents::read(file)? {
        Contents::Still { picture, has_alpha } => {
            let channels = channels.unwrap_or(3 + usize::from(has_alpha));
            check_size(1, picture.height, picture.width)?;
            let mut image =
                Tensor::alloc(DType::U8, &[1, picture.height, picture.width, channels])?;
            decode_picture(&picture, channels, image.data_mut()?)?;
            Ok(image)
        }
        Contents::Animation { width, height, mut frames } => {
            if only_first {
                frames.truncate(1);
            }
            animate(&frames, height, width, channels.unwrap_or(4))
        }
    }
}

fn decode_picture(picture: &Picture, channels: usize, out: &mut [u8]) -> Result<()> {
    if picture.channels() == channels {
        return picture.decode(out);
    }
    let mut stored = try_vec(0, picture.height * picture.width * picture.channels())?;
    picture.decode(&mut stored)?;
    let pixels = stored.chunks_exact(picture.channels());
    write_pixels(out, channels, pixels.map(|pixel| [pixel[0], pixel[1], pixel[2], u8::MAX]));
    Ok(())
}

fn animate(frames: &[Frame], height: usize, width: usize, channels: usize) -> Result<Tensor> {
    check_size(frames.len(), height, width)?;
    let mut image = Tensor::alloc(DType::U8, &[frames.len(), height, width, channels])?;
    let mut canvas = try_vec([0; 4], height * width)?;
    let mut disposed = None;
    let mut is_blank = true;
    for (frame, out) in frames.iter().zip(image.data_mut()?.chunks_mut(canvas.len() * channels)) {
        let Frame { left, top, picture, .. } = frame;
        let mut pixels = try_vec([0; 4], picture.height * picture.width)?;
        decode_picture(picture, 4, pixels.as_flattened_mut())?;
        // Blending rounds even over a blank pixel, so it matters where libwebp leaves it out.
        let is_full = pixels.len() == canvas.len();
        let is_key = is_blank || (is_full && !(frame.blends && picture.has_alpha));
        for (y, row) in (*top..).zip(pixels.chunks(picture.width)) {
            for (x, &pixel) in (*left..).zip(row) {
                let is_cleared = disposed.is_some_and(|last| covers(last, y, x));
                let below = &mut canvas[y * width + x];
                *below = if frame.blends && !is_key && !is_cleared {
                    blend(pixel, *below)
                } else {
                    pixel
                };
            }
        }
        write_pixels(out, channels, canvas.iter().copied());

        disposed = frame.is_disposed.then_some(frame);
        is_blank = frame.is_disposed && (is_full || is_key);
        if frame.is_disposed {
            for row in canvas.chunks_mut(width).skip(*top).take(picture.height) {
                row[*left..][..picture.width].fill([0; 4]);
            }
        }
    }
    Ok(image)
}

fn covers(Frame { left, top, picture, .. }: &Frame, y: usize, x: usize) -> bool {
    (*top..top + picture.height).contains(&y) && (*left..left + picture.width).contains(&x)
}

/// The "over" operator for colours that are not premultiplied, in libwebp's fixed point.
fn blend(above: Rgba, below: Rgba) -> Rgba {
    let weight = match above[3] {
        0 => return below,
        u8::MAX => return above,
        alpha => u32::from(alpha),
    };
    let weight_below = u32::from(below[3]) * (256 - weight) / 256;
    let alpha = weight + weight_below;
    let reciprocal = (1 << 24) / alpha;
    let mix = |channel: usize| {
        let sum = u32::from(above[channel]) * weight + u32::from(below[channel]) * weight_below;
        ((sum * reciprocal) >> 24) as u8
    };
    [mix(0), mix(1), mix(2), alpha as u8]
}
