use std::arch::x86_64::*;

use super::{ROUNDER, Vector, intrinsics, operators, unrolled};

#[derive(Clone, Copy)]
pub struct F32x8(__m256);

operators!(
    F32x8: Add add _mm256_add_ps, Sub sub _mm256_sub_ps, Mul mul _mm256_mul_ps,
    Div div _mm256_div_ps
);

impl F32x8 {
    intrinsics! {
        fn words(self) -> __m256i { _mm256_castps_si256(self.0) }
        fn of_words(words: __m256i) -> Self { Self(_mm256_castsi256_ps(words)) }
        fn first(count: usize) -> __m256i {
            _mm256_cmpgt_epi32(
                _mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
            )
        }
        fn power_of_two(exponent: __m256i) -> Self {
            Self(
                _mm256_castsi256_ps(
                    _mm256_slli_epi32::<23>(_mm256_add_epi32(exponent, _mm256_set1_epi32(127)))
                )
            )
        }
    }
}

impl Vector for F32x8 {
    const LANES: usize = 8;
    type Mask = __m256;

    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        // SAFETY: the type is used only where its level is available.
        unsafe { crate::level::WithFeatures::with_avx2(body) }
    }

    intrinsics! {
        fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
        fn mul_add(self, factor: Self, addend: Self) -> Self {
            Self(_mm256_fmadd_ps(self.0, factor.0, addend.0))
        }
        fn min(self, other: Self) -> Self { Self(_mm256_min_ps(self.0, other.0)) }
        fn max(self, other: Self) -> Self { Self(_mm256_max_ps(self.0, other.0)) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_ps(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_ps(self.0, other.0)) }
        fn less_than(self, other: Self) -> __m256 { _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0) }
        fn select(mask: __m256, yes: Self, no: Self) -> Self {
            Self(_mm256_blendv_ps(no.0, yes.0, mask))
        }
        fn any(mask: __m256) -> bool { _mm256_movemask_ps(mask) != 0 }
        fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
        fn scale(self, exponent: Self) -> Self {
            let whole = _mm256_cvtps_epi32(exponent.0);
            let half = _mm256_srai_epi32::<1>(whole);
            self * Self::power_of_two(half) * Self::power_of_two(_mm256_sub_epi32(whole, half))
        }
        fn exponent(self) -> Self {
            Self(
                _mm256_cvtepi32_ps(_mm256_srli_epi32::<23>(_mm256_castps_si256(self.0)))
            ) - Self::splat(127.0)
        }
        fn split_power_of_two(self) -> (Self, Self) {
            let x = self.clamp(-127.0, 128.0);
            let biased = Self::splat(ROUNDER + 127.0);
            let whole = x + biased;
            (
                x - (whole - biased),
                Self(_mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(whole.0))))
            )
        }
        fn add_integers(self, other: Self) -> Self {
            Self::of_words(_mm256_add_epi32(self.words(), other.words()))
        }
        fn integers_to_floats(self) -> Self { Self(_mm256_cvtepi32_ps(self.words())) }
        fn multiply_pairs(self, other: Self) -> Self {
            Self::of_words(_mm256_madd_epi16(self.words(), other.words()))
        }
        fn round_to_pairs(self, next: Self) -> Self {
            let mixed = _mm256_packs_epi32(_mm256_cvtps_epi32(self.0), _mm256_cvtps_epi32(next.0));
            Self::of_words(_mm256_permute4x64_epi64::<0b11_01_10_00>(mixed))
        }
        fn largest(self) -> f32 {
            let four =
                _mm_max_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        }
        fn sum(self) -> f32 {
            let four =
                _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    unsafe fn load(source: *const f32) -> Self {
        // SAFETY: AVX2 is available, and the caller vouches for 8 floats at `source`.
        unsafe { Self(_mm256_loadu_ps(source)) }
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32) {
        // SAFETY: AVX2 is available, and the caller vouches for room for 8 floats at `target`.
        unsafe { _mm256_storeu_ps(target, self.0) }
    }

    #[inline(always)]
    unsafe fn load_first(source: *const f32, count: usize) -> Self {
        // SAFETY: masked lanes are not read.
        unsafe {
            if count == 8 {
                Self::load(source)
            } else {
                Self(_mm256_maskload_ps(source, Self::first(count)))
            }
        }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize) {
        // SAFETY: masked lanes are not written. A masked store is slow on AMD processors, hence the
        // test.
        unsafe {
            if count == 8 {
                self.store(target)
            } else {
                _mm256_maskstore_ps(target, Self::first(count), self.0)
            }
        }
    }

    #[inline(always)]
    unsafe fn transpose(
        source: *const f32,
        source_stride: usize,
        target: *mut f32,
        target_stride: usize,
    ) {
        // SAFETY: AVX2 is available, and every access is inside the caller's two 8 by 8 squares.
        unsafe {
            unrolled!(half in 2 => {
                // Rows i and i + 4 share a register, and two perfect shuffles transpose each
                // 128-bit lane.
                let mut rows = [_mm256_setzero_ps(); 4];
                unrolled!(i in 4 => {
                    let low = source.add(i * source_stride + 4 * half);
                    rows[i] = _mm256_loadu2_m128(low.add(4 * source_stride), low);
                });
                unrolled!(_round in 2 => {
                    let [a, b, c, d] = rows;
                    rows = [
                        _mm256_unpacklo_ps(a, c),
                        _mm256_unpackhi_ps(a, c),
                        _mm256_unpacklo_ps(b, d),
                        _mm256_unpackhi_ps(b, d),
                    ];
                });
                unrolled!(i in 4 => {
                    _mm256_storeu_ps(target.add((4 * half + i) * target_stride), rows[i])
                });
            });
        }
    }
}
