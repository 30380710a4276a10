//! Convolution of int32 tensors in the general form of XLA: any rank and order of axes, groups, and
//! two dilations.

use ff_framework::{Attrs, KernelCtx};
use ff_kernels_common::Compose;
use ff_proto::varint;
use ff_simd::vectorize;
use ff_tensor::{ColdSort, DType, Dims, Result, Shape, Tensor, element_count, invalid, require};

use super::products::Axes;

const MAX_STEP: usize = i32::MAX as usize;

pub struct Convolution {
    /// The fields 1 to 9 of a `UniformQuantizedConvolutionDimensionNumbersAttr`, unless the axes
    /// are in the usual order.
    numbers: Option<[Vec<usize>; 9]>,
    strides: Vec<usize>,
    left_dilations: Vec<usize>,
    right_dilations: Vec<usize>,
    is_same: bool,
    /// Before and after each spatial axis.
    padding: Vec<usize>,
    feature_groups: usize,
    batch_groups: usize,
}

/// Every field of the message is an integer or a list of them.
fn parse_numbers(mut bytes: &[u8]) -> Option<[Vec<usize>; 9]> {
    const VARINT: u64 = 0;
    const PACKED: u64 = 2;
    let mut fields: [Vec<usize>; 9] = Default::default();
    while !bytes.is_empty() {
        let tag = varint::take(&mut bytes)?;
        let value = varint::take(&mut bytes)? as usize;
        let field = fields.get_mut((tag as usize >> 3).checked_sub(1)?)?;
        match tag & 7 {
            VARINT => field.push(value),
            PACKED => {
                let mut list = bytes.split_off(..value)?;
                while !list.is_empty() {
                    field.push(varint::take(&mut list)? as usize);
                }
            }
            _ => return None,
        }
    }
    Some(fields)
}

/// The window along one spatial axis.
struct Slide {
    input: usize,
    taps: usize,
    output: usize,
    stride: usize,
    left_dilation: usize,
    right_dilation: usize,
    before: usize,
}

impl Slide {
    /// The input index that a tap reads, unless it falls on padding or between dilated elements.
    fn source(&self, output: usize, tap: usize) -> Option<usize> {
        let place = (output * self.stride + tap * self.right_dilation).checked_sub(self.before)?;
        Some(place / self.left_dilation)
            .filter(|&index| index < self.input && place.is_multiple_of(self.left_dilation))
    }
}

/// The axes of each tensor, in the orders in which the work is done: `[batch, space.., feature]`
/// for the input and the output, and `[space.., input feature, output feature]` for the filter.
struct Orders {
    left: Vec<usize>,
    right: Vec<usize>,
    out: Vec<usize>,
}

fn arranged(shape: &[usize], order: &[usize]) -> Shape {
    order.iter().map(|&axis| shape[axis]).collect()
}

fn inverse(order: &[usize]) -> Vec<usize> {
    let mut positions: Vec<_> = (0..order.len()).collect();
    positions.cold_sort_by_key(|&position| order[position]);
    positions
}

impl Convolution {
    pub fn from_attrs(attrs: &Attrs) -> Result<Convolution> {
        let within = |name: &str, values: Vec<usize>, least: usize| {
            let fit = values.iter().all(|value| (least..=MAX_STEP).contains(value));
            require!(fit, "{name} must be from {least} to {MAX_STEP}, got {}", Dims(&values))
                .map(|()| values)
        };
        let list = |name, least| within(name, attrs.get(name)?, least);
        let count = |name| within(name, vec![attrs.get(name)?], 1).map(|values| values[0]);
        let kind: &str = attrs.get("padding")?;
        let padding = list("explicit_padding", 0)?;
        require!(
            ["SAME", "VALID", "EXPLICIT"].contains(&kind),
            "padding must be SAME, VALID or EXPLICIT, got {kind}"
        )?;
        require!(
            (kind == "EXPLICIT") != padding.is_empty(),
            "explicit_padding {} does not suit {kind}",
            Dims(&padding)
        )?;
        let numbers: &[u8] = attrs.get("dimension_numbers")?;
        let damaged = || invalid!("dimension_numbers cannot be parsed: {}", numbers.escape_ascii());
        Ok(Convolution {
            numbers: if numbers.is_empty() {
                None
            } else {
                Some(parse_numbers(numbers).ok_or_else(damaged)?)
            },
            strides: list("window_strides", 1)?,
            left_dilations: list("lhs_dilation", 1)?,
            right_dilations: list("rhs_dilation", 1)?,
            is_same: kind == "SAME",
            padding,
            feature_groups: count("feature_group_count")?,
            batch_groups: count("batch_group_count")?,
        })
    }

    fn orders(&self, rank: usize) -> Result<Orders> {
        let usual = || {
            [0, 1, 2, 1, 0, 2, 0, 1, 2]
                .map(|axis| if axis == 2 { (2..rank).collect() } else { vec![axis] })
        };
        let fields = self.numbers.clone().unwrap_or_else(usual);
        let one = |field: usize| [fields[field].last().copied().unwrap_or(0)];
        let orders = [
            [&one(0), &fields[2][..], &one(1)].concat(),
            [&fields[5][..], &one(3), &one(4)].concat(),
            [&one(6), &fields[8][..], &one(7)].concat(),
        ];
        for order in &orders {
            let is_whole = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
            require!(
                is_whole,
                "dimension_numbers must name each of {rank} axes once, but has {}",
                Dims(order)
            )?;
        }
        let [left, right, out] = orders;
        Ok(Orders { left, right, out })
    }

    /// The windows and the result's shape, from shapes that are in the working order.
    fn slides(&self, left: &[usize], right: &[usize]) -> Result<(Vec<Slide>, Shape)> {
        let space = left.len() - 2;
        let batch = left[0];
        let depth = left[space + 1];
        let group_depth = right[space];
        let features = right[space + 1];
        let feature_groups = self.feature_groups;
        let batch_groups = self.batch_groups;
        require!(
            group_depth.checked_mul(feature_groups) == Some(depth)
                && batch.is_multiple_of(batch_groups)
                && [feature_groups, batch_groups]
                    .iter()
                    .all(|&groups| features.is_multiple_of(groups)),
            "{feature_groups} feature groups and {batch_groups} batch groups do not divide a \
             batch of {batch} with {depth} features, and a filter from {group_depth} features to \
             {features}"
        )?;
        for (list, each) in [
            (&self.strides, 1),
            (&self.left_dilations, 1),
            (&self.right_dilations, 1),
            (&self.padding, 2),
        ] {
            require!(
                list.is_empty() || list.len() == each * space,
                "{} does not suit {space} spatial axes",
                Dims(list)
            )?;
        }
        let slide = |axis: usize| {
            let [stride, left_dilation, right_dilation] =
                [&self.strides, &self.left_dilations, &self.right_dilations]
                    .map(|list| list.get(axis).copied().unwrap_or(1));
            let input = left[axis + 1];
            let taps = right[axis];
            require!(
                input.max(taps) <= MAX_STEP,
                "a spatial axis may have at most {MAX_STEP} elements"
            )?;
            let dilated =
                |size: usize, by: usize| size.checked_sub(1).map_or(0, |gaps| gaps * by + 1);
            let extent = dilated(input, left_dilation);
            let span = dilated(taps, right_dilation);
            let [before, after] = if self.is_same {
                let total =
                    (extent.div_ceil(stride) * stride + span).saturating_sub(extent + stride);
                [total / 2, total - total / 2]
            } else {
                [0, 1].map(|side| self.padding.get(2 * axis + side).copied().unwrap_or(0))
            };
            let output = (extent + before + after + 1).saturating_sub(span).div_ceil(stride);
            Ok(Slide { input, taps, output, stride, left_dilation, right_dilation, before })
        };
        let slides = (0..space).map(slide).collect::<Result<Vec<_>>>()?;
        let shape: Shape = [batch / batch_groups]
            .into_iter()
            .chain(slides.iter().map(|slide| slide.output))
            .chain([features])
            .collect();
        element_count(&shape)?;
        Ok((slides, shape))
    }

    /// Checks the shapes, and gives that of the result.
    pub fn plan(&self, left: &[usize], right: &[usize]) -> Result<(Shape, Axes)> {
        let rank = left.len();
        require!(
            rank == right.len() && rank > 2,
            "lhs and rhs must have one rank above 2: {} and {}",
            Dims(left),
            Dims(right)
        )?;
        let orders = self.orders(rank)?;
        let (_, shape) =
            self.slides(&arranged(left, &orders.left), &arranged(right, &orders.right))?;
        let axes = Axes {
            left_batch: orders.left[0],
            right_feature: orders.right[rank - 1],
            out_batch: orders.out[0],
            out_feature: orders.out[rank - 1],
            batch_groups: self.batch_groups,
        };
        Ok((arranged(&shape, &inverse(&orders.out)), axes))
    }

    /// For tensors that `plan` has accepted.
    pub fn apply(&self, cx: &KernelCtx, left: Tensor, right: Tensor) -> Result<Tensor> {
        let orders = self.orders(left.rank())?;
        let left = cx.transpose(left, &orders.left)?;
        let right = cx.transpose(right, &orders.right)?;
        let (slides, shape) = self.slides(left.shape(), right.shape())?;
        let mut out = Tensor::zeros(DType::I32, &shape)?;
        if !(out.is_empty() || left.is_empty() || right.is_empty()) {
            let depth = left.shape()[left.rank() - 1];
            let features = shape[shape.len() - 1];
            let pixels = out.len() / shape[0] / features;
            let example_len = left.len() / left.shape()[0];
            let left = left.data::<i32>()?;
            let right = right.data::<i32>()?;
            let group_depth = depth / self.feature_groups;
            // Runs of this many features are in one group of either kind.
            let run = if self.feature_groups.min(self.batch_groups) > 1 {
                1
            } else {
                features / self.feature_groups / self.batch_groups
            };
            cx.pool().for_rows(out.data_mut::<i32>()?, features, right.len(), |first, rows| {
                for (row, index) in rows.chunks_exact_mut(features).zip(first..) {
                    for (tap, weights) in right.chunks_exact(group_depth * features).enumerate() {
                        let Some(pixel) = source_pixel(&slides, index % pixels, tap) else {
                            continue;
                        };
                        for (sums, feature) in row.chunks_exact_mut(run).zip((0..).step_by(run)) {
                            let example = feature / (features / self.batch_groups) * shape[0]
                                + index / pixels;
                            let channel = feature / (features / self.feature_groups) * group_depth;
                            let values = &left[example * example_len + pixel * depth + channel..]
                                [..group_depth];
                            accumulate(sums, values, &weights[feature..], features);
                        }
                    }
                }
            });
        }
        cx.transpose(out, &inverse(&orders.out))
    }
}

/// The input pixel that a tap reads for an output pixel, all three counted row by row.
fn source_pixel(slides: &[Slide], mut output: usize, mut tap: usize) -> Option<usize> {
    let mut pixel = 0;
    let mut stride = 1;
    for slide in slides.iter().rev() {
        pixel += stride * slide.source(output % slide.output, tap % slide.taps)?;
        (output, tap, stride) = (output / slide.output, tap / slide.taps, stride * slide.input);
    }
    Some(pixel)
}

/// Adds to `sums` the product of `values` and the rows of `weights` that are `stride` apart.
fn accumulate(sums: &mut [i32], values: &[i32], weights: &[i32], stride: usize) {
    vectorize(
        #[inline(always)]
        || {
            for (value, row) in values.iter().zip(weights.chunks(stride)) {
                sums.iter_mut()
                    .zip(row)
                    .for_each(|(sum, &weight)| *sum = sum.wrapping_add(value.wrapping_mul(weight)));
            }
        },
    );
}
