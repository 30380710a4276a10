//! Reference variables that last for one run.

use ff_framework::{Kernel, KernelDef, NodeInfo, ResourceHandle, Variable, kernel, shapes};
use ff_tensor::{PartialShape, Result, Tensor, invalid, require, status};

const CONTAINER: &str = "_temporary_variables";

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("DestroyTemporaryVariable", shapes::unchanged, build_destroy),
    KernelDef::new(
        "TemporaryVariable",
        |c| c.set_output(0, c.attrs.get::<PartialShape>("shape")?),
        build_create,
    ),
];

fn build_create(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let given: &str = node.attrs.get("var_name")?;
    let name = if given.is_empty() { node.name } else { given }.to_owned();
    let dtype = node.attrs.get("dtype")?;
    let declared: PartialShape = node.attrs.get("shape")?;
    let shape =
        declared.known().ok_or_else(|| invalid!("the shape {declared} is not fully defined"))?;
    kernel(move |cx| {
        let variable = Variable::reference(&name, declared.clone());
        variable.assign(Tensor::zeros(dtype, &shape)?)?;
        cx.set_output(0, cx.env.device.resources().unlisted(CONTAINER, &name, variable)?)
    })
}

fn build_destroy(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let name: String = node.attrs.get("var_name")?;
    require!(!name.is_empty(), "Missing var_name attribute")?;
    kernel(move |cx| {
        let handle = ResourceHandle::of(cx.input(0))?;
        let variable: &Variable = handle.get()?;
        // An import under a prefix renames the node, but not the attribute that names it.
        let prefix = handle.name.strip_suffix(&name);
        let is_named = prefix.is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('/'));
        let value = variable.read().ok().filter(|_| is_named && handle.container == CONTAINER);
        let value = value
            .ok_or_else(|| status!(NotFound, "the temporary variable '{name}' does not exist"))?;
        variable.destroy();
        cx.set_output(0, value)
    })
}
