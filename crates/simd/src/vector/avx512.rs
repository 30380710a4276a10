use std::arch::x86_64::*;

use super::{Vector, intrinsics, operators, unrolled};

#[derive(Clone, Copy)]
pub struct F32x16(__m512);

operators!(
    F32x16: Add add _mm512_add_ps, Sub sub _mm512_sub_ps, Mul mul _mm512_mul_ps,
    Div div _mm512_div_ps
);

#[inline(always)]
fn first(count: usize) -> __mmask16 {
    ((1u32 << count) - 1) as __mmask16
}

impl F32x16 {
    intrinsics! {
        fn words(self) -> __m512i { _mm512_castps_si512(self.0) }
        fn of_words(words: __m512i) -> Self { Self(_mm512_castsi512_ps(words)) }
    }
}

impl Vector for F32x16 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Mask = __mmask16;

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: the type is used only where its level is available.
        unsafe { crate::level::WithFeatures::with_avx512(body) }
    }

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm512_fmadd_ps(self.0, factor.0, addend.0))
        }
        fn min(self, other: Self) -> Self { Self(_mm512_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm512_max_ps(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm512_and_ps(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm512_xor_ps(self.0, other.0)) }
        fn less_than(self, other: Self) -> __mmask16 {
            _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0)
        }
        fn select(mask: __mmask16, yes: Self, no: Self) -> Self {
            Self(_mm512_mask_blend_ps(mask, no.0, yes.0))
        }
        fn any(mask: __mmask16) -> bool { _kortestz_mask16_u8(mask, mask) == 0 }
        fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
        fn inverse_sqrt(self) -> Self {
            // A step of Newton's method doubles the estimate's 14 bits. It would spoil a zero or an
            // infinity.
            let estimate = Self(_mm512_rsqrt14_ps(self.0));
            let one = Self::splat(1.0);
            let error = (self * estimate).mul_add(estimate, one.neg());
            Self::select(
                error.less_than(one), (estimate * Self::splat(-0.5)).mul_add(error, estimate),
                estimate
            )
        }
        fn scale(self, exponent: Self) -> Self { Self(_mm512_scalef_ps(self.0, exponent.0)) }
        fn exponent(self) -> Self { Self(_mm512_getexp_ps(self.0)) }
        fn split_power_of_two(self) -> (Self, Self) {
            let fraction = Self(_mm512_reduce_ps::<_MM_FROUND_NO_EXC>(self.0));
            (fraction, Self::splat(1.0).scale(self - fraction))
        }
        fn add_integers(self, other: Self) -> Self {
            Self::of_words(_mm512_add_epi32(self.words(), other.words()))
        }
        fn integers_to_floats(self) -> Self { Self(_mm512_cvtepi32_ps(self.words())) }
        fn multiply_pairs(self, other: Self) -> Self {
            Self::of_words(_mm512_madd_epi16(self.words(), other.words()))
        }
        fn round_to_pairs(self, next: Self) -> Self {
            let mixed = _mm512_packs_epi32(_mm512_cvtps_epi32(self.0), _mm512_cvtps_epi32(next.0));
            let order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
            Self::of_words(_mm512_permutexvar_epi64(order, mixed))
        }
        fn shifted(self, next: Self) -> Self {
            Self::of_words(_mm512_alignr_epi32::<1>(next.words(), self.words()))
        }
        fn largest(self) -> f32 {
            let eight =
                _mm256_max_ps(_mm512_castps512_ps256(self.0), _mm512_extractf32x8_ps::<1>(self.0));
            let four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps::<1>(eight));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn sum(self) -> f32 { _mm512_reduce_add_ps(self.0) }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: AVX-512 is available, and the caller vouches for 16 floats at `source`.
        unsafe { Self(_mm512_loadu_ps(source)) }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: AVX-512 is available, and the caller vouches for room for 16 floats at `target`.
        unsafe { _mm512_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: masked lanes are not read.
        unsafe { Self(_mm512_maskz_loadu_ps(first(count), source)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: masked lanes are not written.
        unsafe { _mm512_mask_storeu_ps(target, first(count), self.0) }
    }

    #[inline(always)]
    unsafe fn transpose(
        source: *const f32,
        source_stride: usize,
        target: *mut f32,
        target_stride: usize,
    ) {
        // SAFETY: AVX-512 is available, and every access is inside the caller's 16 by 16 squares.
        unsafe {
            let mut rows = [_mm512_setzero_ps(); 16];
            unrolled!(long i in 16 => { rows[i] = _mm512_loadu_ps(source.add(i * source_stride)) });
            // Four perfect shuffles of sixteen rows transpose them.
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            unrolled!(_round in 4 => {
                let before = rows;
                unrolled!(i in 8 => {
                    rows[2 * i] = _mm512_permutex2var_ps(before[i], low, before[i + 8]);
                    rows[2 * i + 1] = _mm512_permutex2var_ps(before[i], high, before[i + 8]);
                });
            });
            unrolled!(long i in 16 => { _mm512_storeu_ps(target.add(i * target_stride), rows[i]) });
        }
    }
}
