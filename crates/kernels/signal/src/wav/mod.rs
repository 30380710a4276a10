//! WAV files. Those that are written have 16-bit samples.

mod chunks;
mod samples;
#[cfg(test)]
mod tests;

use chunks::Contents;
use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_tensor::{DType, Dims, PartialShape, Result, TString, Tensor, require};
use samples::{FULL_SCALE, PCM};

use crate::sample_rate;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("DecodeWav", decoded_shape, build_decode),
    KernelDef::new("EncodeWav", encoded_shape, |_| kernel(encode)),
];

const HEADER_BYTES: usize = 44;
const SAMPLE_BITS: u16 = 16;

/// The numbers of samples and channels that the attributes ask for.
fn desired(attrs: &Attrs) -> Result<[Option<usize>; 2]> {
    let read = |name| {
        let size: i64 = attrs.get(name)?;
        require!(size >= -1, "{name} must be -1 or more, got {size}")
            .map(|()| usize::try_from(size).ok())
    };
    Ok([read("desired_samples")?, read("desired_channels")?])
}

fn decoded_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(0)?;
    c.set_output(0, desired(c.attrs)?)?;
    c.set_output(1, PartialShape::scalar())
}

fn build_decode(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let [desired_samples, desired_channels] = desired(node.attrs)?;
    kernel(move |cx| {
        let contents = cx.input(0);
        require!(
            contents.rank() == 0,
            "contents must be scalar, got shape {}",
            Dims(contents.shape())
        )?;
        let Contents { samples, frames, rate } = Contents::read(contents.item::<TString>()?)?;
        let width = desired_channels.unwrap_or(samples.channels);
        let mut audio = Tensor::zeros(DType::F32, &[desired_samples.unwrap_or(frames), width])?;
        samples.write(audio.data_mut()?, width);
        cx.set_outputs([audio, Tensor::scalar(rate as i32)?])
    })
}

fn encoded_shape(c: &mut ShapeCtx) -> Result<()> {
    c.input(0).with_rank(2)?;
    c.input(1).with_rank(0)?;
    shapes::scalars(c)
}

fn encode(cx: &mut KernelCtx) -> Result<()> {
    let audio = cx.input(0);
    let rate = sample_rate(cx.input(1))?;
    let [_, channels] = audio.dims("audio")?;
    require!(
        (1..1 << 16).contains(&channels),
        "the number of channels must be in (0, 2^16), got {channels}"
    )?;
    let size = HEADER_BYTES + 2 * audio.len();
    require!(
        u32::try_from(size).is_ok(),
        "audio of shape {} is too long for a WAV file",
        Dims(audio.shape())
    )?;
    let short = |value: usize| (value as u16).to_le_bytes();
    let long = |value: usize| (value as u32).to_le_bytes();
    let header: [&[u8]; 12] = [
        b"RIFF",
        &long(size - 8),
        b"WAVEfmt ",
        &long(16),
        &PCM.to_le_bytes(),
        &short(channels),
        &rate.to_le_bytes(),
        &long(rate as usize * 2 * channels),
        &short(2 * channels),
        &SAMPLE_BITS.to_le_bytes(),
        b"data",
        &long(size - HEADER_BYTES),
    ];
    let mut file = header.concat();
    file.try_reserve_exact(size - HEADER_BYTES)?;
    file.extend(
        audio
            .data::<f32>()?
            .iter()
            .flat_map(|sample| ((sample * FULL_SCALE).round() as i16).to_le_bytes()),
    );
    cx.set_output(0, Tensor::scalar(TString::new(&file)?)?)
}
