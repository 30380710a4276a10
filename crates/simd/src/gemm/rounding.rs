//! Rounds rows of floats to pairs of 16-bit terms.
//!
//! For integers, each row is scaled to a Euclidean length of 32767. Then no term overflows, nor, by
//! the inequality of Cauchy and Schwarz, does any sum of the products of two rows.

use super::crossed::integer_offset;
use super::multiplier::{Multiplier, Multiply, with_multiplier};
use super::tile::RowScale;
use super::words::{Row, Rows, Words};
use crate::Level;
use crate::vector::Vector;

const LENGTH: f32 = i16::MAX as f32;
/// Crossed terms are added in twos, and so get half the length.
const CROSSED_LENGTH: f32 = (i16::MAX / 2) as f32;
/// A sum of squares outside this range may have lost terms, and is taken again from scaled ones.
const ENERGIES: std::ops::Range<f32> = 1e-30..f32::INFINITY;
const GAIN_IF_TINY: f32 = (1u64 << 56) as f32;
const GAIN_IF_HUGE: f32 = 1.0 / (1u128 << 80) as f32;

impl Words {
    /// Sets the rows from `first` on to `source`, each term times its factor if they are integers.
    /// The start of the row after them is overwritten.
    ///
    /// # Safety
    /// The multiplier takes pairs and is available at `level`, and `source` is readable.
    pub unsafe fn round(
        &self,
        (level, multiplier): (Level, Multiplier),
        source: Rows,
        factors: &[f32],
        first: usize,
    ) {
        let depth = source.segments * source.segment_len;
        assert!(first + source.count <= self.rows() && depth <= 2 * self.stride);
        assert!(multiplier == Multiplier::BfloatPairs || factors.len() == depth);
        let length = if multiplier == Multiplier::CrossedPairs { CROSSED_LENGTH } else { LENGTH };
        // SAFETY: the multiplier is available, the source is readable, and there is room for it.
        with_multiplier!(level, multiplier, M => M::enter(#[inline(always)] || unsafe {
            for index in 0..source.count {
                let row = source.row(index, factors);
                let gain = if M::IS_INTEGER { row.gain::<<M as Multiply>::V>(length) } else { 1.0 };
                self.scales(first + index).write(RowScale { factor: 1.0 / gain, offset: 0.0 });
                row.round::<_, M>(gain, self.row(first + index).cast());
            }
            for row in (first..first + source.count).filter(|_| M::IS_CROSSED) {
                let words = std::slice::from_raw_parts(self.row(row), depth.div_ceil(2));
                (*self.scales(row)).offset = integer_offset::<<M as Multiply>::V>(words);
            }
        }))
    }
}

impl Row {
    #[inline(always)]
    unsafe fn energy<V: Vector>(self, gain: Option<f32>) -> f32 {
        let mut sums = [V::zero(); 2];
        // SAFETY: the row is readable, and has factors.
        unsafe {
            self.for_each::<V>(
                true,
                #[inline(always)]
                |_, mut a, mut b| {
                    if let Some(gain) = gain {
                        a = a * V::splat(gain);
                        b = b * V::splat(gain);
                    }
                    sums = [a.mul_add(a, sums[0]), b.mul_add(b, sums[1])];
                },
            );
        }
        (sums[0] + sums[1]).sum()
    }

    /// What gives the row its length: NaN if a term is not finite.
    #[inline(always)]
    unsafe fn gain<V: Vector>(self, length: f32) -> f32 {
        // SAFETY: the row is readable, and has factors.
        let energy = unsafe { self.energy::<V>(None) };
        if ENERGIES.contains(&energy) {
            return length / energy.sqrt();
        }
        let gain = if energy < 1.0 { GAIN_IF_TINY } else { GAIN_IF_HUGE };
        // SAFETY: the row is readable, and has factors.
        match unsafe { self.energy::<V>(Some(gain)) } {
            energy if energy.is_finite() => length / energy.max(ENERGIES.start).sqrt() * gain,
            _ => f32::NAN,
        }
    }

    /// `target` has room for the terms and a vector more.
    #[inline(always)]
    unsafe fn round<V: Vector, M: Multiply<V = V>>(self, gain: f32, target: *mut u16) {
        let gain = V::splat(gain);
        // SAFETY: the row is readable, has factors if it is of integers, and fits in `target`.
        // Vectors may be stored at any address.
        unsafe {
            self.for_each::<V>(
                M::IS_INTEGER,
                #[inline(always)]
                |at, a, b| {
                    let pairs = match M::IS_INTEGER {
                        true => M::to_pairs(a * gain, b * gain),
                        false => M::to_pairs(a, b),
                    };
                    target.add(at).cast::<V>().write_unaligned(pairs);
                },
            );
        }
    }
}
