//! Joins convolutions and poolings whose images would otherwise travel through memory from one to
//! the next.

use crate::backend::Pattern;
use crate::form::{Fused, Link, Op, Product, Value};
use crate::rewriter::Rewriter;

/// An image of fewer values stays in the second-level caches anyway.
const MIN_IMAGE_LEN: usize = 1 << 18;
const MAX_LINKS: usize = 8;
/// Each strip of an image reads all of a filter, which therefore has to stay in the cache.
const MAX_POOLED_FILTER_BYTES: usize = 256 << 10;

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
    match (earlier, later) {
        (Link::Layer(a), Link::Layer(b)) => {
            [a, b].iter().any(|layer| matches!(layer.product, Product::Depthwise(_)))
        }
        (Link::Layer(layer), Link::Pool(pool)) => {
            layer.weights.byte_len() <= MAX_POOLED_FILTER_BYTES && pool.size[0] <= 3
        }
        (Link::Pool(_), _) => false,
    }
}

pub fn join(ir: &mut Rewriter, root: Value) -> Option<Value> {
    ir.wants(Pattern::LayerChain, root)?;
    let between = *ir[root.node].inputs.first()?;
    let [x] = ir[between.node].inputs[..] else { return None };
    let mut image = ir.shape(between).dims()?.iter().skip(1);
    let image_len = image.try_fold(1usize, |len, &dim| len.checked_mul(dim?))?;
    if !ir.is_private(between) || image_len < MIN_IMAGE_LEN {
        return None;
    }
    let later = links(&ir[root.node].op)?;
    let earlier = links(&ir[between.node].op).filter(|earlier| earlier.len() < MAX_LINKS)?;
    are_bound_by_memory(earlier.last()?, later.first()?).then_some(())?;
    let mut inputs = ir[root.node].inputs.clone();
    inputs[0] = x;
    Some(ir.add_fused_like(Fused::Chain([earlier, later].concat()), &inputs, root))
}
