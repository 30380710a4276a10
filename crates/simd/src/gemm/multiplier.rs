//! The instructions that multiply: one float in each 32-bit word, or several narrower terms.

use std::marker::PhantomData;

use crate::Level;
use crate::vector::Vector;

/// The type in which the terms of a product are multiplied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    #[default]
    Float32,
    /// Both operands are rounded to bfloat16, and summed in `f32`.
    Bfloat16,
    /// Each row on the left and each column on the right is scaled to 16-bit integers.
    Int16,
    /// The operands are bytes, and the sums are exact.
    Int8,
}

impl Arithmetic {
    pub fn name(self) -> &'static str {
        match self {
            Arithmetic::Float32 => "float32",
            Arithmetic::Bfloat16 => "bfloat16",
            Arithmetic::Int16 => "int16",
            Arithmetic::Int8 => "int8",
        }
    }
}

/// An instruction that adds the products of a word's terms to a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiplier {
    Floats,
    /// Floats, with a third fewer multiplications: see [`crossed`](super::crossed).
    CrossedFloats,
    /// Of 16-bit integers, with a separate addition. Every level has it.
    Pairs,
    FusedPairs,
    /// Fused pairs, crossed like floats. The sums are the same, if no term is over 16383.
    CrossedPairs,
    /// Of unsigned bytes on the left, and signed ones on the right.
    FusedQuads,
    BfloatPairs,
}

impl Multiplier {
    pub fn terms_per_word(self) -> usize {
        match self {
            Multiplier::Floats | Multiplier::CrossedFloats => 1,
            Multiplier::FusedQuads => 4,
            _ => 2,
        }
    }

    pub fn is_available(self, level: Level) -> bool {
        match self {
            Multiplier::Floats | Multiplier::Pairs => true,
            Multiplier::CrossedFloats => level == Level::Avx512,
            Multiplier::FusedPairs | Multiplier::FusedQuads => level.has_vnni(),
            Multiplier::CrossedPairs => level == Level::Avx512 && level.has_vnni(),
            Multiplier::BfloatPairs => level.has_bfloat16(),
        }
    }

    /// The one that gives the same sums without offsets.
    #[must_use]
    pub fn uncrossed(self) -> Multiplier {
        match self {
            Multiplier::CrossedFloats => Multiplier::Floats,
            Multiplier::CrossedPairs => Multiplier::FusedPairs,
            other => other,
        }
    }

    /// The level's best for this arithmetic, unless floats would be as fast.
    pub fn best(arithmetic: Arithmetic, level: Level) -> Option<Multiplier> {
        let choices: &[Multiplier] = match arithmetic {
            Arithmetic::Int16 if level.has_spare_adders() => {
                &[Multiplier::CrossedPairs, Multiplier::FusedPairs, Multiplier::Pairs]
            }
            Arithmetic::Int16 if level >= Level::Avx2 => {
                &[Multiplier::FusedPairs, Multiplier::Pairs]
            }
            Arithmetic::Float32 | Arithmetic::Int16 => &[],
            Arithmetic::Bfloat16 => &[Multiplier::BfloatPairs],
            Arithmetic::Int8 => &[Multiplier::FusedQuads, Multiplier::Pairs],
        };
        choices.iter().copied().find(|each| each.is_available(level))
    }
}

/// A [`Multiplier`] at one level. Its vectors are only containers of words.
pub trait Multiply {
    type V: Vector;
    /// Whether the sums are `i32`.
    const IS_INTEGER: bool = true;
    const IS_CROSSED: bool = false;
    /// Whether the left operand is read as it lies, and not from a copy with a scale for each row.
    const IS_PLAIN: bool = false;

    /// As [`Vector::enter`], with this instruction too.
    #[inline(always)]
    fn enter<R>(body: impl FnOnce() -> R) -> R {
        Self::V::enter(body)
    }

    fn multiply_add(left: Self::V, right: Self::V, sums: Self::V) -> Self::V;

    /// `sums + (x0 + w1) * (x1 + w0)`. Floats that are `NEGATED` take `sums - (x0 - w1) * (x1 -
    /// w0)`.
    #[inline(always)]
    fn cross<const NEGATED: bool>(_x: [Self::V; 2], _w: [Self::V; 2], _sums: Self::V) -> Self::V {
        unreachable!("the multiplier is not crossed")
    }

    /// Rounds two vectors of floats to 16 bits, in order.
    #[inline(always)]
    fn to_pairs(first: Self::V, second: Self::V) -> Self::V {
        first.round_to_pairs(second)
    }

    #[inline(always)]
    fn add(a: Self::V, b: Self::V) -> Self::V {
        if Self::IS_INTEGER { a.add_integers(b) } else { a + b }
    }
}

pub struct Floats<V>(PhantomData<V>);

impl<V: Vector> Multiply for Floats<V> {
    type V = V;
    const IS_INTEGER: bool = false;
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn multiply_add(left: V, right: V, sums: V) -> V {
        left.mul_add(right, sums)
    }
}

pub struct Pairs<V>(PhantomData<V>);

impl<V: Vector> Multiply for Pairs<V> {
    type V = V;

    #[inline(always)]
    fn multiply_add(left: V, right: V, sums: V) -> V {
        left.multiply_pairs(right).add_integers(sums)
    }
}

/// Evaluates `$body` with `$M` naming `$multiplier` at `$level`, where it must be available.
macro_rules! with_multiplier {
    ($level:expr, $multiplier:expr, $M:ident => $body:expr) => {
        $crate::gemm::multiplier::with_multiplier!(
            @arms $level, $multiplier, $M, $body,
            Avx2 Pairs Pairs256, Avx512 CrossedFloats CrossedFloats512,
            Avx2 FusedPairs FusedPairs256, Avx2 FusedQuads FusedQuads256,
            Avx512 FusedPairs FusedPairs512, Avx512 FusedQuads FusedQuads512,
            Avx512 CrossedPairs CrossedPairs512, Avx512 BfloatPairs BfloatPairs512
        )
    };
    (
        @arms $level:expr, $multiplier:expr, $M:ident, $body:expr,
        $($Level:ident $Multiplier:ident $Type:ident),*
    ) => {
        match ($level, $multiplier) {
            (level, $crate::gemm::multiplier::Multiplier::Floats) => {
                $crate::vector::dispatch!(level, V => {
                    type $M = $crate::gemm::multiplier::Floats<V>;
                    $body
                })
            }
            $(#[cfg(target_arch = "x86_64")]
            ($crate::Level::$Level, $crate::gemm::multiplier::Multiplier::$Multiplier) => {
                type $M = $crate::gemm::x86::$Type;
                $body
            })*
            (level, _) => $crate::vector::dispatch!(level, V => {
                type $M = $crate::gemm::multiplier::Pairs<V>;
                $body
            }),
        }
    };
}
pub(crate) use with_multiplier;
