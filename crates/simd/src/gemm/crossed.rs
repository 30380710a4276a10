//! Products of floats by Winograd's identity of 1968, which trades a multiplication for two
//! additions:
//!
//! `x0*w0 + x1*w1 = (x0 + w1) * (x1 + w0) - x0*x1 - w0*w1`.
//!
//! The last two terms belong to a row or to a column alone, and are summed beforehand. With one such
//! pair for each plain term, two adders beside two multipliers do three terms in a cycle, not two.
//! Every other pair is taken as `-(x0 - w1) * (x1 - w0) + x0*x1 + w0*w1`, so that the terms to be
//! removed do not pile up where values have one sign.
//!
//! The additions lose digits unless `x` and `w` are of a size. So rows and columns are scaled by
//! powers of two, and weights of which many are still far smaller than the rest are left to plain
//! products. So are rows that are not finite, or that a few terms dominate. No row has any effect on another.

use std::ptr::null;

use ff_pool::{SharedPtr, ThreadPool};

use super::multiplier::{Multiplier, Multiply};
use super::packed::Encoding;
use super::tile::{MIN_PREFETCHING_ROWS, RowScale, Strip};
use super::words::{Rows, Words, copy_cost};
use super::{Arithmetic, Matrix, PackedMatrix};
use crate::vector::{MAX_LANES, Vector, compiled_for, dispatch, prefetch, unrolled};
use crate::{Level, OutOfMemory};

/// The terms in a round: a pair, a plain one, a pair of the other sign, and a plain one. Those that
/// are left over at the end are plain.
pub const ROUND: usize = 6;
/// For each position, the sign with which its product with the next has to be added to the sum.
const SIGNS: [f32; ROUND + MAX_LANES] = {
    let mut signs = [0.0; ROUND + MAX_LANES];
    let mut at = 0;
    while at < signs.len() {
        signs[at] = [-1.0, 0.0, 0.0, 1.0, 0.0, 0.0][at % ROUND];
        at += 1;
    }
    signs
};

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
/// Rows are copied so many at a time, so that the first has reached the cache when it is read back.
const ROWS_PER_PASS: usize = 4;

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

impl PackedMatrix {
    /// As [`PackedMatrix::new`], in the form that multiplies fastest in `f32` here. Results may
    /// have half as much rounding error again.
    pub fn fastest(
        source: Matrix,
        column_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let crossed = match pays([source.rows, source.columns], 1) {
            true => PackedMatrix::crossed(source, column_scale, pool)?,
            false => None,
        };
        crossed.map_or_else(|| PackedMatrix::new(source, column_scale, pool), Ok)
    }

    /// `None` if the weights do not suit the method. They are not empty, and the level has it.
    pub(crate) fn crossed(
        source: Matrix,
        column_scale: Option<&[f32]>,
        pool: &ThreadPool,
    ) -> Result<Option<PackedMatrix>, OutOfMemory> {
        let factor = |energy: f32| match energy / source.columns as f32 {
            0.0 => Some(0.0),
            square => MEAN_SQUARES.contains(&square).then(|| rough_root(square)),
        };
        let factors = source.row_energies(pool).into_iter().map(factor).collect();
        match factors {
            Some(factors) => PackedMatrix::crossed_with(source, column_scale, factors, pool),
            None => Ok(None),
        }
    }

    /// Each row has a factor: a moderate power of two, or zero if it is all zeros.
    pub(crate) fn crossed_with(
        source: Matrix,
        column_scale: Option<&[f32]>,
        factors: Box<[f32]>,
        pool: &ThreadPool,
    ) -> Result<Option<PackedMatrix>, OutOfMemory> {
        let Matrix { rows: depth, columns, .. } = source;
        let multiplier = Multiplier::CrossedFloats;
        let mut packed = PackedMatrix::of_floats(source, None, multiplier, pool)?;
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
        packed.encoding = Some(Encoding { arithmetic, multiplier, depth, factors, offsets, gains });
        Ok(Some(packed))
    }
}

/// Whether weights of this size multiply faster crossed at the current level, if each row on the left
/// has so many segments.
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
        factors: &[f32],
        first: usize,
        scales: bool,
    ) -> bool {
        let depth = source.segments * source.segment_len;
        assert!(first + source.count <= self.rows() && depth <= self.stride);
        assert!(factors.len() == depth);
        // SAFETY: the source is readable, and there is room for it and for two vectors more.
        dispatch!(level, V => compiled_for!(V, unsafe {
            for start in (0..source.count).step_by(ROWS_PER_PASS) {
                let rows = start..source.count.min(start + ROWS_PER_PASS);
                let mut energies = [0.0; ROWS_PER_PASS];
                for (energy, index) in energies.iter_mut().zip(rows.clone()) {
                    let target = self.row(first + index);
                    let mut sums = [V::zero(); 2];
                    source.row(index, factors).for_each::<V>(true, #[inline(always)] |at, a, b| {
                        a.store(target.add(at));
                        b.store(target.add(at + V::LANES));
                        sums = [a.mul_add(a, sums[0]), b.mul_add(b, sums[1])];
                    });
                    *energy = (sums[0] + sums[1]).sum();
                }
                for (energy, index) in energies.into_iter().zip(rows).filter(|_| scales) {
                    let row = std::slice::from_raw_parts_mut(self.row(first + index), depth);
                    match scale_row::<V>(row, energy) {
                        Some(scale) => self.scales(first + index).write(scale),
                        None => return self.cross(level, source, factors, first, false),
                    }
                }
            }
            scales
        }))
    }
}

#[inline(always)]
fn scale_row<V: Vector>(row: &mut [f32], energy: f32) -> Option<RowScale> {
    let square = energy * (row.len() as f32).recip();
    if !LEFT_MEAN_SQUARES.contains(&square) {
        let bits = row.iter().fold(0, |bits, term| bits | term.to_bits());
        return (bits << 1 == 0).then_some(RowScale::default());
    }
    let factor = rough_root(square);
    let gain = V::splat(inverse(factor));
    let paired = row.len() - row.len() % ROUND;
    let start = row.as_mut_ptr();
    let [mut offset, mut size] = [V::zero(); 2];
    let mut at = 0;
    let mut phase = 0;
    // SAFETY: every vector is cut to the row, and to the signs.
    unsafe {
        while at + V::LANES < paired {
            let terms = V::load(start.add(at)) * gain;
            let signed = V::load(start.add(at + 1)) * V::load(SIGNS.as_ptr().add(phase));
            offset = terms.mul_add(signed, offset);
            size = size + terms.abs();
            terms.store(start.add(at));
            at += V::LANES;
            phase += V::LANES % ROUND;
            phase -= if phase >= ROUND { ROUND } else { 0 };
        }
        let next = V::load_first(start.add(at + 1), paired.saturating_sub(at + 1));
        let terms = V::load_first(start.add(at), paired - at) * gain;
        offset = terms.mul_add(next * V::load(SIGNS.as_ptr().add(phase)), offset);
    }
    for rest in row[at..].chunks_mut(V::LANES) {
        let terms = V::read(rest) * gain;
        size = size + terms.abs();
        terms.write(rest);
    }
    let is_even = (size.sum() * factor).powi(2) >= MIN_LARGE_TERMS * energy;
    is_even.then(|| RowScale { factor, offset: offset.sum() * inverse(factor) })
}

/// The offset of a row or column of words that hold pairs of integers.
#[inline(always)]
pub fn integer_offset<V: Vector>(words: &[f32]) -> f32 {
    let paired = words.len() - words.len() % ROUND;
    let mut sums = V::zero();
    let mut phase = 0;
    for at in (0..paired).step_by(V::LANES) {
        let lanes = V::LANES.min(paired - at - 1);
        // SAFETY: the lanes are within the words, and the vector within the signs.
        let [terms, next, signs] = unsafe {
            let start = words.as_ptr().add(at);
            let signs = V::load(SIGNS.as_ptr().add(phase));
            [V::load_first(start, lanes), V::load_first(start.add(1), lanes), signs]
        };
        let firsts = V::select(V::zero().less_than(signs.abs()), terms, V::zero());
        sums = sums.add_integers(firsts.multiply_pairs(next));
        phase += V::LANES % ROUND;
        phase -= if phase >= ROUND { ROUND } else { 0 };
    }
    let lanes = sums.to_array();
    f32::from_bits(
        lanes[..V::LANES].iter().fold(0u32, |sum, lane| sum.wrapping_sub(lane.to_bits())),
    )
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
                for _ in 0..ROUND / 2 {
                    prefetch(ahead);
                    ahead = ahead.wrapping_add(2 * ahead_step);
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
