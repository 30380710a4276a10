//! An index over kernel tables, through which one family of kernels also reaches the ops of
//! another.

use ff_tensor::{Result, Status, status};
use foldhash::HashMap;

use crate::{Kernel, KernelDef, NodeInfo, ShapeCtx, addons, plugin};

#[derive(Default)]
pub struct Registry {
    kernels: HashMap<&'static str, &'static KernelDef>,
    overridden: Vec<&'static KernelDef>,
}

impl Registry {
    /// A later line for an op overrides an earlier one.
    pub fn new(tables: impl IntoIterator<Item = &'static [KernelDef]>) -> Registry {
        let mut registry = Registry::default();
        for def in tables.into_iter().flatten() {
            registry.overridden.extend(registry.kernels.insert(def.op, def));
        }
        registry
    }

    pub fn kernel(&self, op: &str) -> Option<&'static KernelDef> {
        self.kernels.get(op).or_else(|| self.kernels.get(addons::plain_name(op))).copied()
    }

    /// The line that the op's [`kernel`](Self::kernel) took the place of.
    pub fn overridden(&self, op: &str) -> Result<&'static KernelDef> {
        self.overridden.iter().copied().find(|def| def.op == op).ok_or_else(|| no_kernel(op))
    }

    /// Builds a node's kernel, which may look up other ops here. `Unimplemented` if the op has
    /// none.
    pub fn instantiate(&'static self, node: &NodeInfo) -> Result<Box<dyn Kernel>> {
        let def = self.kernel(node.op.name).ok_or_else(|| no_kernel(node.op.name))?;
        def.instantiate(&NodeInfo { registry: Some(self), ..*node })
    }

    /// The function may look up other ops here. A built-in op without a kernel has unknown shapes.
    pub fn shape_fn(&'static self, op: &str) -> impl Fn(&mut ShapeCtx) -> Result<()> {
        move |c| {
            c.registry = Some(self);
            match self.kernel(op) {
                Some(def) => (def.shape)(c),
                None => plugin::op(op).map_or(Ok(()), |op| (op.shape)(c)),
            }
        }
    }

    /// In no particular order.
    pub fn kernels(&self) -> impl Iterator<Item = &'static KernelDef> {
        self.kernels.values().copied()
    }
}

fn no_kernel(op: &str) -> Status {
    let origin = addons::package_of(op).map(|package| format!(" of {package}")).unwrap_or_default();
    status!(Unimplemented, "ferroflow has no kernel for the op '{op}'{origin}")
}
