//! JPEG XL. As in TensorFlow, an animation gives its first frame, and samples have 8 bits.

#[cfg(test)]
mod tests;

use ff_tensor::{DType, Result, Status, Tensor, invalid};
use jxl::api::{
    Event, ExtraChannel, JxlColorType, JxlDataFormat, JxlDecoder, JxlDecoderOptions,
    JxlOutputBuffer, JxlPixelFormat, ProfileLevel,
};

/// Bounds the frames that a file holds, which may be larger than its image.
const MAX_SAMPLES: usize = 4 * super::MAX_PIXELS;

fn damaged(fault: impl std::fmt::Display) -> Status {
    invalid!("Invalid JPEG XL data: {fault}")
}

/// Decodes as far as the next event.
fn advance(
    decoder: &mut JxlDecoder,
    rest: &mut &[u8],
    out: Option<&mut [JxlOutputBuffer]>,
) -> Result<Event> {
    match decoder.process(rest, out, None).map_err(damaged)? {
        Event::NeedMoreInput { .. } | Event::Complete => Err(damaged("it is cut short")),
        event => Ok(event),
    }
}

pub fn decode(mut file: &[u8], channels: Option<usize>) -> Result<Tensor> {
    let mut options = JxlDecoderOptions::default();
    options.sample_limit = Some(MAX_SAMPLES);
    options.max_profile_level = ProfileLevel::Main10;
    let mut decoder = JxlDecoder::new(options);
    advance(&mut decoder, &mut file, None)?;
    let (info, stored) = Option::zip(decoder.basic_info(), decoder.current_pixel_format())
        .ok_or_else(|| damaged("it has no header"))?;
    let (width, height) = info.size;
    super::check_size(1, height, width)?;
    let has_alpha = info.extra_channels.iter().any(|extra| extra.ec_type == ExtraChannel::Alpha);
    let channels =
        channels.unwrap_or(stored.color_type.samples_per_pixel() + usize::from(has_alpha));
    let color_type = match channels {
        1 | 2 if !stored.color_type.is_grayscale() => {
            return Err(invalid!("a JPEG XL image in colour cannot be decoded to 1 channel"));
        }
        1 => JxlColorType::Grayscale,
        2 => JxlColorType::GrayscaleAlpha,
        3 => JxlColorType::Rgb,
        _ => JxlColorType::Rgba,
    };
    let format = JxlPixelFormat {
        color_type,
        color_data_format: Some(JxlDataFormat::U8 { bit_depth: 8 }),
        extra_channel_format: vec![None; info.extra_channels.len()],
    };
    decoder.set_pixel_format(format).map_err(damaged)?;

    let mut image = Tensor::zeros(DType::U8, &[height, width, channels])?;
    let mut out = [JxlOutputBuffer::new(image.data_mut()?, height, width * channels)];
    while advance(&mut decoder, &mut file, Some(&mut out))? == Event::FrameHeader {}
    Ok(image)
}
