//! An index over kernel tables.

use foldhash::HashMap;

use crate::{DynShapeFn, KernelDef, plugin, shapes};

pub struct Registry(HashMap<&'static str, &'static KernelDef>);

impl Registry {
    pub fn new(tables: impl IntoIterator<Item = &'static [KernelDef]>) -> Registry {
        Registry(tables.into_iter().flatten().map(|def| (def.op, def)).collect())
    }

    pub fn kernel(&self, op: &str) -> Option<&'static KernelDef> {
        self.0.get(op).copied()
    }

    /// A built-in op without a kernel has unknown shapes.
    pub fn shape_fn(&self, op: &str) -> &'static DynShapeFn {
        match self.kernel(op) {
            Some(def) => &def.shape,
            None => plugin::op(op).map_or(&shapes::unknown, |op| &*op.shape),
        }
    }

    /// In no particular order.
    pub fn kernels(&self) -> impl Iterator<Item = &'static KernelDef> {
        self.0.values().copied()
    }
}
