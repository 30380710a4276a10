//! Convolutions of NHWC images.

mod depthwise;
mod geometry;
mod patches;

use std::sync::OnceLock;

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
    /// A row per tap and input channel.
    matrix: PackedMatrix,
    /// Only the input tells whether a convolution has groups, so the first that does splits the filter.
    grouped: OnceLock<(usize, Grouped)>,
}

enum Grouped {
    Depthwise(DepthwiseFilter),
    Matrices(Vec<PackedMatrix>),
}

impl ConvFilter {
    /// Packs HWIO `weights`, with each output channel multiplied by its `channel_scale`.
    ///
    /// Panics unless the slices fit `shape`.
    pub fn new(
        weights: &[f32],
        shape: FilterShape,
        channel_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<ConvFilter, OutOfMemory> {
        let [height, width, inputs, outputs] = shape;
        let matrix = Matrix::new(weights, volume([height, width, inputs, 1]), outputs);
        Ok(ConvFilter { shape, matrix: PackedMatrix::new(matrix, channel_scale, pool)?, grouped: OnceLock::new() })
    }

    /// `out = epilogue(input convolved with the filter)`, in as many groups as the input has the filter's channels.
    ///
    /// Panics unless the slices and the filter fit `geometry`, and the groups divide the output channels.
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
        if out.is_empty() {
            return Ok(());
        }
        if geometry.channels == inputs {
            return convolve_groups(std::slice::from_ref(&self.matrix), geometry, input, out, epilogue, pool);
        }
        let groups = geometry.channels / inputs;
        assert!(groups * inputs == geometry.channels && outputs.is_multiple_of(groups), "uneven groups");
        if self.grouped.get().is_none() {
            _ = self.grouped.set((groups, self.split(groups, pool)?));
        }
        let mut convolve = |grouped: &Grouped| match grouped {
            Grouped::Depthwise(filter) => filter.convolve(geometry, input, out, epilogue, pool),
            Grouped::Matrices(matrices) => convolve_groups(matrices, geometry, input, out, epilogue, pool),
        };
        match self.grouped.get() {
            Some((count, grouped)) if *count == groups => convolve(grouped),
            _ => convolve(&self.split(groups, pool)?),
        }
    }

    fn split(&self, groups: usize, pool: &ThreadPool) -> Result<Grouped, OutOfMemory> {
        let [height, width, inputs, outputs] = self.shape;
        let (weights, per_group) = (self.matrix.unpack()?, outputs / groups);
        if inputs == 1 {
            return DepthwiseFilter::new(&weights, [height, width, groups, per_group], None).map(Grouped::Depthwise);
        }
        let matrix =
            |group: usize| Matrix::strided(&weights[group * per_group..], self.matrix.rows(), per_group, outputs);
        let matrices = (0..groups).map(|group| PackedMatrix::new(matrix(group), None, pool));
        matrices.collect::<Result<_, _>>().map(Grouped::Matrices)
    }
}

/// `geometry` has been checked against the slices, of which `out` is not empty.
fn convolve_groups(
    groups: &[PackedMatrix],
    geometry: &Geometry,
    input: &[f32],
    out: &mut [f32],
    epilogue: Epilogue,
    pool: &ThreadPool,
) -> Result<(), OutOfMemory> {
    let (inputs, outputs) = (geometry.channels / groups.len(), groups[0].columns() * groups.len());
    let (pixels, start) = (geometry.output_pixels(), SharedPtr(out.as_mut_ptr()));
    let convolve_group = |group: usize, pool: &ThreadPool| {
        let (weights, channels) = (&groups[group], group * inputs..(group + 1) * inputs);
        let first = group * weights.columns();
        let patches = Patches::new(input, geometry, channels.clone());
        let left = match geometry.rows.is_identity() && geometry.columns.is_identity() {
            true => Left::Matrix(Matrix::strided(&input[channels.start..], pixels, inputs, geometry.channels)),
            false => Left::Patches(&patches),
        };
        let (right, epilogue) = (Right::Packed(weights), epilogue.from(first, first));
        // SAFETY: each group writes its own channels of `out`.
        unsafe { Product::new(left, right, start.get().add(first), outputs, epilogue) }.run(pool)
    };
    match groups {
        [_] => convolve_group(0, pool),
        _ => pool.for_each_job(groups.len(), pixels.saturating_mul(4 * groups[0].rows()), &convolve_group),
    }
}
