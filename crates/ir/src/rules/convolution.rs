//! Recovers what frameworks spell around a convolution: its padding, its dilation, and its
//! transpose.

use ff_framework::Fact;
use ff_tensor::PartialShape;

use super::layer::{private_source, stored_weights};
use super::simplify::reshaped;
use crate::backend::Pattern;
use crate::form::{
    Fused, Ir, Layer, Op, Padding, Pool, Pooling, Product, TransposedConv, Value, Window,
};
use crate::rewriter::Rewriter;

/// Before and after, for rows and then columns.
type Amounts = [[usize; 2]; 2];

/// With fewer input channels, adding up the windows of a transposed convolution costs more than
/// computing them.
const MIN_TRANSPOSED_DEPTH: usize = 16;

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

fn as_image(ir: &mut Rewriter, value: Value) -> Option<Value> {
    if ir.shape(value).rank() != Some(3) {
        return Some(value);
    }
    let mut shape = ir.shape(value).known()?;
    shape.insert(1, 1);
    ir.reshape(value, &shape)
}

/// The image that `x` is, but for any zeros around its height and width; and `amounts` plus those.
pub fn unpadded(ir: &mut Rewriter, x: Value, amounts: Amounts) -> Option<(Value, Padding)> {
    let padded = || {
        let (Op::Pad(own), &[input, ..]) = ir.definition(unexpanded(ir, x))? else { return None };
        let [[0, 0], spatial @ .., [0, 0]] = &own[..] else { return None };
        let is_whole = ir.shape(input).rank() != Some(3) || ir.shape(input).known().is_some();
        Some((input, for_image(spatial, [0, 0]).filter(|_| is_whole)?))
    };
    let (x, own) = padded().unwrap_or((x, [[0; 2]; 2]));
    let total = [0, 1].map(|axis| [0, 1].map(|side| amounts[axis][side] + own[axis][side]));
    Some((as_image(ir, x)?, Padding::Explicit(total)))
}

/// Keras pads with zeros before it takes the largest of each window.
pub fn absorb_pool_padding(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Op::Pool(pool), &[x]) = ir.definition(root)? else { return None };
    let pool = **pool;
    ir.wants(Pattern::Pool, root)?;
    let is_plain = pool.pooling == Pooling::Max && pool.window.padding == Padding::NONE;
    let x = Some(x).filter(|&x| is_plain && ir.shape(x).rank() == Some(4))?;
    let (x, padding) = unpadded(ir, x, [[0; 2]; 2]).filter(|each| each.1 != Padding::NONE)?;
    let window = Window { padding, ..pool.window };
    let pool = Pool { pooling: Pooling::MaxWithZeros, window, ..pool };
    Some(ir.add_fused_like(Fused::Pool(pool), &[x], root))
}

/// `tf.nn.convolution` dilates by dealing the pixels out to a batch of smaller images, and
/// gathering the results.
pub fn absorb_dilation(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Op::BatchToSpace(gathering), &[results, ..]) = ir.definition(root)? else { return None };
    let product = private_source(ir, results)
        .filter(|&product| product == results || is_only_row(ir, results, product))?;
    let (Fused::Layer(layer), &[dealt]) =
        (ir[product.node].op.fused()?, &ir[product.node].inputs[..])
    else {
        return None;
    };
    let (Op::SpaceToBatch(dealing), &[x, ..]) = ir.definition(unexpanded(ir, dealt))? else {
        return None;
    };
    let mut layer = layer.clone();
    let shape = ir.shape(root).known()?;
    let (Product::Conv(window) | Product::Depthwise(window)) = &mut layer.product else {
        return None;
    };
    let is_plain = *window == Window { strides: [1; 2], dilations: [1; 2], padding: Padding::NONE };
    let ranks = [shape.len(), ir.shape(x).known()?.len()];
    if !is_plain || dealing.sizes != gathering.sizes || ranks != [dealing.sizes.len() + 2; 2] {
        return None;
    }
    let dilations = for_image(&dealing.sizes, 1)?;
    let [paddings, crops] = [dealing, gathering].map(|blocks| for_image(&blocks.margins, [0, 0]));
    let kept = |axis: usize, side: usize| paddings?[axis][side].checked_sub(crops?[axis][side]);
    let (x, padding) = unpadded(ir, x, [[kept(0, 0)?, kept(0, 1)?], [kept(1, 0)?, kept(1, 1)?]])?;
    *window = Window { dilations, padding, ..*window };
    let [rows, columns] = for_image(&shape[1..shape.len() - 1], 1)?;
    let fact = Fact::new(
        ir.dtype(root),
        PartialShape::from(&[shape[0], rows, columns, layer.channels][..]),
    );
    let dilated = ir.add_fused(Fused::Layer(layer), &[x], fact);
    ir.reshape(dilated, &shape)
}

/// A transposed convolution is a product that gives each pixel's window, and a sum of the windows
/// where they overlap.
pub fn take_transposed_weights(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (&Op::ConvTranspose(window), &[x, filter, ..]) = ir.definition(root)? else { return None };
    ir.wants(Pattern::TransposedConv, root)?;
    let (filter, is_narrow) = stored_weights(ir, filter)?;
    let [height, width, channels, depth] = *filter.shape() else { return None };
    let output: [usize; 4] = ir.shape(root).known()?[..].try_into().ok()?;
    let input = [
        output[0],
        window.output_size(0, output[1], height)?,
        window.output_size(1, output[2], width)?,
        depth,
    ];
    let fits = output[3] == channels && ir.shape(x).known()?[..] == input;
    if !fits || depth < MIN_TRANSPOSED_DEPTH || input.contains(&0) || output.contains(&0) {
        return None;
    }
    let window_len = height * width * channels;
    let layer = Layer::new(
        Product::Dense { is_transposed: true },
        filter.reshape(&[window_len, depth]).ok()?,
        window_len,
    );
    let layer = Layer { is_narrow, ..layer };
    let fused = TransposedConv { layer, window, filter_size: [height, width], output };
    Some(ir.add_fused_like(Fused::TransposedConv(fused), &[x], root))
}
