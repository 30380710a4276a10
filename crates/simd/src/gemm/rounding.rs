//! Rounds rows of floats to pairs of 16-bit terms.
//!
//! For integers, each row is scaled to a Euclidean length just under the root of 2³¹, or less if a
//! term would not fit. By the inequality of Cauchy and Schwarz, no sum of the products of two rows
//! then overflows.

use super::crossed::integer_offset;
use super::multiplier::{Multiplier, Multiply, with_multiplier};
use super::tile::RowScale;
use super::words::{PerRow, Row, Rows, Words};
use crate::Level;
use crate::vector::{MAX_LANES, Vector};

const LIMITS: Limits = Limits { length: 46_000.0, peak: 32_767.0 };
/// Crossed terms are added in twos.
const CROSSED_LIMITS: Limits = Limits { peak: 16_383.0, ..LIMITS };
/// A crossed sum that is taken in parts must not wrap, with the terms that have yet to be removed.
const LONG_CROSSED_LIMITS: Limits = Limits { length: 32_000.0, ..CROSSED_LIMITS };
/// The most words whose crossed sum is taken in one part.
pub const MAX_WHOLE_SUM: usize = 512;
/// A sum of squares outside this range may have lost terms, and is taken again from scaled ones.
const ENERGIES: std::ops::Range<f32> = 1e-30..f32::INFINITY;
const GAIN_IF_TINY: f32 = (1u64 << 56) as f32;
const GAIN_IF_HUGE: f32 = 1.0 / (1u128 << 80) as f32;

#[derive(Clone, Copy)]
struct Limits {
    length: f32,
    /// Of one term.
    peak: f32,
}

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
        [factors, signs]: [&[f32]; 2],
        first: usize,
    ) {
        let depth = source.segments * source.segment_len;
        assert!(first + source.count <= self.rows() && depth <= 2 * self.stride);
        assert!(multiplier == Multiplier::BfloatPairs || factors.len() == depth);
        let needed = depth.div_ceil(2).next_multiple_of(MAX_LANES);
        assert!(multiplier != Multiplier::CrossedPairs || signs.len() == needed);
        let limits = match multiplier {
            Multiplier::CrossedPairs if depth > 2 * MAX_WHOLE_SUM => LONG_CROSSED_LIMITS,
            Multiplier::CrossedPairs => CROSSED_LIMITS,
            _ => LIMITS,
        };
        // SAFETY: the multiplier is available, the source is readable, and there is room for it.
        with_multiplier!(level, multiplier, M => M::enter(#[inline(always)] || unsafe {
            self.round_with::<_, M>(source, [factors, signs], first, limits)
        }))
    }

    #[inline(always)]
    unsafe fn round_with<V: Vector, M: Multiply<V = V>>(
        &self,
        source: Rows,
        [factors, signs]: [&[f32]; 2],
        first: usize,
        limits: Limits,
    ) {
        let depth = source.segments * source.segment_len;
        let [mut energies, mut peaks, mut offsets] = [PerRow::new(), PerRow::new(), PerRow::new()];
        let count = PerRow::count::<V>(depth);
        // SAFETY: the source is readable, and there is room for it.
        unsafe {
            for start in (0..source.count).step_by(count) {
                let rows = start..source.count.min(start + count);
                let mut gains = [1.0; MAX_LANES];
                if M::IS_INTEGER {
                    for (lane, index) in rows.clone().enumerate() {
                        let [energy, peak] = source.row(index, factors).measure::<V>(None);
                        energies.set(lane, energy);
                        peaks.set(lane, peak);
                    }
                    let energy = energies.sum::<V>();
                    gains = limits
                        .gains(
                            energy,
                            peaks.fold(
                                #[inline(always)]
                                |a: V, b| a.max(b),
                            ),
                        )
                        .to_array();
                    for ((gain, energy), index) in
                        gains.iter_mut().zip(energy.to_array()).zip(rows.clone())
                    {
                        if !ENERGIES.contains(&energy) {
                            *gain = source.row(index, factors).extreme_gain::<V>(energy, limits);
                        }
                    }
                }
                for (lane, index) in rows.clone().enumerate() {
                    let target = self.row(first + index);
                    if M::IS_CROSSED {
                        // The terms may end before the last vector does.
                        V::zero().store(target.add(signs.len() - V::LANES));
                    }
                    source.row(index, factors).round::<V, M>(gains[lane], target.cast());
                }
                let mut sums = [0.0; MAX_LANES];
                if M::IS_CROSSED {
                    for (lane, index) in rows.clone().enumerate() {
                        offsets.set(lane, integer_offset::<V>(self.row(first + index), signs));
                    }
                    sums = offsets
                        .fold(
                            #[inline(always)]
                            |a: V, b| a.add_integers(b),
                        )
                        .to_array();
                }
                let row_factors = (V::splat(1.0) / V::read(&gains)).to_array();
                for (lane, index) in rows.enumerate() {
                    let offset = f32::from_bits(sums[lane].to_bits().wrapping_neg());
                    self.scales(first + index)
                        .write(RowScale { factor: row_factors[lane], offset });
                }
            }
        }
    }
}

impl Limits {
    /// What brings rows with these sums of squares and largest terms to the limits.
    #[inline(always)]
    fn gains<V: Vector>(self, energies: V, peaks: V) -> V {
        V::splat(self.length) / energies.sqrt().max(peaks * V::splat(self.length / self.peak))
    }
}

impl Row {
    /// In each lane, the sum of the squares of the terms, and the largest one's size.
    #[inline(always)]
    unsafe fn measure<V: Vector>(self, gain: Option<f32>) -> [V; 2] {
        let mut sums = [V::zero(); 2];
        let mut peak = V::zero();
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
                    peak = a.abs().max(b.abs()).max(peak);
                },
            );
        }
        [sums[0] + sums[1], peak]
    }

    /// For a row whose `energy` may have lost terms: NaN if one is not finite.
    #[inline(always)]
    unsafe fn extreme_gain<V: Vector>(self, energy: f32, limits: Limits) -> f32 {
        let gain = if energy < 1.0 { GAIN_IF_TINY } else { GAIN_IF_HUGE };
        // SAFETY: the row is readable, and has factors.
        let [energy, peak] = unsafe { self.measure::<V>(Some(gain)) };
        match energy.sum() {
            energy if energy.is_finite() => {
                let energy = V::splat(energy.max(ENERGIES.start));
                limits.gains(energy, V::splat(peak.largest())).to_array()[0] * gain
            }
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
