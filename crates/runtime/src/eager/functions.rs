//! The functions of a context.

use ff_framework::{FuncRef, FunctionRunner, RunEnv};
use ff_tensor::{Result, Tensor, status};

#[derive(Default)]
pub struct Functions;

impl FunctionRunner for Functions {
    fn call(&self, function: &FuncRef, _: Vec<Tensor>, _: &RunEnv) -> Result<Vec<Tensor>> {
        Err(status!(NotFound, "the context has no function '{}'", function.name))
    }
}
