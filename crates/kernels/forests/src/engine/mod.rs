//! Finds the leaves that examples reach.
//!
//! Examples are recoded into blocks of columns. A tree that is small or has oblique splits is
//! swept: each split is tested on a whole block at once. Any other is walked, by several examples
//! side by side. An example that is alone walks several trees side by side.

mod columns;
mod condition;
mod layout;

use ff_pool::ThreadPool;
use ff_simd::vectorize;
use ff_tensor::{Result, try_vec};

pub use self::condition::{Categories, Condition, Membership, Projection, Term, Tree, TreeNode};
use self::layout::{Layout, Search, WALKS};
use crate::batch::Batch;
use crate::model::Scores;

/// The examples in a block.
const LANES: usize = 64;
/// Fewer examples than this are cheaper one by one than in a block.
const MIN_LANES: usize = 12;
/// What a core is expected to keep in its cache: a small forest, or else a tile of blocks.
const CACHE_BYTES: usize = 1 << 18;
const MAX_TILE_BLOCKS: usize = 32;

pub struct Engine {
    layout: Layout,
    widest_table: usize,
}

/// Takes the leaves that the examples of a task reach, in the order of the trees.
trait Sink {
    /// `block` counts within the tile, whose first example is `first` among those of the task.
    fn take<const N: usize>(&mut self, first: usize, block: usize, tree: usize, leaves: &[u32; N]);
    /// Each tree has been seen for `len` examples.
    fn end_tile<const N: usize>(&mut self, first: usize, len: usize);
}

impl Engine {
    pub fn new(trees: Vec<Tree>) -> Result<Engine> {
        let layout = Layout::new(trees)?;
        Ok(Engine { widest_table: layout.columns.widest_table(), layout })
    }

    pub fn tree_count(&self) -> usize {
        self.layout.roots.len()
    }

    /// Writes `width` numbers for each example.
    pub fn predict(
        &self,
        batch: &Batch,
        scores: &Scores,
        out: &mut [f32],
        width: usize,
        pool: &ThreadPool,
    ) -> Result<()> {
        self.spread(out, width, pool, |first, out| {
            let len = out.len() / width;
            let lanes = if len < MIN_LANES { 1 } else { self.tile_blocks(len) * LANES };
            let sums = try_vec(scores.start, lanes * scores.count)?;
            self.run(batch, first, len, &mut Predictions { scores, sums, out, width })
        })
    }

    /// Writes the number of a leaf within its tree, for each example and tree.
    pub fn leaves(&self, batch: &Batch, out: &mut [i32], pool: &ThreadPool) -> Result<()> {
        self.spread(out, self.tree_count(), pool, |first, out| {
            let len = out.len() / self.tree_count();
            self.run(batch, first, len, &mut Leaves { layout: &self.layout, out })
        })
    }

    /// Calls `task(first_example, rows)` on runs of whole blocks.
    fn spread<T: Send>(
        &self,
        out: &mut [T],
        width: usize,
        pool: &ThreadPool,
        task: impl Fn(usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let cost = LANES * (self.layout.levels + self.layout.columns.count);
        pool.try_for_rows(out, LANES * width, cost, |block, rows| task(block * LANES, rows))
    }

    /// How many blocks go through each tree before the next tree is taken up.
    fn tile_blocks(&self, len: usize) -> usize {
        if self.layout.node_bytes() <= CACHE_BYTES {
            return 1;
        }
        let block_bytes = self.layout.columns.count * size_of::<[i32; LANES]>();
        (CACHE_BYTES / block_bytes).clamp(1, len.div_ceil(LANES).min(MAX_TILE_BLOCKS))
    }

    fn run(&self, batch: &Batch, start: usize, len: usize, sink: &mut impl Sink) -> Result<()> {
        let mut flags = try_vec(0, self.widest_table)?;
        if len < MIN_LANES {
            return self.run_singly(batch, start, len, &mut flags, sink);
        }
        let (layout, blocks) = (&self.layout, self.tile_blocks(len));
        let count = layout.columns.count;
        // One column more, so that the others can start on a cache line.
        let mut cells = try_vec(0, (blocks * count + 1) * LANES)?;
        let offset = cells.as_ptr().align_offset(64).min(LANES);
        let (tile, _) = cells[offset..].as_chunks_mut::<LANES>();
        for first in (0..len).step_by(blocks * LANES) {
            let len = (len - first).min(blocks * LANES);
            let tile = &mut tile[..len.div_ceil(LANES) * count];
            let block_start = |block: usize| start + first + block * LANES;
            vectorize(
                #[inline(always)]
                || {
                    for (block, columns) in tile.chunks_exact_mut(count).enumerate() {
                        layout.columns.fill(batch, block_start(block), columns, &mut flags);
                    }
                },
            );
            for tree in 0..layout.roots.len() {
                for (block, columns) in tile.chunks_exact(count).enumerate() {
                    let leaves = self.search(tree, columns, (batch, block_start(block)));
                    sink.take(first, block, tree, &leaves);
                }
            }
            sink.end_tile::<LANES>(first, len);
        }
        Ok(())
    }

    /// The leaves of one tree for a block.
    fn search(&self, tree: usize, block: &[[i32; LANES]], place: (&Batch, usize)) -> [u32; LANES] {
        let (layout, root) = (&self.layout, &self.layout.roots[tree]);
        match &root.search {
            Search::Sweep(steps) => vectorize(
                #[inline(always)]
                || layout.sweep(root.first_leaf, steps.clone(), block),
            ),
            Search::PrunedSweep(steps) => vectorize(
                #[inline(always)]
                || layout.pruned_sweep(root.first_leaf, steps.clone(), block),
            ),
            Search::Walk => {
                let mut leaves = [0; LANES];
                for (group, leaves) in leaves.as_chunks_mut().0.iter_mut().enumerate() {
                    *leaves = layout.walk([root.node; WALKS], block, group * WALKS, place);
                }
                leaves
            }
        }
    }

    fn run_singly(
        &self,
        batch: &Batch,
        start: usize,
        len: usize,
        flags: &mut [i32],
        sink: &mut impl Sink,
    ) -> Result<()> {
        let layout = &self.layout;
        let mut block = try_vec([0], layout.columns.count)?;
        for example in 0..len {
            layout.columns.fill(batch, start + example, &mut block, flags);
            for (group, roots) in layout.roots.chunks(WALKS).enumerate() {
                let at = std::array::from_fn(|walk| roots[walk.min(roots.len() - 1)].node);
                let leaves = layout.walk(at, &block, 0, (batch, start + example));
                for (walk, &leaf) in leaves[..roots.len()].iter().enumerate() {
                    sink.take(example, 0, group * WALKS + walk, &[leaf]);
                }
            }
            sink.end_tile::<1>(example, 1);
        }
        Ok(())
    }
}

struct Predictions<'a> {
    scores: &'a Scores,
    /// For each block of the tile.
    sums: Vec<f64>,
    out: &'a mut [f32],
    width: usize,
}

impl Sink for Predictions<'_> {
    #[inline(always)]
    fn take<const N: usize>(&mut self, _: usize, block: usize, tree: usize, leaves: &[u32; N]) {
        let (scores, count) = (self.scores, self.scores.count);
        let sums = &mut self.sums[block * count * N..][..count * N];
        if N == 1 {
            return scores.add(tree, leaves, sums);
        }
        vectorize(
            #[inline(always)]
            || scores.add(tree, leaves, sums),
        );
    }

    fn end_tile<const N: usize>(&mut self, first: usize, len: usize) {
        let count = self.scores.count;
        let rows = self.out[first * self.width..].chunks_exact_mut(self.width).take(len);
        for (example, out) in rows.enumerate() {
            let (offset, stride) = self.scores.place::<N>(example % N);
            let sums = &self.sums[example / N * count * N + offset..];
            self.scores.finish(&|index| sums[index * stride], out);
        }
        self.sums.fill(self.scores.start);
    }
}

struct Leaves<'a> {
    layout: &'a Layout,
    out: &'a mut [i32],
}

impl Sink for Leaves<'_> {
    fn take<const N: usize>(&mut self, first: usize, block: usize, tree: usize, leaves: &[u32; N]) {
        let roots = &self.layout.roots;
        let rows = self.out[(first + block * N) * roots.len()..].chunks_exact_mut(roots.len());
        for (row, leaf) in rows.zip(leaves) {
            row[tree] = (leaf - roots[tree].first_leaf) as i32;
        }
    }

    fn end_tile<const N: usize>(&mut self, _: usize, _: usize) {}
}
