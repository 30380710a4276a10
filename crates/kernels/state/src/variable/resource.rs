//! Making, reading and assigning resource variables.

use ff_framework::{
    ANONYMOUS_NAME, Kernel, KernelCtx, KernelDef, NodeInfo, ResourceHandle, ShapeCtx, Variable,
    kernel, shapes,
};
use ff_tensor::{DType, Dims, PartialShape, Result, TString, Tensor, require};

use super::{Flavour, build_count, build_update, expect_type, is_initialized};
use crate::resource::{held_shape, variable_kernel};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("AssignAddVariableOp", assign_shape, |node| build_update(node, "AddV2")),
    KernelDef::new("AssignSubVariableOp", assign_shape, |node| build_update(node, "Sub")),
    KernelDef::new("AssignVariableOp", assign_shape, build_assign),
    // Reading never copies, so this only has to find the variable.
    KernelDef::new("DisableCopyOnRead", shapes::unknown, |_| {
        kernel(|cx| read(cx.input(0), cx).map(drop))
    }),
    KernelDef::new("ReadVariableOp", read_shape, build_read),
    KernelDef::new("ResourceCountUpTo", shapes::scalars, build_count),
    KernelDef::new("VarHandleOp", handle_shape, build_handle),
    KernelDef::new("VarIsInitializedOp", shapes::scalars, |_| kernel(is_initialized)),
    KernelDef::new("VariableShape", shape_shape, build_shape),
    KernelDef::new("_ReadVariablesOp", shapes::unknown, build_read_many),
    KernelDef::new("_VarHandlesOp", shapes::scalars, build_handles),
];

fn handle_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, PartialShape::scalar())?;
    c.set_handle(0, c.attrs.get("dtype")?, c.attrs.get("shape")?)
}

/// An empty shared name is a name like any other, as in TensorFlow: such handles share one
/// variable.
fn build_handle(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let container: String = node.attrs.get("container")?;
    let name: String = node.attrs.get("shared_name")?;
    if name == ANONYMOUS_NAME {
        let label: String = node.attrs.get("debug_name")?;
        return kernel(move |cx| {
            cx.set_output(0, cx.env.device.resources().anonymous(Variable::new(&label))?)
        });
    }
    variable_kernel(container, name.clone(), move || Variable::new(&name))
}

fn build_handles(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let containers: Vec<String> = node.attrs.get("containers")?;
    let names: Vec<String> = node.attrs.get("shared_names")?;
    let count = node.attrs.get::<usize>("N")?;
    let given = [containers.len(), names.len()];
    require!(given == [count; 2], "N is {count}, but there are {given:?} containers and names")?;
    kernel(move |cx| {
        let resources = cx.env.device.resources();
        let open = |(container, name): (&String, &String)| match name.as_str() {
            ANONYMOUS_NAME => resources.anonymous(Variable::new("")),
            _ => resources.named(container, name, || Variable::new(name)),
        };
        cx.set_outputs(containers.iter().zip(&names).map(open).collect::<Result<Vec<_>>>()?)
    })
}

/// What the handle is said to hold, which must have the type that the op expects.
pub(super) fn checked_shape(c: &ShapeCtx) -> Result<PartialShape> {
    let wanted: DType = c.attrs.get("dtype")?;
    let dtype = c.fact(0).handle.as_ref().map_or(wanted, |held| held.dtype);
    require!(
        dtype == wanted,
        "Trying to use variable with wrong dtype. Expected {dtype} got {wanted}"
    )?;
    Ok(held_shape(c))
}

fn read_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, checked_shape(c)?)
}

/// Only what runs on a GPU can take a value that is there.
fn read(handle: &Tensor, cx: &KernelCtx) -> Result<Tensor> {
    let handle = ResourceHandle::of(handle)?;
    let missing = |error| Variable::missing(&handle.name, error);
    let variable = handle.get::<Variable>().map_err(missing)?;
    let value = variable.read_anywhere()?;
    if value.is_on_device() && cx.env.device.as_accelerator().is_none() {
        return variable.read();
    }
    Ok(value)
}

/// The old ops that make a table, a queue or the like give a reference to a pair of strings, which
/// a session reads as it would a reference variable.
fn is_old_handle(handle: &Tensor) -> bool {
    ResourceHandle::of(handle).is_ok_and(|handle| handle.get::<Variable>().is_err())
}

/// The container and the name.
fn spell(handle: &Tensor) -> Result<Tensor> {
    let ResourceHandle { container, name, .. } = ResourceHandle::of(handle)?;
    Tensor::vector(&[TString::new(container.as_bytes())?, TString::new(name.as_bytes())?])
}

fn build_read(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("dtype")?;
    kernel(move |cx| {
        let value = match read(cx.input(0), cx) {
            Err(_) if dtype == DType::String && is_old_handle(cx.input(0)) => spell(cx.input(0)),
            value => value,
        }?;
        expect_type(&value, dtype, "read")?;
        cx.set_output(0, value)
    })
}

fn build_read_many(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtypes: Vec<DType> = node.attrs.get("dtypes")?;
    let count: usize = node.attrs.get("N")?;
    require!(dtypes.len() == count, "there are {} dtypes for {count} variables", dtypes.len())?;
    kernel(move |cx| {
        let values =
            cx.inputs().iter().map(|handle| read(handle, cx)).collect::<Result<Vec<_>>>()?;
        values
            .iter()
            .zip(&dtypes)
            .try_for_each(|(value, &dtype)| expect_type(value, dtype, "read"))?;
        cx.set_outputs(values)
    })
}

fn assign_shape(c: &mut ShapeCtx) -> Result<()> {
    checked_shape(c)?.merge(c.input(1)).map(drop)
}

fn build_assign(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let validates: bool = node.attrs.get("validate_shape")?;
    kernel(move |cx| {
        let value = cx.take_input(1);
        let variable = Variable::of(cx.input(0))?;
        if let Some(old) = validates.then(|| variable.read_anywhere().ok()).flatten() {
            require!(
                old.shape() == value.shape(),
                "Trying to assign to variable with tensor with wrong shape. Expected {} got {}",
                Dims(old.shape()),
                Dims(value.shape())
            )?;
        }
        variable.assign(value)
    })
}

fn shape_shape(c: &mut ShapeCtx) -> Result<()> {
    c.set_output(0, [held_shape(c).rank()])
}

fn build_shape(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let dtype = node.attrs.get("out_type")?;
    kernel(move |cx| {
        let value = Flavour::Resource.variable(cx.input(0))?.read_anywhere()?;
        let sizes: Vec<_> = value.shape().iter().map(|&size| size as i64).collect();
        cx.set_output(0, Tensor::from_indices(dtype, &[sizes.len()], &sizes)?)
    })
}
