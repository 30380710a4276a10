//! Lets plans treat variables as constants, and notices when that stops being true.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ff_framework::{Effects, Fact, ResourceHandle, Role, Variable};
use ff_graph::has_fixed_outputs;
use ff_tensor::{DType, PartialShape, Result, Tensor};
use foldhash::{HashMap, HashSet};

use crate::backend::{Backend, Pattern};
use crate::fold;
use crate::form::{Guard, Ir, Node, NodeId, Op, Trust, Value, Watch, Weights};
use crate::rewriter::Rewriter;
use crate::tensorflow::{assigns_own_value, reads_sparingly};

/// A snapshot that serves fewer runs than this did not repay its compilation.
const WORTHWHILE_USES: u64 = 16;
/// After so many of those in a row, the variables to blame are read at run time.
const MAX_SHORT_LIVES: u32 = 2;
/// A variable that stays the same for so many runs is taken for a constant again.
const USES_TO_SETTLE: u64 = 256;

/// A smaller table is cheap to copy, and as a constant may be folded into others.
const MIN_TABLE_BYTES: usize = 64 << 10;

/// The variables that a program only reads. The default has none.
#[derive(Default)]
pub struct Snapshot {
    guard: Guard,
    /// Those that keep changing, or have no value yet, by their addresses.
    volatile: HashMap<usize, Watch>,
    /// Those that were changed while plans only held them, and so are treated as tables from now
    /// on.
    tables: HashSet<usize>,
    short_lives: u32,
    uses: AtomicU64,
    is_expired: AtomicBool,
}

fn address(handle: &Tensor) -> Option<usize> {
    Variable::of(handle).ok().map(|variable| std::ptr::from_ref(variable).addr())
}

impl Snapshot {
    /// Of the variables that `ir` has constant handles to, and cannot change.
    pub(super) fn of(ir: &Ir, previous: Option<&Snapshot>) -> Snapshot {
        let mut snapshot = previous.map_or_else(Snapshot::default, Snapshot::successor);
        let Some(written) = written_by(ir, ir.order().iter()) else { return snapshot };
        let mut still = HashMap::default();
        let inputs = ir.order().iter().flat_map(|&id| &ir[id].inputs);
        for handle in inputs
            .filter_map(|&input| ir.constant(input))
            .filter(|input| input.dtype() == DType::Resource)
        {
            let Some(address) = address(handle).filter(|address| !written.contains(address)) else {
                continue;
            };
            if !snapshot.volatile.contains_key(&address) && !still.contains_key(&address) {
                let watch = Watch::new(handle);
                if watch.description.is_some() { &mut still } else { &mut snapshot.volatile }
                    .insert(address, watch);
            }
        }
        Snapshot { guard: Guard::new(still), ..snapshot }
    }

    pub(super) fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Whether plans made from this snapshot are still right, and still the best. Counts as a use.
    #[inline]
    pub fn use_if_valid(&self) -> bool {
        if !self.guard.holds() {
            return false;
        }
        // Threads may lose each other's counts, which only delays the heuristics.
        let uses = self.uses.load(Relaxed) + 1;
        self.uses.store(uses, Relaxed);
        if uses.is_multiple_of(USES_TO_SETTLE) && self.all_volatile_have_settled() {
            self.is_expired.store(true, Relaxed);
        }
        !self.is_expired.load(Relaxed)
    }

    fn all_volatile_have_settled(&self) -> bool {
        let settled = self.volatile.values().filter(|watch| watch.has_settled()).count();
        settled > 0 && settled == self.volatile.len()
    }

    /// An empty snapshot that remembers which variables are not worth taking for constants.
    fn successor(&self) -> Snapshot {
        let short_lives =
            if self.uses.load(Relaxed) < WORTHWHILE_USES { self.short_lives + 1 } else { 0 };
        let blamed = self
            .guard
            .watches()
            .iter()
            .filter(|(_, watch)| short_lives >= MAX_SHORT_LIVES && watch.is_betrayed());
        let changing = self.volatile.iter().filter(|(_, watch)| watch.has_changed()).chain(blamed);
        let volatile =
            changing.map(|(&address, watch)| (address, Watch::new(&watch.handle))).collect();
        let copied = self
            .guard
            .watches()
            .iter()
            .filter(|(_, watch)| watch.usage.is_only_held() && watch.has_changed());
        let tables =
            copied.map(|(&address, _)| address).chain(self.tables.iter().copied()).collect();
        Snapshot { volatile, tables, short_lives, ..Snapshot::default() }
    }

    /// `None` if the variable has changed since the snapshot.
    fn value(&self, watch: &Watch) -> Option<Weights> {
        self.guard.trust(watch, Trust::Value);
        let variable = Variable::of(&watch.handle).ok()?;
        let copied = || variable.read().and_then(Tensor::seal).ok().map(Weights::from);
        let shared =
            variable.weight().map(|weight| Weights::of_variable(weight, watch.usage.clone()));
        shared.or_else(copied).filter(|_| !watch.has_changed())
    }

    /// Relies on the shape alone, so that updates of some rows neither copy the table nor make
    /// plans stale.
    fn table_shape(&self, watch: &Watch) -> Option<PartialShape> {
        self.guard.trust(watch, Trust::Shape);
        // Lookups need the rows as they are, whichever plans have packed them.
        Variable::of(&watch.handle).ok()?.weight().map(|weight| weight.keep_dense());
        Some(watch.description.as_ref()?.1[..].into())
    }
}

/// How many of the uses of each node's first output need only its shape, or some of its rows.
pub struct Reads(HashMap<NodeId, usize>);

impl Reads {
    pub fn of(ir: &Ir) -> Reads {
        let mut sparing = HashMap::default();
        for node in ir.order().iter().map(|&id| &ir[id]).filter(|node| reads_sparingly(node)) {
            *sparing.entry(node.inputs[0].node).or_default() += 1;
        }
        Reads(sparing)
    }

    /// Replaces a read of a variable of the snapshot. One of a large table stays, but learns its
    /// shape.
    pub fn fold(&self, ir: &mut Rewriter, id: NodeId, snapshot: &Snapshot) -> Option<()> {
        let root = Value::first(id);
        let (op @ (Op::Read | Op::ReadRows), inputs) = ir.definition(root)? else { return None };
        let indices = matches!(op, Op::ReadRows).then(|| inputs[1]);
        let address = address(ir.constant(inputs[0])?)?;
        let watch = snapshot.guard.watches().get(&address)?;
        let (dtype, shape) =
            watch.description.as_ref().filter(|(dtype, _)| *dtype == ir.dtype(root))?;
        let is_large = shape.iter().product::<usize>() * dtype.width() >= MIN_TABLE_BYTES;
        let is_looked_up = indices.is_some() || self.0.get(&id) == Some(&ir.uses(root));
        let is_table = is_large && is_looked_up || snapshot.tables.contains(&address);
        if is_table && ir.wants(Pattern::TableLookup, root).is_some() {
            let table = snapshot.table_shape(watch)?;
            let shape = match indices {
                Some(indices) => {
                    ir.shape(indices).concat(&table.dims()?.get(1..)?.iter().copied().collect())
                }
                None => table,
            };
            ir.set_fact(root, Fact::new(*dtype, shape));
            ir.infer_sizes(id);
            return None;
        }
        let value = ir.add_weights(snapshot.value(watch)?).ok()?;
        let new = indices
            .map_or(Some(value), |indices| ir.add_op(Op::Gather { axis: 0 }, &[value, indices]))?;
        ir.replace(root, new);
        ir.remove_if_unused(new.node);
        Some(())
    }
}

/// Turns each node that looks a variable up by name into a constant handle.
pub fn resolve_handles(ir: &mut Ir, backend: &dyn Backend) -> Result<()> {
    ir.sweep(|ir, id| {
        let is_lookup = ir[id].is_free() && ir[id].role() == Some(Role::Variable);
        let handle =
            is_lookup.then(|| fold::compute(ir, id, backend)?.into_iter().next()).flatten();
        let is_named =
            |handle: &Tensor| ResourceHandle::of(handle).is_ok_and(|each| !each.name.is_empty());
        handle
            .filter(is_named)
            .map_or(Ok(()), |handle| fold::replace_by(ir, Value::first(id), handle.into()))
    })
}

/// Removes each assignment that gives a variable the value that it has, if nothing else in the run
/// writes it. Keras on JAX hands all its state back, which would keep it from being constant.
pub fn drop_idle_writes(ir: &mut Ir) -> Result<()> {
    let idle: HashMap<_, _> =
        ir.order().iter().filter_map(|&id| Some((id, rewritten_variable(ir, id)?))).collect();
    let others = ir.order().iter().filter(|id| !idle.contains_key(id));
    let written = (!idle.is_empty()).then(|| written_by(ir, others)).flatten();
    let Some(written) = written else { return Ok(()) };
    ir.sweep(|ir, id| {
        if idle.get(&id).is_some_and(|address| !written.contains(address)) {
            ir.node_mut(id).must_run = false;
        }
        Ok(())
    })
}

/// The address of the initialised variable that the node assigns its own value to.
fn rewritten_variable(ir: &Ir, id: NodeId) -> Option<usize> {
    let handle = ir.constant(assigns_own_value(ir, id)?)?;
    address(handle).filter(|_| Watch::new(handle).description.is_some())
}

/// The addresses of the variables that the nodes may change, or `None` if that could be any.
fn written_by<'a>(ir: &Ir, nodes: impl Iterator<Item = &'a NodeId>) -> Option<HashSet<usize>> {
    let mut written = HashSet::default();
    for node in nodes.map(|&id| &ir[id]) {
        // Threads signal through queues, so what follows a wait must see what was written
        // meanwhile.
        if node.effects.may_wait() {
            return None;
        }
        if !node.effects.intersects(Effects::WRITES_VARIABLE) {
            continue;
        }
        if node.effects.intersects(Effects::FINDS_VARIABLE) {
            return None;
        }
        for &handle in node.inputs.iter().filter(|&&input| ir.fact(input).dtype == DType::Resource)
        {
            match ir.constant(handle) {
                Some(handle) => written.extend(address(handle)),
                None if makes_other_resource(&ir[handle.node]) => {}
                None => return None,
            }
        }
    }
    Some(written)
}

fn makes_other_resource(node: &Node) -> bool {
    let is_of_own_kind = node
        .builtin
        .as_ref()
        .is_some_and(|builtin| builtin.def.is_stateful && has_fixed_outputs(builtin.def));
    is_of_own_kind && !node.effects.intersects(Effects::FINDS_VARIABLE)
}
