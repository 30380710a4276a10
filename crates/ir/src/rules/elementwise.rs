//! Gathers element-wise ops of one shape into steps that make one pass over memory.
//!
//! A group may have several outputs, and reads column slices in place. So the gates of a recurrent
//! cell, whatever its kind, become one step.

use ff_framework::Fact;
use ff_tensor::{Result, Shape};
use foldhash::HashMap;

use super::activation::function_of;
use super::columns::column_slice;
use crate::backend::{Backend, Pattern};
use crate::form::{
    Elementwise, Function, Fused, Ir, NodeId, Op, Operand, Reduced, Reduction, Region, Stage, Value,
};
use crate::rewriter::Rewriter;
use crate::tensorflow::spell;

/// A set of element-wise nodes that become one step. That runs where the last of them did, so the
/// group takes no more members once anything else has read one.
#[derive(Default)]
struct Group {
    members: Vec<(NodeId, Stage)>,
    /// An upper bound.
    input_count: usize,
    is_closed: bool,
}

pub fn fuse(ir: &mut Ir, backend: &dyn Backend) -> Result<()> {
    let groups = find_groups(ir, backend).into_iter().filter(|group| group.members.len() > 1);
    let mut by_last: HashMap<_, _> =
        groups.filter_map(|group| Some((group.members.last()?.0, group))).collect();
    ir.sweep(|ir, id| {
        match by_last.remove(&id) {
            Some(group) => _ = replace(ir, group),
            None => Rewriter::at(ir, id, backend).apply(&[absorb_into_reduction]),
        }
        Ok(())
    })
}

/// Longer rows are reduced in blocks, which round differently.
const MAX_REDUCED_ROW: usize = 8192;

fn absorb_into_reduction(ir: &mut Rewriter, root: Value) -> Option<Value> {
    use Reduction::{Max, Mean, Min, Sum};
    let (&Op::Reduce { reduction: reduction @ (Max | Mean | Min | Sum), ref axes, .. }, &[x, ..]) =
        ir.definition(root)?
    else {
        return None;
    };
    ir.wants(Pattern::Reduction, root).filter(|()| ir.is_private(x))?;
    let [input, shape] = [ir.shape(x).known()?, ir.shape(root).known()?];
    let first = input.len() - axes.len();
    let row_len = input[first..].iter().product();
    (axes.first() == Some(&first) && (2..=MAX_REDUCED_ROW).contains(&row_len)).then_some(())?;
    let (maps, inputs) = match ir[x.node].op.fused() {
        Some(Fused::Elementwise(maps)) => (maps.clone(), ir[x.node].inputs.to_vec()),
        _ => {
            let assembly = assemble(ir, vec![(x.node, stage(ir, x.node, ir.backend)?)])?;
            (assembly.fusion, assembly.inputs)
        }
    };
    let reduced =
        (maps.outputs.len() == 1).then_some(Reduced { maps, reduction, row_len, shape })?;
    Some(ir.add_fused_like(Fused::Reduced(reduced), &inputs, root))
}

fn find_groups(ir: &Ir, backend: &dyn Backend) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    let mut group_of = HashMap::<NodeId, usize>::default();
    let positions: HashMap<NodeId, usize> = ir.order().iter().copied().zip(0..).collect();
    for &id in ir.order() {
        let stage = stage(ir, id, backend);
        let mut own = Group { input_count: ir[id].inputs.len(), ..Group::default() };
        for &input in &ir[id].inputs {
            let Some(other) = group_of.get(&input.node).map(|&index| &mut groups[index]) else {
                continue;
            };
            let is_merged = other.members.is_empty();
            let fits = own.members.len() + other.members.len() < Elementwise::MAX_STAGES
                && own.input_count + other.input_count <= Elementwise::MAX_REGIONS + 1;
            if is_merged
                || stage.is_some()
                    && fits
                    && !other.is_closed
                    && ir.shape(input) == ir.shape(Value::first(id))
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

/// The node as a stage without operands, if it is element-wise, its shapes are known and fit, and
/// it reads something as large as its result.
pub fn stage(ir: &Ir, id: NodeId, backend: &dyn Backend) -> Option<Stage> {
    let node = &ir[id];
    let root = Value::first(id);
    let function = function_of(node)
        .filter(|_| node.is_free() && backend.accepts(Pattern::Elementwise, ir.dtype(root)))?;
    let shape = ir.shape(root).known().filter(|shape| !shape.contains(&0))?;
    let shapes: Vec<Shape> =
        node.inputs.iter().map(|&input| ir.shape(input).known()).collect::<Option<_>>()?;
    let broadcasts = |own: &Shape| {
        own.len() <= shape.len()
            && own.iter().rev().zip(shape.iter().rev()).all(|(own, size)| own == size || *own == 1)
    };
    if !shapes.contains(&shape) || !shapes.iter().all(broadcasts) {
        return None;
    }
    let are_alike = shapes.iter().all(|own| *own == shape);
    // A bias, a sum of a list, or a choice of rows has a kernel of another kind.
    let builtin = match function {
        Function::Add | Function::Select => {
            let operands: Vec<_> = node.inputs.iter().map(|&input| ir.dtype(input)).collect();
            Some(spell(&Op::Map(function), &operands, ir.dtype(root))?.0)
        }
        _ => node.builtin.clone(),
    };
    let is_accepted =
        builtin.as_ref().is_none_or(|builtin| backend.accepts_stage(builtin, are_alike));
    is_accepted.then_some(Stage { function, builtin, are_alike, operands: Vec::new() })
}

fn replace(ir: &mut Ir, group: Group) -> Option<()> {
    let ids: Vec<_> = group.members.iter().map(|&(id, _)| id).collect();
    let Assembly { fusion, inputs, outputs } = assemble(ir, group.members)?;
    let facts: Vec<_> = outputs
        .iter()
        .map(|&value| Fact::new(ir.fact(value).dtype, ir.shape(value).clone()))
        .collect();
    let heir =
        ir.add(ir[*ids.last()?].name.clone(), Fused::Elementwise(fusion).into(), &inputs, facts);
    ir.merge(&ids, heir, &outputs);
    Some(())
}

/// A step, the values that it reads, and those that it computes.
pub struct Assembly {
    pub fusion: Elementwise,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// `members` are in order, and have one shape.
pub fn assemble(ir: &Ir, members: Vec<(NodeId, Stage)>) -> Option<Assembly> {
    let ids: Vec<_> = members.iter().map(|&(id, _)| id).collect();
    let shape = ir.shape(Value::first(*ids.last()?)).known()?;
    let mut tensors = Vec::new();
    let mut regions = Vec::new();
    let mut inner_uses = vec![0; ids.len()];
    let mut place = |value: Value| {
        if let Some(stage) = ids.iter().position(|&id| id == value.node) {
            inner_uses[stage] += 1;
            return Some(Operand::Stage(stage));
        }
        // In a slice one column wide, the next row would pass for the next column.
        let slice = column_slice(ir, value).filter(|_| ir.shape(value).last_dim() > Some(1));
        let (tensor, first_column) = slice.unwrap_or((value, 0));
        let region = Region {
            input: index_in(&mut tensors, tensor),
            shape: ir.shape(tensor).known()?,
            first_column,
        };
        Some(Operand::Region(index_in(&mut regions, region)))
    };
    let with_places = |(id, stage): (NodeId, Stage)| {
        Some(Stage {
            operands: ir[id].inputs.iter().map(|&input| place(input)).collect::<Option<_>>()?,
            ..stage
        })
    };
    let stages = members.into_iter().map(with_places).collect::<Option<Vec<_>>>()?;
    let outputs: Vec<_> = (0..ids.len())
        .filter(|&stage| ir.uses(Value::first(ids[stage])) > inner_uses[stage])
        .collect();
    (ids.len() <= Elementwise::MAX_STAGES && regions.len() <= Elementwise::MAX_REGIONS).then(|| {
        Assembly {
            inputs: tensors,
            outputs: outputs.iter().map(|&stage| Value::first(ids[stage])).collect(),
            fusion: Elementwise { shape, regions, stages, outputs },
        }
    })
}

/// Adds `item` if it is new.
pub fn index_in<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|other| *other == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
