//! One vector of `f32` per level, behind a trait, so that each kernel is written once.
//!
//! A vector type may be used only where its level is available. [`dispatch!`] is the only place
//! that names one.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;

use std::ops::{Add, Div, Mul, Sub};

/// The lanes of the widest vector.
pub const MAX_LANES: usize = 16;

/// Adding this, 1.5 * 2^23, rounds a small value to a whole number, and leaves that in the low
/// bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// Evaluates `$body` with `$V` naming the vector type of `$level`, which must come from
/// `Level::current`.
macro_rules! dispatch {
    ($level:expr, $V:ident => $body:expr) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx512 => {
                type $V = $crate::vector::avx512::F32x16;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx2 => {
                type $V = $crate::vector::avx2::F32x8;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Level::Neon => {
                type $V = $crate::vector::neon::F32x4;
                $body
            }
            _ => {
                type $V = $crate::vector::portable::F32x4;
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// Compiles `$body`, and all that is inlined into it, as one function with the instructions of
/// `$V`.
macro_rules! compiled_for {
    ($V:ty, $body:expr) => {
        <$V as $crate::vector::Vector>::enter(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use compiled_for;

/// Repeats `$body` with `$i` from 0 to `$count`, a constant of at most 8 (20 if `long`), so that
/// arrays indexed by it stay in registers whatever the optimiser's unrolling budget.
macro_rules! unrolled {
    ($i:ident in $count:expr => $body:block) => {
        $crate::vector::unrolled!(@each $i, $count, $body, 0 1 2 3 4 5 6 7);
    };
    (long $i:ident in $count:expr => $body:block) => {
        $crate::vector::unrolled!(
            @each $i, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
        );
    };
    (@each $i:ident, $count:expr, $body:block, $($index:literal)*) => {
        $(if const { $index < $count } {
            let $i: usize = std::convert::identity($index);
            $body
        })*
    };
}
pub(crate) use unrolled;

pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;
    /// How many vectors the processor holds at once.
    const REGISTERS: usize = 16;
    type Mask: Copy;

    /// See [`compiled_for!`].
    fn enter<R>(body: impl FnOnce() -> R) -> R;

    fn splat(value: f32) -> Self;

    /// # Safety
    /// `LANES` values at `source` are readable.
    unsafe fn load(source: *const f32) -> Self;

    /// # Safety
    /// `LANES` values at `target` are writable.
    unsafe fn store(self, target: *mut f32);

    /// Loads `count <= LANES` values, and zeros after them.
    ///
    /// # Safety
    /// `count` values at `source` are readable.
    unsafe fn load_first(source: *const f32, count: usize) -> Self;

    /// Stores the first `count <= LANES` lanes.
    ///
    /// # Safety
    /// `count` values at `target` are writable.
    unsafe fn store_first(self, target: *mut f32, count: usize);

    /// `self * factor + addend`, with one rounding or two.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The lesser; `other` if either is NaN.
    fn min(self, other: Self) -> Self;
    /// The greater; `other` if either is NaN.
    fn max(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn less_than(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// `self * 2^exponent`, for whole exponents in [-250, 250].
    fn scale(self, exponent: Self) -> Self;
    /// `floor(log2(self))`, for positive normal values.
    fn exponent(self) -> Self;
    /// `self - n` and `2^n`, for the nearest whole `n`. The power may flush to zero, and the first
    /// is never infinite.
    fn split_power_of_two(self) -> (Self, Self);
    fn sum(self) -> f32;

    /// Transposes a square of `LANES` rows.
    ///
    /// # Safety
    /// The square at `source` is readable and the one at `target` writable.
    unsafe fn transpose(
        source: *const f32,
        source_stride: usize,
        target: *mut f32,
        target_stride: usize,
    );

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// [`load_first`](Self::load_first) at `offset` from `source`, or `absent` in every lane if
    /// that is null.
    ///
    /// # Safety
    /// `source` is null, or `count` values at the offset are readable.
    #[inline(always)]
    unsafe fn load_or(source: *const f32, offset: usize, count: usize, absent: f32) -> Self {
        if source.is_null() {
            Self::splat(absent)
        } else {
            // SAFETY: `source` is not null, so the caller vouches for `count` floats at `offset`.
            unsafe { Self::load_first(source.add(offset), count) }
        }
    }

    #[inline(always)]
    fn keep_bits(self, bits: u32) -> Self {
        self.and(Self::splat(f32::from_bits(bits)))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.keep_bits(0x7fff_ffff)
    }

    #[inline(always)]
    fn neg(self) -> Self {
        self.xor(Self::splat(-0.0))
    }

    /// `self`, negated where `other` has its sign bit set.
    #[inline(always)]
    fn times_sign_of(self, other: Self) -> Self {
        self.xor(other.keep_bits(0x8000_0000))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let mut lanes = self.to_array();
        lanes[..Self::LANES].iter_mut().for_each(|lane| *lane = lane.sqrt());
        Self::read(&lanes)
    }

    #[inline(always)]
    fn inverse_sqrt(self) -> Self {
        Self::splat(1.0) / self.sqrt()
    }

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        Self::select(mask, Self::splat(1.0), Self::zero()).sum() > 0.0
    }

    /// The lanes from the second on, and then the first of `next`.
    #[inline(always)]
    fn shifted(self, next: Self) -> Self {
        let mut lanes = self.to_array();
        lanes.copy_within(1..Self::LANES, 0);
        lanes[Self::LANES - 1] = next.to_array()[0];
        Self::read(&lanes)
    }

    /// Of lanes that are not NaN.
    #[inline(always)]
    fn largest(self) -> f32 {
        let mut lanes = self.to_array();
        let mut width = Self::LANES;
        while width > 1 {
            width /= 2;
            for i in 0..width {
                lanes[i] = if lanes[i] > lanes[i + width] { lanes[i] } else { lanes[i + width] };
            }
        }
        lanes[0]
    }

    /// The wrapping sums of lanes that hold `i32`.
    #[inline(always)]
    fn add_integers(self, other: Self) -> Self {
        map_words(self, other, u32::wrapping_add)
    }

    /// The nearest floats to lanes that hold `i32`.
    #[inline(always)]
    fn integers_to_floats(self) -> Self {
        map_words(self, self, |word, _| (word as i32 as f32).to_bits())
    }

    /// For lanes that hold two `i16`, the wrapping sum of their products, as `i32`.
    #[inline(always)]
    fn multiply_pairs(self, other: Self) -> Self {
        map_words(self, other, |a, b| {
            let product =
                |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
            product(0).wrapping_add(product(16)) as u32
        })
    }

    /// The lanes of `self` and then of `next`, as the nearest `i16`. NaN gives any.
    #[inline(always)]
    fn round_to_pairs(self, next: Self) -> Self {
        let halves = [self.to_array(), next.to_array()];
        let term = |at: usize| {
            u32::from(halves[at / Self::LANES][at % Self::LANES].round_ties_even() as i16 as u16)
        };
        let mut words = [0.0; MAX_LANES];
        for (lane, word) in words[..Self::LANES].iter_mut().enumerate() {
            *word = f32::from_bits(term(2 * lane) | term(2 * lane + 1) << 16);
        }
        Self::read(&words)
    }

    /// Keeps NaN.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        Self::splat(high).min(Self::splat(low).max(self))
    }

    /// The lanes, then zeros.
    #[inline(always)]
    fn to_array(self) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: no vector is longer than the array.
        unsafe { self.store(lanes.as_mut_ptr()) };
        lanes
    }

    /// The first `LANES` of `values`, and zeros if there are fewer.
    #[inline(always)]
    fn read(values: &[f32]) -> Self {
        // SAFETY: the count is within the slice.
        unsafe { Self::load_first(values.as_ptr(), values.len().min(Self::LANES)) }
    }

    /// Stores as many lanes as fit.
    #[inline(always)]
    fn write(self, values: &mut [f32]) {
        // SAFETY: the count is within the slice.
        unsafe { self.store_first(values.as_mut_ptr(), values.len().min(Self::LANES)) }
    }
}

#[inline(always)]
fn map_words<V: Vector>(a: V, b: V, function: impl Fn(u32, u32) -> u32) -> V {
    let mut words = a.to_array();
    for (word, other) in words[..V::LANES].iter_mut().zip(b.to_array()) {
        *word = f32::from_bits(function(word.to_bits(), other.to_bits()));
    }
    V::read(&words)
}

/// Implements the arithmetic operators of a vector type with intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($V:ident: $($Trait:ident $method:ident $intrinsic:ident),*) => {
        $(impl std::ops::$Trait for $V {
            type Output = $V;
            #[inline(always)]
            fn $method(self, other: $V) -> $V {
                // SAFETY: the type is used only where its level is available.
                unsafe { $V($intrinsic(self.0, other.0)) }
            }
        })*
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use operators;

/// Defines trait methods whose bodies are intrinsics that touch no memory.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident $parameters:tt -> $Output:ty $body:block)*) => {
        $(#[inline(always)]
        fn $name $parameters -> $Output {
            // SAFETY: the type is used only where its level is available.
            unsafe { $body }
        })*
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use intrinsics;

/// Asks for the cache line at `address`, which may be any value, to be brought into the
/// second-level cache.
#[inline(always)]
pub fn prefetch(address: *const f32) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!(
            "prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags)
        );
    }
    let _ = address;
}
