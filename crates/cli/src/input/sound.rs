//! WAV files, decoded by the engine's own op, and so as TensorFlow would.

use ferroflow::{Context, DType, Options, PartialShape, Result, Tensor, TensorSpec};

use crate::error::{invalid, require};
use crate::number::convert;
use crate::text::{counted, dtype_name};

pub fn is_wav(file: &[u8]) -> bool {
    [b"RIFF", b"RF64", b"BW64"].iter().any(|start| file.starts_with(*start))
        && file.get(8..12) == Some(b"WAVE")
}

/// A letter for each dimension: `N` (the batch), `T` (time) or `C`. A size of up to 8 is taken for
/// a number of channels.
fn axes(shape: &PartialShape) -> Result<&'static str> {
    Ok(match shape.dims() {
        None | Some([_]) => "T",
        Some([_, Some(1..=8)]) => "TC",
        Some([Some(2..=8), _]) => "CT",
        Some([_, _]) => "NT",
        Some([_, _, Some(1..=8)]) => "NTC",
        Some([_, Some(1..=8), _]) => "NCT",
        Some([_, _, None]) => "NTC",
        _ => return Err(invalid!("it is a sound, but the model takes the shape {shape}")),
    })
}

/// The samples as `port` takes them, and a note on what was done.
pub fn tensor(file: Vec<u8>, port: &TensorSpec) -> Result<(Tensor, String)> {
    let dtype = port.dtype;
    require!(
        dtype.is_float() || dtype == DType::I16,
        "a sound is fed as floats or int16, but the model takes {}",
        dtype_name(dtype)
    )?;
    let axes = axes(&port.shape)?;
    let context = Context::with_options(&Options::new().threads(1))?;
    let decoded = context.op("DecodeWav").input(&Tensor::scalar(file)?.into()).run()?;
    let (audio, rate) = (decoded[0].to_tensor()?, decoded[1].to_tensor()?.to_scalar::<i32>()?);
    let (own_len, own_channels) = (audio.shape()[0], audio.shape()[1]);

    let declared = |axis| port.shape.dims()?[axes.find(axis)?];
    let len = declared('T').unwrap_or(own_len);
    let channels = if axes.contains('C') { declared('C').unwrap_or(own_channels) } else { 1 };
    let size = |axis| match axis {
        'T' => len,
        'C' => channels,
        _ => 1,
    };
    let mut value = Tensor::zeros(DType::F32, &axes.chars().map(size).collect::<Vec<_>>())?;
    let out = value.as_mut_slice::<f32>()?;
    let (time_stride, channel_stride) = if axes.ends_with('C') { (channels, 1) } else { (1, len) };
    // The op's `desired_channels` likewise drops the last channels, or repeats the last.
    for (time, frame) in audio.as_slice::<f32>()?.chunks(own_channels).take(len).enumerate() {
        for channel in 0..channels {
            let sample = frame[channel.min(own_channels - 1)];
            out[time * time_stride + channel * channel_stride] = match dtype {
                DType::I16 => (sample * 32768.0).round().clamp(-32768.0, 32767.0),
                _ => sample,
            };
        }
    }

    let mut note = format!("{} at {rate} Hz", counted(own_len, "sample"));
    if len != own_len {
        note += &format!(", {} to {len}", if len < own_len { "cut" } else { "padded" });
    }
    if channels != own_channels {
        note += &format!(", as {} instead of {own_channels}", counted(channels, "channel"));
    }
    Ok((convert(value, dtype)?, note))
}
