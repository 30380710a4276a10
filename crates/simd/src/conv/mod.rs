//! Convolutions of NHWC images.

mod depthwise;
mod geometry;
mod patches;

pub use depthwise::DepthwiseFilter;
use geometry::volume;
pub use geometry::{Axis, FilterShape, Geometry};
pub(crate) use patches::Patches;

use crate::gemm::product::{Left, Product, Right};
use crate::pool::SharedPtr;
use crate::{Epilogue, Matrix, OutOfMemory, PackedMatrix, ThreadPool};

/// The packed filter of a convolution.
pub struct ConvFilter {
    shape: FilterShape,
    /// A matrix per group, with a row per tap and input channel.
    groups: Vec<PackedMatrix>,
}

impl ConvFilter {
    /// Packs HWIO `weights`, with each output channel multiplied by its `channel_scale`.
    ///
    /// Panics unless the slices fit `shape`, and `groups` divides the output channels.
    pub fn new(
        weights: &[f32],
        shape: FilterShape,
        groups: usize,
        channel_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<ConvFilter, OutOfMemory> {
        let [height, width, inputs, outputs] = shape;
        assert!(weights.len() == volume(shape) && groups > 0 && outputs.is_multiple_of(groups), "bad filter {shape:?}");
        let (depth, per_group) = (volume([height, width, inputs, 1]), outputs / groups);
        let pack = |group: usize| {
            let first = group * per_group;
            let matrix = Matrix::strided(weights.get(first..).unwrap_or_default(), depth, per_group, outputs);
            PackedMatrix::new(matrix, channel_scale.map(|scale| &scale[first..first + per_group]), pool)
        };
        Ok(ConvFilter { shape, groups: (0..groups).map(pack).collect::<Result<_, _>>()? })
    }

    /// `out = epilogue(input convolved with the filter)`. Panics unless the slices and the filter fit `geometry`.
    pub fn convolve(
        &self,
        geometry: &Geometry,
        input: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<(), OutOfMemory> {
        let [_, _, inputs, outputs] = self.shape;
        geometry.assert_fits(self.shape, input, out, outputs);
        assert_eq!(geometry.channels, inputs * self.groups.len(), "input channels");
        if out.is_empty() {
            return Ok(());
        }
        let pixels = geometry.output_pixels();
        let start = SharedPtr(out.as_mut_ptr());
        let convolve_group = |group: usize, pool: &ThreadPool| {
            let (weights, channels) = (&self.groups[group], group * inputs..(group + 1) * inputs);
            let first = group * weights.columns();
            let patches = Patches::new(input, geometry, channels.clone());
            let left = match geometry.rows.is_identity() && geometry.columns.is_identity() {
                true => Left::Matrix(Matrix::strided(&input[channels.start..], pixels, inputs, geometry.channels)),
                false => Left::Patches(&patches),
            };
            let (right, epilogue) = (Right::Packed(weights), epilogue.from(first, first));
            // SAFETY: each group writes its own channels of `out`, whose length has been checked.
            unsafe { Product::new(left, right, start.get().add(first), outputs, epilogue) }.run(pool)
        };
        match self.groups.as_slice() {
            [_] => convolve_group(0, pool),
            groups => pool.for_each_job(groups.len(), pixels.saturating_mul(4 * groups[0].rows()), &convolve_group),
        }
    }
}
