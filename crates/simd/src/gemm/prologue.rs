//! What happens to a layer's input, a block at a time, just before it is multiplied.

use ff_pool::ThreadPool;

use super::product::{Left, Product, Right};
use super::{Matrix, PackedMatrix, assert_holds};
use crate::math::Block;
use crate::vector::{Vector, compiled_for, dispatch};
use crate::{Activation, Epilogue, Level, OutOfMemory};

/// `activation(x * scale + shift)`, with a scale and a shift for each channel.
#[derive(Clone, Debug)]
pub struct Prologue {
    pub scale: Vec<f32>,
    pub shift: Vec<f32>,
    pub activation: Activation,
}

impl Prologue {
    /// `out = epilogue(self(left) * right)`, with `left` and `out` dense. Panics if the shapes
    /// disagree, or the rows are empty.
    pub fn multiply(
        &self,
        left: &[f32],
        right: &PackedMatrix,
        out: &mut [f32],
        epilogue: Epilogue,
        pool: &ThreadPool,
    ) -> Result<(), OutOfMemory> {
        let [depth, columns] = right.size();
        assert!(self.scale.len() == depth && self.shift.len() == depth, "one for each channel");
        let left = Matrix::new(left, left.len() / depth, depth);
        assert_holds(out.len(), left.rows, columns, columns);
        let start = out.as_mut_ptr();
        // SAFETY: `out` is borrowed, and large enough.
        let mut product = unsafe {
            Product::new(Left::Matrix(left), Right::Packed(right), start, columns, epilogue)
        };
        product.prologue = Some(self);
        product.run(pool)
    }

    /// Writes the rows of `source`, which is row-major, `stride` apart.
    ///
    /// # Safety
    /// `level` is available, and `target` has room for the rows in whole vectors.
    pub(super) unsafe fn copy(
        &self,
        level: Level,
        source: Matrix,
        target: *mut f32,
        stride: usize,
    ) {
        let (bounds, rest) = self.activation.split();
        let channels = source.columns;
        let [scale, shift] = [&self.scale[..channels], &self.shift[..channels]];
        // SAFETY: the lanes are within a row of the source, and `target` has room.
        unsafe {
            dispatch!(level, V => compiled_for!(V, {
                for row in 0..source.rows {
                    let values = &source.values[row * source.stride..][..channels];
                    for first in (0..channels).step_by(V::LANES) {
                        let lanes = V::LANES.min(channels - first);
                        let x = V::load_first(values.as_ptr().add(first), lanes);
                        let scale = V::load_first(scale.as_ptr().add(first), lanes);
                        let shift = V::load_first(shift.as_ptr().add(first), lanes);
                        let mut y = x.mul_add(scale, shift);
                        if let Some([low, high]) = bounds {
                            y = y.clamp(low, high);
                        }
                        y.store(target.add(row * stride + first));
                    }
                }
            }));
            rest.apply_to(level, Block::in_place(target, source.rows, channels, stride));
        }
    }
}
