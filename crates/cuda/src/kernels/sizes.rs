//! The sizes of a window on an image, as kernels take them.

use ff_kernels_nn::fused::Window;
use ff_tensor::{Result, Tensor, invalid, require, shape_from_signed};

use super::indices;
use crate::launch::narrow;

/// As in `cu/prelude.cu`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Axis {
    pub input: i32,
    pub output: i32,
    pub kernel: i32,
    pub stride: i32,
    pub dilation: i32,
    pub pad_before: i32,
}

/// As in `cu/prelude.cu`.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sizes {
    pub batch: i32,
    pub rows: Axis,
    pub columns: Axis,
    pub channels: i32,
    pub outputs: i32,
    pub groups: i32,
}

impl Sizes {
    /// `filter` is `[rows, columns, channels / groups, outputs]`.
    pub fn new(window: &Window, input: [usize; 4], filter: [usize; 4]) -> Result<Sizes> {
        let [batch, .., channels] = input;
        let [rows, columns, inputs, outputs] = filter;
        require!(!input.contains(&0) && !filter.contains(&0), "the input or the filter is empty")?;
        require!(
            channels % inputs == 0 && outputs % (channels / inputs) == 0,
            "the channels make no groups"
        )?;
        let geometry = window.geometry(input, [rows, columns])?;
        let axis = |axis: ff_simd::Axis| -> Result<Axis> {
            require!(axis.output > 0, "the output is empty")?;
            Ok(Axis {
                input: narrow(axis.input)?,
                output: narrow(axis.output)?,
                kernel: narrow(axis.kernel)?,
                stride: narrow(axis.stride)?,
                dilation: narrow(axis.dilation)?,
                pad_before: narrow(axis.pad_before)?,
            })
        };
        Ok(Sizes {
            batch: narrow(batch)?,
            rows: axis(geometry.rows)?,
            columns: axis(geometry.columns)?,
            channels: narrow(channels)?,
            outputs: narrow(outputs)?,
            groups: narrow(channels / inputs)?,
        })
    }

    /// A dense layer, as a convolution of images of one pixel.
    pub fn dense(rows: usize, depth: usize, columns: usize) -> Result<Sizes> {
        require!(rows > 0 && depth > 0 && columns > 0, "an operand is empty")?;
        let one = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, pad_before: 0 };
        let [batch, channels, outputs] = [narrow(rows)?, narrow(depth)?, narrow(columns)?];
        Ok(Sizes { batch, rows: one, columns: one, channels, outputs, groups: 1 })
    }

    pub fn output_shape(&self) -> [usize; 4] {
        [self.batch, self.rows.output, self.columns.output, self.outputs].map(|size| size as usize)
    }

    /// The rows and columns of the matrix that has a row for each window.
    pub fn patch_matrix(&self) -> [usize; 2] {
        let product = |sizes: [i32; 3]| {
            sizes.iter().fold(1, |all: usize, &size| all.saturating_mul(size as usize))
        };
        [
            [self.batch, self.rows.output, self.columns.output],
            [self.rows.kernel, self.columns.kernel, self.channels],
        ]
        .map(product)
    }

    /// Whether the image is that matrix.
    pub fn is_pointwise(&self) -> bool {
        let is_plain = |axis: &Axis| (axis.kernel, axis.stride, axis.output) == (1, 1, axis.input);
        [self.rows, self.columns].iter().all(is_plain)
    }
}

/// The four sizes that a tensor lists.
pub fn image_shape(listed: &Tensor) -> Result<[usize; 4]> {
    listed.dims::<1>("the shape")?;
    shape_from_signed(&indices(listed)?)?[..].try_into().map_err(|_| invalid!("not four sizes"))
}
