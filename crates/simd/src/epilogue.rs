//! What happens to a layer's output while it is still in registers or cache.

use std::ops::Range;
use std::ptr::null;

use crate::gemm::assert_holds;
use crate::math::Block;
use crate::{Activation, Level, Ramp};

/// `ramp(activation(sum + bias + residual))`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value per column, or output channel.
    pub bias: Option<&'a [f32]>,
    pub residual: Residual<'a>,
    pub activation: Activation,
    /// With its channel that is the first column.
    pub ramp: Option<(&'a Ramp, usize)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Residual<'a> {
    #[default]
    None,
    /// Laid out like the output.
    Values(&'a [f32]),
    /// What the output holds beforehand, which saves a pass over memory.
    InPlace,
}

impl<'a> Epilogue<'a> {
    /// Panics unless the bias and the residual cover an output of this shape.
    #[inline]
    pub(crate) fn assert_covers(&self, rows: usize, columns: usize, stride: usize) {
        self.bias.inspect(|bias| assert_holds(bias.len(), 1, columns, stride));
        self.ramp.inspect(|(ramp, first)| assert!(first + columns <= ramp.channels()));
        if let Residual::Values(values) = self.residual {
            assert_holds(values.len(), rows, columns, stride);
        }
    }

    /// The bias and the residual of the output at `out`, or null.
    #[inline]
    pub(crate) fn pointers(&self, out: *mut f32) -> (*const f32, *const f32) {
        let residual = match self.residual {
            Residual::None => null(),
            Residual::Values(values) => values.as_ptr(),
            Residual::InPlace => out.cast_const(),
        };
        (self.bias.map_or(null(), <[f32]>::as_ptr), residual)
    }

    /// The epilogue of the part of the output that starts `offset` values in, at `column`.
    pub fn from(&self, offset: usize, column: usize) -> Epilogue<'a> {
        let residual = match self.residual {
            Residual::Values(values) => Residual::Values(&values[offset..]),
            other => other,
        };
        let ramp = self.ramp.map(|(ramp, first)| (ramp, first + column));
        Epilogue { bias: self.bias.map(|bias| &bias[column..]), residual, ramp, ..*self }
    }

    /// The bounds that a kernel can apply in registers, and what is left to apply afterwards.
    #[inline]
    pub(crate) fn split(&self) -> (Option<[f32; 2]>, Finish<'a>) {
        let (bounds, activation) = self.activation.split();
        (bounds, Finish { activation, ramp: self.ramp })
    }
}

/// The part of an epilogue that passes over what a kernel has stored.
#[derive(Clone, Copy)]
pub(crate) struct Finish<'a> {
    pub activation: Activation,
    pub ramp: Option<(&'a Ramp, usize)>,
}

impl Finish<'_> {
    /// # Safety
    /// `level` is available, and the rows at `out`, which hold these `columns` of the output, are
    /// readable and writable.
    #[inline]
    pub unsafe fn apply(
        &self,
        level: Level,
        out: *mut f32,
        [rows, stride]: [usize; 2],
        columns: Range<usize>,
    ) {
        // SAFETY: as the caller says.
        unsafe {
            self.activation.apply_to(level, Block::in_place(out, rows, columns.len(), stride));
            if let Some((ramp, first)) = self.ramp {
                ramp.apply_to(
                    level,
                    out,
                    [rows, stride],
                    first + columns.start..first + columns.end,
                );
            }
        }
    }
}
