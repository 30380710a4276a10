//! Decodes image files. The format is told from the first bytes, whichever op is used.

mod bmp;
mod gif;
mod jpeg;
#[cfg(feature = "jxl")]
mod jxl;
mod png;
#[cfg(test)]
mod tests;
mod webp;

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_tensor::{DType, Element, PartialShape, Result, TString, Tensor, invalid, require};

#[cfg(not(feature = "jxl"))]
mod jxl {
    use ff_tensor::{Code, Result, Status, Tensor};

    pub fn decode(_: &[u8], _: Option<usize>) -> Result<Tensor> {
        Err(Status::new(Code::Unimplemented, "JPEG XL needs the cargo feature `jxl`"))
    }
}

/// A file that claims more is refused before anything is allocated for it.
const MAX_PIXELS: usize = 1 << 28;
/// The same over all frames, of which a recording of a screen has hundreds.
const MAX_ANIMATION_PIXELS: usize = 1 << 29;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("DecodeAndCropJpeg", cropped_shape, build),
    KernelDef::new("DecodeBmp", still_shape, build),
    KernelDef::new("DecodeGif", animation_shape, build),
    KernelDef::new("DecodeImage", image_shape, build),
    KernelDef::new("DecodeJpeg", still_shape, build),
    #[cfg(feature = "jxl")]
    KernelDef::new("DecodeJxl", still_shape, build),
    KernelDef::new("DecodePng", still_shape, build),
    KernelDef::new("DecodeWebP", animation_shape, build),
    KernelDef::new("ExtractJpegShape", |c| c.set_output(0, [Some(3)]), build_jpeg_shape),
];

fn channels_dim(c: &ShapeCtx) -> Result<Option<usize>> {
    c.input(0).with_rank(0)?;
    Ok(c.attrs.optional("channels")?.or(Some(3)).filter(|&channels| channels > 0))
}

fn still_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [None, None, channels_dim(c)?])
}

fn cropped_shape(c: &mut ShapeCtx) -> Result<()> {
    let [_, _, height, width] = c.input_as_shape(1).expect_rank()?;
    c.set_output(0, [height, width, channels_dim(c)?])
}

fn animation_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [None, None, None, channels_dim(c)?])
}

fn image_shape(c: &mut ShapeCtx) -> Result<()> {
    still_shape(c)?;
    if c.attrs.get("expand_animations")? { c.set_output(0, PartialShape::UNKNOWN) } else { Ok(()) }
}

fn check_size(frames: usize, height: usize, width: usize) -> Result<()> {
    let pixels = height.saturating_mul(width);
    require!(
        pixels <= MAX_PIXELS && (1..=MAX_ANIMATION_PIXELS).contains(&pixels.saturating_mul(frames)),
        "an image must have 1 to {MAX_PIXELS} pixels, and {MAX_ANIMATION_PIXELS} in all its \
         frames, but this one claims {frames} frames of {width} by {height}"
    )
}

/// Writes the first 1, 3 or 4 channels of each RGBA pixel.
fn write_pixels(out: &mut [u8], channels: usize, pixels: impl Iterator<Item = [u8; 4]>) {
    fn write<const N: usize>(out: &mut [u8], pixels: impl Iterator<Item = [u8; 4]>) {
        let out = out.as_chunks_mut::<N>().0;
        out.iter_mut().zip(pixels).for_each(|(to, from)| to.copy_from_slice(&from[..N]));
    }
    match channels {
        1 => write::<1>(out, pixels),
        3 => write::<3>(out, pixels),
        _ => write::<4>(out, pixels),
    }
}

fn map<A: Element + Copy, B: Element>(image: &Tensor, convert: impl Fn(A) -> B) -> Result<Tensor> {
    let mut out = Tensor::alloc(B::DTYPE, image.shape())?;
    out.data_mut()?.iter_mut().zip(image.data()?).for_each(|(to, &from)| *to = convert(from));
    Ok(out)
}

fn rescale(image: Tensor, dtype: DType) -> Result<Tensor> {
    match (image.dtype(), dtype) {
        (DType::U8, DType::U16) => map(&image, |sample: u8| u16::from(sample) << 8),
        (DType::U8, DType::F32) => map(&image, |sample: u8| f32::from(sample) * (1.0 / 255.0)),
        (DType::U16, DType::F32) => map(&image, |sample: u16| f32::from(sample) * (1.0 / 65535.0)),
        _ => Ok(image),
    }
}

fn build_jpeg_shape(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("output_type")?;
    kernel(move |cx| {
        cx.input(0).dims::<0>("contents")?;
        cx.set_output(
            0,
            Tensor::from_indices(
                dtype,
                &[3],
                &jpeg::stored_shape(cx.input(0).item::<TString>()?)?,
            )?,
        )
    })
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let op = node.op.name;
    let attrs = node.attrs;
    let channels: i64 = attrs.optional("channels")?.unwrap_or(3);
    require!(
        matches!(channels, 0 | 1 | 3 | 4),
        "`channels` must be 0, 1, 3 or 4 but got {channels}"
    )?;
    let channels = (channels > 0).then_some(channels as usize);
    let dtype = attrs.optional("dtype")?.unwrap_or(DType::U8);
    let expands_animations: Option<bool> = attrs.optional("expand_animations")?;
    let only_first = expands_animations == Some(false);
    let gives_frames = matches!(op, "DecodeGif" | "DecodeWebP");
    let jpeg_options = jpeg::Options::new(attrs)?;
    kernel(move |cx| {
        cx.input(0).dims::<0>("contents")?;
        let file: &[u8] = cx.input(0).item::<TString>()?;
        require!(!file.is_empty(), "Input is empty.")?;
        let suits = op == "DecodeImage" || (op == "DecodeBmp") == file.starts_with(b"BM");
        let image = match file {
            _ if !suits => {
                return Err(invalid!(
                    "DecodeBmp is for BMP files, and only it and DecodeImage take them"
                ));
            }
            [0xff, 0xd8, 0xff, ..] => {
                jpeg::decode(file, channels, cx.inputs().get(1), &jpeg_options)?
            }
            _ if cx.inputs().len() > 1 => {
                return Err(invalid!("DecodeAndCropJpeg takes only JPEG files"));
            }
            [0x89, b'P', b'N', b'G', ..] => png::decode(file, channels, dtype != DType::U8)?,
            [b'G', b'I', b'F', b'8', ..] => gif::decode(file, channels, only_first)?,
            [b'B', b'M', ..] => bmp::decode(file, channels)?,
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
                webp::decode(file, channels, only_first)?
            }
            [0xff, 0x0a, ..] | [0, 0, 0, 12, b'J', b'X', b'L', b' ', ..] => {
                jxl::decode(file, channels)?
            }
            _ => {
                return Err(invalid!(
                    "Unknown image file format. One of JPEG, JPEG XL, PNG, GIF, BMP, WebP required."
                ));
            }
        };
        let mut shape = image.shape().to_vec();
        if image.rank() == 3 && gives_frames {
            shape.insert(0, 1);
        } else if image.rank() == 4 && !gives_frames && expands_animations != Some(true) {
            let frames = shape.remove(0);
            require!(
                frames == 1,
                "Got {frames} frames, but only DecodeGif, DecodeWebP and DecodeImage take \
                 animations"
            )?;
        }
        cx.set_output(0, rescale(image.reshape(&shape)?, dtype)?)
    })
}
