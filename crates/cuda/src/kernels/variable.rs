//! Ops that compute with a variable's value. The value stays where it was assigned or last
//! computed.
//!
//! A variable's lock is taken before the stream, never after.

use ff_framework::{NodeInfo, Variable};
use ff_tensor::{DType, Result, Tensor, invalid, require};
use smallvec::smallvec;

use super::array::gather;
use super::elementwise::expect_more_than_scalars;
use super::types::{MOVABLE, NUMBERS};
use super::{Compute, Def, Outputs, def};

pub const DEFS: &[Def] = &[
    def("AssignAddVariableOp", NUMBERS, |_| update("a + b")),
    def("AssignSubVariableOp", NUMBERS, |_| update("a - b")),
    def("ResourceGather", MOVABLE, gather_rows),
];

/// The twin reports a variable that cannot be read.
fn read(handle: &Tensor) -> Result<Tensor> {
    Variable::of(handle).and_then(Variable::read_anywhere).map_err(|error| invalid!("{error}"))
}

fn update(formula: &'static str) -> Result<Compute> {
    Ok(Box::new(move |tenant, inputs| {
        let change = &inputs[1];
        read(&inputs[0])?;
        Variable::of(&inputs[0])?.update_anywhere(|value| {
            require!(
                (value.dtype(), value.shape()) == (change.dtype(), change.shape()),
                "the change does not suit"
            )?;
            expect_more_than_scalars([&*value, change])?;
            let old = tenant.within_reach(std::slice::from_ref(value))?.remove(0);
            *value = tenant.stream()?.map(old.dtype(), formula, &[&old, change])?;
            Ok(Outputs::new())
        })
    }))
}

fn gather_rows(node: &NodeInfo) -> Result<Compute> {
    require!(node.attrs.get("batch_dims") == Ok(0i64), "the gather is batched")?;
    let dtype: DType = node.attrs.get("dtype")?;
    Ok(Box::new(move |tenant, inputs| {
        let params = tenant.within_reach(&[read(&inputs[0])?])?.remove(0);
        require!(params.dtype() == dtype, "the variable has another type")?;
        Ok(smallvec![gather(&tenant.stream()?, &params, &inputs[1], 0)?])
    }))
}
