//! PNG. Gamma and colour profiles are ignored.

use std::io::Cursor;

use ff_tensor::{DType, Result, Tensor, invalid, try_vec};
use png::{BitDepth, ColorType, Transformations};

/// The weights of red, green and blue in grey, in units of 2^-15.
const LUMA: [u32; 3] = [9797, 19234, 3737];

/// Gives uint16 if `is_deep`, and otherwise uint8.
pub fn decode(file: &[u8], channels: Option<usize>, is_deep: bool) -> Result<Tensor> {
    let damaged = |error| invalid!("Invalid PNG data: {error}");
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(damaged)?;
    let (height, width, declared) = (header.height as usize, header.width as usize, header.color_type);
    // TensorFlow does not scale an added alpha channel: that of a 1-bit image is 1.
    let added_alpha = u16::MAX >> (16 - header.bit_depth as u8);
    super::check_size(1, height, width)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (expanded, depth) = reader.output_color_type();
    let (stored, is_stored_deep) = (expanded.samples(), depth == BitDepth::Sixteen);
    // A transparent colour adds a channel only to an image with a palette.
    let channels = channels.unwrap_or(if declared == ColorType::Indexed { stored } else { declared.samples() });
    let mut image = Tensor::alloc(if is_deep { DType::U16 } else { DType::U8 }, &[height, width, channels])?;
    if (channels, is_deep, is_stored_deep) == (stored, false, false) {
        reader.next_frame(image.data_mut()?).map_err(damaged)?;
        return Ok(image);
    }

    let pixel_len = stored << usize::from(is_stored_deep);
    let mut pixels = try_vec(0, height * width * pixel_len)?;
    reader.next_frame(&mut pixels).map_err(damaged)?;
    let samples = pixels.chunks(pixel_len).flat_map(|pixel| convert(pixel, is_stored_deep, channels, added_alpha));
    if is_deep {
        image.data_mut()?.iter_mut().zip(samples).for_each(|(to, sample)| *to = sample);
    } else {
        image.data_mut()?.iter_mut().zip(samples).for_each(|(to, sample)| *to = (sample >> 8) as u8);
    }
    Ok(image)
}

/// The wanted channels of one stored pixel, at 16 bits.
fn convert(pixel: &[u8], is_deep: bool, channels: usize, added_alpha: u16) -> impl Iterator<Item = u16> + use<> {
    let sample = |index: usize| match is_deep {
        true => u16::from_be_bytes([pixel[2 * index], pixel[2 * index + 1]]),
        false => pixel[index].into(),
    };
    let (stored, opaque) = if is_deep { (pixel.len() / 2, u16::MAX) } else { (pixel.len(), u8::MAX.into()) };
    let colour = if stored < 3 { [sample(0); 3] } else { [0, 1, 2].map(sample) };
    let alpha = if stored.is_multiple_of(2) { sample(stored - 1) } else { added_alpha };
    let wanted = if channels < 3 {
        // libpng rounds at 16 bits and truncates at 8.
        let sum: u32 = colour.iter().zip(LUMA).map(|(&sample, weight)| u32::from(sample) * weight).sum();
        [((sum + (u32::from(is_deep) << 14)) >> 15) as u16, alpha, 0, 0]
    } else {
        [colour[0], colour[1], colour[2], alpha]
    };
    wanted.into_iter().take(channels).map(move |sample| sample * (u16::MAX / opaque))
}
