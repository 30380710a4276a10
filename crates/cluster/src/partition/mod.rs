//! Graphs and functions that span devices: cutting them into parts, and running a part.

mod export;
mod flatten;
mod onednn;
mod place;
mod split;

use std::sync::Arc;

use ff_framework::{Attrs, Cancellation, Device, NodeStates, OpDef, Role, RunEnv};
use ff_graph::{FunctionLibrary, Node, NodeId, NodeOp, Output};
use ff_ir::tensorflow::{Extent, MAY_BE_DEAD_ATTR, Source};
use ff_pool::FlushDenormals;
use ff_runtime::{Compiler, Routine};
use ff_tensor::{ColdSort, Result, Tensor};

pub use self::flatten::Flat;
pub use self::onednn::restore_ops;
pub use self::place::Placer;
pub use self::split::{Part, split, transfer};
use crate::neighbours::{Neighbours, StepRendezvous};

/// The annotation of a Recv in a graph that has no dead values, which lets the nodes after it be
/// optimised.
const IS_LIVE_ATTR: &str = "_is_live";

/// Nodes that all run, on this task.
pub struct Fragment {
    pub nodes: Vec<Node>,
    /// `_Arg` nodes.
    pub args: Vec<NodeId>,
    pub results: Vec<Output>,
}

impl Fragment {
    /// The nodes that nothing else would cause to run.
    fn sinks(&self) -> Vec<NodeId> {
        let mut is_needed = vec![false; self.nodes.len()];
        let inputs = self
            .nodes
            .iter()
            .flat_map(|node| &node.inputs)
            .chain(&self.results)
            .map(|input| input.node);
        let controls =
            self.nodes.iter().flat_map(|node| &node.control_inputs).chain(&self.args).copied();
        inputs.chain(controls).for_each(|id| is_needed[id] = true);
        (0..self.nodes.len()).filter(|&id| !is_needed[id]).collect()
    }
}

/// A fragment that is ready to run.
pub struct Partition {
    compiler: Compiler,
    routine: Routine,
    /// For the nodes that name no other.
    device: Arc<dyn Device>,
    /// A function's part has its own. Those of a session's graph are its device's, since other
    /// parts have the same nodes.
    node_states: Option<NodeStates>,
}

impl Partition {
    /// A node whose `device` is the name of one of `others` runs there.
    pub fn new(
        mut fragment: Fragment,
        device: Arc<dyn Device>,
        others: Vec<Arc<dyn Device>>,
        library: FunctionLibrary,
        extent: Extent,
    ) -> Result<Partition> {
        let may_be_dead = |node: &&mut Node| {
            node.role() == Some(Role::Recv) && !node.attrs.contains(IS_LIVE_ATTR)
        };
        fragment
            .nodes
            .iter_mut()
            .filter(may_be_dead)
            .for_each(|node| node.attrs.set(MAY_BE_DEAD_ATTR, true));
        let compiler = Compiler::with_devices(library, others);
        let feeds = fragment.args.iter().map(|&arg| Output::new(arg, 0)).collect();
        let source = Source {
            nodes: &fragment.nodes,
            feeds,
            fetches: fragment.results.clone(),
            targets: fragment.sinks(),
            extent,
        };
        let routine = Routine::new(&source, &compiler)?;
        Ok(Partition {
            compiler,
            routine,
            device,
            node_states: (extent == Extent::Whole).then(NodeStates::default),
        })
    }

    pub fn on_device(
        fragment: Fragment,
        device: &Arc<dyn Device>,
        library: FunctionLibrary,
        extent: Extent,
    ) -> Result<Partition> {
        Partition::new(fragment, device.clone(), Vec::new(), library, extent)
    }

    pub fn run(
        &self,
        args: Vec<Tensor>,
        neighbours: &Neighbours,
        step: i64,
        stop: Cancellation,
    ) -> Result<Vec<Tensor>> {
        let _mode = FlushDenormals::new();
        let env = RunEnv::new(&*self.device, &self.compiler, &stop);
        let rendezvous = StepRendezvous { neighbours, step };
        let node_states = self.node_states.as_ref().unwrap_or(env.node_states);
        let outcome = self.routine.run(
            &self.compiler,
            &RunEnv { node_states, rendezvous: Some(&rendezvous), ..env },
            args,
        );
        outcome.inspect_err(|_| neighbours.task.end_step(step))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Send,
    Receive,
}

impl Direction {
    pub fn of(node: &Node) -> Option<Direction> {
        match node.role()? {
            Role::Send => Some(Direction::Send),
            Role::Recv => Some(Direction::Receive),
            _ => None,
        }
    }
}

pub fn new_node(name: String, op: &str, mut attrs: Attrs, inputs: Vec<Output>) -> Result<Node> {
    let op = OpDef::named(op)?;
    op.complete_attrs(&mut attrs)?;
    let input_ports = op.input_ports(&attrs)?.into_vec();
    let output_ports = op.output_ports(&attrs)?.into_vec();
    let op = NodeOp::Builtin(op);
    let device = String::new();
    let control_inputs = Vec::new();
    Ok(Node {
        name,
        op,
        device,
        attrs,
        inputs,
        control_inputs,
        input_ports,
        output_ports,
        metadata: None,
        parsed: Default::default(),
    })
}

pub fn new_arg(name: String, dtype: ff_tensor::DType) -> Result<Node> {
    new_node(name, "_Arg", Attrs::new().with("T", dtype).with("index", 0), Vec::new())
}

/// Stops when the manager is cancelled.
pub fn until_cancelled(manager: &ff_runtime::eager::CancellationManager) -> Cancellation<'_> {
    Cancellation::on(manager.signal())
}

/// The results of the whole, given those of each part and their positions.
pub fn in_order<'a, T>(
    positions: impl Iterator<Item = &'a [usize]>,
    results: Vec<Vec<T>>,
) -> Vec<T> {
    let mut numbered: Vec<_> = positions
        .zip(results)
        .flat_map(|(positions, results)| positions.iter().zip(results))
        .collect();
    numbered.cold_sort_by_key(|(position, _)| **position);
    numbered.into_iter().map(|(_, result)| result).collect()
}
