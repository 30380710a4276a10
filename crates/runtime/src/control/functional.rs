//! Ops that run functions.

use std::mem::take;

use ff_framework::{Attrs, BuildFn, FuncRef, Kernel, KernelCtx, KernelDef, NodeInfo, RunEnv, ShapeCtx, shapes};
use ff_tensor::{Bool, DType, PartialShape, Result, TString, Tensor, match_dtype, require};

use crate::plan::{Plan, Scratch};

const CALL: BuildFn = |node| Ok(Box::new(Call { callee: named(node, "f")?, types: output_types(node)? }));
const WHILE: BuildFn =
    |node| Ok(Box::new(While { cond: named(node, "cond")?, body: named(node, "body")?, types: output_types(node)? }));
const BRANCH: BuildFn = |node| {
    let (selector, functions) = branch_functions(node.attrs)?;
    let branches = functions.into_iter().cloned().map(Callee::Named).collect();
    Ok(Box::new(Branch { selector, branches, types: output_types(node)? }))
};

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("PartitionedCall", shapes::unknown, CALL),
    KernelDef::new("StatefulPartitionedCall", shapes::unknown, CALL),
    KernelDef::new("While", declared_shapes, WHILE),
    KernelDef::new("StatelessWhile", declared_shapes, WHILE),
    KernelDef::new("If", declared_shapes, BRANCH),
    KernelDef::new("StatelessIf", declared_shapes, BRANCH),
    KernelDef::new("Case", declared_shapes, BRANCH),
    KernelDef::new("StatelessCase", declared_shapes, BRANCH),
    KernelDef::new("_If", shapes::unknown, BRANCH),
    KernelDef::new("_While", shapes::unknown, WHILE),
];

fn named(node: &NodeInfo, attr: &str) -> Result<Callee> {
    Ok(Callee::Named(node.attrs.get::<&FuncRef>(attr)?.clone()))
}

pub fn output_types(node: &NodeInfo) -> Result<Vec<DType>> {
    Ok(node.op.output_ports(node.attrs)?.iter().map(|port| port.dtype).collect())
}

fn declared_shapes(c: &mut ShapeCtx) -> Result<()> {
    let shapes: Vec<PartialShape> = c.attrs.get("output_shapes")?;
    let (declared, count) = (shapes.len(), c.output_count());
    require!(declared == 0 || declared == count, "`output_shapes` has {declared} shapes for {count} outputs")?;
    shapes.into_iter().enumerate().try_for_each(|(output, shape)| c.set_output(output, shape))
}

/// How an If or Case node with these attributes chooses, and among what.
pub fn branch_functions(attrs: &Attrs) -> Result<(Selector, Vec<&FuncRef>)> {
    Ok(match attrs.optional("branches")? {
        Some(branches) => (Selector::Index, branches),
        None => (Selector::Predicate, vec![attrs.get("then_branch")?, attrs.get("else_branch")?]),
    })
}

/// Calls a function by its name, and checks the types of its results.
pub fn call_typed(function: &FuncRef, args: Vec<Tensor>, types: &[DType], env: &RunEnv) -> Result<Vec<Tensor>> {
    let results = env.functions.call(function, args, env)?;
    let fits = results.iter().map(Tensor::dtype).eq(types.iter().copied());
    require!(fits, "the function '{}' did not return the types {types:?}", function.name).map(|()| results)
}

/// A function: looked up when it is called, or compiled along with its caller.
pub enum Callee {
    Named(FuncRef),
    Compiled(Plan),
}

impl Callee {
    /// Appends the results to `results`. `arg` is asked for each argument at most once.
    fn call(
        &self,
        env: &RunEnv,
        scratch: &mut Scratch,
        (arg_count, mut arg): (usize, impl FnMut(usize) -> Tensor),
        results: &mut Vec<Tensor>,
        types: Option<&[DType]>,
    ) -> Result<()> {
        match self {
            Callee::Compiled(plan) => plan.run(env, scratch, &mut arg, results),
            Callee::Named(function) => {
                let args = (0..arg_count).map(arg).collect();
                *results = match types {
                    Some(types) => call_typed(function, args, types, env)?,
                    None => env.functions.call(function, args, env)?,
                };
                Ok(())
            }
        }
    }

    /// Calls with the inputs from `first` on, and makes the results the outputs.
    fn tail_call(&self, cx: &mut KernelCtx, first: usize, types: &[DType]) -> Result<()> {
        let (env, count, mut results) = (cx.env, cx.inputs().len() - first, Vec::new());
        self.call(env, &mut Scratch::default(), (count, |arg| cx.take_input(first + arg)), &mut results, Some(types))?;
        cx.set_outputs(results)
    }
}

pub struct Call {
    pub callee: Callee,
    pub types: Vec<DType>,
}

impl Kernel for Call {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        self.callee.tail_call(cx, 0, &self.types)
    }
}

#[derive(Clone, Copy)]
pub enum Selector {
    /// True chooses the first of two.
    Predicate,
    /// One out of range chooses the last.
    Index,
}

impl Selector {
    pub fn choose(self, input: &Tensor, branch_count: usize) -> Result<usize> {
        Ok(match self {
            Selector::Predicate => usize::from(!is_true(input)?),
            Selector::Index => {
                require!(input.rank() == 0, "branch_index must be a scalar, but it is {input:?}")?;
                usize::try_from(input.to_host()?.to_index()?).unwrap_or(usize::MAX).min(branch_count - 1)
            }
        })
    }
}

pub struct Branch {
    pub selector: Selector,
    pub branches: Vec<Callee>,
    pub types: Vec<DType>,
}

impl Kernel for Branch {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        self.branches[self.selector.choose(cx.input(0), self.branches.len())?].tail_call(cx, 1, &self.types)
    }
}

pub struct While {
    pub cond: Callee,
    pub body: Callee,
    pub types: Vec<DType>,
}

impl Kernel for While {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        let (env, count) = (cx.env, self.types.len());
        let mut state: Vec<_> = (0..count).map(|input| cx.take_input(input)).collect();
        let (mut scratch, mut results) = (Scratch::default(), Vec::with_capacity(count));
        loop {
            env.cancellation.check()?;
            self.cond.call(env, &mut scratch, (count, |arg| state[arg].clone()), &mut results, None)?;
            require!(results.len() == 1, "a loop's condition must have one result, not {}", results.len())?;
            if !is_true(&results[0])? {
                return cx.set_outputs(state);
            }
            results.clear();
            // The body gets the only reference to each value, so it can update lists and buffers in place.
            self.body.call(env, &mut scratch, (count, |arg| take(&mut state[arg])), &mut results, Some(&self.types))?;
            std::mem::swap(&mut state, &mut results);
            results.clear();
        }
    }
}

/// A scalar is true unless it is zero or an empty string; anything else, unless it has no elements.
pub fn is_true(value: &Tensor) -> Result<bool> {
    if value.rank() > 0 {
        return Ok(!value.is_empty());
    }
    if value.is_on_device() {
        return is_true(&value.to_host()?);
    }
    match_dtype!(value.dtype(), [Bool, f32, f64, i8, i16, i32, i64, u8, TString], T => {
        Ok(*value.item::<T>()? != T::default())
    })
}
