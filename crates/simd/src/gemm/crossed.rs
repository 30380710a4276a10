//! Products of floats by Winograd's identity of 1968, which trades a multiplication for two
//! additions:
//!
//! `x0*w0 + x1*w1 = (x0 + w1) * (x1 + w0) - x0*x1 - w0*w1`.
//!
//! The last two terms belong to a row or to a column alone, and are summed beforehand. With one
//! such pair for each plain term, two adders beside two multipliers do three terms in a cycle, not
//! two. Every other pair is taken as `-(x0 - w1) * (x1 - w0) + x0*x1 + w0*w1`, so that the terms to
//! be removed do not pile up where values have one sign.
//!
//! The additions lose digits unless `x` and `w` are of a size. So rows and columns are scaled by
//! powers of two, and weights of which many are still far smaller than the rest are left to plain
//! products. So are rows that are not finite, or that a few terms dominate. No row has any effect
//! on another.

use std::ptr::null;

use ff_pool::{SharedPtr, ThreadPool};

use super::multiplier::{Multiplier, Multiply};
use super::packed::Encoding;
use super::tile::{MIN_PREFETCHING_ROWS, RowScale, Strip};
use super::words::{PerRow, Rows, Words, copy_cost};
use super::{Arithmetic, Matrix, PackedMatrix};
use crate::buffer::Aligned;
use crate::vector::{MAX_LANES, Vector, compiled_for, dispatch, prefetch, unrolled};
use crate::{Level, OutOfMemory};

/// The terms in a round: a pair, a plain one, a pair of the other sign, and a plain one. Those that
/// are left over at the end are plain.
pub const ROUND: usize = 6;
/// For each term of a round, the sign with which its product with the next has to be added.
const SIGNS: [f32; ROUND] = [-1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

/// Smaller weights are more often read for a single row, which the copy would only slow down.
const MIN_LEN: usize = 96 * 64;
/// A scaled weight below this is small. A column may have one in so many, and a row one in two. A
/// normal distribution has one in 160.
const SMALL: f32 = 1.0 / 128.0;
const WEIGHTS_PER_SMALL: usize = 12;
/// Between these, scaling by rows and columns can be undone exactly.
const MEAN_SQUARES: std::ops::Range<f32> = 1e-16..1e16;
const MIN_WEIGHT: f32 = 1e-15;
/// The same for a row of the left operand, whose sums must neither overflow nor vanish.
const LEFT_MEAN_SQUARES: std::ops::Range<f32> = 1e-28..1e28;
/// A row on the left needs in effect so many large terms, `(Σ|x|)² / Σx²`, that no column's weights
/// are small for all of them.
const MIN_LARGE_TERMS: f32 = 4.0;

/// The power of two within a factor of 1.42 of the square root of a normal number.
#[inline(always)]
fn rough_root(square: f32) -> f32 {
    f32::from_bits(((square.to_bits() >> 24) + 64) << 23)
}

/// One over a power of two.
#[inline(always)]
fn inverse(power: f32) -> f32 {
    f32::from_bits((254 << 23) - power.to_bits())
}

/// [`SIGNS`] for each of so many words, in whole vectors.
pub fn signs(words: usize) -> Aligned {
    let sign = |at: usize| if at < words - words % ROUND { SIGNS[at % ROUND] } else { 0.0 };
    (0..words.next_multiple_of(MAX_LANES)).map(sign).collect()
}

impl PackedMatrix {
    /// As [`PackedMatrix::new`], in the form that multiplies fastest in `f32` here. Results may
    /// have half as much rounding error again.
    pub fn fastest(
        source: Matrix,
        column_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let crossed = match pays([source.rows, source.columns], 1) {
            true => PackedMatrix::crossed(source, column_scale, true, pool)?,
            false => None,
        };
        crossed.map_or_else(|| PackedMatrix::new(source, column_scale, pool), Ok)
    }

    /// `None` if the weights do not suit the method. They are not empty, and the level has it.
    pub(crate) fn crossed(
        source: Matrix,
        column_scale: Option<&[f32]>,
        is_lasting: bool,
        pool: &ThreadPool,
    ) -> Result<Option<PackedMatrix>, OutOfMemory> {
        let factor = |energy: f32| match energy / source.columns as f32 {
            0.0 => Some(0.0),
            square => MEAN_SQUARES.contains(&square).then(|| rough_root(square)),
        };
        let factors: Option<Aligned> = source.row_energies(pool).into_iter().map(factor).collect();
        let Some(factors) = factors else { return Ok(None) };
        let Matrix { rows: depth, columns, .. } = source;
        let multiplier = Multiplier::CrossedFloats;
        let mut packed = PackedMatrix::of_floats(source, None, multiplier, is_lasting, pool)?;
        assert!(multiplier.is_available(packed.level) && factors.len() == depth);
        let [mut gains, mut offsets] =
            [(); 2].map(|()| vec![0.0; columns.next_multiple_of(MAX_LANES)]);
        let targets = [&mut gains, &mut offsets].map(|each| SharedPtr(each.as_mut_ptr()));
        let width = packed.panel_width;
        let outcome = pool.for_each_job(columns.div_ceil(width), depth * width, &|panel, _| {
            let column = panel * width;
            let [gains, offsets] = targets.each_ref().map(|each| each.get().wrapping_add(column));
            // SAFETY: no other job has this panel, or its whole vectors of gains and offsets.
            dispatch!(packed.level, V => unsafe {
                scale_panel::<V>(&packed, column, &factors, gains, offsets).then_some(()).ok_or(())
            })
        });
        if outcome.is_err() {
            return Ok(None);
        }
        gains.truncate(columns);
        // A column of zeros has no gain, and gives exactly its bias.
        let scale = |(column, &gain): (usize, &f32)| {
            column_scale.map_or(1.0, |scale| scale[column])
                * if gain == 0.0 { 0.0 } else { 1.0 / gain }
        };
        packed.column_scale = Some(gains.iter().enumerate().map(scale).collect());
        let [gains, offsets] = [gains, offsets].map(Vec::into);
        let arithmetic = Arithmetic::Float32;
        packed.encoding = Some(Encoding {
            arithmetic,
            multiplier,
            depth,
            factors,
            signs: signs(depth),
            offsets,
            gains,
        });
        Ok(Some(packed))
    }
}

/// Whether weights of this size multiply faster crossed at the current level, if each row on the
/// left has so many segments.
pub fn pays([depth, columns]: [usize; 2], segments: usize) -> bool {
    let saved = depth.saturating_mul(columns / MAX_LANES) / 4;
    Level::current().has_spare_adders()
        && depth.saturating_mul(columns) >= MIN_LEN
        && saved > copy_cost(depth, segments, MAX_LANES)
}

/// Scales the panel at `column` in place, sets its gains and offsets, and says whether it suits the
/// method.
///
/// # Safety
/// Nothing else touches the panel, or its whole vectors at `gains` and `offsets`.
unsafe fn scale_panel<V: Vector>(
    packed: &PackedMatrix,
    column: usize,
    factors: &[f32],
    gains: *mut f32,
    offsets: *mut f32,
) -> bool {
    let depth = factors.len();
    let (_, width) = packed.panel_size(column);
    let divisor =
        |row: usize| V::splat(if factors[row] == 0.0 { 1.0 } else { inverse(factors[row]) });
    // SAFETY: the panel has `depth` rows of `width`, which is whole vectors.
    compiled_for!(V, unsafe {
        for first in (0..width).step_by(V::LANES) {
            let at = |row: usize| packed.at(column, row, width).add(first);
            let mut energy = V::zero();
            // Comparisons may take a denormal for zero, so the bits tell: one less makes NaN of
            // zero, which `min` passes over.
            let mut least = V::splat(1.0);
            for row in 0..depth {
                let weights = V::load(at(row));
                let less = weights.abs().add_integers(V::splat(f32::from_bits(u32::MAX)));
                least = less.min(least);
                let scaled = weights * divisor(row);
                energy = scaled.mul_add(scaled, energy);
            }
            let mut lanes = energy.to_array();
            for (lane, least) in lanes[..V::LANES].iter_mut().zip(least.to_array()) {
                *lane = match *lane / depth as f32 {
                    _ if least < MIN_WEIGHT => return false,
                    0.0 if least == 1.0 => 0.0,
                    square if MEAN_SQUARES.contains(&square) => inverse(rough_root(square)),
                    _ => return false,
                };
            }
            let gain = V::read(&lanes);
            // Columns of zeros have no small weights.
            let dead = V::select(V::zero().less_than(gain), V::zero(), V::splat(1.0));
            let [mut small, mut offset, mut previous] = [V::zero(); 3];
            for row in 0..depth {
                let scaled = V::load(at(row)) * divisor(row) * gain;
                scaled.store(at(row));
                if factors[row] != 0.0 {
                    let is_small = (scaled.abs() + dead).less_than(V::splat(SMALL));
                    if V::any(is_small) {
                        let flags = V::select(is_small, V::splat(1.0), V::zero());
                        small = small + flags;
                        if flags.sum() >= (V::LANES / 2) as f32 {
                            return false;
                        }
                    }
                }
                if row > 0 && row <= depth - depth % ROUND {
                    offset =
                        (previous * scaled).mul_add(V::splat(SIGNS[(row - 1) % ROUND]), offset);
                }
                previous = scaled;
            }
            gain.store(gains.add(first));
            offset.store(offsets.add(first));
            if V::any(V::splat((depth / WEIGHTS_PER_SMALL + 3) as f32).less_than(small)) {
                return false;
            }
        }
        true
    })
}

/// Makes scaled weights, row-major or `transposed`, what they were.
pub fn unscale(Encoding { factors, gains, .. }: &Encoding, transposed: bool, weights: &mut [f32]) {
    let or_one = |power: f32| if power == 0.0 { 1.0 } else { power };
    let rows: Vec<_> = factors.iter().map(|&factor| or_one(factor)).collect();
    let columns: Vec<_> = gains.iter().map(|&gain| inverse(or_one(gain))).collect();
    let [outer, inner] = if transposed { [columns, rows] } else { [rows, columns] };
    for (line, outer) in weights.chunks_exact_mut(inner.len()).zip(outer) {
        line.iter_mut().zip(&inner).for_each(|(weight, inner)| *weight *= outer * inner);
    }
}

impl Words {
    /// Sets the rows from `first` on to `source`, each term times its factor. If `scales`, it also
    /// scales them for crossed sums, unless one does not suit those; it says whether it has. The
    /// start of the row after them is overwritten.
    ///
    /// # Safety
    /// `level` is available, and `source` is readable.
    pub unsafe fn cross(
        &self,
        level: Level,
        source: Rows,
        [factors, signs]: [&[f32]; 2],
        first: usize,
        scales: bool,
    ) -> bool {
        let depth = source.segments * source.segment_len;
        assert!(first + source.count <= self.rows() && signs.len() <= self.stride);
        assert!(factors.len() == depth && depth <= signs.len());
        let per_term = (depth as f32).recip();
        // SAFETY: the source is readable, and there is room for it and for two vectors more.
        dispatch!(level, V => compiled_for!(V, unsafe {
            let [mut energies, mut sizes, mut offsets] =
                [PerRow::new(), PerRow::new(), PerRow::new()];
            let count = PerRow::count::<V>(depth);
            for start in (0..source.count).step_by(count) {
                let rows = start..source.count.min(start + count);
                for (lane, index) in rows.clone().enumerate() {
                    let target = self.row(first + index);
                    // The terms may end before the last vector does.
                    V::zero().store(target.add(signs.len() - V::LANES));
                    let mut sums = [V::zero(); 3];
                    source.row(index, factors).for_each::<V>(true, #[inline(always)] |at, a, b| {
                        a.store(target.add(at));
                        b.store(target.add(at + V::LANES));
                        let size = a.abs() + b.abs();
                        sums = [a.mul_add(a, sums[0]), b.mul_add(b, sums[1]), size + sums[2]];
                    });
                    energies.set(lane, sums[0] + sums[1]);
                    sizes.set(lane, sums[2]);
                }
                if !scales {
                    continue;
                }
                let energy = energies.sum::<V>().to_array();
                let size = sizes.sum::<V>().to_array();
                let mut row_factors = [0.0; MAX_LANES];
                for (lane, index) in rows.clone().enumerate() {
                    let square = energy[lane] * per_term;
                    let is_even = size[lane] * size[lane] >= MIN_LARGE_TERMS * energy[lane];
                    if LEFT_MEAN_SQUARES.contains(&square) && is_even {
                        row_factors[lane] = rough_root(square);
                        let gain = inverse(row_factors[lane]);
                        offsets.set(lane, scale_row::<V>(self.row(first + index), signs, gain));
                    } else if size[lane] == 0.0 {
                        offsets.set(lane, V::zero());
                    } else {
                        return self.cross(level, source, [factors, signs], first, false);
                    }
                }
                let offset = offsets.sum::<V>().to_array();
                for (lane, index) in rows.enumerate() {
                    let scale = RowScale { factor: row_factors[lane], offset: offset[lane] };
                    self.scales(first + index).write(scale);
                }
            }
            scales
        }))
    }
}

/// Calls `visit` with the position of each vector of `signs`, that of the words, the same one word
/// further on, and the signs.
///
/// # Safety
/// `words` has as many values as `signs`, which are whole vectors and not empty.
#[inline(always)]
unsafe fn for_each_pair<V: Vector>(
    words: *const f32,
    signs: &[f32],
    mut visit: impl FnMut(usize, V, V, V),
) {
    let last = signs.len() - V::LANES;
    // SAFETY: as the caller says.
    unsafe {
        let mut own = V::load(words);
        for at in (0..last).step_by(V::LANES) {
            let next = V::load(words.add(at + V::LANES));
            visit(at, own, own.shifted(next), V::load(signs.as_ptr().add(at)));
            own = next;
        }
        visit(last, own, own.shifted(V::zero()), V::load(signs.as_ptr().add(last)));
    }
}

/// Multiplies the row by `gain`, and returns lanes that add up to its offset.
///
/// # Safety
/// As for [`for_each_pair`]. The values after the row's own are finite.
#[inline(always)]
unsafe fn scale_row<V: Vector>(row: *mut f32, signs: &[f32], gain: f32) -> V {
    let gain = V::splat(gain);
    let mut offsets = [V::zero(); 2];
    // SAFETY: as the caller says.
    unsafe {
        for_each_pair::<V>(
            row,
            signs,
            #[inline(always)]
            |at, own, next, signs| {
                (own * gain).store(row.add(at));
                offsets = [offsets[1], (own * gain).mul_add(next * signs, offsets[0])];
            },
        );
    }
    (offsets[0] + offsets[1]) * gain
}

/// For words that hold pairs of integers, lanes that add up to minus their offset.
///
/// # Safety
/// As for [`for_each_pair`].
#[inline(always)]
pub unsafe fn integer_offset<V: Vector>(words: *const f32, signs: &[f32]) -> V {
    let mut sums = V::zero();
    // SAFETY: as the caller says.
    unsafe {
        for_each_pair::<V>(
            words,
            signs,
            #[inline(always)]
            |_, own, next, signs| {
                let firsts = V::select(V::zero().less_than(signs.abs()), own, V::zero());
                sums = sums.add_integers(firsts.multiply_pairs(next));
            },
        );
    }
    sums
}

/// The sums of a tile, before its offsets.
///
/// # Safety
/// The strip has one segment, which starts at a round, and its pointers cover the tile.
#[inline(always)]
pub unsafe fn sum<V: Vector, M: Multiply<V = V>, const ROWS: usize, const VECTORS: usize>(
    strip: &mut Strip,
) -> [[V; VECTORS]; ROWS] {
    let Strip { mut right, mut ahead, ahead_step, skip, depth, .. } = *strip;
    let width = VECTORS * V::LANES;
    let mut sums = [[V::zero(); VECTORS]; ROWS];
    let mut left = [null(); ROWS];
    // SAFETY: each row of `left` has `depth` values from `skip` on, and `right` a row for each.
    unsafe {
        unrolled!(row in ROWS => { left[row] = *strip.left.add(row * strip.list_stride) });
        macro_rules! weights {
            ($step:expr) => {{
                let mut weights = [V::zero(); VECTORS];
                unrolled!(v in VECTORS => {
                    weights[v] = V::load(right.add($step * width + v * V::LANES));
                });
                weights
            }};
        }
        macro_rules! plain {
            ($k:expr, $step:expr) => {{
                let weights = weights!($step);
                unrolled!(row in ROWS => {
                    let x = V::splat(*left[row].add($k + $step));
                    unrolled!(v in VECTORS => {
                        sums[row][v] = M::multiply_add(x, weights[v], sums[row][v]);
                    });
                });
            }};
        }
        macro_rules! pair {
            ($k:expr, $step:expr, $negated:literal) => {{
                let [w0, w1] = [weights!($step), weights!($step + 1)];
                unrolled!(row in ROWS => {
                    let x0 = V::splat(*left[row].add($k + $step));
                    let x1 = V::splat(*left[row].add($k + $step + 1));
                    unrolled!(v in VECTORS => {
                        sums[row][v] = M::cross::<$negated>([x0, x1], [w0[v], w1[v]], sums[row][v]);
                    });
                });
            }};
        }
        let mut k = skip;
        let end = skip + depth;
        while k + ROUND <= end {
            pair!(k, 0, false);
            plain!(k, 2);
            pair!(k, 3, true);
            plain!(k, 5);
            if ROWS >= MIN_PREFETCHING_ROWS {
                for _ in 0..ROUND {
                    prefetch(ahead);
                    ahead = ahead.wrapping_add(ahead_step);
                }
            }
            right = right.add(ROUND * width);
            k += ROUND;
        }
        for k in k..end {
            plain!(k, 0);
            right = right.add(width);
        }
    }
    strip.ahead = ahead;
    sums
}
