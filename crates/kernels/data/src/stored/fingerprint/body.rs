//! The hash of a graph, from those of its nodes.

use std::collections::VecDeque;

use ff_kernels_common::hash::hash64;

/// TensorFlow's `Hash64Combine`.
pub fn combine(a: u64, b: u64) -> u64 {
    a ^ b.wrapping_add(0x9e37_79b9_7f4a_7800).wrapping_add(a << 10).wrapping_add(a >> 4)
}

#[derive(Default)]
pub struct Node {
    /// The hash of its op, its attributes and its device.
    pub own: u64,
    /// The same, leaving out the functions that it calls.
    pub shallow: u64,
    /// Each is a node, and the hash of which output.
    pub inputs: Vec<(usize, u64)>,
    pub control_inputs: Vec<usize>,
}

/// A dataset's graph, or a function's.
#[derive(Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub results: Vec<usize>,
    pub control_outputs: Vec<usize>,
}

impl Body {
    fn unordered<'a>(&self, nodes: impl Iterator<Item = &'a usize>) -> u64 {
        nodes.fold(0, |sum, &node| sum.wrapping_add(self.nodes[node].shallow))
    }

    /// That of each result, as TensorFlow has it. A node keeps the hash that it got from the first
    /// result that needs it.
    pub fn lossy_hashes(&self) -> Vec<u64> {
        let mut hashes: Vec<Option<u64>> = vec![None; self.nodes.len()];
        let mut hash_from = |result: usize| {
            let (order, ranks) = self.search([result], |node| node.inputs.iter().map(|it| it.0));
            for &index in order.iter().rev() {
                let node = &self.nodes[index];
                let is_later = |other: usize| ranks[other].is_none_or(|it| Some(it) > ranks[index]);
                let inputs = node.inputs.iter().filter(|input| is_later(input.0));
                let inputs = inputs.fold(0, |hash, &(source, output)| {
                    combine(hash, combine(hashes[source].unwrap_or(0), output))
                });
                let controls =
                    self.unordered(node.control_inputs.iter().filter(|&&it| is_later(it)));
                hashes[index].get_or_insert(combine(node.own, combine(controls, inputs)));
            }
            hashes[result].unwrap_or(0)
        };
        self.results.iter().map(|&result| hash_from(result)).collect()
    }

    pub fn lossy_hash_as_function(&self) -> u64 {
        let results = self.lossy_hashes().into_iter().fold(0, combine);
        combine(results, self.unordered(self.control_outputs.iter()))
    }

    /// The hash of a listing of the graph in which nodes are numbered as a search meets them.
    pub fn exact_hash(&self) -> u64 {
        let sorted = |nodes: &[usize]| {
            let mut nodes = nodes.to_vec();
            nodes.sort_by_key(|&node| self.nodes[node].own);
            nodes
        };
        let roots = [self.results.clone(), sorted(&self.control_outputs)].concat();
        let (order, ranks) = self.search(roots.iter().copied(), |node| {
            node.inputs.iter().map(|input| input.0).chain(sorted(&node.control_inputs))
        });
        let rank = |node: usize| ranks[node].unwrap_or(0) as u64;
        let mut listing = vec![self.results.len() as u64, roots.len() as u64];
        listing.extend(roots.into_iter().map(rank));
        for node in order.into_iter().map(|index| &self.nodes[index]) {
            listing.extend([node.own, node.inputs.len() as u64, node.control_inputs.len() as u64]);
            listing.extend(node.inputs.iter().flat_map(|&(source, output)| [rank(source), output]));
            listing.extend(sorted(&node.control_inputs).into_iter().map(rank));
        }
        hash64(&listing.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())
    }

    /// Breadth first. Returns the nodes that it meets in order, and each node's place among them.
    fn search<'a, I: Iterator<Item = usize>>(
        &'a self,
        roots: impl IntoIterator<Item = usize>,
        sources: impl Fn(&'a Node) -> I,
    ) -> (Vec<usize>, Vec<Option<usize>>) {
        let mut order = Vec::new();
        let mut ranks = vec![None; self.nodes.len()];
        let mut waiting = VecDeque::from_iter(roots);
        while let Some(node) = waiting.pop_front() {
            if ranks[node].is_none() {
                ranks[node] = Some(order.len());
                order.push(node);
                waiting.extend(sources(&self.nodes[node]));
            }
        }
        (order, ranks)
    }
}
