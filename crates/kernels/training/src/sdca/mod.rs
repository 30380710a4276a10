//! Stochastic dual coordinate ascent, and the ops around it: fingerprints of examples, and L1
//! shrinkage of weights.

mod loss;
mod optimizer;
mod problem;
#[cfg(test)]
mod tests;

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, Variable, kernel, shapes};
use ff_tensor::{DType, Result, TString, Tensor};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("SdcaFprint", fingerprint_shape, |_| kernel(fingerprint)),
    KernelDef::new("SdcaOptimizer", optimizer::shape, optimizer::build),
    KernelDef::new("SdcaOptimizerV2", optimizer::shape, optimizer::build),
    KernelDef::new("SdcaShrinkL1", shapes::unknown, build_shrink),
];

fn fingerprint_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [c.input(0).with_rank(1)?.dim(0), Some(2)])
}

/// FarmHash's `Fingerprint128`, which is CityHash 1.1. The first word is never 0 or 1, which tables
/// reserve.
fn fingerprint(cx: &mut KernelCtx) -> Result<()> {
    let [len] = cx.input(0).dims("the input")?;
    let mut out = Tensor::alloc(DType::I64, &[len, 2])?;
    for (words, string) in out.data_mut::<i64>()?.chunks_mut(2).zip(cx.input(0).data::<TString>()?)
    {
        let hash = cityhash_rs::cityhash_110_128(string);
        let low = (hash >> 64) as i64;
        let high = hash as i64;
        words.copy_from_slice(&[if matches!(low, 0 | 1) { low - 2 } else { low }, high]);
    }
    cx.set_output(0, out)
}

fn build_shrink(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let shrinkage = node.attrs.get::<f32>("l1")? / node.attrs.get::<f32>("l2")?;
    let shrink = move |weights: &mut Tensor| {
        weights
            .data_mut::<f32>()?
            .iter_mut()
            .for_each(|weight| *weight = (weight.abs() - shrinkage).max(0.0).copysign(*weight));
        Ok(())
    };
    kernel(move |cx| {
        cx.inputs().iter().try_for_each(|weights| Variable::of(weights)?.update(shrink))
    })
}
