//! A convolution with too few outputs to fill a vector, computed for several pixels abreast.
//!
//! They count as the channels of one pixel, whose window spans all of theirs and whose weights are
//! zero outside each one's own. A zero times an infinity or NaN is NaN, so a result that has one is
//! thrown away.

use ff_pool::ThreadPool;

use super::patches::count_segments;
use super::{Axis, ConvFilter, FilterShape, Geometry, convolve_groups};
use crate::buffer::zeros;
use crate::gemm::product::Right;
use crate::gemm::tile::Tiles;
use crate::{Epilogue, Matrix, OutOfMemory, PackedMatrix, Residual, vectorize};

/// The widened weights have to stay in the cache.
const MAX_LEN: usize = 96 << 10;

pub struct Abreast {
    pixels: usize,
    stride: usize,
    matrix: PackedMatrix,
}

/// How many pixels to take at once, if that is clearly faster than one.
fn best_count(shape: FilterShape, columns: &Axis, tiles: Tiles) -> Option<usize> {
    let [height, width, inputs, outputs] = shape;
    if outputs >= tiles.lanes || columns.dilation > 1 || columns.stride >= width {
        return None;
    }
    // For each pixel, in multiplications of vectors. A tile one vector wide waits for its loads.
    let segments = count_segments(shape) as f32;
    let by_tiles = |pixels: usize| {
        let depth = height * (width + (pixels - 1) * columns.stride) * inputs;
        let vectors = tiles.vectors(pixels * outputs);
        let fits = depth * vectors * tiles.lanes <= MAX_LEN && 4 * pixels <= columns.output;
        let cost = depth as f32 * (vectors as f32).max(1.25) + 6.0 * segments + 10.0;
        if fits || pixels == 1 { cost / pixels as f32 } else { f32::INFINITY }
    };
    let vectors = (height * width * inputs) as f32 / tiles.lanes as f32;
    let by_dots = outputs as f32 * (1.6 * vectors + 3.0 * segments + 10.0) + 4.0 * segments;
    let counts = [1, 2].map(|vectors| vectors * tiles.lanes / outputs);
    let best = counts.into_iter().min_by(|&a, &b| by_tiles(a).total_cmp(&by_tiles(b)))?;
    (by_tiles(best) + 2.0 < 0.8 * by_tiles(1).min(by_dots)).then_some(best)
}

impl ConvFilter {
    /// Whether it has filled `out`, which is not empty. `geometry` has been checked, and has no
    /// groups.
    pub(super) fn convolve_abreast(
        &self,
        geometry: &Geometry,
        input: &[f32],
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<bool, OutOfMemory> {
        let columns = geometry.columns;
        let is_simple = matches!(epilogue.residual, Residual::None) && self.shape[2] > 0;
        let count = || best_count(self.shape, &columns, Tiles::of(self.matrix.level));
        let Some(pixels) = is_simple.then(count).flatten() else { return Ok(false) };
        if self.abreast.get().is_none() {
            _ = self.abreast.set(Box::new(self.widen(pixels, columns.stride, pool)?));
        }
        let Some(abreast) = self.abreast.get().filter(|each| each.stride == columns.stride) else {
            return Ok(false);
        };
        let Abreast { pixels, stride, ref matrix } = **abreast;
        let outputs = self.shape[3];
        let wide = Axis {
            output: columns.output.div_ceil(pixels),
            kernel: columns.kernel + (pixels - 1) * stride,
            stride: pixels * stride,
            ..columns
        };
        let geometry = &Geometry { columns: wide, ..*geometry };
        let bias = epilogue.bias.map(|bias| bias[..outputs].repeat(pixels));
        let first_part = Epilogue { bias: bias.as_deref(), ramp: None, ..epilogue };
        let right = |_| Right::Packed(matrix);
        if columns.output.is_multiple_of(pixels) {
            convolve_groups(1, &right, geometry, input, out, first_part, pool)?;
        } else {
            let mut longer = zeros(geometry.output_pixels() * matrix.columns())?;
            convolve_groups(1, &right, geometry, input, &mut longer, first_part, pool)?;
            let lines = out.chunks_exact_mut(columns.output * outputs);
            for (line, source) in lines.zip(longer.chunks_exact(wide.output * matrix.columns())) {
                line.copy_from_slice(&source[..line.len()]);
            }
        }
        if vectorize(
            #[inline(always)]
            || out.iter().fold(false, |any, value| any | value.is_nan()),
        ) {
            return Ok(false);
        }
        if let Some((ramp, first)) = epilogue.ramp {
            assert!(first == 0 && ramp.channels() == outputs, "the ramp's channels");
            ramp.apply(out);
        }
        Ok(true)
    }

    fn widen(
        &self,
        pixels: usize,
        stride: usize,
        pool: &ThreadPool,
    ) -> Result<Abreast, OutOfMemory> {
        let [height, width, inputs, outputs] = self.shape;
        let span = width + (pixels - 1) * stride;
        let columns = pixels * outputs;
        let mut wide = zeros(height * span * inputs * columns)?;
        for (row, weights) in self.matrix.to_vec()?.chunks_exact(outputs).enumerate() {
            let first = row / (width * inputs) * span * inputs + row % (width * inputs);
            for pixel in 0..pixels {
                let at = (first + pixel * stride * inputs) * columns + pixel * outputs;
                wide[at..][..outputs].copy_from_slice(weights);
            }
        }
        let scale = self.channel_scale.as_ref().map(|scale| scale.repeat(pixels));
        let source = Matrix::new(&wide, height * span * inputs, columns);
        let matrix =
            self.matrix.level.scope(|| PackedMatrix::new(source, scale.as_deref(), pool))?;
        Ok(Abreast { pixels, stride, matrix })
    }
}
