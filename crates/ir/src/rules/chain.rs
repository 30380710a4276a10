//! Joins layers and poolings whose results would otherwise travel through memory from one to the
//! next.

use ff_framework::Fact;

use crate::backend::Pattern;
use crate::form::{Fused, Layer, Link, Op, Product, Reduction, Value};
use crate::rewriter::Rewriter;

/// An image of fewer values stays in the second-level caches anyway.
const MIN_IMAGE_LEN: usize = 1 << 18;
const MAX_LINKS: usize = 8;
/// Weights that stay in the cache, as they must if each strip of an image reads them.
const MAX_WEIGHT_BYTES: usize = 256 << 10;

fn links(op: &Op) -> Option<Vec<Link>> {
    match (op, op.fused()) {
        (Op::Pool(pool), _) => Some(vec![Link::Pool(**pool)]),
        (_, Some(Fused::Pool(pool))) => Some(vec![Link::Pool(*pool)]),
        (_, Some(Fused::Layer(layer))) if !matches!(layer.product, Product::Dense { .. }) => {
            Some(vec![Link::Layer(Box::new(layer.clone()))])
        }
        (_, Some(Fused::Chain(links))) => Some(links.clone()),
        _ => None,
    }
}

/// Only a depthwise convolution or a pooling does so little per value that it, or its neighbour,
/// waits for memory.
fn are_bound_by_memory(earlier: &Link, later: &Link) -> bool {
    let is_small = |layer: &Layer| layer.weights.byte_len() <= MAX_WEIGHT_BYTES;
    match (earlier, later) {
        (Link::Layer(a), Link::Layer(b)) => {
            [a, b].iter().any(|layer| matches!(layer.product, Product::Depthwise(_)))
                && is_small(a)
                && is_small(b)
        }
        (Link::Layer(layer), Link::Pool(pool)) => is_small(layer) && pool.size[0] <= 3,
        (Link::Pool(_), _) => false,
    }
}

fn image_len(ir: &Rewriter, image: Value) -> Option<usize> {
    ir.shape(image).dims()?.iter().skip(1).try_fold(1usize, |len, &dim| len.checked_mul(dim?))
}

pub fn join(ir: &mut Rewriter, root: Value) -> Option<Value> {
    ir.wants(Pattern::LayerChain, root)?;
    let between = *ir[root.node].inputs.first()?;
    let [x] = ir[between.node].inputs[..] else { return None };
    if !ir.is_private(between) || between.index > 0 || image_len(ir, between)? < MIN_IMAGE_LEN {
        return None;
    }
    let later = links(&ir[root.node].op)?;
    let earlier = links(&ir[between.node].op).filter(|earlier| earlier.len() < MAX_LINKS)?;
    are_bound_by_memory(earlier.last()?, later.first()?).then_some(())?;
    let mut inputs = ir[root.node].inputs.clone();
    inputs[0] = x;
    Some(ir.add_fused_like(Fused::Chain([earlier, later].concat()), &inputs, root))
}

/// A chain sums each strip of its result while that is in the cache, as for squeeze-and-excite.
pub fn absorb_mean(ir: &mut Rewriter, root: Value) -> Option<Value> {
    let (Op::Reduce { reduction: Reduction::Mean, axes, .. }, &[image, ..]) =
        ir.definition(root)?
    else {
        return None;
    };
    let &[batch, _, _, channels] = &ir.shape(image).known()?[..] else { return None };
    let node = &ir[image.node];
    let is_chain = matches!(node.op.fused(), Some(Fused::Chain(_))) && node.output_count() == 1;
    let shape = ir.shape(root).known().filter(|_| is_chain && axes[..] == [1, 2])?;
    ir.shape(image).element_count().filter(|&count| count > 0)?;
    let fact = Fact::new(ir.dtype(image), [batch, 1, 1, channels][..].into());
    ir.add_output(image.node, fact);
    ir.reshape(Value { index: 1, ..image }, &shape)
}

/// Between layers with so few values, a tensor costs as much as the arithmetic.
const MAX_HIDDEN_LEN: usize = 1024;

pub fn join_dense(ir: &mut Rewriter, root: Value) -> Option<Value> {
    ir.wants(Pattern::LayerChain, root)?;
    let layers = |value: Value| match (ir[value.node].op.fused()?, &ir[value.node].inputs[..]) {
        (Fused::Layer(layer @ Layer { product: Product::Dense { .. }, .. }), &[x]) => {
            Some((std::slice::from_ref(layer), x))
        }
        (Fused::Perceptron(layers), &[x]) => Some((&layers[..], x)),
        _ => None,
    };
    let (later, between) = layers(root)?;
    let (earlier, x) = layers(between).filter(|(earlier, _)| earlier.len() < MAX_LINKS)?;
    let is_small = |layer: &Layer| layer.weights.byte_len() <= MAX_WEIGHT_BYTES;
    let suits = ir.is_private(between)
        && ir.shape(between).element_count()? <= MAX_HIDDEN_LEN
        && earlier.iter().chain(later).all(is_small);
    let joined = suits.then(|| [earlier, later].concat())?;
    Some(ir.add_fused_like(Fused::Perceptron(joined), &[x], root))
}
