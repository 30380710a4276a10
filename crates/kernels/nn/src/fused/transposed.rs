//! A transposed convolution with constant weights: a dense layer gives each pixel's window, and the
//! windows are added up.

use ff_framework::{Kernel, KernelCtx};
use ff_kernels_common::exhausted;
use ff_simd::{Epilogue, Geometry, Matrix, gemm_packed, vectorize};
use ff_tensor::{DType, Dims, Result, Tensor, require};

use super::FusedLinear;

/// The values of the windows that exist at once, unless that is fewer than `MIN_STRIP_PIXELS`.
const STRIP_LEN: usize = 192 << 10;
/// Fewer pixels would not pay for a pass over the weights.
const MIN_STRIP_PIXELS: usize = 96;

pub struct TransposedConv {
    /// Takes a pixel to the `[rows, columns, channels]` of its window.
    pub layer: FusedLinear,
    /// Of the convolution that this is the transpose of, whose input is this one's output. It is
    /// not empty.
    pub forward: Geometry,
}

impl Kernel for TransposedConv {
    fn arithmetic(&self) -> Option<&'static str> {
        self.layer.arithmetic()
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let Geometry { batch, rows, columns, channels } = self.forward;
        let weights = self.layer.matrix()?;
        let pool = cx.pool();
        let depth = weights.rows();
        let window_len = weights.columns();
        let shape = cx.input(0).shape();
        require!(
            shape == [batch, rows.output, columns.output, depth],
            "the input {} does not suit the layer",
            Dims(shape)
        )?;
        let mut out = Tensor::alloc(DType::F32, &[batch, rows.input, columns.input, channels])?;
        // A line is a row of the batch's images, taken one below the other.
        let lines = batch * rows.output;
        let line_len = columns.output * window_len;
        let out_line_len = columns.input * channels;
        let height =
            (STRIP_LEN / line_len).max(MIN_STRIP_PIXELS.div_ceil(columns.output)).min(lines);
        let mut windows = Tensor::alloc(DType::F32, &[height, line_len])?;
        let x = cx.input(0).data::<f32>()?;
        let windows = windows.data_mut()?;
        let values = out.data_mut::<f32>()?;
        // The lines of the output that a line of the input reaches lie from the first of these to
        // the second.
        let reach = |line: usize| {
            let image = line / rows.output;
            let y = line % rows.output;
            let inputs = rows.part(y..y + 1).1;
            [inputs.start, inputs.end].map(|row| image * rows.input + row)
        };
        let mut cleared = 0;
        for first in (0..lines).step_by(height) {
            let strip = first..lines.min(first + height);
            let left = Matrix::new(
                &x[first * columns.output * depth..],
                strip.len() * columns.output,
                depth,
            );
            gemm_packed(left, weights, windows, Epilogue::default(), pool).map_err(exhausted)?;
            let start = reach(first)[0].min(cleared);
            let end = if strip.end == lines {
                batch * rows.input
            } else {
                reach(strip.end - 1)[1].max(cleared)
            };
            let cost = (strip.len() * line_len).div_ceil((end - start).max(1));
            pool.for_rows(
                &mut values[start * out_line_len..end * out_line_len],
                out_line_len,
                cost,
                |skipped, targets| {
                    for (target, line) in
                        targets.chunks_exact_mut(out_line_len).zip(start + skipped..)
                    {
                        if line >= cleared {
                            target.fill(0.0);
                        }
                        for (tap, source) in
                            self.sources(line).filter(|(_, source)| strip.contains(source))
                        {
                            let windows = &windows[(source - first) * line_len..][..line_len];
                            self.add_line(windows, window_len, tap, target);
                        }
                    }
                },
            );
            cleared = end;
        }
        cx.set_output(0, out)
    }
}

impl TransposedConv {
    /// Each row of the window that lands on a line of the output, with the line of the input whose
    /// window it is.
    fn sources(&self, line: usize) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.forward.rows;
        (0..rows.kernel).filter_map(move |tap| {
            let distance =
                (line % rows.input + rows.pad_before).checked_sub(tap * rows.dilation)?;
            let y = Some(distance / rows.stride)
                .filter(|&y| y * rows.stride == distance && y < rows.output)?;
            Some((tap, line / rows.input * rows.output + y))
        })
    }

    /// Adds row `tap` of each of a line's windows to `target`.
    fn add_line(&self, windows: &[f32], window_len: usize, tap: usize, target: &mut [f32]) {
        let Geometry { columns, channels, .. } = self.forward;
        // Neighbouring taps land on neighbouring pixels, and so can be added in one run.
        let run = |taps: &std::ops::Range<usize>| {
            if columns.dilation == 1 { taps.len().max(1) } else { 1 }
        };
        vectorize(
            #[inline(always)]
            || {
                for (x, window) in windows.chunks_exact(window_len).enumerate() {
                    let taps = columns.taps(x);
                    let row = &window[tap * columns.kernel * channels..];
                    for first in taps.clone().step_by(run(&taps)) {
                        let values = &row[first * channels..][..run(&taps) * channels];
                        let sums = &mut target[columns.position(x, first) * channels..];
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
                    }
                }
            },
        );
    }
}
