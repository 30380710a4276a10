//! Constants in the guise of variables, for the nodes of a frozen graph that still want one.

use ff_framework::{Kernel, KernelDef, NodeInfo, ShapeCtx, Variable, kernel, shapes};
use ff_tensor::{PartialShape, Result};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("_FrozenReference", shapes::unchanged, build),
    KernelDef::new("_FrozenVariable", handle_shape, build),
];

fn handle_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::scalar())?;
    c.set_handle(0, c.attrs.get("T")?, c.input(0).clone())
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let name: String = node.attrs.get("constant")?;
    kernel(move |cx| {
        let variable = Variable::frozen(&name, cx.take_input(0))?;
        cx.set_output(0, cx.env.device.resources().anonymous(variable)?)
    })
}
