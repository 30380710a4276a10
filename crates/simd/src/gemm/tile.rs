//! The innermost loop of every matrix product and convolution: a tile of the output, summed in
//! registers.

use super::crossed;
use super::multiplier::{Multiplier, Multiply, with_multiplier};
use crate::Level;
use crate::buffer::LINE_LEN;
use crate::vector::{Vector, prefetch, unrolled};

/// Lower tiles read their weights as fast as any prefetch could bring them.
pub const MIN_PREFETCHING_ROWS: usize = 4;

/// A column of equally high tiles: `out = clamp(left * right * scale + bias + addend)`.
///
/// With a narrow multiplier, the values of `left` and `right` are words of several terms.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    pub tiles: usize,
    /// Each row of the left matrix is a list of pointers to segments. Lists are `list_stride`
    /// apart.
    pub left: *const *const f32,
    pub list_stride: usize,
    pub segments: usize,
    /// The part of each segment to use: `depth` values from `skip` on.
    pub skip: usize,
    pub depth: usize,
    /// How far apart a segment's values are, less one.
    pub left_gap: usize,
    /// `segments * depth` rows of whole vectors.
    pub right: *const f32,
    pub right_stride: usize,
    /// Where to prefetch, and how many values further at each step of the sum.
    pub ahead: *const f32,
    pub ahead_step: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    /// Whether to fetch each tile of `out` and `addend` while it is being summed.
    pub out_is_cold: bool,
    /// How many lanes of each row's last vector exist in `out`, `bias` and `addend`.
    pub last_lanes: usize,
    /// Each of these two is null, or one row.
    pub scale: *const f32,
    pub bias: *const f32,
    /// Null, or laid out like `out`, which it may be.
    pub addend: *const f32,
    pub bounds: Option<[f32; 2]>,
    /// For integers and crossed floats: null, or a row in whole vectors that is first added to the
    /// sums, in their type.
    pub offsets: *const f32,
    /// For the same: how to read the sums of each row. If it is null, they are stored as they are,
    /// and nothing else may be asked for.
    pub row_scales: *const RowScale,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RowScale {
    pub factor: f32,
    /// Added to crossed sums along with the strip's `offsets`.
    pub offset: f32,
}

/// Computes the strip, and leaves the pointers that follow its rows at the rows below it.
///
/// # Safety
/// The strip's pointers cover what its fields describe.
type Kernel = unsafe fn(&mut Strip);

/// The kernels of one level.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub lanes: usize,
    /// By vectors per row, then by rows, both from one.
    kernels: &'static [&'static [Kernel]],
}

macro_rules! kernel_table {
    ($M:ident: $($vectors:literal => [$($rows:literal)*]),*) => {
        &[$(&[$(strip::<$M, $rows, $vectors> as Kernel),*]),*]
    };
}

impl Tiles {
    #[inline]
    pub fn of(level: Level) -> Tiles {
        Tiles::with(level, Multiplier::Floats)
    }

    /// `multiplier` is available at `level`.
    #[inline]
    pub fn with(level: Level, multiplier: Multiplier) -> Tiles {
        with_multiplier!(level, multiplier, M => const { Tiles::of_multiplier::<M>() })
    }

    /// The tiles that fit in the level's registers.
    const fn of_multiplier<M: Multiply>() -> Tiles {
        let kernels: &[&[Kernel]] = match M::V::REGISTERS {
            32 if M::IS_CROSSED => kernel_table!(
                M: 1 => [1 2 3 4 5 6], 2 => [1 2 3 4 5 6 7 8], 3 => [1 2 3 4 5 6]
            ),
            32 if M::V::LANES > 4 || M::IS_PLAIN => kernel_table!(
                M: 1 => [1 2 3 4 5 6 7 8], 2 => [1 2 3 4 5 6 7 8], 3 => [1 2 3 4 5 6 7 8],
                4 => [1 2 3 4 5 6]
            ),
            32 => kernel_table!(M: 1 => [1 2 3], 2 => [1 2 3], 3 => [1 2 3], 4 => [1 2 3]),
            _ if M::V::LANES > 4 || M::IS_PLAIN => {
                kernel_table!(M: 1 => [1 2 3 4 5 6 7 8], 2 => [1 2 3 4 5 6])
            }
            _ => kernel_table!(M: 1 => [1 2 3], 2 => [1 2 3]),
        };
        Tiles { lanes: M::V::LANES, kernels }
    }

    /// Whole vectors that hold `columns`. `lanes` is a power of two, so this needs no division.
    #[inline]
    pub fn vectors(&self, columns: usize) -> usize {
        (columns + self.lanes - 1) >> self.lanes.trailing_zeros()
    }

    /// The width of the panels that `columns` are cut into: as equal as can be, since narrow tiles
    /// are slow.
    pub fn panel_width(&self, columns: usize) -> usize {
        let vectors = self.vectors(columns).max(1);
        let most = match self.kernels.len() {
            // Crossed tiles are fastest two vectors wide, and slowest one wide.
            3 if vectors.is_multiple_of(2) || vectors % 3 == 1 => 2,
            most => most,
        };
        vectors.div_ceil(vectors.div_ceil(most)) * self.lanes
    }

    /// Computes `rows` by `columns`, at most a panel wide, while prefetching `ahead_len` values at
    /// `strip.ahead`.
    ///
    /// # Safety
    /// The strip's pointers cover that many rows and columns.
    #[inline]
    pub unsafe fn run(&self, strip: &mut Strip, rows: usize, columns: usize, ahead_len: usize) {
        let vectors = self.vectors(columns);
        let kernels = self.kernels[vectors - 1];
        strip.last_lanes = columns - (vectors - 1) * self.lanes;
        if rows < MIN_PREFETCHING_ROWS {
            strip.tiles = 1;
            // SAFETY: the strip's pointers cover `rows` and `columns`, the size of this tile.
            return unsafe { kernels[rows - 1](strip) };
        }
        // Heights differ by at most one, so that no tile is too low to keep the multipliers busy.
        let tiles = rows.div_ceil(kernels.len());
        let height = rows / tiles;
        let taller = rows % tiles;
        let steps = (tiles * strip.segments * strip.depth).max(1);
        strip.ahead_step = ahead_len.div_ceil(steps).min(LINE_LEN);
        for (height, count) in [(height + 1, taller), (height, tiles - taller)] {
            if count > 0 {
                strip.tiles = count;
                // SAFETY: the strip's pointers cover `rows` and `columns`. The two calls add up to
                // `rows`, and the first leaves the strip where the second starts.
                unsafe { kernels[height - 1](strip) };
            }
        }
    }
}

unsafe fn strip<M: Multiply, const ROWS: usize, const VECTORS: usize>(strip: &mut Strip) {
    M::enter(
        #[inline(always)]
        || {
            let strip = &mut *strip;
            for _ in 0..strip.tiles {
                if strip.out_is_cold {
                    prefetch_tile::<M::V, ROWS, VECTORS>(strip.out, strip.out_stride);
                    if !strip.addend.is_null() && strip.addend != strip.out {
                        prefetch_tile::<M::V, ROWS, VECTORS>(strip.addend, strip.out_stride);
                    }
                }
                // SAFETY: the strip's pointers cover `tiles` tiles, and have moved on to this one.
                unsafe {
                    let mut sums = if const { M::IS_CROSSED } {
                        crossed::sum::<M::V, M, ROWS, VECTORS>(strip)
                    } else {
                        sum::<M::V, M, ROWS, VECTORS>(strip)
                    };
                    if const { M::IS_INTEGER || M::IS_CROSSED } {
                        scale_rows::<M::V, M, ROWS, VECTORS>(&mut sums, strip);
                    }
                    finish(sums, strip);
                }
                strip.left = strip.left.wrapping_add(ROWS * strip.list_stride);
                strip.out = strip.out.wrapping_add(ROWS * strip.out_stride);
                if !strip.addend.is_null() {
                    strip.addend = strip.addend.wrapping_add(ROWS * strip.out_stride);
                }
            }
        },
    )
}

#[inline(always)]
fn prefetch_tile<V: Vector, const ROWS: usize, const VECTORS: usize>(
    start: *const f32,
    stride: usize,
) {
    unrolled!(row in ROWS => {
        unrolled!(line in (VECTORS * V::LANES).div_ceil(LINE_LEN) => {
            prefetch(start.wrapping_add(row * stride + line * LINE_LEN));
        });
    });
}

#[inline(always)]
unsafe fn sum<V: Vector, M: Multiply<V = V>, const ROWS: usize, const VECTORS: usize>(
    strip: &mut Strip,
) -> [[V; VECTORS]; ROWS] {
    // A multiplication takes several cycles, so a small tile sums alternate steps apart to have
    // enough under way.
    let ways = const {
        if ROWS * VECTORS <= 2 {
            4
        } else if ROWS * VECTORS <= 4 {
            2
        } else {
            1
        }
    };
    let mut sums = [[[V::zero(); VECTORS]; ROWS]; 4];
    let Strip { mut right, right_stride, mut ahead, ahead_step, skip, depth, left_gap, .. } =
        *strip;
    // With narrow vectors a step is over so soon that the loop's own instructions, and the
    // prefetch, would show.
    let is_narrow = V::LANES < LINE_LEN;
    let unroll = if is_narrow { 4 } else { ways };
    // SAFETY: `left` lists `segments` segments for each of `ROWS` rows, each with the values that
    // `skip`, `depth` and `left_gap` select. `right` has a row of whole vectors for each step.
    unsafe {
        for segment in 0..strip.segments {
            let mut left = [std::ptr::null(); ROWS];
            unrolled!(row in ROWS => {
                left[row] = *strip.left.add(row * strip.list_stride + segment)
            });
            macro_rules! step {
                ($sums:expr, $k:expr, $prefetches_for:expr) => {{
                    multiply_add::<V, M, ROWS, VECTORS>($sums, left, $k, right);
                    right = right.wrapping_add(right_stride);
                    if ROWS >= MIN_PREFETCHING_ROWS && $prefetches_for > 0 {
                        prefetch(ahead);
                        ahead = ahead.wrapping_add($prefetches_for * ahead_step);
                    }
                }};
            }
            // A loop of its own, since a step that is not a constant costs an addition for each
            // row.
            if const { M::IS_PLAIN } && left_gap > 0 {
                for k in skip..skip + depth {
                    step!(&mut sums[0], k * (left_gap + 1), 1);
                }
                continue;
            }
            let mut k = skip;
            let end = skip + depth;
            while unroll > 1 && k + unroll <= end {
                unrolled!(turn in 4 => {
                    if turn < unroll {
                        step!(
                            &mut sums[turn % ways], k + turn,
                            if is_narrow { 2 - turn % 2 * 2 } else { 1 }
                        );
                    }
                });
                k += unroll;
            }
            for k in k..end {
                step!(&mut sums[0], k, 1);
            }
        }
    }
    strip.ahead = ahead;
    let mut total = sums[0];
    for part in &sums[1..ways] {
        unrolled!(row in ROWS => {
            unrolled!(v in VECTORS => { total[row][v] = M::add(total[row][v], part[row][v]) });
        });
    }
    total
}

#[inline(always)]
unsafe fn multiply_add<V: Vector, M: Multiply<V = V>, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    left: [*const f32; ROWS],
    k: usize,
    right: *const f32,
) {
    // SAFETY: `right` has `VECTORS` whole vectors, and each row of `left` a value at `k`.
    unsafe {
        let mut weights = [V::zero(); VECTORS];
        unrolled!(v in VECTORS => { weights[v] = V::load(right.add(v * V::LANES)) });
        unrolled!(row in ROWS => {
            let x = V::splat(*left[row].add(k));
            unrolled!(v in VECTORS => {
                sums[row][v] = M::multiply_add(x, weights[v], sums[row][v]);
            });
        });
    }
}

#[inline(always)]
unsafe fn scale_rows<V: Vector, M: Multiply<V = V>, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[V; VECTORS]; ROWS],
    strip: &mut Strip,
) {
    // SAFETY: `offsets` has `VECTORS` whole vectors, and `row_scales` an item for each row. Those
    // that are null are not read, and crossed sums have scales.
    unsafe {
        if !strip.offsets.is_null() {
            unrolled!(row in ROWS => {
                unrolled!(v in VECTORS => {
                    let mut offset = V::load(strip.offsets.add(v * V::LANES));
                    if M::IS_CROSSED {
                        offset = M::add(offset, V::splat((*strip.row_scales.add(row)).offset));
                    }
                    sums[row][v] = M::add(sums[row][v], offset);
                });
            });
        }
        if !strip.row_scales.is_null() {
            unrolled!(row in ROWS => {
                let factor = V::splat((*strip.row_scales.add(row)).factor);
                unrolled!(v in VECTORS => {
                    let sum = sums[row][v];
                    let sum = if M::IS_INTEGER { sum.integers_to_floats() } else { sum };
                    sums[row][v] = sum * factor;
                });
            });
            strip.row_scales = strip.row_scales.add(ROWS);
        }
    }
}

#[inline(always)]
unsafe fn finish<V: Vector, const ROWS: usize, const VECTORS: usize>(
    mut sums: [[V; VECTORS]; ROWS],
    strip: &Strip,
) {
    let Strip { out, out_stride, last_lanes, scale, bias, addend, bounds, .. } = *strip;
    let lanes = |v: usize| if v + 1 == VECTORS { last_lanes } else { V::LANES };
    // SAFETY: `out` and `addend` have `ROWS` rows, and `scale` and `bias` one, each ending after
    // `last_lanes` of its last vector. Those that are null are not read.
    unsafe {
        if !bias.is_null() || !scale.is_null() {
            unrolled!(v in VECTORS => {
                let scale = V::load_or(scale, v * V::LANES, lanes(v), 1.0);
                let bias = V::load_or(bias, v * V::LANES, lanes(v), 0.0);
                unrolled!(row in ROWS => { sums[row][v] = sums[row][v].mul_add(scale, bias) });
            });
        }
        if !addend.is_null() {
            unrolled!(row in ROWS => {
                let addend = addend.add(row * out_stride);
                unrolled!(v in VECTORS => {
                    sums[row][v] = sums[row][v] + V::load_first(addend.add(v * V::LANES), lanes(v));
                });
            });
        }
        if let Some([low, high]) = bounds {
            unrolled!(row in ROWS => {
                unrolled!(v in VECTORS => { sums[row][v] = sums[row][v].clamp(low, high) });
            });
        }
        unrolled!(row in ROWS => {
            unrolled!(v in VECTORS => {
                sums[row][v].store_first(out.add(row * out_stride + v * V::LANES), lanes(v))
            });
        });
    }
}
