//! JPEG, with libjpeg-turbo's arithmetic.

use std::fmt::Display;

use ff_framework::Attrs;
use ff_tensor::{DType, Result, Tensor, invalid, require, status};
use libjpeg_turbo_rs::{DctMethod, Decoder, PixelFormat, ScalingFactor};

const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

pub struct Options {
    scale: ScalingFactor,
    dct_method: DctMethod,
    smooths_chroma: bool,
    recovers: bool,
}

impl Options {
    /// Ops that are not for JPEG alone have none of these attributes.
    pub fn new(attrs: &Attrs) -> Result<Options> {
        let ratio: i64 = attrs.optional("ratio")?.unwrap_or(1);
        let scale = u32::try_from(ratio).ok().and_then(|ratio| ScalingFactor::try_new(1, ratio).ok());
        Ok(Options {
            scale: scale.ok_or_else(|| invalid!("ratio must be 1, 2, 4, or 8, got {ratio}"))?,
            dct_method: match attrs.optional("dct_method")?.unwrap_or("") {
                "" | "INTEGER_FAST" => DctMethod::IsFast,
                "INTEGER_ACCURATE" => DctMethod::IsLow,
                other => return Err(invalid!("dct_method must be INTEGER_FAST or INTEGER_ACCURATE, not '{other}'")),
            },
            smooths_chroma: attrs.optional("fancy_upscaling")?.unwrap_or(true),
            recovers: attrs.optional("try_recover_truncated")?.unwrap_or(false),
        })
    }
}

/// The height, width and components that the header gives.
pub fn stored_shape(file: &[u8]) -> Result<[i64; 3]> {
    let decoder = Decoder::new(file).map_err(|error| invalid!("Invalid JPEG data: {error}"))?;
    let header = decoder.header();
    Ok([header.height.into(), header.width.into(), header.components.len() as i64])
}

pub fn decode(file: &[u8], channels: Option<usize>, options: &Options) -> Result<Tensor> {
    require!(channels != Some(4), "JPEG does not support 4 channels")?;
    let damaged = |fault: &dyn Display| match options.recovers {
        true => status!(Unimplemented, "ferroflow has no try_recover_truncated, and the JPEG is damaged: {fault}"),
        false => invalid!("Invalid JPEG data: {fault}"),
    };
    if !file.windows(2).rev().any(|pair| pair == END_OF_IMAGE) {
        return Err(damaged(&"it is cut short"));
    }
    let mut decoder = Decoder::new(file).map_err(|error| damaged(&error))?;
    let header = decoder.header();
    let (height, width, stored) = (header.height.into(), header.width.into(), header.components.len());
    super::check_size(1, height, width)?;
    let format = match (stored, channels) {
        (4, Some(1)) => return Err(invalid!("a CMYK JPEG cannot be decoded to 1 channel")),
        (4, _) => PixelFormat::Cmyk,
        (1, None) | (_, Some(1)) => PixelFormat::Grayscale,
        _ => PixelFormat::Rgb,
    };
    decoder.set_output_format(format);
    decoder.set_scale(options.scale);
    decoder.set_dct_method(options.dct_method);
    decoder.set_fast_upsample(!options.smooths_chroma);
    let shape = [options.scale.scale_dim(height), options.scale.scale_dim(width), format.bytes_per_pixel()];
    let mut image = Tensor::alloc(DType::U8, &shape)?;
    decoder.decode_image_into(image.data_mut()?).map_err(|error| damaged(&error))?;
    if stored == 4 { inks_to_rgb(&image, has_adobe_marker(file)) } else { Ok(image) }
}

fn has_adobe_marker(file: &[u8]) -> bool {
    file.windows(9).any(|bytes| bytes.starts_with(&[0xff, 0xee]) && bytes.ends_with(b"Adobe"))
}

/// Adobe's files store how little there is of each ink.
fn inks_to_rgb(inks: &Tensor, is_inverted: bool) -> Result<Tensor> {
    let light = |ink: u8| u16::from(if is_inverted { ink } else { !ink });
    let mut image = Tensor::alloc(DType::U8, &[inks.shape()[0], inks.shape()[1], 3])?;
    for (rgb, &[cyan, magenta, yellow, black]) in
        image.data_mut()?.as_chunks_mut().0.iter_mut().zip(inks.data()?.as_chunks().0)
    {
        *rgb = [cyan, magenta, yellow].map(|ink| (light(ink) * light(black) / 255) as u8);
    }
    Ok(image)
}
