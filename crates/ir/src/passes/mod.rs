//! Runs the rewrites. `Ir::sweep` offers them each node once, after all that it depends on.

mod common;
mod nested;
mod region;
mod variables;
mod widen;

use ff_framework::Fact;
use ff_tensor::Result;

use crate::backend::Backend;
use crate::fold;
use crate::form::{Ir, NodeId, Value, Weights};
use crate::infer::infer;
use crate::rewriter::Rewriter;
use crate::rules::{self, elementwise};
use common::CommonSubexpressions;
pub use region::ScalarFunction;
use variables::Reads;
pub use variables::Snapshot;

/// Takes the variables that `ir` only reads for constants, and folds what follows. `previous` is
/// the snapshot that an earlier call made of the same IR, if any.
pub fn bind(ir: &mut Ir, previous: Option<&Snapshot>, backend: &dyn Backend) -> Result<Snapshot> {
    variables::resolve_handles(ir, backend)?;
    variables::drop_idle_writes(ir)?;
    let snapshot = Snapshot::of(ir, previous);
    Optimizer::new(backend, &snapshot, false).simplify(ir)?;
    Ok(snapshot)
}

/// Optimises bound IR for arguments that fit `args`.
pub fn specialise(
    ir: &mut Ir,
    args: impl Iterator<Item = Fact>,
    snapshot: &Snapshot,
    backend: &dyn Backend,
) -> Result<()> {
    let args: Vec<_> = args.map(Known::from).collect();
    Optimizer::new(backend, snapshot, true).specialise(ir, &args)?;
    elementwise::fuse(ir, backend)
}

/// What a caller knows of an argument.
#[derive(Clone)]
struct Known {
    fact: Fact,
    weights: Option<Weights>,
}

impl From<Fact> for Known {
    fn from(fact: Fact) -> Known {
        Known { weights: fact.value.clone().map(Weights::from), fact }
    }
}

impl Known {
    fn of(ir: &Ir, value: Value) -> Known {
        Known { fact: ir.fact(value).clone(), weights: ir.weights(value) }
    }
}

#[derive(Clone)]
struct Optimizer<'a> {
    backend: &'a dyn Backend,
    /// `None` after a loop that may have waited for a variable to change.
    snapshot: Option<&'a Snapshot>,
    /// The loop bodies and branches that are being optimised, outermost first.
    enclosing: Vec<String>,
    enters_functions: bool,
}

impl<'a> Optimizer<'a> {
    fn new(
        backend: &'a dyn Backend,
        snapshot: &'a Snapshot,
        enters_functions: bool,
    ) -> Optimizer<'a> {
        Optimizer { backend, snapshot: Some(snapshot), enclosing: Vec::new(), enters_functions }
    }

    /// Leaves element-wise ops to be fused.
    fn specialise(&self, ir: &mut Ir, args: &[Known]) -> Result<()> {
        self.normalise(ir, args)?;
        self.fuse(ir)
    }

    /// Works out all facts, and leaves one spelling of each thing.
    fn normalise(&self, ir: &mut Ir, args: &[Known]) -> Result<()> {
        assume(ir, args)?;
        self.simplify(ir)?;
        // Simplifying has added nodes, which may repeat each other.
        let mut common = CommonSubexpressions::default();
        ir.sweep(|ir, id| {
            if !common.merge(ir, id) {
                Rewriter::at(ir, id, self.backend).apply(rules::LOWERINGS);
            }
            Ok(())
        })
    }

    fn fuse(&self, ir: &mut Ir) -> Result<()> {
        // Casts may have hidden some ops from each other.
        let again = widen::widen(ir, self.backend)?.then_some(&rules::SIMPLIFICATIONS);
        again.into_iter().chain(rules::SWEEPS).try_for_each(|rules| {
            ir.sweep(|ir, id| {
                Rewriter::at(ir, id, self.backend).apply(rules);
                Ok(())
            })
        })
    }

    /// Infers facts, folds constants, and drops what changes nothing or was computed before.
    fn simplify(&self, ir: &mut Ir) -> Result<()> {
        let mut common = CommonSubexpressions::default();
        let reads = Reads::of(ir);
        ir.sweep(|ir, id| {
            if ir[id].is_conditional() {
                return Ok(());
            }
            let snapshot = self.snapshot_at(ir, id);
            if nested::takes_functions(&ir[id]) {
                return if self.enters_functions {
                    Optimizer { snapshot, ..self.clone() }.enter(ir, id)
                } else {
                    Ok(())
                };
            }
            infer(ir, id, self.backend.registry());
            let ir = &mut Rewriter::at(ir, id, self.backend);
            let is_folded = snapshot.and_then(|snapshot| reads.fold(ir, id, snapshot)).is_some();
            if !is_folded && !fold::evaluate(ir, id, self.backend)? && !common.merge(ir, id) {
                ir.apply(rules::SIMPLIFICATIONS);
            }
            Ok(())
        })
    }

    fn snapshot_at(&self, ir: &Ir, id: NodeId) -> Option<&'a Snapshot> {
        self.snapshot.filter(|_| !ir.precedence().follows_poll(ir[id].after))
    }
}

fn assume(ir: &mut Ir, args: &[Known]) -> Result<()> {
    for (arg, known) in ir.args().zip(args) {
        ir.set_fact(arg, known.fact.clone());
        known.weights.iter().try_for_each(|weights| fold::replace_by(ir, arg, weights.clone()))?;
    }
    Ok(())
}
