//! Loops, branches, tuples, and the ops that have nothing to do on one device.

use ff_framework::{AttrValue, Attrs, Effects, FuncRef};
use ff_stablehlo::{Attribute, Module, Operation, RegionId, Type, ValueId};
use ff_tensor::{ColdSort, DType, Result, Tensor, invalid, require};
use foldhash::HashSet;
use smallvec::SmallVec;

use super::artifact::{Callee, Kind};
use super::builder::Builder;
use super::call::{Call, Rule, flatten, lacks, one};
use super::custom;
use crate::form::Values;

pub fn rule(op: &str) -> Option<Rule> {
    Some(match op {
        "case" | "if" => branch,
        "while" => repeat,
        "get_tuple_element" => tuple_element,
        "after_all"
        | "create_token"
        | "optimization_barrier"
        | "tuple"
        | "builtin.unrealized_conversion_cast"
        | "sdy.reshard"
        | "sdy.sharding_constraint" => |_, call| Ok(call.inputs.clone()),
        "sdy.sharding_group" => |_, _| Ok(Values::new()),
        "partition_id" | "replica_id" => |b, _| one(b.constant(Tensor::scalar(0u32)?)),
        "all_gather" | "all_reduce" | "all_to_all" | "collective_broadcast" | "reduce_scatter" => {
            |_, call| alone(call, "replica_groups")
        }
        "collective_permute" => |b, call| match call.ints("source_target_pairs")?.is_empty() {
            true => one(b.op("ZerosLike", &call.inputs)),
            false => alone(call, "source_target_pairs"),
        },
        _ => return None,
    })
}

/// A collective of one process changes nothing.
fn alone(call: &Call, members: &str) -> Result<Values> {
    if call.ints(members)?.iter().any(|&process| process > 0) {
        return Err(lacks(format_args!("op '{}' across several devices", call.op.name)));
    }
    Ok(call.inputs.clone())
}

fn tuple_element(_: &mut Builder, call: &Call) -> Result<Values> {
    let index = call.int("index")?;
    let tuple = call.op.operands.first().map(|&tuple| call.module().type_of(tuple));
    let Some(Type::Tuple(items)) = tuple else { return Err(invalid!("it takes a tuple")) };
    require!((0..items.len() as i64).contains(&index), "there is no element {index}")?;
    let mut types = SmallVec::new();
    items[..index as usize].iter().try_for_each(|item| flatten(item, &mut types))?;
    let start = types.len();
    flatten(&items[index as usize], &mut types)?;
    Ok(call.inputs[start..types.len()].into())
}

/// Calls `visit` on each op of the regions, of those within, and perhaps of the functions called.
fn walk<'a>(
    module: &'a Module,
    regions: &[RegionId],
    enters_calls: bool,
    mut visit: impl FnMut(&'a Operation),
) {
    let mut pending = regions.to_vec();
    let mut called = HashSet::default();
    while let Some(region) = pending.pop() {
        for op in &module.region(region).operations {
            visit(op);
            pending.extend(&op.regions);
            let name = op.attribute("callee").or_else(|| op.attribute("decomposition"));
            let callee = name.and_then(Attribute::as_str).and_then(|name| module.function(name));
            pending.extend(callee.filter(|&callee| enters_calls && called.insert(callee)));
        }
    }
}

/// Of running the regions.
pub fn effects(b: &Builder, call: &Call, regions: &[RegionId]) -> Effects {
    let mut effects = Effects::NONE;
    walk(call.module(), regions, true, |op| {
        effects |= match &*op.name {
            "rng" => Effects::RANDOM,
            "custom_call" => custom::effects(op, call.artifact, b.library),
            _ => Effects::NONE,
        }
    });
    effects
}

/// The values around the op that its regions use, and their tensors. Constants are not among them,
/// since a region makes those anew.
fn captures(call: &Call) -> (Vec<ValueId>, Values) {
    let module = call.module();
    let mut captures = Vec::new();
    walk(module, &call.op.regions, false, |op| {
        let is_outer = |value: &&ValueId| call.bindings.contains_key(value);
        captures.extend(op.operands.iter().filter(is_outer));
    });
    captures.retain(|&value| module.definition(value).is_none_or(|op| &*op.name != "constant"));
    captures.cold_sort();
    captures.dedup();
    let tensors = captures.iter().flat_map(|value| call.bindings[value].iter().copied()).collect();
    (captures, tensors)
}

fn closure(call: &Call, region: RegionId, captures: &[ValueId], kind: Kind) -> Result<FuncRef> {
    Callee { captures: captures.into(), kind, ..Callee::plain(call.artifact, region) }
        .into_function()
}

fn branch(b: &mut Builder, call: &Call) -> Result<Values> {
    let [selector] = call.operands()?;
    let (captures, args) = captures(call);
    let function = |position| closure(call, call.region(position)?, &captures, Kind::Plain);
    let attrs = Attrs::new().with("Tout", call.result_types()?.into_iter().collect::<AttrValue>());
    let (op, attrs) = if b.dtype(selector) == DType::Bool {
        ("If", attrs.with("then_branch", function(0)?).with("else_branch", function(1)?))
    } else {
        let branches = (0..call.op.regions.len().max(1)).map(function);
        ("Case", attrs.with("branches", branches.collect::<Result<AttrValue>>()?))
    };
    let effects = effects(b, call, &call.op.regions);
    b.op_with_effects(op, attrs, &[&[selector], &args[..]].concat(), effects)
}

fn repeat(b: &mut Builder, call: &Call) -> Result<Values> {
    let (captures, invariants) = captures(call);
    let attrs = Attrs::new()
        .with("cond", closure(call, call.region(0)?, &captures, Kind::Plain)?)
        .with("body", closure(call, call.region(1)?, &captures, Kind::LoopBody)?);
    let mut effects = effects(b, call, &call.op.regions);
    // Only through the graph's functions can its end depend on state.
    if effects.intersects(Effects::READS) {
        effects |= Effects::POLLS;
    }
    let inputs = [&call.inputs[..], &invariants].concat();
    let mut outputs = b.op_with_effects("While", attrs, &inputs, effects)?;
    outputs.truncate(call.inputs.len());
    Ok(outputs)
}
