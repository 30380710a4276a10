//! Picks the nodes that a run needs and orders them, with the nodes of each loop frame together.

use ff_graph::{Node, NodeId, Output};
use ff_tensor::{Result, invalid};
use foldhash::HashMap;

use super::queue_order::delay_dequeues;
use crate::control::Flow;

#[derive(Clone, Copy)]
pub enum Item {
    Node(NodeId),
    FrameStart,
    FrameEnd,
}

const ROOT_FRAME: usize = 0;

pub fn flow(node: &Node) -> Option<Flow> {
    Flow::of(node.op.name())
}

/// Whether `input` of `node` is the edge that closes a loop.
pub fn is_back_edge(nodes: &[Node], node: &Node, input: Output) -> bool {
    flow(node) == Some(Flow::Merge) && flow(&nodes[input.node]) == Some(Flow::NextIteration)
}

/// `is_given` says which outputs need not be computed. Depth first, so that a value is used soon after it is made.
pub fn schedule(nodes: &[Node], roots: Vec<NodeId>, is_given: impl Fn(Output) -> bool) -> Result<Vec<Item>> {
    let needs = |id: NodeId| {
        let node = &nodes[id];
        let data = node.inputs.iter().filter(|&&input| !is_given(input) && !is_back_edge(nodes, node, input));
        node.control_inputs.iter().copied().chain(data.map(|input| input.node)).collect::<Vec<_>>()
    };
    let mut walk = Walk::new(nodes.len());
    roots.into_iter().try_for_each(|root| walk.visit(root, needs))?;
    // A loop's body is needed once its Merge is, but comes after it.
    let mut done = 0;
    while let Some(&id) = walk.order.get(done) {
        done += 1;
        for &input in nodes[id].inputs.iter().filter(|&&input| is_back_edge(nodes, &nodes[id], input)) {
            walk.visit(input.node, needs)?;
        }
    }
    let order = delay_dequeues(nodes, walk.order, needs);
    if order.iter().any(|&id| matches!(flow(&nodes[id]), Some(Flow::Enter | Flow::Exit | Flow::NextIteration))) {
        Frames::assign(nodes, &order, needs)?.group(nodes, &order, needs)
    } else {
        Ok(order.into_iter().map(Item::Node).collect())
    }
}

/// An iterative post-order walk.
struct Walk {
    marks: Vec<Mark>,
    order: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    Open,
    Done,
}

impl Walk {
    fn new(size: usize) -> Walk {
        Walk { marks: vec![Mark::New; size], order: Vec::new() }
    }

    fn visit(&mut self, root: usize, needs: impl Fn(usize) -> Vec<usize>) -> Result<()> {
        let mut stack = vec![(root, false)];
        while let Some((id, is_ready)) = stack.pop() {
            match self.marks[id] {
                Mark::Done => {}
                Mark::Open if is_ready => {
                    self.marks[id] = Mark::Done;
                    self.order.push(id);
                }
                Mark::Open => return Err(invalid!("the graph has a cycle that is not a loop's NextIteration")),
                Mark::New => {
                    self.marks[id] = Mark::Open;
                    stack.push((id, true));
                    stack.extend(needs(id).into_iter().rev().map(|needed| (needed, false)));
                }
            }
        }
        Ok(())
    }
}

/// An Enter runs in the frame around the one that it feeds, and an Exit inside the one that it leaves.
struct Frames {
    /// By node.
    runs_in: Vec<usize>,
    feeds: Vec<usize>,
    /// By frame.
    parents: Vec<usize>,
    enters: Vec<Vec<NodeId>>,
}

impl Frames {
    fn assign(nodes: &[Node], order: &[NodeId], needs: impl Fn(NodeId) -> Vec<NodeId>) -> Result<Frames> {
        let by_node = vec![ROOT_FRAME; nodes.len()];
        let mut frames = Frames { runs_in: by_node.clone(), feeds: by_node, parents: vec![0], enters: vec![vec![]] };
        let mut by_name = HashMap::default();
        for &id in order {
            let (node, needed) = (&nodes[id], needs(id));
            let frame = needed.first().map_or(ROOT_FRAME, |&first| frames.feeds[first]);
            if needed.iter().any(|&other| frames.feeds[other] != frame) {
                return Err(invalid!("node '{}' has inputs from different frames", node.name));
            }
            frames.runs_in[id] = frame;
            frames.feeds[id] = match flow(node) {
                Some(Flow::Enter) => {
                    let child = *by_name.entry((frame, node.attrs.get::<&[u8]>("frame_name")?)).or_insert_with(|| {
                        frames.parents.push(frame);
                        frames.enters.push(Vec::new());
                        frames.parents.len() - 1
                    });
                    frames.enters[child].push(id);
                    child
                }
                Some(Flow::Exit | Flow::NextIteration) if frame == ROOT_FRAME => {
                    return Err(invalid!("node '{}' ({}) is not inside a loop", node.name, node.op.name()));
                }
                Some(Flow::Exit) => frames.parents[frame],
                _ => frame,
            };
        }
        Ok(frames)
    }

    /// Orders each frame's nodes and inner frames among themselves. Frame `f` is walked as item `nodes.len() + f`.
    fn group(&self, nodes: &[Node], order: &[NodeId], needs: impl Fn(NodeId) -> Vec<NodeId>) -> Result<Vec<Item>> {
        let first_frame = nodes.len();
        let stand_in =
            |id: NodeId| if flow(&nodes[id]) == Some(Flow::Exit) { first_frame + self.runs_in[id] } else { id };
        let item_needs = |item: usize| match item.checked_sub(first_frame) {
            Some(frame) => self.enters[frame].clone(),
            None => needs(item).into_iter().map(stand_in).collect(),
        };
        let mut walk = Walk::new(first_frame + self.parents.len());
        let inner_frames = (1..self.parents.len()).map(|frame| first_frame + frame);
        order.iter().copied().chain(inner_frames).try_for_each(|item| walk.visit(item, item_needs))?;

        let mut members = vec![Vec::new(); self.parents.len()];
        for &item in walk.order.iter().rev() {
            members[item.checked_sub(first_frame).map_or_else(|| self.runs_in[item], |f| self.parents[f])].push(item);
        }
        let (mut items, mut open) = (Vec::new(), vec![ROOT_FRAME]);
        while let Some(&frame) = open.last() {
            match members[frame].pop() {
                Some(id) if id < first_frame => items.push(Item::Node(id)),
                Some(inner) => {
                    items.push(Item::FrameStart);
                    open.push(inner - first_frame);
                }
                None => {
                    open.pop();
                    items.extend((frame != ROOT_FRAME).then_some(Item::FrameEnd));
                }
            }
        }
        Ok(items)
    }
}
