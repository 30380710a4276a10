//! Stateless kernels that stateful ones do their arithmetic with.

use ff_framework::{Attrs, KernelDef, RunEnv};
use ff_kernels_compose::{Delegate, find};
use ff_tensor::{DType, Result, Tensor};

/// The line of a math or array op in its crate's table.
pub fn stateless(op: &str) -> Result<&'static KernelDef> {
    find(ff_kernels_math::KERNELS, op).or_else(|_| find(ff_kernels_array::KERNELS, op))
}

/// The kernel of a math op for one type.
pub fn math(op: &str, dtype: DType) -> Result<Delegate> {
    Delegate::new(ff_kernels_math::KERNELS, op, &Attrs::new().with("T", dtype))
}

/// The sum of two tensors of one type.
pub fn add(a: &Tensor, b: &Tensor, env: &RunEnv) -> Result<Tensor> {
    math("AddV2", a.dtype())?.run(env, &mut [a.clone(), b.clone()])
}

pub fn divide(sum: &Tensor, count: usize, env: &RunEnv) -> Result<Tensor> {
    let types = Attrs::new().with("SrcT", DType::I64).with("DstT", sum.dtype());
    let count =
        Delegate::new(ff_kernels_math::KERNELS, "Cast", &types)?.run(env, &mut [Tensor::scalar(count as i64)?])?;
    math("RealDiv", sum.dtype())?.run(env, &mut [sum.clone(), count])
}
