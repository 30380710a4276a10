//! Optimises loop bodies and branches along with the graph around them, so that they see its
//! constants and shapes.

use std::sync::Arc;

use ff_framework::{AttrKind, Attrs, Effects, Fact, FuncRef, OpDef, Role};
use ff_tensor::{Bool, DType, Result};
use foldhash::HashMap;

use super::{Known, Optimizer, assume};
use crate::form::{Fallback, Ir, Loop, Node, NodeId, Op, Selector, Value};
use crate::rewriter::Rewriter;
use crate::rules::{elementwise, hoist, recurrence, siblings, unstack};
use crate::tensorflow::{applies_region, branch_functions, lower_function};

/// Deeper functions are compiled when they are called. A loop's body may be optimised three times
/// at each level.
const MAX_NESTING: usize = 6;

/// Other than regions.
pub fn takes_functions(node: &Node) -> bool {
    let takes = |def: &OpDef| def.attrs.iter().any(|attr| attr.kind == AttrKind::Func);
    node.builtin.as_ref().is_some_and(|builtin| takes(builtin.def)) && !applies_region(node)
}

impl Optimizer<'_> {
    /// A node whose functions do not suit it stays as it is, and says so when it runs.
    pub(super) fn enter(&self, ir: &mut Ir, id: NodeId) -> Result<()> {
        let Some(builtin) = ir[id].builtin.clone() else { return Ok(()) };
        let op = match builtin.def.role() {
            Some(Role::Loop) => self.enter_loop(ir, id, &builtin.attrs)?,
            Some(Role::Branch) => self.enter_branches(ir, id, &builtin.attrs)?,
            _ => None,
        };
        if let Some(op) = op {
            let node = ir.node_mut(id);
            node.op = op;
            node.builtin = None;
        }
        Ok(())
    }

    /// The function's IR, if it may be entered and takes `args`.
    fn lower(&self, function: &FuncRef, args: &[Known]) -> Option<Ir> {
        if self.enclosing.len() >= MAX_NESTING || self.enclosing.contains(&function.name) {
            return None;
        }
        let ir = lower_function(function, self.backend.library(), self.backend.registry()).ok()?;
        ir.args().map(|arg| ir.dtype(arg)).eq(dtypes(args)).then_some(ir)
    }

    fn normalised(&self, function: &FuncRef, mut ir: Ir, args: &[Known]) -> Result<Ir> {
        let mut inner = self.clone();
        inner.enclosing.push(function.name.clone());
        inner.normalise(&mut ir, args).map(|()| ir)
    }

    fn enter_branches(&self, ir: &mut Ir, id: NodeId, attrs: &Attrs) -> Result<Option<Op>> {
        let (selector, mut functions) = branch_functions(attrs)?;
        let choice = choice(ir, ir[id].inputs[0], selector, functions.len());
        if let Some(choice) = choice {
            functions = vec![functions[choice]];
        }
        let args = known(ir, &ir[id].inputs[1..]);
        let mut branches = Vec::new();
        for function in functions {
            let returns_outputs =
                |branch: &Ir| result_types(branch).eq(ir[id].facts().map(|fact| fact.dtype));
            let Some(branch) = self.lower(function, &args).filter(returns_outputs) else {
                return Ok(None);
            };
            let mut branch = self.normalised(function, branch, &args)?;
            if choice.is_some() && branch.order().iter().all(|&id| is_movable(&branch[id])) {
                return inline(ir, id, &branch).map(|()| None);
            }
            self.fuse(&mut branch)?;
            elementwise::fuse(&mut branch, self.backend)?;
            branches.push(branch);
        }
        for output in ir.outputs(id) {
            let results = branches
                .iter()
                .map(|branch| without_value(branch.fact(branch.results()[output.index])));
            if let Some(fact) = results.reduce(|a, b| either(&a, &b)) {
                ir.set_fact(output, fact);
            }
        }
        Ok(Some(Op::Branch(selector, branches.into())))
    }

    fn enter_loop(&self, ir: &mut Ir, id: NodeId, attrs: &Attrs) -> Result<Option<Op>> {
        let cond_function: &FuncRef = attrs.get("cond")?;
        let body_function: &FuncRef = attrs.get("body")?;
        let initial = known(ir, &ir[id].inputs);
        let cond = self.lower(cond_function, &initial).filter(|cond| cond.results().len() == 1);
        let body = self
            .lower(body_function, &initial)
            .filter(|body| result_types(body).eq(dtypes(&initial)));
        let (Some(cond), Some(mut body)) = (cond, body) else { return Ok(None) };
        let may_be_stale = |snapshot: &&super::Snapshot| {
            ir[id].effects.intersects(Effects::POLLS) && !snapshot.guard().is_empty()
        };
        let fallback = self.snapshot.filter(may_be_stale).map(|snapshot| Fallback {
            guard: snapshot.guard().clone(),
            cond: cond_function.clone(),
            body: body_function.clone(),
        });

        let is_invariant: Vec<_> =
            body.args().zip(body.results()).map(|(arg, &result)| arg == result).collect();
        let invariants = || (0..initial.len()).filter(|&index| is_invariant[index]);
        // What holds in every iteration, given a guess for each variable that changes.
        let guess = |ir: &Ir, varying: &dyn Fn(usize) -> Fact| -> Vec<Known> {
            let each = |(index, &input)| {
                if is_invariant[index] { Known::of(ir, input) } else { varying(index).into() }
            };
            ir[id].inputs.iter().enumerate().map(each).collect()
        };
        let unknown = |index: usize| Fact::unknown(initial[index].fact.dtype);

        invariants().for_each(|index| ir.replace(Value { node: id, index }, ir[id].inputs[index]));
        assume(&mut body, &guess(ir, &unknown))?;
        Optimizer { enters_functions: false, ..self.clone() }.simplify(&mut body)?;
        // The loop as written could not take over from one whose variables are others.
        for index in
            invariants().filter(|&index| fallback.is_none() && cond.uses(Value::first(index)) == 0)
        {
            hoist::item_product(&mut Rewriter::at(ir, id, self.backend), id, &mut body, index);
        }

        // Guess that shapes stay as they start. If the body disagrees, widen the guess once, and
        // then give it up.
        let mut assumed = guess(ir, &|index| without_value(&initial[index].fact));
        let mut attempts = 0;
        let body = loop {
            let body = self.normalised(body_function, body.clone(), &assumed)?;
            let widened =
                guess(ir, &|index| either(&assumed[index].fact, body.fact(body.results()[index])));
            if (0..initial.len())
                .all(|index| is_invariant[index] || widened[index].fact == assumed[index].fact)
            {
                break body;
            }
            attempts += 1;
            assumed = if attempts == 1 { widened } else { guess(ir, &unknown) };
        };
        let mut each =
            Loop { cond: self.normalised(cond_function, cond, &assumed)?, body, fallback };
        let mut is_invariant = is_invariant.clone();
        if each.fallback.is_none() {
            siblings::join(&mut each.body, self.backend)?;
            hoist::row_products(
                &mut Rewriter::at(ir, id, self.backend),
                id,
                &mut each,
                &is_invariant,
            );
            is_invariant.resize(ir[id].inputs.len(), true);
        }
        self.fuse(&mut each.cond)?;
        self.fuse(&mut each.body)?;
        if recurrence::recover(&mut Rewriter::at(ir, id, self.backend), id, &each, &is_invariant)
            .is_some()
        {
            return Ok(None);
        }
        unstack::split_variables(&mut Rewriter::at(ir, id, self.backend), id, &mut each)?;
        elementwise::fuse(&mut each.cond, self.backend)?;
        elementwise::fuse(&mut each.body, self.backend)?;
        each.body.put_readers_first();
        ir.outputs(id).zip(assumed).for_each(|(output, known)| ir.set_fact(output, known.fact));
        Ok(Some(Op::While(Arc::new(each))))
    }
}

/// The branch that a constant chooses.
fn choice(ir: &Ir, chooser: Value, selector: Selector, count: usize) -> Option<usize> {
    let chooser = ir.constant(chooser).filter(|constant| constant.rank() == 0)?;
    match selector {
        Selector::Predicate => Some(usize::from(!chooser.item::<Bool>().ok()?.get())),
        Selector::Index => {
            let index = usize::try_from(chooser.to_index().ok()?).unwrap_or(usize::MAX);
            Some(index.min(count.checked_sub(1)?))
        }
    }
}

fn is_movable(node: &Node) -> bool {
    node.is_free() && node.effects.is_empty()
}

/// Replaces a node by those of its one branch, so that they can be fused with their neighbours.
fn inline(ir: &mut Ir, id: NodeId, branch: &Ir) -> Result<()> {
    let mut moved: HashMap<Value, Value> = branch.args().zip(ir[id].inputs[1..].to_vec()).collect();
    let outer =
        |ir: &mut Ir, moved: &HashMap<Value, Value>, value: Value| match branch.weights(value) {
            Some(weights) => ir.add_weights(weights),
            None => Ok(moved[&value]),
        };
    for &inner in branch.order() {
        let node = &branch[inner];
        let inputs = node.inputs.iter().map(|&input| outer(ir, &moved, input));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let copy = ir.add(node.name.clone(), node.op.clone(), &inputs, node.facts().cloned());
        ir.node_mut(copy).builtin = node.builtin.clone();
        ir.node_mut(copy).multiply_adds = node.multiply_adds;
        ir.infer_sizes(copy);
        moved.extend(branch.outputs(inner).zip(ir.outputs(copy)));
    }
    for (output, &result) in ir.outputs(id).zip(branch.results()) {
        if ir.uses(output) > 0 {
            let result = outer(ir, &moved, result)?;
            ir.replace(output, result);
        }
    }
    ir.node_mut(id).must_run = false;
    Ok(())
}

fn known(ir: &Ir, values: &[Value]) -> Vec<Known> {
    values.iter().map(|&value| Known::of(ir, value)).collect()
}

fn dtypes(args: &[Known]) -> impl Iterator<Item = DType> {
    args.iter().map(|known| known.fact.dtype)
}

fn result_types(ir: &Ir) -> impl Iterator<Item = DType> {
    ir.results().iter().map(|&result| ir.dtype(result))
}

fn without_value(fact: &Fact) -> Fact {
    either(fact, fact)
}

/// What is known of a tensor that may be either.
fn either(a: &Fact, b: &Fact) -> Fact {
    Fact {
        handle: a.handle.clone().filter(|_| a.handle == b.handle),
        ..Fact::new(a.dtype, a.shape.relax(&b.shape))
    }
}
