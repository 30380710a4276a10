//! The kernel that runs each kind of IR node.

use ff_framework::{Attrs, FuncRef, Kernel, KernelCtx, NodeInfo, RunEnv, kernel};
use ff_ir::{Builtin, Ir, Node, Op};
use ff_tensor::{Code, Result, Status, invalid, status};

use super::gpu::Gpu;
use super::target::Target;
use crate::exchange::REQUESTED_DEVICE;
use crate::exec::Plan;
use crate::kernels::control::{Branch, CallKernel, Callee, While, refresh};

/// TensorFlow notices that a node has no kernel for its types when it looks for the node's device,
/// and so gives another code than for an eager op.
fn as_unplaceable(error: Status, op: &str) -> Status {
    match error.code() {
        Code::NotFound if error.message().starts_with("No registered") => {
            invalid!("No OpKernel was registered to support Op '{op}': {}", error.message())
        }
        _ => error,
    }
}

/// `compile` makes the plan of a loop's or a branch's function.
pub fn create_kernel(
    node: &Node,
    target: &Target,
    compile: &dyn Fn(&Ir) -> Result<Plan>,
) -> Result<Box<dyn Kernel>> {
    let other_device = target.other_device(node);
    let types = || node.facts().map(|fact| fact.dtype).collect();
    let compiled = |function: &Ir| compile(function).map(Callee::Compiled);
    let named = |function: &FuncRef| Callee::Named(function.clone());
    let inner: Box<dyn Kernel> = match (&node.op, &node.builtin) {
        (_, Some(Builtin { def, attrs })) => {
            let scope = node.scope.as_deref().unwrap_or_default();
            let device = other_device.map_or(target.device, |device| &**device);
            let wish = node.device.as_deref().filter(|_| def.name.starts_with("Collective"));
            let with_wish = wish.map(|wish| Attrs::clone(attrs).with(REQUESTED_DEVICE, wish));
            let attrs = with_wish.as_ref().unwrap_or(&**attrs);
            let info = NodeInfo { scope, ..NodeInfo::node(&node.name, def, attrs) };
            device.create_kernel(&info).map_err(|error| as_unplaceable(error, def.name))?
        }
        (Op::Fused(fused), _) => target.compile(fused)?,
        (Op::Refresh, _) => kernel(refresh)?,
        (Op::Call(function), _) => Box::new(CallKernel { callee: named(function), types: types() }),
        (Op::While(each), _) => {
            let fallback = each
                .fallback
                .as_ref()
                .map(|each| (each.guard.clone(), [&each.cond, &each.body].map(named)));
            let kernel = Box::new(While {
                functions: [compiled(&each.cond)?, compiled(&each.body)?],
                fallback,
                types: types(),
            });
            match target.gpu() {
                Some(gpu) => Gpu(gpu).compile_loop(each, kernel)?,
                None => kernel,
            }
        }
        (Op::Branch(selector, branches), _) => {
            let branches = branches.iter().map(compiled).collect::<Result<_>>()?;
            Box::new(Branch { selector: *selector, branches, types: types() })
        }
        _ => return Err(status!(Internal, "{} is not a step", node.op_name())),
    };
    let Some(device) = other_device.cloned() else { return Ok(inner) };
    kernel(move |cx| {
        let env = &RunEnv { device: &*device, ..*cx.env };
        let mut outputs = vec![None; cx.output_count()];
        inner.compute(&mut KernelCtx::new(env, cx.inputs_mut(), &mut outputs))?;
        let mut live =
            outputs.into_iter().enumerate().filter_map(|(index, output)| Some((index, output?)));
        live.try_for_each(|(index, output)| cx.set_output(index, output))
    })
}
