//! Pooling with a window of one size: of volumes, with the indices of maxima, and the second
//! gradients of maxima.

use ff_framework::{AttrValue, Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::widening::{convert, narrow, widen};
use ff_tensor::{DType, DTypeSet, Result, Tensor, match_dtype, require};

use super::{Cuts, Regions, pick};
use crate::backward::require_shape;
use crate::layout::Layout;
use crate::sliding::{Sliding, spatial_sizes, spelt_shape};
use crate::window::Padding;

const SINGLES: DTypeSet = DTypeSet::of(&[DType::F32, DType::BF16]);
const VOLUME_TYPES: &[(&str, DTypeSet)] = &[("T", SINGLES)];

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("AvgPool3D", |c| shape(c, 3), |node| build(node, 3, average)).only(VOLUME_TYPES),
    KernelDef::new(
        "AvgPool3DGrad",
        |c| c.set_output(0, c.input_as_shape(0).with_rank(5)?),
        |node| build(node, 3, average_gradient),
    )
    .only(VOLUME_TYPES),
    KernelDef::new("MaxPool3D", |c| shape(c, 3), |node| build(node, 3, max)).only(VOLUME_TYPES),
    KernelDef::new(
        "MaxPool3DGrad",
        |c| c.set_output(0, c.input(0).with_rank(5)?),
        |node| build(node, 3, max_gradient),
    )
    .only(&[("T", SINGLES), ("TInput", SINGLES)]),
    KernelDef::new("MaxPool3DGradGrad", |c| shape(c, 3), |node| build(node, 3, second_gradient))
        .only(VOLUME_TYPES),
    KernelDef::new("MaxPoolGradGrad", |c| shape(c, 2), |node| build(node, 2, second_gradient)),
    KernelDef::new(
        "MaxPoolGradGradV2",
        |c| c.set_output(0, c.input(1).with_rank(4)?),
        build_second_gradient_v2,
    ),
    KernelDef::new(
        "MaxPoolWithArgmax",
        |c| shape_for(c, &without_depth(c.attrs)?, 2),
        |node| build(&NodeInfo { attrs: &without_depth(node.attrs)?, ..*node }, 2, with_argmax),
    ),
    KernelDef::new(
        "MaxPoolGradWithArgmax",
        |c| c.set_output(0, c.input(0).with_rank(4)?),
        |node| build(node, 2, argmax_gradient),
    )
    .only(&[("Targmax", DTypeSet::of(&[DType::I64]))]),
];

/// MaxPool3DGrad takes every value this near to the maximum for one, as TensorFlow's does.
const TIE: f32 = 1e-5;

struct Pooling {
    sliding: Sliding,
    kernel: Vec<usize>,
    index_type: DType,
    /// Whether an index counts from the start of the batch, rather than of its image.
    spans_batch: bool,
}

impl Pooling {
    fn from_attrs(attrs: &Attrs, axes: usize) -> Result<Pooling> {
        Ok(Pooling {
            kernel: spatial_sizes(attrs, "ksize", axes, true)?,
            sliding: Sliding::from_attrs(attrs, axes)?,
            index_type: attrs.optional("Targmax")?.unwrap_or(DType::I64),
            spans_batch: attrs.optional("include_batch_in_index")?.unwrap_or(false),
        })
    }

    fn regions(&self, input: &[usize]) -> Result<Regions> {
        let (batch, axes, channels) = self.sliding.place(input, &self.kernel)?;
        Ok(Regions {
            batch,
            cuts: axes.into_iter().map(|axis| Cuts::Sliding { axis, skipped: 0 }).collect(),
            channels,
        })
    }

    /// An input that must have the shape that `size` gives, widened and with its channels last.
    fn read(
        &self,
        x: &Tensor,
        what: &str,
        regions: &Regions,
        size: fn(&Cuts) -> usize,
    ) -> Result<Tensor> {
        require_shape(x, what, regions.shape(self.sliding.layout, size))?;
        self.sliding.layout.channels_last(widen(x.clone())?)
    }

    /// The regions of input 0, and its values.
    fn read_input(&self, cx: &KernelCtx) -> Result<(Regions, Tensor)> {
        let regions = self.regions(cx.input(0).shape())?;
        let x = self.read(cx.input(0), "input", &regions, Cuts::input)?;
        Ok((regions, x))
    }

    fn finish(&self, cx: &mut KernelCtx, compute: Compute, dtype: DType) -> Result<()> {
        let out = compute(self, cx)?;
        cx.set_output(0, narrow(self.sliding.layout.restore(out)?, dtype)?)
    }
}

/// Gives output 0, widened and with its channels last.
type Compute = fn(&Pooling, &mut KernelCtx) -> Result<Tensor>;

fn shape(c: &mut ShapeCtx, axes: usize) -> Result<()> {
    shape_for(c, c.attrs, axes)
}

fn shape_for(c: &mut ShapeCtx, attrs: &Attrs, axes: usize) -> Result<()> {
    let Pooling { sliding, kernel, .. } = Pooling::from_attrs(attrs, axes)?;
    let shape =
        sliding.infer(c.input(0), &kernel.into_iter().map(Some).collect::<Vec<_>>(), None)?;
    (0..c.output_count()).try_for_each(|output| c.set_output(output, shape.clone()))
}

/// TensorFlow's MaxPoolWithArgmax takes a window that lies only across the depth, and then pools
/// each channel alone.
fn without_depth(attrs: &Attrs) -> Result<Attrs> {
    let size: Vec<i64> = attrs.get("ksize")?;
    let is_across = matches!(size[..], [1, 1, 1, depth] if depth > 0)
        && attrs.get::<Vec<i64>>("strides")? == size;
    let attrs = attrs.clone();
    Ok(if is_across { attrs.with("ksize", [1; 4]).with("strides", [1; 4]) } else { attrs })
}

fn build(node: &NodeInfo, axes: usize, compute: Compute) -> Result<Box<dyn Kernel>> {
    let pooling = Pooling::from_attrs(node.attrs, axes)?;
    let dtype = node.attrs.get("T")?;
    kernel(move |cx| pooling.finish(cx, compute, dtype))
}

fn build_second_gradient_v2(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let attrs = node.attrs.clone();
    kernel(move |cx| {
        let list = |input| {
            Ok::<_, ff_tensor::Status>(
                cx.input(input).to_indices()?.into_iter().collect::<AttrValue>(),
            )
        };
        let attrs = attrs.clone().with("ksize", list(3)?).with("strides", list(4)?);
        Pooling::from_attrs(&attrs, 2)?.finish(cx, second_gradient, attrs.get("T")?)
    })
}

fn average(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let (regions, x) = pooling.read_input(cx)?;
    regions.means(&x, cx.pool())
}

fn average_gradient(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let regions = pooling.regions(&spelt_shape(cx.input(0), "orig_input_shape", 5)?)?;
    regions.spread(&pooling.read(cx.input(1), "grad", &regions, Cuts::output)?, cx.pool())
}

fn max(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let (mut regions, x) = pooling.read_input(cx)?;
    // Where SAME padding leaves pixels unread, TensorFlow's MaxPool3D alone leaves some at either
    // end.
    for (cuts, window) in regions.cuts.iter_mut().zip(&pooling.sliding.windows) {
        if let (Cuts::Sliding { axis, skipped }, Padding::Same) = (cuts, window.padding) {
            *skipped = (axis.input - axis.reach(axis.output)) / 2;
        }
    }
    regions.maxima(&x, cx.pool())
}

fn max_gradient(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let (regions, x) = pooling.read_input(cx)?;
    let y = pooling.read(cx.input(1), "orig_output", &regions, Cuts::output)?;
    let dy = pooling.read(cx.input(2), "grad", &regions, Cuts::output)?;
    let mut dx = regions.zeros(DType::F32, Cuts::input)?;
    let x = x.data::<f32>()?;
    let y = y.data::<f32>()?;
    let dy = dy.data::<f32>()?;
    regions.scatter(dx.data_mut::<f32>()?, cx.pool(), &|region, dx| {
        let [y, dy] = [y, dy].map(|values| &values[region.output..][..regions.channels]);
        region.for_each(|at| {
            for (((dx, x), y), &dy) in
                dx[at..].iter_mut().zip(&x[region.volume + at..]).zip(y).zip(dy)
            {
                *dx += if (x - y).abs() < TIE { dy } else { 0.0 };
            }
        });
    });
    Ok(dx)
}

/// Takes from the gradient where the input first equals the output.
fn second_gradient(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let (regions, x) = pooling.read_input(cx)?;
    let y = pooling.read(cx.input(1), "orig_output", &regions, Cuts::output)?;
    let gradient = pooling.read(cx.input(2), "grad", &regions, Cuts::input)?;
    let mut out = regions.zeros(x.dtype(), Cuts::output)?;
    match_dtype!(x.dtype(), [f32, f64, i32, i64, u32, u64], T => {
        let x = x.data::<T>()?;
        let y = y.data::<T>()?;
        let gradient = gradient.data::<T>()?;
        regions.gather(out.data_mut::<T>()?, cx.pool(), &|region, out| {
            for (channel, out) in out.iter_mut().enumerate() {
                let start = region.volume + channel;
                let wanted = y[region.output + channel];
                let mut found = None;
                region.for_each(
                    |at| found = found.or((x[start + at] == wanted).then_some(start + at))
                );
                *out = found.map_or(T::default(), |index| gradient[index]);
            }
        });
        Ok(())
    })?;
    Ok(out)
}

fn with_argmax(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let (regions, x) = pooling.read_input(cx)?;
    let mut winners = regions.winners(&x, cx.pool())?;
    let maxima = pick(&x, &winners, cx.pool())?;
    let span = if pooling.spans_batch { x.len() } else { x.len() / regions.batch.max(1) };
    winners.data_mut::<i64>()?.iter_mut().for_each(|index| *index %= span as i64);
    if pooling.index_type == DType::I32 {
        require!(i32::try_from(span).is_ok(), "an int32 cannot index {span} values")?;
        winners = convert(&winners, |index: i64| index as i32)?;
    }
    cx.set_output(1, winners)?;
    Ok(maxima)
}

fn argmax_gradient(pooling: &Pooling, cx: &mut KernelCtx) -> Result<Tensor> {
    let regions = pooling.regions(cx.input(0).shape())?;
    let dy = pooling.read(cx.input(1), "grad", &regions, Cuts::output)?;
    require_shape(cx.input(2), "argmax", regions.output_shape(Layout::ChannelsLast))?;
    regions.route(&dy, cx.input(2).data()?, pooling.spans_batch)
}
