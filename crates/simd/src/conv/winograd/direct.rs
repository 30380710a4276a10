//! The tiles that Winograd's method does not suit, as one ordinary product: their windows by the
//! filter.

use std::ops::Range;

use super::transforms::INPUT_SIDE;
use super::{KERNEL_SIDE, TAPS, Tile, Winograd};
use crate::gemm::product::{Left, Product, Right};
use crate::scratch::Scratch;
use crate::{Epilogue, OutOfMemory, Residual};

impl Winograd<'_> {
    /// # Safety
    /// As for [`Winograd::compute`].
    pub(super) unsafe fn compute_directly(
        &self,
        tiles: &[Tile],
        columns: Range<usize>,
        out: *mut f32,
        epilogue: Epilogue,
    ) -> Result<(), OutOfMemory> {
        if tiles.is_empty() {
            return Ok(());
        }
        let outputs = self.filter.columns();
        let width = self.geometry.columns.output;
        let mut windows = Vec::new();
        let mut offsets = Vec::new();
        for tile in tiles {
            for (y, x) in (0..tile.size[0]).flat_map(|y| (0..tile.size[1]).map(move |x| (y, x))) {
                let rows = tile.pixels[y * INPUT_SIDE..].chunks(INPUT_SIDE).take(KERNEL_SIDE);
                rows.for_each(|row| windows.extend_from_slice(&row[x..x + KERNEL_SIDE]));
                offsets.push((tile.corner + y * width + x) * outputs + columns.start);
            }
        }
        // The outputs are scattered, so they are made side by side, on top of their residuals, and
        // then copied.
        let gathered = Scratch::new(offsets.len() * outputs)?;
        let rows = offsets.iter().enumerate().map(|(row, &offset)| {
            (gathered.as_ptr().wrapping_add(row * outputs + columns.start), offset)
        });
        let (_, residuals) = epilogue.pointers(out);
        let residual = if residuals.is_null() { Residual::None } else { Residual::InPlace };
        // The columns may start and end within a panel of this filter, whose other results are
        // dropped.
        let step = self.filter.panel_width;
        let panels = columns.start / step * step..outputs.min(columns.end.next_multiple_of(step));
        let left = Left::Listed {
            pointers: &windows,
            segments: TAPS,
            segment_len: self.geometry.channels,
        };
        // SAFETY: the tiles' pixels are readable, only this call touches their `columns` of `out`,
        // and the residuals are laid out like it. `gathered` has a row for each pixel.
        unsafe {
            if !residuals.is_null() {
                if panels != columns {
                    gathered.as_ptr().write_bytes(0, offsets.len() * outputs);
                }
                rows.clone()
                    .for_each(|(row, offset)| row.copy_from(residuals.add(offset), columns.len()));
            }
            Product::new(
                left,
                Right::Packed(self.filter),
                gathered.as_ptr(),
                outputs,
                Epilogue { residual, ..epilogue },
            )
            .compute(0..offsets.len(), panels)?;
            rows.for_each(|(row, offset)| row.copy_to(out.add(offset), columns.len()));
        }
        Ok(())
    }
}
