//! The multipliers that only x86-64 has.
//!
//! They are in assembly because the compiler splits the fused instructions in two, and moves
//! crossed sums from register to register until it runs out.

use std::arch::asm;
use std::arch::x86_64::*;
use std::mem::transmute_copy as cast;

use super::multiplier::Multiply;
use crate::vector::avx2::F32x8;
use crate::vector::avx512::F32x16;

/// The template of one instruction, which needs no spare register.
macro_rules! fused {
    ($instruction:literal) => {
        concat!($instruction, " {s}, {l}, {r} /* {t} */")
    };
}

macro_rules! multipliers {
    ($(
        $Name:ident($V:ty, $Register:ty, $class:ident, $features:literal, $template:expr)
        { $($more:tt)* }
    )*) => {$(
        pub struct $Name;

        impl Multiply for $Name {
            type V = $V;

            #[inline(always)]
            fn enter<R>(body: impl FnOnce() -> R) -> R {
                #[inline(never)]
                #[target_feature(enable = $features)]
                fn with_features<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                // SAFETY: the type is used only where its multiplier is available.
                unsafe { with_features(body) }
            }

            #[inline(always)]
            fn multiply_add(left: $V, right: $V, sums: $V) -> $V {
                #[inline]
                #[target_feature(enable = $features)]
                fn step(left: $Register, right: $Register, mut sums: $Register) -> $Register {
                    let mut _spare = sums;
                    // SAFETY: the instructions touch only these registers.
                    unsafe {
                        asm!(
                            $template,
                            s = inout($class) sums, l = in($class) left, r = in($class) right,
                            t = out($class) _spare,
                            options(nomem, nostack, preserves_flags),
                        );
                    }
                    sums
                }
                // SAFETY: the instruction is available, and any bits are valid in its registers,
                // which are as large as the vectors.
                unsafe { cast(&step(cast(&left), cast(&right), cast(&sums))) }
            }

            $($more)*
        }
    )*};
}

/// [`Multiply::cross`], from an addition and a multiplication for each sign.
macro_rules! crossed {
    ($Register:ty, $class:ident, $features:literal, $plain:tt, $negated:tt) => {
        const IS_CROSSED: bool = true;

        #[inline(always)]
        fn cross<const NEGATED: bool>(x: [Self::V; 2], w: [Self::V; 2], sums: Self::V) -> Self::V {
            #[inline]
            #[target_feature(enable = $features)]
            fn step<const NEGATED: bool>(
                [x0, x1]: [$Register; 2],
                [w0, w1]: [$Register; 2],
                mut sums: $Register,
            ) -> $Register {
                // SAFETY: the instructions touch only these registers.
                unsafe {
                    if NEGATED {
                        crossed!(@asm $class, $negated, x0, x1, w0, w1, sums);
                    } else {
                        crossed!(@asm $class, $plain, x0, x1, w0, w1, sums);
                    }
                }
                sums
            }
            // SAFETY: the instructions are available, and any bits are valid in their registers,
            // which are as large as the vectors.
            unsafe { cast(&step::<NEGATED>(cast(&x), cast(&w), cast(&sums))) }
        }
    };
    (
        @asm $class:ident, [$add:literal, $multiply:literal],
        $x0:ident, $x1:ident, $w0:ident, $w1:ident, $sums:ident
    ) => {{
        let [mut _a, mut _b] = [$sums; 2];
        asm!(
            concat!($add, " {a}, {x0}, {w1}"),
            concat!($add, " {b}, {x1}, {w0}"),
            concat!($multiply, " {sums}, {a}, {b}"),
            x0 = in($class) $x0, x1 = in($class) $x1, w0 = in($class) $w0, w1 = in($class) $w1,
            a = out($class) _a, b = out($class) _b, sums = inout($class) $sums,
            options(nomem, nostack, preserves_flags),
        );
    }};
}

multipliers! {
    Pairs256(F32x8, __m256, ymm_reg, "avx2,fma", "vpmaddwd {t}, {l}, {r}\nvpaddd {s}, {s}, {t}") {}
    FusedPairs256(F32x8, __m256, ymm_reg, "avx2,fma,avxvnni", fused!("{{vex}} vpdpwssd")) {}
    FusedQuads256(F32x8, __m256, ymm_reg, "avx2,fma,avxvnni", fused!("{{vex}} vpdpbusd")) {}

    CrossedFloats512(F32x16, __m512, zmm_reg, "avx512bw,avx512dq,avx512vl", fused!("vfmadd231ps")) {
        const IS_INTEGER: bool = false;
        crossed!(__m512, zmm_reg, "avx512f", ["vaddps", "vfmadd231ps"], ["vsubps", "vfnmadd231ps"]);
    }
    FusedPairs512(
        F32x16, __m512, zmm_reg, "avx512dq,avx512vl,avx512bw,avx512vnni", fused!("vpdpwssd")
    ) {}
    CrossedPairs512(
        F32x16, __m512, zmm_reg, "avx512dq,avx512vl,avx512bw,avx512vnni", fused!("vpdpwssd")
    ) {
        // Wrapping sums lose nothing, whatever piles up.
        crossed!(
            __m512, zmm_reg, "avx512bw,avx512vnni", ["vpaddw", "vpdpwssd"], ["vpaddw", "vpdpwssd"]
        );
    }
    FusedQuads512(
        F32x16, __m512, zmm_reg, "avx512dq,avx512vl,avx512bw,avx512vnni", fused!("vpdpbusd")
    ) {}
    BfloatPairs512(
        F32x16, __m512, zmm_reg, "avx512bw,avx512dq,avx512vl,avx512bf16", fused!("vdpbf16ps")
    ) {
        const IS_INTEGER: bool = false;

        #[inline(always)]
        fn to_pairs(first: F32x16, second: F32x16) -> F32x16 {
            // SAFETY: the instruction is available, and any bits are valid in its registers, which
            // are as large as the vectors.
            unsafe { cast(&_mm512_cvtne2ps_pbh(cast(&second), cast(&first))) }
        }
    }
}
