//! A function of each channel that is two straight lines.

use std::ops::Range;

use crate::Level;
use crate::vector::{Vector, compiled_for, dispatch};

/// `x * slope + shift`, with one slope above zero and another below: a parametric ReLU, or a batch
/// normalisation.
#[derive(Clone, Debug)]
pub struct Ramp {
    /// The two slopes and the shift, of each channel.
    rows: [Vec<f32>; 3],
}

impl Ramp {
    /// Panics unless the three are equally long.
    pub fn new(above: Vec<f32>, below: Vec<f32>, shift: Vec<f32>) -> Ramp {
        assert!(above.len() == shift.len() && below.len() == shift.len(), "unequal lengths");
        Ramp { rows: [above, below, shift] }
    }

    pub fn channels(&self) -> usize {
        self.rows[0].len()
    }

    /// To each whole row of channels.
    pub fn apply(&self, values: &mut [f32]) {
        let channels = self.channels();
        let rows = values.len().checked_div(channels).unwrap_or(0);
        // SAFETY: the rows are within the slice.
        unsafe {
            self.apply_to(Level::current(), values.as_mut_ptr(), [rows, channels], 0..channels)
        }
    }

    /// # Safety
    /// `level` is available, and the rows at `start`, which hold these `channels`, are readable and
    /// writable.
    pub(crate) unsafe fn apply_to(
        &self,
        level: Level,
        start: *mut f32,
        [rows, stride]: [usize; 2],
        channels: Range<usize>,
    ) {
        /// Rows that stay in the first-level cache while their vectors are taken in turn.
        const BAND: usize = 16;
        let [above, below, shift] = self.rows.each_ref().map(|row| &row[channels.clone()]);
        dispatch!(level, V => compiled_for!(V, {
            for band in (0..rows).step_by(BAND) {
                for first in (0..shift.len()).step_by(V::LANES) {
                    let lanes = V::LANES.min(shift.len() - first);
                    let slopes = [V::read(&above[first..]), V::read(&below[first..])];
                    let shift = V::read(&shift[first..]);
                    for row in band..rows.min(band + BAND) {
                        // SAFETY: the lanes are within a row.
                        unsafe {
                            let at = start.add(row * stride + first);
                            let x = V::load_first(at, lanes);
                            let slope = V::select(x.less_than(V::zero()), slopes[1], slopes[0]);
                            x.mul_add(slope, shift).store_first(at, lanes);
                        }
                    }
                }
            }
        }))
    }
}
