//! The two layouts of a tree, and the search for leaves in each.

use std::ops::Range;

use ff_kernels_common::Grow;
use ff_tensor::Result;

use super::columns::{Columns, IRREGULAR, Irregular, Planner, Test, example_at};
use super::condition::{Tree, TreeNode};
use crate::batch::Batch;

/// A sweep tests about this many splits in the time that a walk goes down one level.
const SPLITS_PER_LEVEL: usize = 16;
/// How many walks go on side by side, so that their loads overlap.
pub const WALKS: usize = 16;

/// A walk goes on to `next`, or to the node after it if the test holds. A leaf leads to itself:
/// its mask is 0, and its threshold is its number in the forest.
#[derive(Clone, Copy)]
struct Node {
    test: Test,
    next: u32,
}

/// A split as a sweep sees it. An example's place is the first leaf below the node that it has
/// reached, so only a test that holds changes it.
struct Step {
    test: Test,
    from: u32,
    to: u32,
}

pub enum Search {
    Sweep(Range<usize>),
    /// For trees with oblique splits, which cost too much to test where no example is.
    PrunedSweep(Range<usize>),
    Walk,
}

pub struct Root {
    pub node: u32,
    pub first_leaf: u32,
    /// For a block of examples.
    pub search: Search,
}

pub struct Layout {
    pub columns: Columns,
    pub roots: Vec<Root>,
    nodes: Vec<Node>,
    steps: Vec<Step>,
    /// The sum of the trees' depths, with 1 for each leaf.
    pub levels: usize,
}

impl Layout {
    pub fn new(trees: Vec<Tree>) -> Result<Layout> {
        const UNSET: Node = Node { test: Test { column: 0, mask: 0, threshold: 0 }, next: 0 };
        let mut planner = Planner::new(&trees)?;
        let (mut roots, mut nodes, mut steps) = (Vec::new(), Vec::new(), Vec::<Step>::new());
        nodes.try_reserve_exact(trees.iter().map(Vec::len).sum())?;
        let (mut leaf, mut levels) = (0, 0);
        // For each subtree that is still to come: its node, its depth, and the step that leads to
        // it if it is a positive one.
        let mut pending = Vec::<(usize, usize, Option<usize>)>::new();
        for tree in trees {
            let (root, first_leaf, first_step) = (nodes.len(), leaf, steps.len());
            let (mut height, mut can_sweep) = (0, true);
            nodes.push(UNSET);
            pending.push((root, 0, None));
            for node in tree {
                let Some((at, depth, step)) = pending.pop() else { break };
                if let Some(step) = step {
                    steps[step].to = leaf;
                }
                height = height.max(depth);
                let TreeNode::Split(condition) = node else {
                    let test = Test { threshold: leaf as i32, ..UNSET.test };
                    nodes[at] = Node { test, next: at as u32 };
                    leaf += 1;
                    continue;
                };
                let (test, next) = (planner.test(condition)?, nodes.len());
                can_sweep &= !planner.is_irregular_membership(test);
                nodes[at] = Node { test, next: next as u32 };
                nodes.extend([UNSET; 2]);
                pending.try_push((next + 1, depth + 1, Some(steps.len())))?;
                pending.try_push((next, depth + 1, None))?;
                steps.try_push(Step { test, from: leaf, to: leaf })?;
            }
            let range = first_step..steps.len();
            let search = if can_sweep
                && steps[first_step..].iter().any(|step| step.test.column >= IRREGULAR)
            {
                Search::PrunedSweep(range)
            } else if can_sweep && range.len() <= SPLITS_PER_LEVEL * height {
                Search::Sweep(range)
            } else {
                steps.truncate(first_step);
                Search::Walk
            };
            roots.try_push(Root { node: root as u32, first_leaf, search })?;
            levels += height + 1;
        }
        Ok(Layout { columns: planner.finish(), roots, nodes, steps, levels })
    }

    pub fn node_bytes(&self) -> usize {
        size_of_val(&self.nodes[..])
    }

    /// The leaves of a block of examples, found by testing every split on all of them. It has no
    /// gathers and no branches on data, so it vectorises.
    #[inline(always)]
    pub fn sweep<const N: usize>(
        &self,
        first_leaf: u32,
        steps: Range<usize>,
        block: &[[i32; N]],
    ) -> [u32; N] {
        let mut leaves = [first_leaf; N];
        for &Step { test, from, to } in &self.steps[steps] {
            let values = &block[test.column as usize];
            for lane in 0..N {
                let moves = (values[lane] & test.mask > test.threshold) & (leaves[lane] == from);
                leaves[lane] = if moves { to } else { leaves[lane] };
            }
        }
        leaves
    }

    /// The same, but it passes over each subtree that no example enters.
    #[inline(always)]
    pub fn pruned_sweep<const N: usize>(
        &self,
        first_leaf: u32,
        steps: Range<usize>,
        block: &[[i32; N]],
    ) -> [u32; N] {
        let steps = &self.steps[steps];
        let mut leaves = [first_leaf; N];
        let mut at = 0;
        while let Some(&Step { test, from, to }) = steps.get(at) {
            if !leaves.iter().fold(false, |is_entered, &leaf| is_entered | (leaf == from)) {
                // The negative subtree has one split less than it has leaves.
                at += (to - from) as usize;
                continue;
            }
            at += 1;
            let mut holds = [false; N];
            if let Some(values) = block.get(test.column as usize) {
                for lane in 0..N {
                    holds[lane] = values[lane] & test.mask > test.threshold;
                }
            } else if let Irregular::Oblique(projection) = self.irregular(test) {
                holds = projection.outcomes(|column| block[column]);
            }
            for lane in 0..N {
                leaves[lane] = if holds[lane] & (leaves[lane] == from) { to } else { leaves[lane] };
            }
        }
        leaves
    }

    /// The leaves below `at`. Walk number `w` is for lane `(first_lane + w) % N` of the block,
    /// which starts with example `first`.
    #[inline(always)]
    pub fn walk<const N: usize>(
        &self,
        mut at: [u32; WALKS],
        block: &[[i32; N]],
        first_lane: usize,
        (batch, first): (&Batch, usize),
    ) -> [u32; WALKS] {
        let nodes = &self.nodes[..];
        loop {
            let mut moved = 0;
            for (walk, at) in at.iter_mut().enumerate() {
                let lane = (first_lane + walk) % N;
                let Node { test, next } = nodes[*at as usize];
                let value = match block.get(test.column as usize) {
                    Some(values) => values[lane],
                    None => self.outcome(test, block, lane, batch, first),
                };
                moved |= next ^ *at;
                *at = next + u32::from(value & test.mask > test.threshold);
            }
            if moved == 0 {
                return at.map(|at| nodes[at as usize].test.threshold as u32);
            }
        }
    }

    #[inline]
    fn irregular(&self, test: Test) -> &Irregular {
        &self.columns.irregular[(test.column - IRREGULAR) as usize]
    }

    #[inline(never)]
    fn outcome<const N: usize>(
        &self,
        test: Test,
        block: &[[i32; N]],
        lane: usize,
        batch: &Batch,
        first: usize,
    ) -> i32 {
        match self.irregular(test) {
            Irregular::In(membership) => {
                let example = example_at(batch, first, lane);
                membership.holds(batch.values(example, membership.feature)).into()
            }
            Irregular::Oblique(projection) => {
                projection.outcomes(|column| [block[column][lane]])[0].into()
            }
        }
    }
}
