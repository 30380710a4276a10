//! What happens to a layer's output while it is still in registers or cache.

use std::ptr::null;

use crate::Activation;
use crate::gemm::assert_holds;

/// `activation(sum + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One value per column, or output channel.
    pub bias: Option<&'a [f32]>,
    pub residual: Residual<'a>,
    pub activation: Activation,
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
        Epilogue { bias: self.bias.map(|bias| &bias[column..]), residual, ..*self }
    }
}
