//! A kernel inside another.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, OpDef, RunEnv};
use ff_tensor::{Result, Tensor, status};
use smallvec::{SmallVec, smallvec};

/// The line of an op in some kernel tables.
pub fn find(tables: &[&'static [KernelDef]], op: &str) -> Result<&'static KernelDef> {
    tables
        .iter()
        .copied()
        .flatten()
        .find(|def| def.op == op)
        .ok_or_else(|| status!(Internal, "no table has the op {op}"))
}

/// The kernel of another op, built once and run many times.
pub struct Delegate {
    kernel: Box<dyn Kernel>,
    outputs: usize,
}

impl Delegate {
    /// Builds `op` from `tables`. Attributes that it does not have are dropped, and defaults are added.
    pub fn new(tables: &[&'static [KernelDef]], op: &str, attrs: &Attrs) -> Result<Delegate> {
        let (def, op) = (find(tables, op)?, OpDef::named(op)?);
        let own = op.attrs.iter().filter_map(|attr| Some((attr.name.into(), attrs.value(attr.name)?.clone())));
        Delegate::build(op, own.collect(), &|node| def.instantiate(node))
    }

    pub(crate) fn build(
        op: &'static OpDef,
        mut attrs: Attrs,
        create: &dyn Fn(&NodeInfo) -> Result<Box<dyn Kernel>>,
    ) -> Result<Delegate> {
        op.complete_attrs(&mut attrs)?;
        Ok(Delegate { kernel: create(&NodeInfo::eager(op, &attrs))?, outputs: op.output_ports(&attrs)?.len() })
    }

    /// The number and types of `inputs` must suit the op's signature. The kernel may move them out, and reuse those
    /// that are exclusive.
    pub fn run_all(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Vec<Tensor>> {
        self.compute(env, inputs)?.into_iter().map(expect_set).collect()
    }

    /// The first output.
    pub fn run(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Tensor> {
        expect_set(self.compute(env, inputs)?.into_iter().next().flatten())
    }

    fn compute(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<SmallVec<[Option<Tensor>; 1]>> {
        let mut outputs = smallvec![None; self.outputs];
        self.kernel.compute(&mut KernelCtx::new(env, inputs, &mut outputs))?;
        Ok(outputs)
    }
}

fn expect_set(output: Option<Tensor>) -> Result<Tensor> {
    output.ok_or_else(|| status!(Internal, "a kernel did not set its output"))
}
