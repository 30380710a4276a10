//! Maximum spanning trees of dense digraphs, by the Chu-Liu-Edmonds algorithm in quadratic time.

use std::num::Wrapping;
use std::ops::{Add, Mul, Sub};

use ff_framework::{Kernel, KernelCtx, KernelDef, NodeInfo, ShapeCtx, kernel};
use ff_kernels_common::Grow;
use ff_kernels_common::ragged::Runs;
use ff_tensor::{
    DType, Dims, Element, Result, Status, Tensor, merge_dims, require, status, try_collect, try_vec,
};

/// TensorFlow Text's own limit.
const MAX_NODES: usize = (1 << 15) - 1;
const COST_PER_ARC: usize = 8;
/// The source of the arc that makes a node a root. The graph's own nodes are numbered from 1.
const ROOT: usize = 0;

pub const KERNELS: &[KernelDef] = &[KernelDef::new("MaxSpanningTree", shape, build)];

fn shape(c: &mut ShapeCtx) -> Result<()> {
    let ([count], [batch, targets, sources]) =
        (c.input(0).expect_rank()?, c.input(1).expect_rank()?);
    let batch = merge_dims(count, batch)?;
    c.set_output(0, [batch])?;
    c.set_output(1, [batch, merge_dims(targets, sources)?])
}

fn build(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let is_forest = node.attrs.get("forest")?;
    kernel(move |cx| match cx.input(1).dtype() {
        DType::I32 => solve_batch(cx, is_forest, Wrapping::<i32>, |score| score.0, |n| n as i32),
        DType::F32 => solve_batch(cx, is_forest, |x: f32| x, |x| x, |n| n as f32),
        _ => solve_batch(cx, is_forest, |x: f64| x, |x| x, |n| n as f64),
    })
}

trait Score: Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}
impl<S: Copy + PartialOrd + Add<Output = S> + Sub<Output = S> + Mul<Output = S>> Score for S {}

/// Elements are computed on as `S`, in which integers wrap.
fn solve_batch<T: Element + Copy + Into<f64>, S: Score>(
    cx: &mut KernelCtx,
    is_forest: bool,
    to_score: impl Fn(T) -> S + Sync,
    from_score: impl Fn(S) -> T + Sync,
    number: impl Fn(usize) -> T + Sync,
) -> Result<()> {
    let ([count], [batch, side, sources]) =
        (cx.input(0).dims("num_nodes")?, cx.input(1).dims("scores")?);
    let shape = Dims(cx.input(1).shape());
    require!(count == batch && side == sources, "the scores of {count} graphs have shape {shape}")?;
    let (sizes, scores) = (cx.input(0).data::<i32>()?, cx.input(1).data::<T>()?);
    let runs = Runs::by_rows(cx.pool(), batch, scores.len() * COST_PER_ARC);
    let mut rows = runs.find(&|graph, trees| {
        let (size, most) = (sizes[graph], side.min(MAX_NODES));
        require!(
            (1..=most as i32).contains(&size),
            "graph {graph} must have 1 to {most} nodes, not {size}"
        )?;
        let nodes = size as usize;
        let score = |target: usize, source: usize| scores[(graph * side + target) * side + source];
        let mut inbound = try_collect((0..nodes + 1).map(|target| {
            try_collect((0..if target == ROOT { 0 } else { nodes + 1 }).map(|source| {
                let score = score(target - 1, if source == ROOT { target } else { source } - 1);
                let exists = source != target && score.into().is_finite();
                Ok(exists.then(|| Arc { score: to_score(score), target: target as u16 }))
            }))
        }))?;
        if !is_forest {
            penalize_roots(&mut inbound, to_score(number(1)), to_score(number(nodes + 1)));
        }
        let sources = solve(inbound).ok_or_else(|| infeasible(graph))?;
        if !is_forest && sources.iter().filter(|&&source| source == ROOT).count() != 1 {
            return Err(infeasible(graph));
        }
        let (mut total, mut tree) = (to_score(number(0)), try_vec(-1, side)?);
        for (target, source) in sources.into_iter().enumerate() {
            let source = source.checked_sub(1).unwrap_or(target);
            total = total + to_score(score(target, source));
            tree[target] = source as i32;
        }
        trees.try_push((from_score(total), tree))
    })?;
    let mut trees = Tensor::alloc(DType::I32, &[batch, side])?;
    let sources = rows.items().flat_map(|(_, tree)| tree);
    trees.data_mut::<i32>()?.iter_mut().zip(sources).for_each(|(to, &source)| *to = source);
    cx.set_outputs([rows.column(|&(total, _)| Ok(total))?, trees])
}

fn infeasible(graph: usize) -> Status {
    status!(FailedPrecondition, "graph {graph} has no spanning tree")
}

#[derive(Clone, Copy)]
struct Arc<S> {
    score: S,
    target: u16,
}

/// For each node or contracted cycle, the best arc into it from each source.
type Inbound<S> = Vec<Vec<Option<Arc<S>>>>;

/// Makes a second root cost more than any choice of arcs could gain.
fn penalize_roots<S: Score>(inbound: &mut Inbound<S>, one: S, nodes: S) {
    let scores = || inbound.iter().flatten().flatten().map(|arc| arc.score);
    let highest = scores().reduce(|a, b| if b > a { b } else { a });
    let lowest = scores().reduce(|a, b| if b < a { b } else { a });
    if let Some((highest, lowest)) = highest.zip(lowest) {
        let roots = inbound.iter_mut().filter_map(|arcs| arcs.get_mut(ROOT)?.as_mut());
        roots.for_each(|arc| arc.score = arc.score - (one + nodes * (highest - lowest)));
    }
}

/// The source of the arc into each node, or `None` if one cannot be reached.
fn solve<S: Score>(mut inbound: Inbound<S>) -> Option<Vec<usize>> {
    let count = inbound.len();
    // The outermost cycle around each node, and the next one around each node or cycle.
    let mut outermost: Vec<usize> = (0..count).collect();
    let mut parents = vec![None; 2 * count];
    let mut chosen: Vec<Option<(usize, Arc<S>)>> = vec![None; 2 * count];
    let mut node = 1;
    while node < inbound.len() {
        let arcs =
            inbound[node].iter().enumerate().filter_map(|(source, &arc)| Some((source, arc?)));
        chosen[node] = Some(arcs.reduce(|a, b| if b.1.score >= a.1.score { b } else { a })?);
        let before =
            |&member: &usize| Some(outermost[chosen[member]?.0]).filter(|&next| next != node);
        let path: Vec<usize> = std::iter::successors(Some(node), before).collect();
        // A path that is not a cycle ends at the root or at a node that has yet to choose.
        if chosen[path[path.len() - 1]].is_some() {
            let cycle = inbound.len();
            path.iter().for_each(|&member| parents[member] = Some(cycle));
            outermost
                .iter_mut()
                .filter(|outer| parents[**outer].is_some())
                .for_each(|outer| *outer = cycle);
            let mut merged: Vec<Option<Arc<S>>> = vec![None; count];
            for member in path {
                let displaced = chosen[member]?.1.score;
                for (source, arc) in std::mem::take(&mut inbound[member]).into_iter().enumerate() {
                    let Some(arc) = arc.filter(|_| outermost[source] != cycle) else { continue };
                    let score = arc.score - displaced;
                    if merged[source].is_none_or(|best| best.score < score) {
                        merged[source] = Some(Arc { score, ..arc });
                    }
                }
            }
            inbound.push(merged);
        }
        node += 1;
    }
    // The arc into a cycle displaces the choices of its target and of the cycles in between.
    for cycle in (count..inbound.len()).rev() {
        let Some((source, arc)) = chosen[cycle] else { continue };
        let target = usize::from(arc.target);
        chosen[target] = Some((source, arc));
        let around = std::iter::successors(parents[target], |&inner| parents[inner]);
        around.take_while(|&inner| inner != cycle).for_each(|inner| chosen[inner] = None);
    }
    chosen[1..count].iter().map(|choice| choice.map(|(source, _)| source)).collect()
}
