//! The GPU's kernels, and the choice between them and the CPU's.
//!
//! Each has the CPU's kernel as a twin. A call that it refuses as invalid goes to the twin, which
//! either computes it (empty tensors, rare layouts) or words the error as it does for everyone.

mod array;
pub mod conv;
pub mod elementwise;
pub mod fused;
pub mod list;
mod map;
mod nn;
mod reduce;
pub mod sizes;
mod variable;

use std::sync::Arc;

use ff_framework::{Kernel, KernelCtx, NodeInfo, Variable, kernel};
use ff_tensor::{Code, DType, DTypeSet, Result, Tensor};
use smallvec::{SmallVec, smallvec};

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
    build: fn(&NodeInfo) -> Result<Compute>,
}

const fn def(op: &'static str, types: DTypeSet, build: fn(&NodeInfo) -> Result<Compute>) -> Def {
    Def { op, types, build }
}

const F32: DTypeSet = DTypeSet::of(&[DType::F32]);
const FLOATS: DTypeSet = F32.with(&[DType::F64]);
const NUMBERS: DTypeSet = FLOATS.with(&[DType::I64]);
/// What can be moved as words of up to eight bytes.
const MOVABLE: DTypeSet = DTypeSet::REAL.with(&[DType::Bool, DType::C64]).without(&[DType::I32]);

pub const TABLES: &[&[Def]] =
    &[array::DEFS, conv::DEFS, elementwise::DEFS, nn::DEFS, reduce::DEFS, variable::DEFS];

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
        || node.op.name == "Assert"
        || find(node.op.name).is_some_and(takes_type)
}

pub fn create(
    node: &NodeInfo,
    twin: Box<dyn Kernel>,
    tenant: &Arc<Tenant>,
) -> Result<Box<dyn Kernel>> {
    let def = find(node.op.name).filter(|def| def.types.contains(main_type(node)));
    match def.and_then(|def| (def.build)(node).ok()) {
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

/// Runs a CPU kernel, after bringing to the host its inputs from `first` on, and the variables that
/// they stand for.
fn on_host(twin: &dyn Kernel, first: usize, cx: &mut KernelCtx) -> Result<()> {
    for input in cx.inputs_mut().iter_mut().skip(first) {
        if input.is_on_device() {
            *input = input.to_host()?;
        } else if input.dtype() == DType::Resource
            && let Ok(variable) = Variable::of(input)
            && variable.read().is_ok_and(|value| value.is_on_device())
        {
            variable.update(|value| value.to_host().map(|copy| *value = copy))?;
        }
    }
    twin.compute(cx)
}

/// The values of a tensor of sizes or axes, wherever it is.
fn indices(tensor: &Tensor) -> Result<SmallVec<[i64; 8]>> {
    tensor.to_host()?.to_indices()
}
