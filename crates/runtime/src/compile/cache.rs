//! The plans of one program, by the shapes of its arguments.
//!
//! No lock that a run needs is held while a plan is compiled. Threads that want the same new plan
//! wait for it; the others go on.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ff_pool::fork::{Mutex, RwLock};
use ff_tensor::{PartialShape, Result, Shape, Tensor};
use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::keyed_lock::KeyedLock;
use super::store::Footprint;
use crate::exec::Plan;

/// So many combinations of argument shapes get a plan of their own on first sight, while those
/// plans are this small.
pub const MAX_SPECIALISED_PLANS: usize = 512;
const MAX_SPECIALISED_BYTES: usize = 32 << 20;
/// Later ones share a general plan, until they have recurred this often.
const RUNS_TO_EARN_A_PLAN: u32 = 16;
const MAX_COUNTED_SHAPES: usize = 256;

type Compile<'a> = dyn Fn(&[PartialShape]) -> Result<(Plan, Footprint)> + 'a;

#[derive(Default)]
pub struct PlanCache {
    /// By the hash of the shapes, so that finding one allocates nothing.
    specialised: RwLock<HashMap<u64, Specialised>>,
    /// Serves the shapes that have no plan of their own.
    general: RwLock<Option<(Vec<PartialShape>, Arc<Plan>)>>,
    sightings: Mutex<HashMap<u64, u32>>,
    compiling: KeyedLock<Vec<PartialShape>>,
    /// Counts the runs that found no plan of their own.
    clock: AtomicU64,
}

struct Specialised {
    shapes: Vec<Shape>,
    plan: Arc<Plan>,
    bytes: usize,
    last_use: AtomicU64,
}

#[inline]
fn hash_of(args: &[Tensor]) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    args.iter().for_each(|arg| arg.shape().hash(&mut hasher));
    hasher.finish()
}

impl PlanCache {
    /// The plan for just these shapes.
    #[inline]
    pub fn find(&self, args: &[Tensor]) -> Option<Arc<Plan>> {
        let plans = self.specialised.read();
        let fits = |each: &&Specialised| {
            each.shapes.iter().zip(args).all(|(shape, arg)| shape.iter().eq(arg.shape()))
        };
        let found = plans.get(&hash_of(args)).filter(fits)?;
        found.last_use.store(self.clock.load(Relaxed), Relaxed);
        Some(found.plan.clone())
    }

    #[cold]
    pub fn find_or_compile(&self, args: &[Tensor], compile: &Compile) -> Result<Arc<Plan>> {
        let now = self.clock.fetch_add(1, Relaxed) + 1;
        let exact: Vec<_> = args.iter().map(|arg| PartialShape::from(arg.shape())).collect();
        let is_full = is_full(&self.specialised.read());
        if is_full && !self.has_earned_a_plan(hash_of(args)) {
            return self.general(exact, compile);
        }
        self.compiling.with(&exact, || {
            if let Some(plan) = self.find(args) {
                return Ok(plan);
            }
            let (plan, footprint) = compile(&exact)?;
            let plan = Arc::new(plan);
            // The weights that the first plan packs are the model's, and stay whichever plans do.
            let bytes = footprint.own
                + if self.specialised.read().is_empty() { 0 } else { footprint.weights };
            let shapes = args.iter().map(|arg| arg.shape().into()).collect();
            let entry = Specialised { shapes, plan: plan.clone(), bytes, last_use: now.into() };
            // What leaves the cache is freed after its lock is.
            let _displaced = self.insert(hash_of(args), entry);
            Ok(plan)
        })
    }

    fn insert(&self, hash: u64, entry: Specialised) -> Vec<Specialised> {
        let mut plans = self.specialised.write();
        let mut displaced = Vec::new();
        while is_full(&plans) {
            let stalest = plans
                .iter()
                .min_by_key(|(_, each)| each.last_use.load(Relaxed))
                .map(|(&hash, _)| hash);
            displaced.extend(stalest.and_then(|stalest| plans.remove(&stalest)));
        }
        displaced.extend(plans.insert(hash, entry));
        displaced
    }

    /// The general plan, made more general if it does not admit these shapes.
    fn general(&self, mut shapes: Vec<PartialShape>, compile: &Compile) -> Result<Arc<Plan>> {
        if let Some((general, _)) = &*self.general.read() {
            shapes
                .iter_mut()
                .zip(general)
                .for_each(|(shape, general)| *shape = shape.relax(general));
        }
        let known = || {
            self.general
                .read()
                .as_ref()
                .filter(|(general, _)| *general == shapes)
                .map(|each| each.1.clone())
        };
        let make = || {
            let plan = Arc::new(compile(&shapes)?.0);
            let _displaced = self.general.write().replace((shapes.clone(), plan.clone()));
            Ok(plan)
        };
        known().map_or_else(|| self.compiling.with(&shapes, || known().map_or_else(make, Ok)), Ok)
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.specialised.read().values().map(|each| each.bytes).sum()
    }

    fn has_earned_a_plan(&self, hash: u64) -> bool {
        let mut sightings = self.sightings.lock();
        if sightings.len() >= MAX_COUNTED_SHAPES {
            sightings.clear();
        }
        let count = sightings.entry(hash).or_default();
        *count = (*count + 1) % RUNS_TO_EARN_A_PLAN;
        *count == 0
    }
}

fn is_full(plans: &HashMap<u64, Specialised>) -> bool {
    plans.len() >= MAX_SPECIALISED_PLANS
        || plans.values().map(|each| each.bytes).sum::<usize>() >= MAX_SPECIALISED_BYTES
}
