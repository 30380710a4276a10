//! Gathers element-wise ops of one shape into steps that make one pass over memory.
//!
//! A group may have several outputs, and reads column slices in place. So the gates of a recurrent cell, whatever its
//! kind, become one step.

use std::sync::Arc;

use ff_framework::{Attrs, Fact, NodeInfo, OpDef};
use ff_kernels_math::fusion::{Fusion, Input, MAX_INPUTS, MAX_OPS, Place, Stage};
use ff_tensor::{Result, Shape};
use foldhash::HashMap;

use super::columns::column_slice;
use crate::compiler::Target;
use crate::ir::{Ir, NodeId, Op, Value};

/// It runs where its last member did, so it takes no more members once anything else has read one.
#[derive(Default)]
struct Group {
    members: Vec<(NodeId, Stage)>,
    /// An upper bound.
    input_count: usize,
    is_closed: bool,
}

pub fn fuse(ir: &mut Ir, target: &Target) -> Result<()> {
    if target.gpu().is_some() {
        return Ok(());
    }
    let groups = find_groups(ir, target).into_iter().filter(|group| group.members.len() > 1);
    let mut by_last: HashMap<_, _> = groups.filter_map(|group| Some((group.members.last()?.0, group))).collect();
    if by_last.is_empty() {
        return Ok(());
    }
    ir.sweep(|ir, id| {
        by_last.remove(&id).and_then(|group| replace(ir, group));
        Ok(())
    })
}

fn find_groups(ir: &Ir, target: &Target) -> Vec<Group> {
    let (mut groups, mut group_of) = (Vec::<Group>::new(), HashMap::<NodeId, usize>::default());
    let positions: HashMap<NodeId, usize> = ir.order().iter().copied().zip(0..).collect();
    for &id in ir.order() {
        let (stage, mut own) = (stage(ir, id, target), Group { input_count: ir[id].inputs.len(), ..Group::default() });
        for &input in &ir[id].inputs {
            let Some(other) = group_of.get(&input.node).map(|&index| &mut groups[index]) else { continue };
            let is_merged = other.members.is_empty();
            let fits = own.members.len() + other.members.len() < MAX_OPS
                && own.input_count + other.input_count <= MAX_INPUTS + 1;
            if is_merged || stage.is_some() && fits && !other.is_closed && ir.shape(input) == ir.shape(Value::first(id))
            {
                own.input_count = own.input_count + std::mem::take(&mut other.input_count) - 1;
                own.members.append(&mut other.members);
            } else {
                other.is_closed = true;
            }
        }
        if let Some(stage) = stage {
            own.members.push((id, stage));
            own.members.sort_by_key(|(member, _)| positions[member]);
            group_of.extend(own.members.iter().map(|&(member, _)| (member, groups.len())));
            groups.push(own);
        }
    }
    groups
}

/// The node's loop, if it is element-wise, its shapes are known and fit, and it reads something as large as its result.
pub fn stage(ir: &Ir, id: NodeId, target: &Target) -> Option<Stage> {
    let (node, root) = (&ir[id], Value::first(id));
    if !node.is_free() || node.output_count() != 1 || !ir.fact(root).dtype.is_plain() {
        return None;
    }
    let shape = ir.shape(root).known().filter(|shape| !shape.contains(&0))?;
    let shapes: Vec<Shape> = node.inputs.iter().map(|&input| ir.shape(input).known()).collect::<Option<_>>()?;
    let broadcasts = |own: &Shape| {
        own.len() <= shape.len() && own.iter().rev().zip(shape.iter().rev()).all(|(own, size)| own == size || *own == 1)
    };
    if !shapes.contains(&shape) || !shapes.iter().all(broadcasts) {
        return None;
    }
    let are_alike = shapes.iter().all(|own| *own == shape);
    let build = |op, attrs: &Attrs| {
        Stage::of(target.device.create_kernel(&NodeInfo::node(&node.name, op, attrs)).ok()?, are_alike)
    };
    let addition = || build(OpDef::find("AddV2")?, &Attrs::new().with("T", ir.fact(root).dtype));
    match &node.op {
        Op::Activate(activation) => Some(Stage::activation(*activation)),
        Op::Builtin(def, attrs) => match (def.name, &shapes[..]) {
            ("BiasAdd", [_, bias]) if attrs.get("data_format") == Ok("NHWC") && shape.len() > 1 => {
                addition().filter(|_| bias[..] == shape[shape.len() - 1..])
            }
            ("AddN", [_, _]) => addition().filter(|_| are_alike),
            _ if ff_kernels_math::implements(def.name) => build(def, attrs),
            _ => None,
        },
        _ => None,
    }
}

fn replace(ir: &mut Ir, group: Group) -> Option<()> {
    let ids: Vec<_> = group.members.iter().map(|&(id, _)| id).collect();
    let Assembly { fusion, inputs, outputs } = assemble(ir, group.members)?;
    let facts: Vec<_> = outputs.iter().map(|&value| Fact::new(ir.fact(value).dtype, ir.shape(value).clone())).collect();
    let heir = ir.add(ir[*ids.last()?].name.clone(), Op::Elementwise(Arc::new(fusion)), &inputs, facts);
    ir.merge(&ids, heir, &outputs);
    Some(())
}

/// A kernel, the values that it reads, and those that it computes.
pub struct Assembly {
    pub fusion: Fusion,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// `members` are in order, and have one shape.
pub fn assemble(ir: &Ir, members: Vec<(NodeId, Stage)>) -> Option<Assembly> {
    let ids: Vec<_> = members.iter().map(|&(id, _)| id).collect();
    let shape = ir.shape(Value::first(*ids.last()?)).known()?;
    let (mut tensors, mut inputs, mut inner_uses) = (Vec::new(), Vec::new(), vec![0; ids.len()]);
    let mut place = |value: Value| {
        if let Some(stage) = ids.iter().position(|&id| id == value.node) {
            inner_uses[stage] += 1;
            return Some(Place::Stage(stage));
        }
        // In a slice one column wide, the next row would pass for the next column.
        let slice = column_slice(ir, value).filter(|_| ir.shape(value).last_dim() > Some(1));
        let (tensor, first_column) = slice.unwrap_or((value, 0));
        let input = Input { position: index_in(&mut tensors, tensor), shape: ir.shape(tensor).known()?, first_column };
        Some(Place::Input(index_in(&mut inputs, input)))
    };
    let with_places = |(id, stage): (NodeId, Stage)| {
        Some((stage, ir[id].inputs.iter().map(|&input| place(input)).collect::<Option<Vec<_>>>()?))
    };
    let stages = members.into_iter().map(with_places).collect::<Option<Vec<_>>>()?;
    let outputs: Vec<_> =
        (0..ids.len()).filter(|&stage| ir.uses(Value::first(ids[stage])) > inner_uses[stage]).collect();
    (ids.len() <= MAX_OPS && inputs.len() <= MAX_INPUTS).then(|| Assembly {
        fusion: Fusion::new(shape, inputs, stages, &outputs),
        inputs: tensors,
        outputs: outputs.iter().map(|&stage| Value::first(ids[stage])).collect(),
    })
}

/// Adds `item` if it is new.
pub fn index_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
