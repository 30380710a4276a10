//! Element-wise ops and a reduction of each row of their result, which never leaves the cache.

use ff_framework::{Kernel, KernelCtx};
use ff_tensor::{DType, Result, Shape, Tensor};

use super::broadcast::Layout;
use super::fusion::Fusion;
use crate::parallel::for_parts;
pub use crate::reduction::Fold;
use crate::reduction::Folder;

/// The elements that are computed before they are folded.
const BLOCK_LEN: usize = 4096;

pub struct Reduced {
    fusion: Fusion,
    folder: Folder,
    row_len: usize,
    is_mean: bool,
    shape: Shape,
}

impl Reduced {
    /// The fusion has one output, of `f32`. `shape` has an element for each of its rows, and a mean
    /// is a sum.
    pub fn new(
        fusion: Fusion,
        fold: Fold,
        is_mean: bool,
        row_len: usize,
        shape: Shape,
    ) -> Result<Reduced> {
        Ok(Reduced { fusion, folder: Folder::new(fold, DType::F32)?, row_len, is_mean, shape })
    }
}

impl Kernel for Reduced {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        const WIDTH: usize = size_of::<f32>();
        let Reduced { fusion, row_len, .. } = self;
        fusion.check_shapes(cx)?;
        let sources = fusion.sources(cx, None)?;
        let sources = &sources[..fusion.inputs().len()];
        let mut out = Tensor::alloc(DType::F32, &self.shape)?;
        // A block starts where the walk over broadcast inputs can.
        let granule = fusion.layout.granule();
        let least =
            (1..=granule).find(|rows| (rows * row_len).is_multiple_of(granule)).unwrap_or(granule);
        let rows = (BLOCK_LEN / row_len).max(1).next_multiple_of(least);
        let cost = row_len * (fusion.cost + 1);
        for_parts(cx.pool(), out.bytes_mut()?, [WIDTH, least, cost], &|first, part| {
            let mut block = Tensor::alloc(DType::F32, &[rows.min(part.len() / WIDTH) * row_len])?;
            for (results, row) in part.chunks_mut(rows * WIDTH).zip((first..).step_by(rows)) {
                let values = &mut block.bytes_mut()?[..results.len() * row_len];
                let elements = row * row_len..row * row_len + values.len() / WIDTH;
                fusion.run_part(Layout::for_each_piece, sources, elements, &mut [values])?;
                self.folder.loops.fold_rows(values, *row_len, results);
            }
            Ok(())
        })?;
        if self.is_mean {
            out.data_mut::<f32>()?.iter_mut().for_each(|sum| *sum /= *row_len as f32);
        }
        cx.set_output(0, out)
    }
}
