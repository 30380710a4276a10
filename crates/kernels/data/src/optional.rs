//! Optionals: an element or nothing, in a variant tensor.

use ff_framework::{KernelDef, shapes::scalars};
use ff_kernels_common::optional::Optional;
use ff_tensor::{Bool, Object, Result, Tensor, invalid};

use crate::args::{Args, declared_shapes, ops};
use crate::dataset::Element;
use crate::nesting::depth_around;

pub const KERNELS: &[KernelDef] = ops! {
    scalars, |args| outputs(Some(args.inputs.to_vec())) => "OptionalFromValue";
    declared_shapes, get_value => "OptionalGetValue";
    scalars,
        |args| Ok(vec![Tensor::scalar(Bool::from(value(args)?.is_some()))?]) => "OptionalHasValue";
    scalars, |_| outputs(None) => "OptionalNone";
};

/// The outputs of an op that makes an optional.
pub fn outputs(value: Option<Element>) -> Result<Element> {
    let depth = depth_around(value.iter().flatten())?;
    Ok(vec![Tensor::scalar(Object::variant(Optional::new(value, depth)))?])
}

fn value<'a>(args: &Args<'a>) -> Result<Option<&'a Element>> {
    Ok(args.scalar::<Object>("optional")?.decoded::<Optional>()?.value.as_ref())
}

fn get_value(args: &Args) -> Result<Element> {
    let element =
        value(args)?.ok_or_else(|| invalid!("The given optional does not have a value."))?;
    args.signature.check(element)?;
    Ok(element.clone())
}
