//! Stateless kernels that stateful ones do their arithmetic with.

use ff_framework::{Attrs, Kernel, KernelCtx, NodeInfo, OpDef, RunEnv};
use ff_tensor::{Result, Tensor, status};

/// The kernel of a math op that has one output.
pub struct Delegate(Box<dyn Kernel>);

impl Delegate {
    pub fn new(name: &str, mut attrs: Attrs) -> Result<Delegate> {
        let missing = || status!(Unimplemented, "ferroflow has no kernel for the op '{name}'");
        let mut kernels = ff_kernels_math::KERNELS.iter().copied().flatten();
        let (def, op) = kernels.find(|def| def.op == name).zip(OpDef::find(name)).ok_or_else(missing)?;
        op.complete_attrs(&mut attrs)?;
        Ok(Delegate(def.instantiate(&NodeInfo::node(name, op, &attrs))?))
    }

    /// The kernel may move inputs out, and reuse those that are exclusive.
    pub fn run(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Tensor> {
        let mut outputs = [None];
        self.0.compute(&mut KernelCtx::new(env, inputs, &mut outputs))?;
        outputs[0].take().ok_or_else(|| status!(Internal, "a kernel did not set its output"))
    }
}
