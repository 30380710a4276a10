//! Lowered IR, with the plans that have been compiled from it for its variables' values and its
//! arguments' shapes.

use std::io::Write;
use std::sync::Arc;

use ff_framework::{Fact, Role, RunEnv};
use ff_ir::{Ir, NodeId, Op, Snapshot, Value};
use ff_pool::fork::RwLock;
use ff_tensor::{Bool, DType, PartialShape, Result, Status, Tensor, invalid};
use foldhash::HashSet;

use super::cache::PlanCache;
use super::layout::build_plan;
use super::store::Footprint;
use super::target::Target;
use crate::exec::{Plan, Scratch};

const MAX_FLAGS: usize = 2;
/// False, true, and anything but a scalar on the host.
const FLAG_STATES: usize = 3;

pub struct Program {
    ir: Ir,
    /// Whether each result is an argument under another shape, and so shares its memory in
    /// TensorFlow too.
    is_view: Vec<bool>,
    /// The boolean arguments that choose a branch, such as `training`. Each value gets its own
    /// plans.
    flags: Vec<usize>,
    current: RwLock<Option<Arc<Generation>>>,
}

impl Program {
    pub fn new(ir: Ir) -> Program {
        let viewed = |value: &Value| {
            let node = &ir[value.node];
            (node.role() == Some(Role::View)).then(|| node.inputs[0])
        };
        let is_view = |&result| {
            std::iter::successors(Some(result), viewed)
                .any(|each| matches!(ir[each.node].op, Op::Arg))
        };
        let is_flag = |&arg: &Value| {
            let chooses = |&id: &NodeId| {
                let mut sources = std::iter::successors(ir[id].inputs.first().copied(), viewed);
                ir[id].role() == Some(Role::Branch) && sources.any(|source| source == arg)
            };
            ir.dtype(arg) == DType::Bool && ir.order().iter().any(chooses)
        };
        Program {
            flags: ir.args().filter(is_flag).map(|arg| arg.node).take(MAX_FLAGS).collect(),
            is_view: ir.results().iter().map(is_view).collect(),
            ir,
            current: RwLock::default(),
        }
    }

    /// An error for the first argument that is missing or of the wrong type.
    pub fn find_mistyped(&self, args: &[Tensor]) -> Option<Status> {
        let wanted = self.ir.args().map(|arg| self.ir.fact(arg).dtype);
        if wanted.len() != args.len() {
            return Some(invalid!("expected {} arguments, but got {}", wanted.len(), args.len()));
        }
        let (position, (wanted, given)) =
            wanted.zip(args).enumerate().find(|(_, (dtype, arg))| *dtype != arg.dtype())?;
        Some(invalid!("Expects arg[{position}] to be {wanted} but {} is provided", given.dtype()))
    }

    /// The arguments have the right types. `target` is called for each compilation.
    pub fn run<'a>(
        &self,
        target: &dyn Fn() -> Target<'a>,
        env: &RunEnv,
        mut args: Vec<Tensor>,
    ) -> Result<Vec<Tensor>> {
        let plan = self.plan(target, &args)?;
        if let Some(outcome) = plan.try_replay(env, &args) {
            return outcome;
        }
        let mut results = Vec::with_capacity(self.ir.results().len());
        let arg = &mut |position: usize| std::mem::take(&mut args[position]);
        Scratch::lend(|scratch| plan.run(env, scratch, arg, &mut results))?;
        Ok(results)
    }

    /// Gives each result memory of its own where a rewrite or a kernel has left it in an argument's
    /// that C can write to, or in another result's.
    pub fn detach(&self, results: &mut [Tensor]) -> Result<()> {
        let has_others = results.len() > 1;
        let mut addresses = HashSet::default();
        for (result, _) in results.iter_mut().zip(&self.is_view).filter(|(_, is_view)| !**is_view) {
            result.detach()?;
            let may_be_shared = has_others
                && !result.is_exclusive()
                && result.version().is_none()
                && !result.is_empty();
            if may_be_shared && !addresses.insert(result.as_ptr()) {
                *result = result.deep_copy()?;
            }
        }
        Ok(())
    }

    pub fn plan<'a>(&self, target: &dyn Fn() -> Target<'a>, args: &[Tensor]) -> Result<Arc<Plan>> {
        let state = |&flag: &usize| flag_value(&args[flag]).map_or(2, usize::from);
        let setting =
            self.flags.iter().map(state).fold(0, |index, state| index * FLAG_STATES + state);
        let generation = match self
            .current
            .read()
            .as_ref()
            .filter(|generation| generation.snapshot.use_if_valid())
        {
            Some(generation) => match generation.plans[setting].find(args) {
                Some(plan) => return Ok(plan),
                None => Some(generation.clone()),
            },
            None => None,
        };
        let generation = generation.map_or_else(|| self.renew(&target()), Ok)?;
        let compile = |shapes: &[PartialShape]| {
            let fact =
                |(position, (arg, shape)): (usize, (&Tensor, &PartialShape))| match flag_value(arg)
                    .filter(|_| self.flags.contains(&position))
                {
                    Some(value) => Tensor::scalar(Bool::from(value))?.seal().map(Fact::constant),
                    None => Ok(Fact::new(arg.dtype(), shape.clone())),
                };
            let facts = args.iter().zip(shapes).enumerate().map(fact).collect::<Result<_>>()?;
            generation.compile(&target(), facts)
        };
        generation.plans[setting].find_or_compile(args, &compile)
    }

    #[cfg(test)]
    pub fn charged_bytes(&self) -> usize {
        self.current
            .read()
            .as_ref()
            .map_or(0, |generation| generation.plans.iter().map(PlanCache::bytes).sum())
    }

    #[cold]
    fn renew(&self, target: &Target) -> Result<Arc<Generation>> {
        let mut current = self.current.write();
        if let Some(renewed) =
            current.as_ref().filter(|generation| generation.snapshot.use_if_valid())
        {
            return Ok(renewed.clone());
        }
        let previous = current.take();
        let mut ir = self.ir.clone();
        let snapshot = match target.settings.optimizes {
            true => {
                ff_ir::bind(&mut ir, previous.as_ref().map(|previous| &previous.snapshot), target)?
            }
            false => Snapshot::default(),
        };
        let settings = FLAG_STATES.pow(self.flags.len() as u32);
        let plans = (0..settings).map(|_| PlanCache::default()).collect();
        Ok(current.insert(Arc::new(Generation { ir, snapshot, plans })).clone())
    }
}

fn flag_value(arg: &Tensor) -> Option<bool> {
    (arg.rank() == 0 && arg.dtype() == DType::Bool).then(|| Some(arg.item::<Bool>().ok()?.get()))?
}

/// The plans for one state of the variables.
struct Generation {
    /// Folded as far as it goes without knowing the arguments, so that all plans share its
    /// constants.
    ir: Ir,
    snapshot: Snapshot,
    /// For each setting of the flags.
    plans: Vec<PlanCache>,
}

impl Generation {
    fn compile(&self, target: &Target, args: Vec<Fact>) -> Result<(Plan, Footprint)> {
        let mut ir = self.ir.clone();
        if target.settings.optimizes {
            ff_ir::specialise(&mut ir, args.into_iter(), &self.snapshot, target)?;
        }
        if std::env::var_os("FERROFLOW_PRINT_IR").is_some_and(|value| value == "1") {
            // A closed stderr is no reason to fail the run.
            _ = writeln!(std::io::stderr(), "{ir}");
        }
        Ok((build_plan(&ir, target)?, target.footprint.get()))
    }
}
