//! The GPU's kernels, and the choice between them and the CPU's.
//!
//! Each has the CPU's kernel as a twin. A call that it refuses as invalid goes to the twin, which
//! either computes it (empty tensors, rare layouts) or words the error as it does for everyone.

mod array;
pub mod chain;
pub mod conv;
mod conv_gradients;
pub mod elementwise;
pub mod epilogue;
pub mod fused;
pub mod layer;
pub mod list;
mod map;
mod nn;
pub mod optimiser;
mod pool;
pub mod recurrence;
mod reduce;
pub mod sizes;
pub mod tiles;
pub mod types;
mod variable;
mod view;

use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx, NodeInfo, kernel};
use ff_tensor::{Code, DType, DTypeSet, Result, Tensor};
use smallvec::{SmallVec, smallvec};

use self::types::NARROW;
use crate::card::Stream;
use crate::device::Tenant;

type Outputs = SmallVec<[Tensor; 1]>;

/// Inputs are on the tenant's card or on the host, and are never written.
type Compute = Box<dyn Fn(&Tenant, &[Tensor]) -> Result<Outputs> + Send + Sync>;

/// A kernel with one output.
fn single(
    compute: impl Fn(&Stream, &[Tensor]) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Compute> {
    Ok(Box::new(move |tenant, inputs| Ok(smallvec![compute(&tenant.stream()?, inputs)?])))
}

/// One line of a kernel table.
pub struct Def {
    pub op: &'static str,
    /// For the op's main type attribute.
    pub types: DTypeSet,
    recipe: Recipe,
}

type Build = fn(&NodeInfo) -> Result<Compute>;

enum Recipe {
    Kernel(Build),
    /// One that is given `float32` in place of narrower floats.
    Widened(Build),
    Formula(&'static str),
    /// An optimiser's.
    Rule(&'static str),
}

const fn def(op: &'static str, types: DTypeSet, build: Build) -> Def {
    Def { op, types, recipe: Recipe::Kernel(build) }
}

const fn widened(op: &'static str, types: DTypeSet, build: Build) -> Def {
    Def { op, types, recipe: Recipe::Widened(build) }
}

impl Def {
    fn build(&self, node: &NodeInfo) -> Result<Compute> {
        match self.recipe {
            Recipe::Widened(build) if NARROW.contains(main_type(node)) => widen(build(node)?, node),
            Recipe::Kernel(build) | Recipe::Widened(build) => build(node),
            Recipe::Formula(_) => elementwise::build(node),
            Recipe::Rule(rule) => optimiser::build(node, rule),
        }
    }
}

fn widen(compute: Compute, node: &NodeInfo) -> Result<Compute> {
    let ports = node.op.output_ports(node.attrs)?;
    let types: Vec<_> = ports.iter().map(|port| port.dtype).collect();
    Ok(Box::new(move |tenant, inputs| {
        let stream = tenant.stream()?;
        let wide = |input: &Tensor| match NARROW.contains(input.dtype()) {
            true => stream.converted(input, DType::F32),
            false => Ok(input.clone()),
        };
        let outputs = compute(tenant, &inputs.iter().map(wide).collect::<Result<Vec<_>>>()?)?;
        outputs.iter().zip(&types).map(|(output, &dtype)| stream.converted(output, dtype)).collect()
    }))
}

pub const TABLES: &[&[Def]] = &[
    array::DEFS,
    conv::DEFS,
    conv_gradients::DEFS,
    elementwise::DEFS,
    nn::DEFS,
    optimiser::DEFS,
    pool::DEFS,
    reduce::DEFS,
    variable::DEFS,
];

/// Ops whose CPU kernels read no elements of some leading inputs, which can so stay where they are.
#[rustfmt::skip]
pub const UNREAD_INPUTS: &[(usize, &[&str])] = &[
    (1, &["ExpandDims", "Reshape", "RefSwitch", "Switch"]),
    (usize::MAX, &[
        "AssignVariableOp", "Case", "Const", "ControlTrigger", "DestroyResourceOp",
        "DisableCopyOnRead", "EnsureShape", "Enter", "Exit", "Identity", "IdentityN", "If",
        "LoopCond", "Merge", "NextIteration", "NoOp", "PartitionedCall", "Placeholder",
        "PlaceholderWithDefault", "PreventGradient", "Rank", "ReadVariableOp", "Shape", "ShapeN",
        "Size", "Snapshot", "Squeeze", "StatefulPartitionedCall", "StatelessCase", "StatelessIf",
        "StatelessWhile", "StopGradient", "VarHandleOp", "VarIsInitializedOp", "VariableShape",
        "While",
    ]),
];

/// A GPU accepts these, but only their CPU kernels run. Tasks copy tensors with the last four.
const ON_THE_HOST: [&str; 5] = ["Assert", "_HostRecv", "_HostSend", "_Recv", "_Send"];

fn unread_inputs(op: &str) -> usize {
    UNREAD_INPUTS.iter().find(|(_, ops)| ops.contains(&op)).map_or(0, |&(count, _)| count)
}

fn main_type(node: &NodeInfo) -> DType {
    ["T", "Tparams", "DstT", "dtype"]
        .iter()
        .find_map(|name| node.attrs.get(name).ok())
        .unwrap_or(DType::Bool)
}

fn find(op: &str) -> Option<&'static Def> {
    TABLES.iter().copied().flatten().find(|def| def.op == op)
}

/// Whether the op belongs on a GPU. Its int32 form does too, though that computes on the host.
pub fn covers(node: &NodeInfo) -> bool {
    let takes_type = |def: &Def| def.types.with(&[DType::I32]).contains(main_type(node));
    unread_inputs(node.op.name) > 0
        || ON_THE_HOST.contains(&node.op.name)
        || find(node.op.name).is_some_and(takes_type)
}

pub fn create(
    node: &NodeInfo,
    twin: Box<dyn Kernel>,
    tenant: &Arc<Tenant>,
) -> Result<Box<dyn Kernel>> {
    let def = find(node.op.name).filter(|def| def.types.contains(main_type(node)));
    match def.and_then(|def| def.build(node).ok()) {
        Some(compute) => paired(compute, twin, tenant),
        None if node.op.name == "TensorListSetItem" => list::set_item(twin, tenant),
        None => {
            let unread = unread_inputs(node.op.name);
            kernel(move |cx| on_host(&*twin, unread, cx))
        }
    }
}

fn paired(
    compute: Compute,
    twin: Box<dyn Kernel>,
    tenant: &Arc<Tenant>,
) -> Result<Box<dyn Kernel>> {
    let tenant = tenant.clone();
    kernel(move |cx| {
        if !tenant.card.is_usable() {
            return on_host(&*twin, 0, cx);
        }
        let inputs = tenant.within_reach(cx.inputs())?;
        match compute(&tenant, &inputs) {
            Ok(outputs) => cx.set_outputs(outputs.into_iter().take(cx.output_count())),
            Err(refusal) if refusal.code() == Code::InvalidArgument => on_host(&*twin, 0, cx),
            Err(error) => Err(error),
        }
    })
}

/// Runs a CPU kernel, after bringing to the host its inputs from `first` on.
fn on_host(twin: &dyn Kernel, first: usize, cx: &mut KernelCtx) -> Result<()> {
    for input in cx.inputs_mut().iter_mut().skip(first).filter(|input| input.is_on_device()) {
        *input = input.to_host()?;
    }
    twin.compute(cx)
}

/// The values of a tensor of sizes or axes, wherever it is.
fn indices(tensor: &Tensor) -> Result<SmallVec<[i64; 8]>> {
    tensor.to_host()?.to_indices()
}
