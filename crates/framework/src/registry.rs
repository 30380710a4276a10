//! An index over kernel tables.

use foldhash::HashMap;

use crate::{KernelDef, ShapeFn, shapes};

pub struct Registry(HashMap<&'static str, &'static KernelDef>);

impl Registry {
    pub fn new(tables: impl IntoIterator<Item = &'static [KernelDef]>) -> Registry {
        Registry(tables.into_iter().flatten().map(|def| (def.op, def)).collect())
    }

    pub fn kernel(&self, op: &str) -> Option<&'static KernelDef> {
        self.0.get(op).copied()
    }

    /// An op without a kernel has unknown shapes.
    pub fn shape_fn(&self, op: &str) -> ShapeFn {
        self.kernel(op).map_or(shapes::unknown, |def| def.shape)
    }

    /// In no particular order.
    pub fn kernels(&self) -> impl Iterator<Item = &'static KernelDef> {
        self.0.values().copied()
    }
}
