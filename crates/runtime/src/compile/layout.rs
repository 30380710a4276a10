//! Lays IR out as a plan: sequences of steps, and where anything waits a schedule of them.

use std::sync::Arc;

use ff_framework::{Flow, Role};
use ff_ir::{Ir, NodeId, Op, Origin, Point, Value};
use ff_tensor::{Result, Status};
use foldhash::{HashMap, HashSet};

use super::gpu::can_replay;
use super::items::{Edge, Item, carried, is_flow};
use super::kernels::create_kernel;
use super::segments::{Group, Partition, ROOT};
use super::slots::Slots;
use super::target::Target;
use crate::exchange::transfer;
use crate::exec::{
    Action, Body, Frame, Plan, Read, Receive, Schedule, Segment, Sequence, Step, Urgency, Work,
    blame,
};
use crate::trace::Label;

const BYTES_PER_STEP: usize = 512;

pub fn build_plan(ir: &Ir, target: &Target) -> Result<Plan> {
    super::temporaries::check_names(ir)?;
    keep_dense_weights(ir)?;
    lay_out(ir, target)
}

fn lay_out(ir: &Ir, target: &Target) -> Result<Plan> {
    let mut builder = Builder { ir, target, build_error: None };
    let args: Vec<_> = ir.args().map(Edge::Value).collect();
    let mut body = builder.body(&Item::all(ir), &args, &result_edges(ir))?;
    if let Body::Sequence(sequence) = &mut body
        && target.gpu().is_some()
        && can_replay(ir)
    {
        sequence.allow_replay();
    }
    Ok(Plan { body, build_error: builder.build_error })
}

/// The plan of a partial run.
pub struct Stages {
    pub schedule: Schedule,
    /// For each result, the segments that it directly needs.
    pub needs: Vec<Vec<usize>>,
    pub build_error: Option<Status>,
}

pub fn build_stages(ir: &Ir, target: &Target) -> Result<Stages> {
    let items = Item::all(ir);
    let results = result_edges(ir);
    let mut partition = Partition::new(ir, &items.iter().collect::<Vec<_>>());
    let needs = |(edge, &point)| {
        let producer = partition.producers.get(edge).copied().unwrap_or(ROOT);
        partition.front(point).into_iter().chain([producer]).collect()
    };
    let needs = results.iter().zip(ir.result_points()).map(needs).collect();
    let mut builder = Builder { ir, target, build_error: None };
    Ok(Stages {
        schedule: builder.schedule(&partition, &[], &results)?,
        needs,
        build_error: builder.build_error,
    })
}

fn result_edges(ir: &Ir) -> Vec<Edge> {
    ir.results().iter().copied().map(Edge::Value).collect()
}

/// Marks the weights that steps read as they are, before any layer could let them go.
fn keep_dense_weights(ir: &Ir) -> Result<()> {
    (0..ir.node_count()).try_for_each(|id| match &ir[id].op {
        Op::Weights(weights) if ir.uses(Value::first(id)) > 0 => weights.keep_dense().map(drop),
        Op::While(each) => {
            keep_dense_weights(&each.cond).and_then(|()| keep_dense_weights(&each.body))
        }
        Op::Branch(_, branches) => branches.iter().try_for_each(keep_dense_weights),
        _ => Ok(()),
    })
}

struct Builder<'a> {
    ir: &'a Ir,
    target: &'a Target<'a>,
    build_error: Option<Status>,
}

impl Builder<'_> {
    fn body(&mut self, items: &[Item], args: &[Edge], results: &[Edge]) -> Result<Body> {
        let items: Vec<_> = items.iter().collect();
        Ok(if items.iter().any(|item| item.waits) {
            Body::Schedule(Box::new(self.schedule(
                &Partition::new(self.ir, &items),
                args,
                results,
            )?))
        } else {
            Body::Sequence(self.sequence(&items, args, results)?)
        })
    }

    fn schedule(
        &mut self,
        partition: &Partition,
        args: &[Edge],
        results: &[Edge],
    ) -> Result<Schedule> {
        let mut schedule = Schedule::default();
        let mut cells = HashMap::<Edge, usize>::default();
        let mut read = |edge: &Edge| {
            let cell = *cells.entry(*edge).or_insert(schedule.read_counts.len());
            schedule.read_counts.resize(schedule.read_counts.len().max(cell + 1), 0);
            schedule.read_counts[cell] += 1;
            cell
        };
        let imports: Vec<_> = partition
            .groups
            .iter()
            .enumerate()
            .map(|(index, _)| self.imports(partition, index))
            .collect();
        let inputs: Vec<Vec<_>> =
            imports.iter().map(|edges| edges.iter().map(&mut read).collect()).collect();
        let result_cells = results.iter().map(&mut read).collect();
        schedule.results = result_cells;
        schedule.args = args
            .iter()
            .enumerate()
            .filter_map(|(position, arg)| Some((position, *cells.get(arg)?)))
            .collect();

        for (index, (group, inputs)) in partition.groups.iter().zip(inputs).enumerate() {
            let constants = results.iter().filter(|edge| index == ROOT && edge.is_fixed(self.ir));
            let writes = group.items.iter().flat_map(|item| &item.writes).chain(constants).copied();
            let mut exports: Vec<_> = writes.collect();
            let work = match self.waiting_work(group) {
                Some(work) => work,
                None => {
                    exports.retain(|edge| cells.contains_key(edge));
                    Work::Steps(self.sequence(&group.items, &imports[index], &exports)?)
                }
            };
            // A value that depends on nothing here is asked for at once, and arrives while the root
            // runs.
            let is_free =
                |item: &&Item| item.reads.is_empty() && self.ir[item.id].after == Point::START;
            let follows_root = index != ROOT
                && (matches!(work, Work::Steps(_)) || !group.items.iter().all(is_free));
            let predecessors: Vec<_> = follows_root
                .then_some(ROOT)
                .into_iter()
                .chain(group.predecessors.iter().copied())
                .collect();
            predecessors
                .iter()
                .for_each(|&earlier| schedule.segments[earlier].successors.push(index));
            let outputs = exports.iter().map(|edge| cells.get(edge).copied()).collect();
            let urgency = self.urgency(group, &work);
            schedule.segments.push(Segment {
                work,
                urgency,
                inputs,
                outputs,
                predecessors,
                successors: Vec::new(),
            });
        }
        Ok(schedule)
    }

    /// What a segment reads of others, and of the arguments.
    fn imports(&self, partition: &Partition, index: usize) -> Vec<Edge> {
        let mut seen = HashSet::default();
        let reads =
            partition.groups[index].items.iter().flat_map(|item| item.reads.iter().copied());
        reads
            .filter(|edge| {
                !edge.is_fixed(self.ir)
                    && partition.producers.get(edge) != Some(&index)
                    && seen.insert(*edge)
            })
            .collect()
    }

    /// The work of a segment that waits without a thread. A Recv with bad attributes fails as a
    /// step.
    fn waiting_work(&self, group: &Group) -> Option<Work> {
        let id = group.items.first().filter(|_| group.waits)?.id;
        let node = &self.ir[id];
        if let Op::Feed(position) = node.op {
            return Some(Work::Feed(position));
        }
        let attrs = &node.builtin.as_ref().filter(|_| node.role() == Some(Role::Recv))?.attrs;
        let start = Box::new(transfer::receiver(attrs, node.is_conditional()).ok()?);
        Some(Work::Receive(Receive { start, label: self.label(id, None) }))
    }

    fn urgency(&self, group: &Group, work: &Work) -> Urgency {
        match work {
            Work::Receive(_) | Work::Feed(_) => Urgency::Request,
            Work::Steps(_) if !group.waits => Urgency::NeverWaits,
            Work::Steps(_) => match self.ir[group.items[0].id].role() {
                Some(Role::Enqueue) => Urgency::Supplies,
                Some(Role::Dequeue) => Urgency::Consumes,
                _ => Urgency::MayWait,
            },
        }
    }

    fn sequence(&mut self, items: &[&Item], args: &[Edge], results: &[Edge]) -> Result<Sequence> {
        let mut slots =
            Slots::new(items.iter().flat_map(|item| &item.reads).chain(results).copied());
        let mut sequence = Sequence::default();
        sequence.args = args
            .iter()
            .enumerate()
            .filter_map(|(position, &arg)| Some((position, slots.define(arg)?)))
            .collect();
        for item in items {
            let inputs = item
                .reads
                .iter()
                .map(|&edge| self.read(&mut slots, edge))
                .collect::<Result<_>>()?;
            let (action, outputs) = match &item.inner {
                None => (
                    self.action(item.id)?,
                    item.writes.iter().map(|&edge| slots.define(edge)).collect(),
                ),
                Some(inner) => {
                    let exports: Vec<_> =
                        item.writes.iter().copied().filter(|&edge| slots.is_read(edge)).collect();
                    (
                        self.frame(item, inner, &exports)?,
                        exports.iter().map(|&edge| slots.define(edge)).collect(),
                    )
                }
            };
            let node = &self.ir[item.id];
            let is_pure = node.is_pure() && !node.is_conditional();
            let arithmetic = match &action {
                Action::Compute(kernel) | Action::ComputeIfLive { kernel, .. } => {
                    kernel.arithmetic()
                }
                _ => None,
            };
            let label = self.label(item.id, arithmetic);
            sequence.steps.push(Step { action, inputs, outputs, label, is_pure });
        }
        sequence.results =
            results.iter().map(|&edge| self.read(&mut slots, edge)).collect::<Result<_>>()?;
        sequence.slot_count = slots.count;
        sequence.constants = slots.constants;
        self.target.charge(items.len() * BYTES_PER_STEP);
        if self.target.gpu().is_none() && self.target.device.pool().threads() > 1 {
            sequence.allow_forks();
        }
        Ok(sequence)
    }

    fn read(&self, slots: &mut Slots, edge: Edge) -> Result<Read> {
        let Edge::Value(value) = edge else { return Ok(slots.read(edge)) };
        let Some(weights) = self.ir.weights(value) else { return Ok(slots.read(edge)) };
        slots.read_constant(edge, || {
            weights.keep_dense().inspect(|constant| self.target.charge_for(constant))
        })
    }

    fn label(&self, id: NodeId, arithmetic: Option<&'static str>) -> Arc<Label> {
        let node = &self.ir[id];
        Arc::new(Label {
            node: node.name.clone(),
            op: node.op_name(),
            origin: Origin::of(self.ir, id),
            arithmetic,
            dtype: node.facts().next().map(|fact| fact.dtype),
        })
    }

    fn frame(&mut self, frame: &Item, inner: &[Item], exports: &[Edge]) -> Result<Action> {
        let ir = self.ir;
        let enter = |edge: &Edge| {
            ir[edge.node()].builtin.as_ref().filter(|_| is_flow(&ir[edge.node()], Flow::Enter))
        };
        let is_invariant =
            |edge| enter(edge).is_none_or(|enter| enter.attrs.get("is_constant") == Ok(true));
        let name = frame
            .reads
            .iter()
            .find_map(enter)
            .map(|enter| enter.attrs.get("frame_name"))
            .transpose()?;
        let args: Vec<_> =
            frame.reads.iter().copied().chain(carried(ir, inner).map(Edge::Carried)).collect();
        let results: Vec<_> = carried(ir, inner)
            .map(|id| Edge::Value(Value::first(id)))
            .chain(exports.iter().copied())
            .collect();
        let body = self.body(inner, &args, &results)?;
        let is_invariant = frame.reads.iter().map(is_invariant).collect();
        Ok(Action::Frame(Box::new(Frame::new(
            name.unwrap_or_default(),
            body,
            is_invariant,
            results.len() - exports.len(),
        ))))
    }

    fn action(&mut self, id: NodeId) -> Result<Action> {
        let node = &self.ir[id];
        let kernel =
            || create_kernel(node, self.target, &|function| lay_out(function, self.target));
        let failing = |error: Status| ff_framework::kernel(move |_| Err(error.clone()));
        let Some(control_count) = node.control_inputs.as_ref().map(Vec::len) else {
            let kernel = kernel().inspect_err(|error| {
                self.build_error
                    .get_or_insert_with(|| blame(error.clone(), &node.name, node.op_name()));
            });
            return kernel.or_else(failing).map(Action::Compute);
        };
        let sender = || {
            transfer::sender(
                &node.builtin.as_ref().filter(|_| node.role() == Some(Role::Send))?.attrs,
            )
            .ok()
        };
        Ok(match (node.role(), sender()) {
            (Some(Role::Flow(Flow::Merge)), _) => Action::Merge { control_count },
            (Some(Role::ControlTrigger), _) => Action::Trigger,
            (_, Some(sender)) => Action::Send(Box::new(sender)),
            _ => Action::ComputeIfLive { kernel: kernel().or_else(failing)?, control_count },
        })
    }
}
