//! Packs weights as words of narrow terms.

use ff_pool::{SharedPtr, ThreadPool};

use super::crossed::signs;
use super::multiplier::Multiplier;
use super::packed::Encoding;
use super::tile::Tiles;
use super::words::{Rows, Words, copy_cost};
use super::{Arithmetic, Bytes, Matrix, PackedMatrix};
use crate::buffer::Aligned;
use crate::scratch::Scratch;
use crate::vector::MAX_LANES;
use crate::{Level, OutOfMemory};

/// With more terms, too few bits would be left for each.
const MAX_DEPTH: usize = 1 << 17;
/// The sums of squares that a row of weights can be scaled by.
const ENERGIES: std::ops::RangeInclusive<f32> = 1e-30..=1e30;

impl Arithmetic {
    /// The arithmetic that weights of this size get at the current level if they ask for this one,
    /// and each row on the left has so many segments.
    pub(crate) fn for_weights(self, [depth, columns]: [usize; 2], segments: usize) -> Arithmetic {
        let tiles = Tiles::of(Level::current());
        let saved = depth.saturating_mul(tiles.vectors(columns)) / 2;
        let pays = depth <= MAX_DEPTH && saved > copy_cost(depth, segments, tiles.lanes);
        let is_faster = pays && Multiplier::best(self, Level::current()).is_some();
        if is_faster && self != Arithmetic::Int8 { self } else { Arithmetic::Float32 }
    }
}

/// The length of each row, unless one is extreme.
pub fn row_lengths(source: Matrix, pool: &ThreadPool) -> Option<Aligned> {
    let energies = source.row_energies(pool);
    // Trained networks have dead rows, whose weights decay without reaching zero.
    let has_ordinary_row = energies.iter().any(|energy| (1e-12..).contains(energy));
    let length = |&energy: &f32| match energy {
        _ if ENERGIES.contains(&energy) => Some(energy.sqrt()),
        _ if energy < 1.0 && has_ordinary_row => Some(ENERGIES.start().sqrt()),
        _ => None,
    };
    energies.iter().map(length).collect()
}

impl PackedMatrix {
    /// As [`PackedMatrix::fastest`], but for products in `arithmetic` if that is faster and suits
    /// the weights. Such a matrix cannot be unpacked.
    pub fn rounded(
        source: Matrix,
        column_scale: Option<&[f32]>,
        arithmetic: Arithmetic,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let arithmetic = arithmetic.for_weights([source.rows, source.columns], 1);
        let factors = match arithmetic {
            Arithmetic::Int16 => row_lengths(source, pool),
            _ => Some(Aligned::default()),
        };
        match Multiplier::best(arithmetic, Level::current()).zip(factors) {
            Some((multiplier, factors)) => {
                PackedMatrix::of_pairs(source, column_scale, multiplier, factors, pool)
            }
            None => PackedMatrix::fastest(source, column_scale, pool),
        }
    }

    /// `multiplier` takes pairs and is available, and the source is not empty. For integers, each
    /// row has a positive factor.
    pub(crate) fn of_pairs(
        source: Matrix,
        column_scale: Option<&[f32]>,
        multiplier: Multiplier,
        factors: Aligned,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let Matrix { rows: depth, columns, .. } = source;
        let level = Level::current();
        assert!(multiplier.is_available(level) && multiplier.terms_per_word() == 2);
        assert!(column_scale.is_none_or(|scale| scale.len() == columns), "one scale per column");
        let signs = signs(depth.div_ceil(2));
        let divisors: Aligned = factors.iter().map(|factor| factor.recip()).collect();
        let mut scales = column_scale.map_or_else(|| vec![1.0; columns], <[f32]>::to_vec);
        let mut packed = PackedMatrix::uninitialised(depth.div_ceil(2), columns, multiplier, true)?;
        let is_crossed = multiplier == Multiplier::CrossedPairs;
        let mut offsets = vec![0.0; columns.next_multiple_of(MAX_LANES)];
        let start = SharedPtr(offsets.as_mut_ptr());
        pool.try_for_each_chunk(&mut scales, packed.panel_width, |panel, scales| {
            let first = panel * packed.panel_width;
            let by_column = source.part(0..depth, first..first + scales.len()).transposed_if(true);
            let width = depth.next_multiple_of(MAX_LANES);
            let floats = Scratch::new(scales.len() * width)?;
            let list: Vec<_> = (0..scales.len())
                .map(|column| floats.as_ptr().wrapping_add(column * width).cast_const())
                .collect();
            let rows =
                Rows { list: list.as_ptr(), count: list.len(), segments: 1, segment_len: depth };
            let words = Words::new(rows.count, depth.div_ceil(2))?;
            // SAFETY: the multiplier is available, each buffer has a row for each column, and no
            // other task has this panel.
            unsafe {
                by_column.pack(level, None, floats.as_ptr(), width);
                words.round((level, multiplier), rows, [&divisors, &signs], 0);
                for (column, scale) in scales.iter_mut().enumerate() {
                    let own = words.scales(column).read();
                    *scale *= own.factor;
                    start.get().add(first + column).write(own.offset);
                }
                packed.set_panel(first, &words);
            }
            Ok(())
        })?;
        let arithmetic = match multiplier {
            Multiplier::BfloatPairs => Arithmetic::Bfloat16,
            _ => Arithmetic::Int16,
        };
        packed.column_scale = Some(scales.into());
        packed.encoding = Some(Encoding {
            arithmetic,
            multiplier,
            depth,
            factors,
            signs,
            offsets: if is_crossed { offsets.into() } else { Box::default() },
            gains: Box::default(),
        });
        Ok(packed)
    }

    /// Packs bytes, which are not empty, for [`gemm_bytes`](super::gemm_bytes). Memory that
    /// `is_lasting` is slower to get, and faster to read.
    pub fn of_bytes(
        source: Bytes,
        is_lasting: bool,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let best = Multiplier::best(Arithmetic::Int8, Level::current());
        let multiplier = best.filter(|_| source.is_signed).unwrap_or(Multiplier::Pairs);
        PackedMatrix::of_bytes_for(source, multiplier, is_lasting, pool)
    }

    pub(crate) fn of_bytes_for(
        source: Bytes,
        multiplier: Multiplier,
        is_lasting: bool,
        pool: &ThreadPool,
    ) -> Result<PackedMatrix, OutOfMemory> {
        let Bytes { rows: depth, columns, .. } = source;
        assert!(depth > 0 && columns > 0 && multiplier.is_available(Level::current()));
        let height = depth.div_ceil(multiplier.terms_per_word());
        let mut packed = PackedMatrix::uninitialised(height, columns, multiplier, is_lasting)?;
        let mut offsets = vec![0.0; columns.next_multiple_of(MAX_LANES)];
        let start = SharedPtr(offsets.as_mut_ptr());
        let panel_width = packed.panel_width;
        pool.for_each_job(columns.div_ceil(panel_width), depth * panel_width, &|panel, _| {
            let span = panel * panel_width..columns.min((panel + 1) * panel_width);
            let words = source.transposed_if(true).words(span.clone(), multiplier, false)?;
            // SAFETY: `words` has a row for each column of the panel, which no other job has.
            unsafe {
                for (row, column) in span.clone().enumerate() {
                    let quads = std::slice::from_raw_parts(words.row(row).cast::<i8>(), depth);
                    let sum = quads.iter().fold(0i32, |sum, &term| sum.wrapping_add(term.into()));
                    start.get().add(column).write(f32::from_bits(sum.wrapping_mul(-128) as u32));
                }
                packed.set_panel(span.start, &words);
            }
            Ok(())
        })?;
        let offsets =
            if multiplier == Multiplier::FusedQuads { offsets } else { Vec::new() }.into();
        let arithmetic = Arithmetic::Int8;
        let [factors, signs] = Default::default();
        packed.encoding = Some(Encoding {
            arithmetic,
            multiplier,
            depth,
            factors,
            signs,
            offsets,
            gains: Box::default(),
        });
        Ok(packed)
    }

    /// # Safety
    /// `words` has been given a row for each column of the panel at `column`, which nothing else
    /// touches.
    unsafe fn set_panel(&self, column: usize, words: &Words) {
        let (columns, width) = self.panel_size(column);
        // SAFETY: the rows have been written, and the panel has room for their transpose.
        unsafe {
            let values = std::slice::from_raw_parts(words.row(0), columns * words.stride);
            let by_row = Matrix::new(values, columns, words.stride).transposed_if(true);
            by_row.pack(self.level, None, self.at(column, 0, width), width);
        }
    }
}
