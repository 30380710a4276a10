//! MaxPool, MaxPoolV2 and AvgPool.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::number::Ordered;
use ff_kernels_common::widening::{narrow, widen};
use ff_pool::ThreadPool;
use ff_simd::Geometry;
use ff_tensor::{
    DType, DTypeSet, Dim, Dims, Element, PartialShape, Result, Tensor, match_dtype, require, status,
};

use crate::layout::Layout;
use crate::window::{Padding, Window, for_each_pixel, for_each_tap, output_shape, per_dimension};

const MAX_TYPES: DTypeSet = DTypeSet::REAL.without(&[DType::U32, DType::U64]).with(&[DType::QI8]);

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("MaxPool", |c| shape(c, Kind::Max), |node| build(node, Kind::Max))
        .only(&[("T", MAX_TYPES)]),
    KernelDef::new("MaxPoolV2", shape_v2, build_v2).only(&[("T", MAX_TYPES)]),
    KernelDef::new("AvgPool", |c| shape(c, Kind::Average), |node| build(node, Kind::Average))
        .only(&[("T", DTypeSet::FLOAT)]),
];

/// Channels reduced together, in registers.
pub const CHUNK: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Max,
    Average,
}

pub struct Pooling {
    kind: Kind,
    pub layout: Layout,
    window: Window,
    kernel: [usize; 2],
    /// The window across channels. If it is more than 1, the spatial one is a single pixel.
    pub depth: usize,
}

impl Pooling {
    pub fn from_attrs(kind: Kind, attrs: &Attrs) -> Result<Pooling> {
        let layout = window_layout(attrs)?;
        let size: Vec<i64> = attrs.get("ksize")?;
        let strides: Vec<i64> = attrs.get("strides")?;
        Pooling::new(kind, layout, Padding::from_attrs(attrs, layout)?, &size, &strides)
    }

    pub fn new(
        kind: Kind,
        layout: Layout,
        padding: Padding,
        size: &[i64],
        strides: &[i64],
    ) -> Result<Pooling> {
        let [batch, rows, columns, depth] = per_dimension(size, "ksize", layout)?;
        let [batch_stride, row_stride, column_stride, depth_stride] =
            per_dimension(strides, "strides", layout)?;
        let refusal = match depth {
            _ if batch > 1 || batch_stride > 1 => Some("pooling across the batch"),
            1 => None,
            _ if kind == Kind::Average => Some("averaging across depth"),
            _ if rows > 1 || columns > 1 => Some("pooling across both depth and space"),
            _ => (depth != depth_stride).then_some("a depth window that differs from its stride"),
        };
        if let Some(what) = refusal {
            return Err(status!(
                Unimplemented,
                "{what} is not supported: ksize {}, strides {}",
                Dims(size),
                Dims(strides)
            ));
        }
        if let Padding::Explicit([[top, bottom], [left, right]]) = padding {
            let is_smaller = top.max(bottom) < rows && left.max(right) < columns;
            require!(
                is_smaller,
                "the padding {padding:?} needs to be smaller than the window {rows}x{columns}"
            )?;
        }
        let strides = if depth > 1 { [1, 1] } else { [row_stride, column_stride] };
        Ok(Pooling {
            kind,
            layout,
            window: Window { strides, dilations: [1, 1], padding },
            kernel: [rows, columns],
            depth,
        })
    }

    /// Where the window lies on an input of this shape.
    pub fn geometry(&self, input: [usize; 4]) -> Result<Geometry> {
        self.window.geometry(self.layout.to_nhwc(input), self.kernel)
    }

    fn infer(&self, input: &PartialShape) -> Result<[Dim; 4]> {
        let [batch, rows, columns, channels] = self.layout.to_nhwc(input.expect_rank()?);
        let [rows, columns] = self.window.output_dims([rows, columns], self.kernel.map(Some))?;
        Ok(self.layout.arrange([
            batch,
            rows,
            columns,
            channels.map(|channels| channels / self.depth),
        ]))
    }

    fn run(&self, cx: &mut KernelCtx, is_vectorized: bool) -> Result<()> {
        let x = cx.take_input(0);
        if !is_vectorized {
            return cx.set_output(0, self.compute(x, self.layout, cx.pool())?);
        }
        let [batch, vectors, rows, columns, lanes] = x.dims("pooling input")?;
        require!(lanes == 4, "the last dimension of NCHW_VECT_C must be 4, not {lanes}")?;
        if self.depth > 1 {
            return Err(status!(Unimplemented, "pooling across the depth of NCHW_VECT_C"));
        }
        // The vectors at one depth are an image of four channels.
        let images = x.reshape(&[batch * vectors, rows, columns, lanes])?;
        let out = self.compute(images, Layout::ChannelsLast, cx.pool())?;
        let [_, rows, columns, _] = out.dims("pooling output")?;
        cx.set_output(0, out.reshape(&[batch, vectors, rows, columns, lanes])?)
    }

    fn compute(&self, x: Tensor, layout: Layout, pool: &ThreadPool) -> Result<Tensor> {
        let dtype = x.dtype();
        let input = layout.to_nhwc(x.dims("pooling input")?);
        let geometry = self.window.geometry(input, self.kernel)?;
        let channels = geometry.channels;
        let depth = self.depth;
        if channels % depth != 0 {
            return Err(status!(
                Unimplemented,
                "the depth window {depth} must evenly divide the depth {channels}"
            ));
        }
        let out = layout.with_channels_last(widen(x)?, |x| {
            let mut out = Tensor::alloc(x.dtype(), &output_shape(&geometry, channels / depth))?;
            match self.kind {
                _ if out.is_empty() => Ok(()),
                _ if x.dtype() == DType::F32 && depth == 1 => {
                    let is_max = self.kind == Kind::Max;
                    let pooling =
                        if is_max { ff_simd::Pooling::Max } else { ff_simd::Pooling::Mean };
                    pooling.run(&geometry, x.data()?, out.data_mut()?, pool);
                    Ok(())
                }
                Kind::Max => match_dtype!(x.dtype(), [f32, f64, i32, i64], T => {
                    max::<T>(&geometry, depth, x.data()?, out.data_mut()?, pool);
                    Ok(())
                }),
                Kind::Average => match_dtype!(x.dtype(), [f64], T => {
                    let add = |sum: T, value| sum + value;
                    let divide = |sum, count| sum / count as T;
                    reduce(&geometry, x.data()?, out.data_mut()?, pool, 0.0, add, divide);
                    Ok(())
                }),
            }?;
            Ok(out)
        })?;
        narrow(out, dtype)
    }
}

/// Whether the format is NCHW_VECT_C, in which each element is a vector of four channels.
fn is_vectorized(attrs: &Attrs) -> bool {
    attrs.get("data_format") == Ok("NCHW_VECT_C")
}

/// The order of the sizes of the window, the strides and the padding.
fn window_layout(attrs: &Attrs) -> Result<Layout> {
    if is_vectorized(attrs) { Ok(Layout::ChannelsFirst) } else { Layout::from_attrs(attrs) }
}

/// Sets the output to what `infer` makes of the input's first four dimensions.
fn set_pooled(c: &mut ShapeCtx, infer: impl Fn(&PartialShape) -> Result<[Dim; 4]>) -> Result<()> {
    if !is_vectorized(c.attrs) {
        return c.set_output(0, infer(c.input(0))?);
    }
    let input = c.input(0).merge(&[None, None, None, None, Some(4)].into())?;
    let [batch, vectors, rows, columns] = infer(&[0, 1, 2, 3].map(|at| input.dim(at)).into())?;
    c.set_output(0, [batch, vectors, rows, columns, Some(4)])
}

fn shape(c: &mut ShapeCtx, kind: Kind) -> Result<()> {
    let pooling = Pooling::from_attrs(kind, c.attrs)?;
    set_pooled(c, |input| pooling.infer(input))
}

fn build(node: &NodeInfo, kind: Kind) -> Result<Box<dyn Kernel>> {
    let pooling = Pooling::from_attrs(kind, node.attrs)?;
    let is_vectorized = is_vectorized(node.attrs);
    kernel(move |cx| pooling.run(cx, is_vectorized))
}

fn shape_v2(c: &mut ShapeCtx) -> Result<()> {
    let layout = window_layout(c.attrs)?;
    let Some((size, strides)) = c.indices(1).zip(c.indices(2)) else {
        return set_pooled(c, |input| Ok([input.with_rank(4)?.dim(0), None, None, None]));
    };
    let padding = Padding::from_attrs(c.attrs, layout)?;
    let pooling = Pooling::new(Kind::Max, layout, padding, &size, &strides)?;
    set_pooled(c, |input| pooling.infer(input))
}

fn build_v2(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let layout = window_layout(node.attrs)?;
    let is_vectorized = is_vectorized(node.attrs);
    let padding = Padding::from_attrs(node.attrs, layout)?;
    kernel(move |cx| {
        Pooling::new(
            Kind::Max,
            layout,
            padding,
            &cx.input(1).to_indices()?,
            &cx.input(2).to_indices()?,
        )?
        .run(cx, is_vectorized)
    })
}

/// Passes over NaN, as TensorFlow does.
fn max<T: Ordered>(geometry: &Geometry, depth: usize, x: &[T], out: &mut [T], pool: &ThreadPool) {
    let larger = |best: T, value: T| if value > best { value } else { best };
    if depth == 1 {
        return reduce(geometry, x, out, pool, T::BOTTOM, larger, |best, _| best);
    }
    for (out, values) in out.iter_mut().zip(x.chunks_exact(depth)) {
        *out = values.iter().copied().fold(T::BOTTOM, larger);
    }
}

/// Folds each window with `combine`; `finish` also gets the number of its taps that are not
/// padding.
fn reduce<T: Element + Copy>(
    geometry: &Geometry,
    x: &[T],
    out: &mut [T],
    pool: &ThreadPool,
    start: T,
    combine: impl Fn(T, T) -> T + Sync,
    finish: impl Fn(T, usize) -> T + Sync,
) {
    let Geometry { rows, columns, channels, .. } = *geometry;
    let taps = rows.kernel.min(rows.input) * columns.kernel.min(columns.input);
    for_each_pixel(
        geometry,
        out,
        taps,
        pool,
        #[inline(always)]
        |pixel @ [_, y, x_out], out| {
            let count = rows.taps(y).len() * columns.taps(x_out).len();
            let fold = {
                #[inline(always)]
                |first: usize, out: &mut [T]| {
                    let mut totals = [start; CHUNK];
                    for_each_tap(
                        geometry,
                        pixel,
                        #[inline(always)]
                        |_, source| {
                            let values = &x[source * channels + first..][..out.len()];
                            totals
                                .iter_mut()
                                .zip(values)
                                .for_each(|(total, &value)| *total = combine(*total, value));
                        },
                    );
                    out.iter_mut().zip(totals).for_each(|(out, total)| *out = finish(total, count));
                }
            };
            let (chunks, rest) = out.as_chunks_mut::<CHUNK>();
            for (index, chunk) in chunks.iter_mut().enumerate() {
                fold(index * CHUNK, chunk);
            }
            if !rest.is_empty() {
                fold(channels - rest.len(), rest);
            }
        },
    );
}
