//! What all kinds of resource share: how ops name them, and how they end.

use std::any::Any;
use std::sync::OnceLock;

use ff_framework::{Kernel, KernelDef, NodeInfo, ResourceHandle, ResourceManager, ShapeCtx, ShapeFn};
use ff_framework::{Variable, kernel, shapes};
use ff_tensor::{PartialShape, Result, Tensor, status};

use crate::table;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("DestroyResourceOp", shapes::unknown, build_destroy)];

/// To shape inference, the reference to a resource is a pair of strings.
pub const REFERENCE: ShapeFn = |c| c.set_output(0, [Some(2)]);

/// Where a node's resource is: under its shared name or else its own, among the resources of its kind.
pub struct Address {
    container: String,
    name: String,
}

impl Address {
    pub fn of(node: &NodeInfo, kind: &str) -> Result<Address> {
        let name = Some(node.attrs.get("shared_name")?).filter(|name: &&str| !name.is_empty()).unwrap_or(node.name);
        Ok(Address { container: node.attrs.get("container")?, name: format!("_{kind}/{name}") })
    }

    /// A handle to the resource, which `create` makes if there is none.
    pub fn open<T: Any + Send + Sync>(
        &self,
        resources: &ResourceManager,
        create: impl FnOnce() -> T,
    ) -> Result<Tensor> {
        resources.named(&self.container, &self.name, create)
    }
}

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
    handle
        .get::<Variable>()
        .map_or_else(|_| table::behind(handle).map(|table| table.clear()).is_ok(), Variable::destroy)
}
