//! What all kinds of resource share: how ops name them, and how they end.

use std::sync::OnceLock;

use ff_framework::{Kernel, KernelDef, NodeInfo, ResourceHandle, ResourceManager, ShapeCtx, Variable, kernel, shapes};
use ff_tensor::{PartialShape, Result, Tensor, status};

use crate::table::Table;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("DestroyResourceOp", shapes::unknown, build_destroy)];

/// A kernel that calls `open` when it first runs, and returns that handle ever after.
pub fn handle_kernel(
    open: impl Fn(&ResourceManager) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Box<dyn Kernel>> {
    let handle = OnceLock::new();
    kernel(move |cx| {
        let handle: &Tensor = match handle.get() {
            Some(handle) => handle,
            None => open(cx.env.device.resources()).map(|opened| handle.get_or_init(|| opened))?,
        };
        cx.set_output(0, handle.clone())
    })
}

/// What is known about the value behind the resource handle of input 0.
pub fn held_shape(c: &ShapeCtx) -> PartialShape {
    c.fact(0).handle.as_ref().map_or(PartialShape::UNKNOWN, |held| held.shape.clone())
}

fn build_destroy(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let ignores_missing: bool = node.attrs.get("ignore_lookup_error")?;
    kernel(move |cx| {
        let handle = ResourceHandle::of(cx.input(0))?;
        // A resource outside any container ends with its last handle.
        if handle.container.is_empty() || destroy(handle) || ignores_missing {
            return Ok(());
        }
        Err(status!(NotFound, "Resource {}/{} does not exist.", handle.container, handle.name))
    })
}

/// Frees what the resource holds, and says whether it existed.
fn destroy(handle: &ResourceHandle) -> bool {
    handle.get::<Variable>().map_or_else(|_| handle.get().map(Table::clear).is_ok(), Variable::destroy)
}
