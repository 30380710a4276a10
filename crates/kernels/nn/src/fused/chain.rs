//! Convolutions and poolings in a row, run a strip of the image at a time, so that what passes
//! between them stays in the cache.

use std::ops::Range;

use ff_framework::{Kernel, KernelCtx};
use ff_pool::{INLINE, share};
use ff_simd::{Epilogue, Geometry, vectorize};
use ff_tensor::{DType, Result, Tensor, element_count, invalid};
use parking_lot::Mutex;

use super::linear::{narrowest, split_inputs};
use super::{FusedLinear, Pool};
use crate::window::output_shape;

/// The values in one thread's strips of all the images between layers: part of a second-level
/// cache.
const STRIPS_LEN: usize = 64 << 10;

/// Each link reads the output of the one before.
///
/// Input 0 goes to the first; input 1, if any, is the residual of the last. Output 1, if any, is
/// the mean pixel of each image of output 0. It pays when the images between them are too large for
/// the second-level cache, and the filters are small.
pub struct Chain(pub Vec<Link>);

pub enum Link {
    /// A convolution of either kind.
    Layer(FusedLinear),
    Pool(Pool),
}

impl Link {
    fn layer(&self) -> Option<&FusedLinear> {
        if let Link::Layer(layer) = self { Some(layer) } else { None }
    }
}

struct Stage<'a> {
    link: &'a Link,
    geometry: Geometry,
    /// The values in a row of the output.
    line_len: usize,
}

/// Some consecutive rows of a stage's output.
struct Strip {
    values: Tensor,
    rows: Range<usize>,
}

impl Kernel for Chain {
    fn arithmetic(&self) -> Option<&'static str> {
        narrowest(self.0.iter().filter_map(Link::layer))
    }

    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let pool = cx.pool();
        let wants_means = cx.output_count() > 1;
        let (x, residual) = split_inputs(cx)?;
        let mut shape = x.dims("convolution input")?;
        let mut stages = Vec::new();
        for link in &self.0 {
            let geometry;
            (geometry, shape) = match link {
                Link::Layer(layer) => {
                    layer.sizes(shape).map(|each| (each.geometry, each.output_shape()))
                }
                Link::Pool(pool) => {
                    pool.geometry(shape).map(|each| (each, output_shape(&each, each.channels)))
                }
            }?;
            element_count(&shape)?;
            stages.push(Stage { link, geometry, line_len: shape[2] * shape[3] });
        }
        let last = stages.last().ok_or_else(|| invalid!("a chain needs a link"))?;
        let (mut out, epilogue) = match last.link.layer() {
            Some(layer) => layer.prepare(&shape, residual)?,
            None => (Tensor::alloc(DType::F32, &shape)?, Epilogue::default()),
        };
        let x = x.data()?;
        let lines = shape[0] * shape[1];
        let sums_per_line = if wants_means { shape[3] } else { 0 };
        let mut sums = Tensor::zeros(DType::F32, &[lines, sums_per_line])?;
        let tasks = if out.is_empty() { 0 } else { count_tasks(lines, pool.threads()) };
        let (mut rest, mut other_sums) = (out.data_mut()?, sums.data_mut()?);
        let mut parts: Vec<_> = (0..tasks)
            .map(|task| {
                let count = share(lines, tasks, task).len();
                let own = rest.split_off_mut(..count * last.line_len);
                [own, other_sums.split_off_mut(..count * sums_per_line)]
                    .map(Option::unwrap_or_default)
            })
            .collect();
        // A task that follows its neighbour takes over its strips. Any other recomputes the rows
        // that they share.
        let left_over: Vec<Mutex<Vec<Strip>>> = (0..=tasks).map(|_| Mutex::default()).collect();
        pool.try_for_each_chunk(&mut parts, 1, |task, own| -> Result<()> {
            let first = share(lines, tasks, task).start;
            let [out, sums] = &mut own[0];
            let mut strips = std::mem::take(&mut *left_over[task].lock());
            let epilogue = epilogue.from(first * last.line_len, 0);
            run_lines(&stages, &mut strips, x, first, [out, sums], epilogue)?;
            *left_over[task + 1].lock() = strips;
            Ok(())
        })?;
        if wants_means {
            let mut means = Tensor::zeros(DType::F32, &[shape[0], 1, 1, shape[3]])?;
            let images = sums.data()?.chunks((shape[1] * shape[3]).max(1));
            for (mean, sums) in means.data_mut()?.chunks_mut(shape[3].max(1)).zip(images) {
                add_pixels(sums, mean);
                mean.iter_mut().for_each(|sum| *sum /= (shape[1] * shape[2]) as f32);
            }
            cx.set_output(1, means)?;
        }
        cx.set_output(0, out)
    }
}

/// Several for each thread, so that one can take work from a slower one, unless they would have
/// few lines.
fn count_tasks(lines: usize, threads: usize) -> usize {
    const MIN_LINES: usize = 4;
    let each = if threads == 1 { 1 } else { (lines / (threads * MIN_LINES)).clamp(1, 4) };
    lines.min(threads * each)
}

/// Adds each of `pixels` to `sums`.
fn add_pixels(pixels: &[f32], sums: &mut [f32]) {
    /// Channels that are summed together, in registers.
    const CHUNK: usize = 32;
    let channels = sums.len();
    let (chunks, rest) = sums.as_chunks_mut::<CHUNK>();
    vectorize(
        #[inline(always)]
        || {
            for (index, chunk) in chunks.iter_mut().enumerate() {
                let mut totals = *chunk;
                for pixel in pixels.chunks_exact(channels) {
                    let values = &pixel[index * CHUNK..][..CHUNK];
                    totals.iter_mut().zip(values).for_each(|(total, value)| *total += value);
                }
                *chunk = totals;
            }
            for pixel in pixels.chunks_exact(channels) {
                let values = &pixel[channels - rest.len()..];
                rest.iter_mut().zip(values).for_each(|(total, value)| *total += value);
            }
        },
    );
}

/// The most rows that each stage but the last holds, when the last computes `height` at a time.
fn strip_heights(stages: &[Stage], mut height: usize) -> Vec<usize> {
    let mut heights = vec![0; stages.len() - 1];
    for (slot, reader) in heights.iter_mut().zip(&stages[1..]).rev() {
        height = reader.geometry.rows.reach(height);
        *slot = height;
    }
    heights
}

/// Fills `out`, the rows from `first` on of the batch's images taken one below the other, and adds
/// the pixels of each to its row of `sums`, if that has any. `strips` is empty, or as the rows just
/// above have left it.
fn run_lines(
    stages: &[Stage],
    strips: &mut Vec<Strip>,
    x: &[f32],
    first: usize,
    [out, sums]: [&mut [f32]; 2],
    epilogue: Epilogue,
) -> Result<()> {
    let last = &stages[stages.len() - 1];
    let first_stage = &stages[0].geometry;
    let image_height = last.geometry.rows.output;
    let fits = |&height: &usize| {
        let lens = strip_heights(stages, height)
            .into_iter()
            .zip(stages)
            .map(|(rows, stage)| rows * stage.line_len);
        lens.fold(0, usize::saturating_add) <= STRIPS_LEN
    };
    let height = (2..=image_height).take_while(fits).last().unwrap_or(1);
    let new_strip = |(rows, stage): (usize, &Stage)| {
        Ok(Strip { values: Tensor::alloc(DType::F32, &[rows, stage.line_len])?, rows: 0..0 })
    };
    if strips.is_empty() {
        let heights = strip_heights(stages, height);
        *strips = heights.into_iter().zip(stages).map(new_strip).collect::<Result<_>>()?;
    }
    let lines = out.len() / last.line_len;
    let height = lines.div_ceil(lines.div_ceil(height));

    let image_len = x.len() / first_stage.batch;
    let mut done = 0;
    while done < out.len() {
        let line = first + done / last.line_len;
        let image = &x[line / image_height * image_len..][..image_len];
        let top = line % image_height;
        if top == 0 {
            strips.iter_mut().for_each(|strip| strip.rows = 0..0);
        }
        let rows = top..image_height.min(top + height.min((out.len() - done) / last.line_len));
        let len = rows.len() * last.line_len;
        produce(stages, strips, image, rows, &mut out[done..][..len], epilogue.from(done, 0))?;
        if !sums.is_empty() {
            let channels = last.line_len / last.geometry.columns.output;
            let own = sums[done / last.line_len * channels..].chunks_mut(channels);
            out[done..][..len]
                .chunks(last.line_len)
                .zip(own)
                .for_each(|(line, sums)| add_pixels(line, sums));
        }
        done += len;
    }
    Ok(())
}

/// Computes `rows` of the last of `stages`, after bringing the strips of the others down to what
/// that reads.
fn produce(
    stages: &[Stage],
    strips: &mut [Strip],
    image: &[f32],
    rows: Range<usize>,
    out: &mut [f32],
    epilogue: Epilogue,
) -> Result<()> {
    let earlier = &stages[..stages.len() - 1];
    let stage = &stages[stages.len() - 1];
    let (axis, needed) = stage.geometry.rows.part(rows);
    let line_len = stage.geometry.columns.input * stage.geometry.channels;
    let input = match earlier.last().zip(strips.split_last_mut()) {
        None => &image[needed.start * line_len..needed.end * line_len],
        Some((source, (strip, strips))) => {
            let values = &mut strip.values.data_mut()?[..];
            let kept = strip.rows.end.saturating_sub(needed.start).min(needed.len());
            if kept > 0 {
                let from = (needed.start - strip.rows.start) * line_len;
                values.copy_within(from..from + kept * line_len, 0);
            }
            let values = &mut values[..needed.len() * line_len];
            if kept < needed.len() {
                let rows = needed.start + kept..needed.end;
                let out = &mut values[kept * line_len..];
                let epilogue = source.link.layer().map(FusedLinear::epilogue).transpose()?;
                produce(earlier, strips, image, rows, out, epilogue.unwrap_or_default())?;
            }
            strip.rows = needed;
            values
        }
    };
    let geometry = &Geometry { batch: 1, rows: axis, ..stage.geometry };
    match stage.link {
        Link::Layer(layer) => layer.convolve(geometry, input, out, epilogue, &INLINE)?,
        Link::Pool(pool) => pool.pooling.run(geometry, input, out, &INLINE),
    }
    Ok(())
}
