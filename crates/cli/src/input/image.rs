//! Images, decoded and resized by the engine's own ops, and so as TensorFlow would.

use std::fmt;
use std::str::FromStr;

use ferroflow::{Context, DType, Handle, Options, PartialShape, Result, Tensor, TensorSpec};

use crate::error::{invalid, require};
use crate::number::convert;
use crate::text::dtype_name;

/// The statistics of ImageNet's pixels by which models are trained, in the order of the channels.
const TORCH_MEAN: [f64; 3] = [0.485, 0.456, 0.406];
const TORCH_DEVIATION: [f64; 3] = [0.229, 0.224, 0.225];
const CAFFE_MEAN: [f64; 3] = [103.939, 116.779, 123.68];
/// The weights of `tf.image.rgb_to_grayscale`.
const LUMA: [f32; 3] = [0.2989, 0.587, 0.114];

/// How pixels of 0 to 255 become a model's values.
#[derive(Clone, Copy)]
pub enum Range {
    /// The values of black and of white.
    Linear(f64, f64),
    Torch,
    Caffe,
}

impl FromStr for Range {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Range, Self::Err> {
        let linear = || {
            let (low, high) = text.trim_matches(['[', ']']).split_once(',')?;
            let (low, high): (f64, f64) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
            (low != high && ((high - low) as f32).is_finite()).then_some(Range::Linear(low, high))
        };
        match &*text.to_lowercase() {
            "torch" => Ok(Range::Torch),
            "caffe" => Ok(Range::Caffe),
            _ => linear().ok_or("expected two numbers, such as 0,1 or -1,1, or torch or caffe"),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Range::Linear(low, high) => write!(f, "from {low} to {high}"),
            Range::Torch => f.write_str("standardised as for torch"),
            Range::Caffe => f.write_str("in BGR and centred as for caffe"),
        }
    }
}

impl Range {
    fn value(self, pixel: &[f32], channel: usize) -> f64 {
        let own = f64::from(pixel[channel]);
        match self {
            Range::Linear(low, high) => low + own * (high - low) / 255.0,
            Range::Torch => (own / 255.0 - TORCH_MEAN[channel]) / TORCH_DEVIATION[channel],
            Range::Caffe => f64::from(pixel[2 - channel]) - CAFFE_MEAN[channel],
        }
    }

    /// Integers hold the pixels as they are, unless the user says otherwise.
    fn for_input(stated: Option<Range>, dtype: DType, channels: usize) -> Result<Range> {
        let name = dtype_name(dtype);
        let range = stated.or((!dtype.is_float()).then_some(Range::Linear(0.0, 255.0)));
        let range = range.ok_or_else(|| {
            invalid!(
                "the model takes {name}, and does not say in what range. Add the one that it was \
                 trained on: --range 0,1 (most of TF Hub), --range -1,1 (Keras's MobileNet and \
                 Inception), --range 0,255 (models that rescale by themselves, as Keras's \
                 EfficientNet), --range torch or --range caffe (Keras's ResNet50 and VGG)"
            )
        })?;
        let keeps_levels = matches!(range, Range::Linear(low, high) if (high - low).abs() >= 255.0);
        require!(
            dtype.is_float() || keeps_levels,
            "the model takes {name}, which cannot hold pixels {range}: leave out --range"
        )?;
        require!(
            matches!(range, Range::Linear(..)) || channels == 3,
            "torch and caffe are ranges for 3 channels, but the model takes {channels}"
        )?;
        Ok(range)
    }
}

pub fn is_image(file: &[u8]) -> bool {
    let starts: [&[u8]; 6] =
        [b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM", b"\xff\x0a", b"\0\0\0\x0cJXL "];
    starts.iter().any(|start| file.starts_with(start))
        || file.starts_with(b"RIFF") && file.get(8..12) == Some(b"WEBP")
}

/// How an input holds an image.
struct Layout {
    /// A letter for each dimension: `N` (the batch), `H`, `W` or `C`.
    axes: &'static str,
    height: Option<usize>,
    width: Option<usize>,
    channels: usize,
}

impl Layout {
    fn of(shape: &PartialShape) -> Result<Layout> {
        let dims = shape.dims().unwrap_or(&[None; 4]);
        let axes = match *dims {
            [_, _, _, Some(1 | 3 | 4)] => "NHWC",
            [_, Some(1 | 3 | 4), _, _] => "NCHW",
            [_, _, _, None] => "NHWC",
            [_, _, Some(1 | 3 | 4)] => "HWC",
            [Some(3 | 4), _, _] => "CHW",
            [None | Some(1), Some(_), Some(_)] | [Some(1), _, _] => "NHW",
            [_, _, None] => "HWC",
            [Some(2..), Some(2..)] => "HW",
            _ => return Err(invalid!("it is an image, but the model takes the shape {shape}")),
        };
        let size = |axis| dims[axes.find(axis)?];
        let channels = if axes.contains('C') { size('C').unwrap_or(3) } else { 1 };
        Ok(Layout { axes, height: size('H'), width: size('W'), channels })
    }
}

/// Bytes of the shape [height, width, channels]. An animation gives its first frame.
fn decode(context: &Context, file: Vec<u8>, channels: usize) -> Result<Tensor> {
    let file = Handle::from(Tensor::scalar(file)?);
    let with = |channels: usize| {
        let op = context.op("DecodeImage").input(&file).attr("expand_animations", false);
        op.attr("channels", channels as i64).run_one()?.to_tensor()
    };
    // Only some formats can be asked for grey or for alpha.
    with(channels).or_else(|error| {
        let rgb = if channels == 3 { Err(error) } else { with(3) }?;
        let mut out = Tensor::zeros(DType::U8, &[rgb.shape()[0], rgb.shape()[1], channels])?;
        let pixels = rgb.as_slice::<u8>()?.chunks(3);
        for (out, rgb) in out.as_mut_slice::<u8>()?.chunks_mut(channels).zip(pixels) {
            if let [grey] = out {
                let weighted = rgb.iter().zip(LUMA).map(|(&part, weight)| f32::from(part) * weight);
                *grey = weighted.sum::<f32>().round() as u8;
            } else {
                out.copy_from_slice(&[rgb[0], rgb[1], rgb[2], u8::MAX]);
            }
        }
        Ok(out)
    })
}

/// As `tf.image.resize` does by default.
fn resize(context: &Context, image: Tensor, size: [usize; 2]) -> Result<Tensor> {
    let batch = [&[1], image.shape()].concat();
    let size = convert(Tensor::new(&[2], &size.map(|size| size as u64))?, DType::I32)?;
    let op = context.op("ResizeBilinear").input(&image.reshape(&batch)?.into()).input(&size.into());
    op.attr("half_pixel_centers", true).run_one()?.to_tensor()
}

/// The image as `port` takes it, and a note on what was done.
pub fn tensor(file: Vec<u8>, port: &TensorSpec, range: Option<Range>) -> Result<(Tensor, String)> {
    let Layout { axes, height, width, channels } = Layout::of(&port.shape)?;
    let range = Range::for_input(range, port.dtype, channels)?;
    let context = Context::with_options(&Options::new().threads(1))?;
    let image = decode(&context, file, channels)?;
    let (own_height, own_width) = (image.shape()[0], image.shape()[1]);
    let (height, width) = (height.unwrap_or(own_height), width.unwrap_or(own_width));
    let pixels = resize(&context, image, [height, width])?;

    let size = |axis| match axis {
        'H' => height,
        'W' => width,
        'C' => channels,
        _ => 1,
    };
    let mut value = Tensor::zeros(DType::F32, &axes.chars().map(size).collect::<Vec<_>>())?;
    let out = value.as_mut_slice::<f32>()?;
    let (pixel_stride, channel_stride) =
        if axes.ends_with('C') { (channels, 1) } else { (1, height * width) };
    for (index, pixel) in pixels.as_slice::<f32>()?.chunks(channels).enumerate() {
        for channel in 0..channels {
            let exact = range.value(pixel, channel);
            out[index * pixel_stride + channel * channel_stride] =
                if port.dtype.is_float() { exact } else { exact.round() } as f32;
        }
    }
    let resized = match (height, width) == (own_height, own_width) {
        true => String::new(),
        false => format!(", resized to {width}x{height}"),
    };
    let note = format!("an image of {own_width}x{own_height}{resized}, with values {range}");
    Ok((convert(value, port.dtype)?, note))
}
