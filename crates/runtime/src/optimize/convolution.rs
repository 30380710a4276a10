//! Recovers what frameworks spell around a convolution: its padding, its dilation, and its transpose.

use ff_framework::Fact;
use ff_kernels_nn::fused::{self, Padding, Window};
use ff_simd::Activation;
use ff_tensor::{DType, PartialShape};

use super::build;
use super::linear::private_source;
use super::simplify::reshaped;
use crate::ir::{Ir, Linear, Op, Value};

/// Before and after, for rows and then columns.
type Amounts = [[usize; 2]; 2];

/// With fewer input channels, adding up the windows of a transposed convolution costs more than computing them.
const MIN_TRANSPOSED_DEPTH: usize = 16;

/// The pairs in a constant of shape `[n, 2]`.
fn pairs(ir: &Ir, value: Value) -> Option<Vec<[usize; 2]>> {
    let amounts = ir.constant(value).filter(|amounts| matches!(amounts.shape(), [_, 2]))?.to_indices().ok()?;
    let amount = |amount: i64| u16::try_from(amount).ok().map(usize::from);
    amounts.chunks(2).map(|pair| Some([amount(pair[0])?, amount(pair[1])?])).collect()
}

/// A sequence is an image of one row.
fn for_image<T: Copy>(axes: &[T], absent: T) -> Option<[T; 2]> {
    match *axes {
        [columns] => Some([absent, columns]),
        [rows, columns] => Some([rows, columns]),
        _ => None,
    }
}

/// The sequence that `image` is the one row of, or else `image`.
fn unexpanded(ir: &Ir, image: Value) -> Value {
    reshaped(ir, image).filter(|&sequence| is_only_row(ir, sequence, image)).unwrap_or(image)
}

fn is_only_row(ir: &Ir, sequence: Value, image: Value) -> bool {
    let dims = (ir.shape(image).dims(), ir.shape(sequence).dims());
    matches!(dims, (Some(&[a, Some(1), b, c]), Some(&[d, e, f])) if [a, b, c] == [d, e, f])
}

fn as_image(ir: &mut Ir, root: Value, value: Value) -> Option<Value> {
    if ir.shape(value).rank() != Some(3) {
        return Some(value);
    }
    let mut shape = ir.shape(value).known()?;
    shape.insert(1, 1);
    build::reshape(ir, root, value, &shape)
}

/// The image that `x` is, but for any zeros around its height and width; and `amounts` plus those.
pub fn unpadded(ir: &mut Ir, root: Value, x: Value, amounts: Amounts) -> Option<(Value, Padding)> {
    let own = |[input, amounts]: [Value; 2]| match &pairs(ir, amounts)?[..] {
        [[0, 0], spatial @ .., [0, 0]] => Some((input, for_image(spatial, [0, 0])?)),
        _ => None,
    };
    let is_whole =
        |&(input, _): &(Value, Amounts)| ir.shape(input).rank() != Some(3) || ir.shape(input).known().is_some();
    let (x, own) = ir.inputs_of("Pad", unexpanded(ir, x)).and_then(own).filter(is_whole).unwrap_or((x, [[0; 2]; 2]));
    let total = [0, 1].map(|axis| [0, 1].map(|side| amounts[axis][side] + own[axis][side]));
    Some((as_image(ir, root, x)?, if total == [[0; 2]; 2] { Padding::Valid } else { Padding::Explicit(total) }))
}

/// `tf.nn.convolution` dilates by dealing the pixels out to a batch of smaller images, and gathering the results.
pub fn absorb_dilation(ir: &mut Ir, root: Value) -> Option<Value> {
    let [results, block, crops] = ir.inputs_of("BatchToSpaceND", root)?;
    let product =
        private_source(ir, results).filter(|&product| product == results || is_only_row(ir, results, product))?;
    let (Op::Linear(linear), &[dealt]) = (&ir[product.node].op, &ir[product.node].inputs[..]) else { return None };
    let [x, _, paddings] = ir.inputs_of("SpaceToBatchND", unexpanded(ir, dealt)).filter(|inputs| inputs[1] == block)?;
    let (mut linear, shape) = (linear.clone(), ir.shape(root).known()?);
    let (fused::Linear::Conv(window) | fused::Linear::Depthwise(window)) = &mut linear.kind else { return None };
    let block: Vec<usize> = ir.constant(block)?.to_indices().ok()?.iter().map(|&size| size as usize).collect();
    let is_plain = *window == Window { strides: [1; 2], dilations: [1; 2], padding: Padding::Valid };
    if !is_plain || shape.len() != block.len() + 2 || ir.shape(x).known()?.len() != shape.len() {
        return None;
    }
    let [paddings, crops] = [paddings, crops].map(|amounts| for_image(&pairs(ir, amounts)?, [0, 0]));
    let kept = |axis: usize, side: usize| paddings?[axis][side].checked_sub(crops?[axis][side]);
    let (x, padding) = unpadded(ir, root, x, [[kept(0, 0)?, kept(0, 1)?], [kept(1, 0)?, kept(1, 1)?]])?;
    *window = Window { dilations: for_image(&block, 1)?, padding, ..*window };
    let [rows, columns] = for_image(&shape[1..shape.len() - 1], 1)?;
    let fact = Fact::new(DType::F32, PartialShape::from(&[shape[0], rows, columns, linear.channels][..]));
    let dilated = build::with_fact(ir, root, Op::Linear(linear), &[x], fact);
    build::reshape(ir, root, dilated, &shape)
}

pub fn pack_transposed(ir: &mut Ir, root: Value) -> Option<Value> {
    let ("Conv2DBackpropInput", attrs, &[_, filter, x]) = ir.builtin(root)? else { return None };
    let filter = ir.constant(filter).filter(|filter| filter.dtype() == DType::F32 && !filter.is_empty())?;
    let ([height, width, channels, depth], output) = (filter.dims("filter").ok()?, ir.shape(root).known()?);
    let forward = Window::from_attrs(attrs).ok()?.geometry(output[..].try_into().ok()?, [height, width]).ok()?;
    let input = [forward.batch, forward.rows.output, forward.columns.output, depth];
    let fits =
        attrs.get("data_format") == Ok("NHWC") && forward.channels == channels && ir.shape(x).known()?[..] == input;
    if !fits || depth < MIN_TRANSPOSED_DEPTH || input.contains(&0) || output.contains(&0) {
        return None;
    }
    let (kind, channels) = (fused::Linear::Dense { transpose_weights: true }, height * width * channels);
    let weights = filter.clone().reshape(&[channels, depth]).ok()?;
    let linear = Linear { kind, weights, channels, scale: None, bias: None, activation: Activation::None };
    Some(build::fused(ir, root, Op::TransposedConv(Box::new(linear), Box::new(forward)), &[x]))
}
