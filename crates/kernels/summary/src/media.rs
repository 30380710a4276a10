//! Images as PNG files and sounds as WAV files: a value for each of the first few in a batch.

use ff_proto::summary::{Audio, Image, Value};
use ff_tensor::{DType, Dims, Result, Tensor, f16, invalid, require, status};

use crate::value::{reals, tagged};

/// Calls `fill` on a tagged value and a flat view for each of the first `limit` items.
fn each_item(
    (tag, kind): (&[u8], &str),
    batch: &Tensor,
    limit: usize,
    fill: &dyn Fn(Value, Tensor) -> Result<Value>,
) -> Result<Vec<Value>> {
    let len = batch.len() / batch.shape()[0].max(1);
    let value = |index: usize| {
        let suffix = if limit > 1 { format!("/{kind}/{index}") } else { format!("/{kind}") };
        fill(tagged(&[tag, suffix.as_bytes()].concat()), batch.view(index * len..(index + 1) * len, &[len])?)
    };
    (0..batch.shape()[0].min(limit)).map(value).collect()
}

/// `bad_color` stands for a pixel that has a NaN or an infinity.
pub fn of_images(tag: &[u8], batch: &Tensor, limit: usize, bad_color: &[u8]) -> Result<Vec<Value>> {
    let ([_, height, width, depth], shape) = (batch.dims("the images")?, Dims(batch.shape()));
    let color = match depth {
        1 => png::ColorType::Grayscale,
        3 => png::ColorType::Rgb,
        4 => png::ColorType::Rgba,
        _ => return Err(invalid!("Tensor must be 4-D with last dim 1, 3, or 4, not {shape}")),
    };
    require!((1..1 << 29).contains(&height.saturating_mul(width)), "images of the shape {shape} cannot be encoded")?;
    let is_raw = batch.dtype() == DType::U8;
    require!(is_raw || bad_color.len() >= depth, "bad_color has {} channels of {depth}", bad_color.len())?;
    each_item((tag, "image"), batch, limit, &|value, image| {
        let pixels = if is_raw { image.bytes()?.to_vec() } else { levels(&image, &bad_color[..depth])? };
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(color);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
        written.map_err(|error| status!(Internal, "PNG encoding failed: {error}"))?;
        let (height, width, colorspace) = (height as i32, width as i32, depth as i32);
        let image = Image { height, width, colorspace, encoded_image_string: file, ..Image::default() };
        Ok(Value { image: image.into(), ..value })
    })
}

/// Scales an image so that its largest magnitude fills the range. If any value is negative, zero is mid-grey.
fn levels(image: &Tensor, bad_color: &[u8]) -> Result<Vec<u8>> {
    const SMALLEST_SCALED: f32 = 1e-6;
    let values = reals(image)?;
    let is_good = |pixel: &&[f64]| pixel.iter().all(|value| value.is_finite());
    let good = values.chunks(bad_color.len()).filter(is_good).flatten().map(|&value| value as f32);
    let (is_signed, largest) =
        good.fold((false, 0f32), |(is_signed, largest), value| (is_signed || value < 0.0, largest.max(value.abs())));
    let (range, offset) = if is_signed { (127.0, 128.0) } else { (255.0, 0.0) };
    // Levels are truncated, so they depend on each step's being rounded to the image's own type.
    let round = |value: f64| match image.dtype() {
        DType::F16 => f16::from_f64(value).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    };
    let scale = round(if largest < SMALLEST_SCALED { 0.0 } else { f64::from(range / largest) });
    let mut levels = Vec::with_capacity(values.len());
    for pixel in values.chunks(bad_color.len()) {
        match is_good(&pixel) {
            true => levels.extend(pixel.iter().map(|value| round(round(value * scale) + offset) as u8)),
            false => levels.extend_from_slice(bad_color),
        }
    }
    Ok(levels)
}

/// The batch has the axes item, frame and perhaps channel.
pub fn of_sounds(tag: &[u8], batch: &Tensor, limit: usize, sample_rate: f32) -> Result<Vec<Value>> {
    let (frames, channels) = match *batch.shape() {
        [_, frames] => (frames, 1),
        [_, frames, channels] => (frames, channels),
        _ => return Err(invalid!("Tensor must be 3-D or 2-D, got: {}", Dims(batch.shape()))),
    };
    require!(sample_rate > 0.0, "sample_rate must be > 0, but is {sample_rate}")?;
    each_item((tag, "audio"), batch, limit, &|value, sound| {
        let audio = Audio {
            sample_rate,
            num_channels: channels as i64,
            length_frames: frames as i64,
            encoded_audio_string: wav(sound.data()?, channels, (sample_rate.round_ties_even() as u32).max(1))?,
            content_type: "audio/wav".into(),
            ..Audio::default()
        };
        Ok(Value { audio: audio.into(), ..value })
    })
}

/// A file of 16-bit samples.
fn wav(samples: &[f32], channels: usize, rate: u32) -> Result<Vec<u8>> {
    const HEADER_LEN: usize = 44;
    const PCM: u32 = 1;
    require!((1..1 << 15).contains(&channels), "a WAV file cannot have {channels} channels")?;
    let (data_len, frame_len) = (samples.len() * 2, channels as u32 * 2);
    require!(HEADER_LEN + data_len <= ff_proto::MAX_BYTES, "{} samples are too many for a summary", samples.len())?;
    let word = u32::to_le_bytes;
    let riff = [*b"RIFF", word((HEADER_LEN + data_len - 8) as u32), *b"WAVE"];
    let format = [16, PCM | (channels as u32) << 16, rate, rate.wrapping_mul(frame_len), frame_len | 16 << 16];
    let mut file = [&riff[..], &[*b"fmt "], &format.map(word), &[*b"data", word(data_len as u32)]].concat().concat();
    file.try_reserve_exact(data_len)?;
    file.extend(samples.iter().flat_map(|sample| ((sample * 32768.0).round() as i16).to_le_bytes()));
    Ok(file)
}
