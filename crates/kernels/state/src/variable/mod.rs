//! Resource variables and reference variables. At run time both are a handle to a `Variable`.

pub mod frozen;
pub mod gather;
pub mod reference;
pub mod resource;
pub mod scatter;
pub mod temporary;

use ff_framework::{Attrs, Kernel, KernelCtx, NodeInfo, ResourceHandle, Variable, kernel};
use ff_tensor::{Bool, DType, Dims, Result, Tensor, require, status};

use crate::delegate::math;

/// Which of the two kinds of variable an op works on.
#[derive(Clone, Copy)]
enum Flavour {
    Resource,
    Reference,
}

impl Flavour {
    fn of(node: &NodeInfo) -> Flavour {
        if node.op.inputs[0].is_ref { Flavour::Reference } else { Flavour::Resource }
    }

    /// The variable of input 0, for an op that needs it to have a value.
    /// TensorFlow has no resource before the first assignment, so such ops report `NotFound`.
    fn variable(self, handle: &Tensor) -> Result<&Variable> {
        let handle = ResourceHandle::of(handle)?;
        let variable: &Variable = handle.get()?;
        if matches!(self, Flavour::Resource) && !variable.is_initialized() {
            return Err(status!(
                NotFound,
                "Resource {}/{} does not exist.",
                handle.container,
                handle.name
            ));
        }
        Ok(variable)
    }
}

/// The type of the variable that an op expects.
fn value_type(attrs: &Attrs) -> Result<DType> {
    attrs.optional("T")?.map_or_else(|| attrs.get("dtype"), Ok)
}

fn expect_type(value: &Tensor, wanted: DType, action: &str) -> Result<()> {
    let dtype = value.dtype();
    require!(
        dtype == wanted,
        "Trying to {action} variable with wrong dtype. Expected {wanted} got {dtype}"
    )
}

/// Ops that change a reference variable return the reference.
fn pass_reference(cx: &mut KernelCtx) -> Result<()> {
    if cx.output_count() == 0 {
        return Ok(());
    }
    let reference = cx.take_input(0);
    cx.set_output(0, reference)
}

fn is_initialized(cx: &mut KernelCtx) -> Result<()> {
    let is_initialized = ResourceHandle::of(cx.input(0))?.get().is_ok_and(Variable::is_initialized);
    cx.set_output(0, Tensor::scalar(Bool::from(is_initialized))?)
}

/// A kernel that calls `change` with the value of the variable at input 0, which is locked
/// meanwhile.
fn change_kernel(
    node: &NodeInfo,
    change: impl Fn(&mut Tensor, &KernelCtx) -> Result<()> + Send + Sync + 'static,
) -> Result<Box<dyn Kernel>> {
    let flavour = Flavour::of(node);
    let dtype = value_type(node.attrs)?;
    kernel(move |cx| {
        flavour
            .variable(cx.input(0))?
            .update(|value| expect_type(value, dtype, "update").and_then(|()| change(value, cx)))?;
        pass_reference(cx)
    })
}

/// A kernel that replaces a variable's value by `op(value, input 1)`.
fn build_update(node: &NodeInfo, op: &str) -> Result<Box<dyn Kernel>> {
    let combine = math(node, op, value_type(node.attrs)?)?;
    change_kernel(node, move |value, cx| {
        let operand = cx.input(1).clone();
        require!(
            value.shape() == operand.shape(),
            "Cannot update variable with shape {} using a Tensor with shape {}, shapes must be \
             equal.",
            Dims(value.shape()),
            Dims(operand.shape())
        )?;
        // An exclusive value is updated in place, which cannot fail. A shared one must outlast a
        // failure.
        let old = if value.is_exclusive() { std::mem::take(value) } else { value.clone() };
        *value = combine.run(cx.env, &mut [old, operand])?;
        Ok(())
    })
}

/// A kernel that returns a scalar variable's value and adds 1 to it, until it reaches a limit.
fn build_count(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let flavour = Flavour::of(node);
    let dtype = value_type(node.attrs)?;
    let limit: i64 = node.attrs.get("limit")?;
    kernel(move |cx| {
        let before = flavour.variable(cx.input(0))?.update(|value| {
            expect_type(value, dtype, "count with")?;
            value.dims::<0>("the counter")?;
            let count = value.to_index()?;
            if count >= limit {
                return Err(status!(OutOfRange, "Reached limit of {limit}"));
            }
            Ok(std::mem::replace(value, Tensor::from_indices(dtype, &[], &[count + 1])?))
        })?;
        cx.set_output(0, before)
    })
}
