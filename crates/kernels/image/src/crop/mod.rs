//! CropAndResize: samples boxes of images on grids of one size.

pub mod backward;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx};
use ff_tensor::{DType, Dims, Result, Tensor, element_count, merge_dims, require, status};

use crate::floats::{Between, PIXEL_TYPES, lerp, to_floats};
use crate::resize::{image_dims, inferred_size, requested_size};

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("CropAndResize", shape, build).only(&[("T", PIXEL_TYPES)])];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let [_, _, _, channels] = c.input(0).expect_rank()?;
    let [boxes, coordinates] = c.input(1).expect_rank()?;
    let [indices] = c.input(2).expect_rank()?;
    merge_dims(coordinates, Some(4))?;
    let [height, width] = inferred_size(c, 3)?;
    c.set_output(0, [merge_dims(boxes, indices)?, height, width, channels])
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let is_nearest = node.attrs.get::<&str>("method")? == "nearest";
    Ok(Box::new(CropAndResize { is_nearest, outside: node.attrs.get("extrapolation_value")? }))
}

struct CropAndResize {
    is_nearest: bool,
    /// The value of samples beyond the image.
    outside: f32,
}

impl Kernel for CropAndResize {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let [batch, height, width, channels] = image_dims(cx.input(0))?;
        let [count, _] = cx.input(1).dims("boxes")?;
        cx.input(2).dims::<1>("box_indices")?;
        let [crop_height, crop_width] = requested_size(cx.input(3))?;
        element_count(&[count, crop_height, crop_width, channels])?;
        let (boxes, owners) = checked_boxes(cx.input(1), cx.input(2), batch)?;
        let mut crops =
            Tensor::alloc(DType::F32, &[boxes.len(), crop_height, crop_width, channels])?;
        if crops.is_empty() {
            return cx.set_output(0, crops);
        }
        let images = to_floats(cx.input(0))?;
        let input = images.data::<f32>()?;
        let input_len = width * channels;
        let row_len = crop_width * channels;
        cx.pool().for_rows(
            crops.data_mut::<f32>()?,
            row_len,
            8 * row_len + 16 * crop_width,
            |first_row, output| {
                for (row, output) in (first_row..).zip(output.chunks_exact_mut(row_len)) {
                    let crop = row / crop_height;
                    let [top, left, bottom, right] = boxes[crop];
                    let Some(y) =
                        Grid::new(top, bottom, crop_height, height).position(row % crop_height)
                    else {
                        output.fill(self.outside);
                        continue;
                    };
                    let y = self.sample(y, height);
                    let input_row =
                        |y| &input[(owners[crop] as usize * height + y) * input_len..][..input_len];
                    let rows = [input_row(y.lower), input_row(y.upper)];
                    let columns = Grid::new(left, right, crop_width, width);
                    self.sample_row(rows, y.fraction, &columns, channels, output);
                }
            },
        );
        cx.set_output(0, crops)
    }
}

impl CropAndResize {
    #[inline]
    fn sample(&self, position: f32, len: usize) -> Between {
        Between::at(if self.is_nearest { position.round() } else { position }, len)
    }

    /// Samples the line that lies a fraction `down` of the way from one row to the other.
    fn sample_row(
        &self,
        [top, bottom]: [&[f32]; 2],
        down: f32,
        columns: &Grid,
        channels: usize,
        output: &mut [f32],
    ) {
        for (column, pixel) in output.chunks_exact_mut(channels).enumerate() {
            let Some(x) = columns.position(column) else {
                pixel.fill(self.outside);
                continue;
            };
            let x = self.sample(x, columns.pixels);
            let [top_left, top_right, bottom_left, bottom_right] =
                [(top, x.lower), (top, x.upper), (bottom, x.lower), (bottom, x.upper)]
                    .map(|(row, x)| &row[x * channels..][..channels]);
            if self.is_nearest {
                pixel.copy_from_slice(top_left);
                continue;
            }
            for channel in 0..channels {
                let top = lerp(top_left[channel], top_right[channel], x.fraction);
                pixel[channel] =
                    lerp(top, lerp(bottom_left[channel], bottom_right[channel], x.fraction), down);
            }
        }
    }
}

/// The boxes, and the image that each lies in.
fn checked_boxes<'a>(
    boxes: &'a Tensor,
    owners: &'a Tensor,
    batch: usize,
) -> Result<(&'a [[f32; 4]], &'a [i32])> {
    let are_paired = owners.rank() == 1 && boxes.shape() == [owners.len(), 4];
    require!(
        are_paired || boxes.is_empty() && owners.is_empty(),
        "boxes must have the shape [n,4] and box_index [n], but they have {} and {}",
        Dims(boxes.shape()),
        Dims(owners.shape())
    )?;
    let boxes = boxes.data::<f32>()?;
    let owners = owners.data::<i32>()?;
    if let Some(owner) = owners.iter().find(|&&owner| owner as usize >= batch) {
        return Err(status!(
            OutOfRange,
            "box_index has values outside [0, batch_size): {owner} with {batch} images"
        ));
    }
    require!(
        boxes.iter().all(|value| value.is_finite()),
        "boxes has an element that is not finite"
    )?;
    Ok((boxes.as_chunks().0, owners))
}

/// Evenly spaced samples along one axis of an image.
struct Grid {
    first: f32,
    step: f32,
    pixels: usize,
}

impl Grid {
    /// `from` and `to` are 0 at the first of `pixels` and 1 at the last. A single sample lies
    /// midway.
    fn new(from: f32, to: f32, samples: usize, pixels: usize) -> Grid {
        let last = (pixels - 1) as f32;
        match samples {
            1 => Grid { first: 0.5 * (from + to) * last, step: 0.0, pixels },
            _ => {
                Grid { first: from * last, step: (to - from) * last / (samples - 1) as f32, pixels }
            }
        }
    }

    /// `None` beyond the image.
    #[inline]
    fn position(&self, sample: usize) -> Option<f32> {
        Some(self.first + sample as f32 * self.step)
            .filter(|at| (0.0..=(self.pixels - 1) as f32).contains(at))
    }
}
