//! Stateless kernels that stateful ones do their arithmetic with.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, OpDef, RunEnv};
use ff_tensor::{DType, Result, Tensor, status};

/// The line of a math or array op in its crate's table.
pub fn stateless(name: &str) -> Result<&'static KernelDef> {
    let mut kernels = ff_kernels_math::KERNELS.iter().chain(ff_kernels_array::KERNELS).copied().flatten();
    kernels
        .find(|def| def.op == name)
        .ok_or_else(|| status!(Unimplemented, "ferroflow has no kernel for the op '{name}'"))
}

/// The sum of two tensors of one type.
pub fn add(a: &Tensor, b: &Tensor, env: &RunEnv) -> Result<Tensor> {
    Delegate::new("AddV2", Attrs::new().with("T", a.dtype()))?.run(env, &mut [a.clone(), b.clone()])
}

pub fn divide(sum: &Tensor, count: usize, env: &RunEnv) -> Result<Tensor> {
    let cast = Delegate::new("Cast", Attrs::new().with("SrcT", DType::I64).with("DstT", sum.dtype()))?;
    let count = cast.run(env, &mut [Tensor::scalar(count as i64)?])?;
    Delegate::new("RealDiv", Attrs::new().with("T", sum.dtype()))?.run(env, &mut [sum.clone(), count])
}

/// The kernel of a math op that has one output.
pub struct Delegate(Box<dyn Kernel>);

impl Delegate {
    pub fn new(name: &str, mut attrs: Attrs) -> Result<Delegate> {
        let op = OpDef::named(name)?;
        op.complete_attrs(&mut attrs)?;
        Ok(Delegate(stateless(name)?.instantiate(&NodeInfo::node(name, op, &attrs))?))
    }

    /// The kernel may move inputs out, and reuse those that are exclusive.
    pub fn run(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Tensor> {
        let mut outputs = [None];
        self.0.compute(&mut KernelCtx::new(env, inputs, &mut outputs))?;
        outputs[0].take().ok_or_else(|| status!(Internal, "a kernel did not set its output"))
    }
}
