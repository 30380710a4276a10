//! Lets a kernel hand part of its work to the kernel of another op.

use ff_framework::{Attrs, Kernel, KernelCtx, KernelDef, NodeInfo, OpDef, RunEnv};
use ff_tensor::{Result, Tensor, status};

/// A kernel inside another.
pub struct Delegate {
    kernel: Box<dyn Kernel>,
    outputs: usize,
}

impl Delegate {
    /// Builds `op` from `tables`. Attributes that it does not have are dropped, and defaults are added.
    pub fn new(tables: &[&[KernelDef]], op: &str, attrs: &Attrs) -> Result<Delegate> {
        let def = tables.iter().copied().flatten().find(|def| def.op == op);
        let (def, op) = (def.ok_or_else(|| status!(Internal, "no table has the op {op}"))?, OpDef::named(op)?);
        let own = op.attrs.iter().filter_map(|attr| Some((attr.name.into(), attrs.value(attr.name)?.clone())));
        let mut attrs: Attrs = own.collect();
        op.complete_attrs(&mut attrs)?;
        Ok(Delegate { kernel: def.instantiate(&NodeInfo::eager(op, &attrs))?, outputs: op.output_ports(&attrs)?.len() })
    }

    /// The number and types of `inputs` must suit the op's signature.
    pub fn run_all(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Vec<Tensor>> {
        let mut outputs = vec![None; self.outputs];
        self.kernel.compute(&mut KernelCtx::new(env, inputs, &mut outputs))?;
        outputs.into_iter().map(|output| output.ok_or_else(|| status!(Internal, "an output was not set"))).collect()
    }

    /// The first output.
    pub fn run(&self, env: &RunEnv, inputs: &mut [Tensor]) -> Result<Tensor> {
        Ok(self.run_all(env, inputs)?.swap_remove(0))
    }
}
