//! Functions of each element of a slice, and of each row.

pub mod c_library;
mod circular;
mod doubles;
mod functions;
mod hyperbolic;
mod lanes;
mod power;
mod ramp;
mod rows;

pub use doubles::DoubleFunction;
use lanes::Pair;
pub use power::power;
pub use ramp::Ramp;
pub use rows::{layer_norm, log_softmax, rms_norm, softmax};

use crate::Level;
use crate::vector::{Vector, compiled_for, dispatch};

/// An elementary function, right to a few ulp and on NaN, infinities and signed zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Exp,
    Log,
    Tanh,
    Sigmoid,
    Erf,
    Erfc,
    Erfinv,
    Rsqrt,
    Expm1,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
}

/// A function that a layer applies to its output. All keep NaN.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    #[default]
    None,
    Relu,
    Relu6,
    /// With the slope below zero.
    LeakyRelu(f32),
    Sigmoid,
    Tanh,
    /// `x * sigmoid(x)`.
    Swish,
    /// `x * relu6(x + 3) / 6`.
    HardSwish,
    /// `x * (1 + erf(x / sqrt(2))) / 2`.
    Gelu,
    /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`.
    GeluTanh,
}

/// Rows to read and rows to write, which are the same or do not overlap.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub source: *const f32,
    pub target: *mut f32,
    pub rows: usize,
    pub len: usize,
    pub stride: usize,
}

impl Block {
    pub fn in_place(target: *mut f32, rows: usize, len: usize, stride: usize) -> Block {
        let (rows, len) = if len == stride { (1, rows * len) } else { (rows, len) };
        Block { source: target, target, rows, len, stride }
    }

    fn of(values: &mut [f32]) -> Block {
        Block::in_place(values.as_mut_ptr(), 1, values.len(), 0)
    }

    fn between(source: &[f32], target: &mut [f32]) -> Block {
        assert_eq!(source.len(), target.len(), "source and target differ in length");
        Block { source: source.as_ptr(), ..Block::of(target) }
    }
}

/// Replaces each vector `$x` of the valid [`Block`] `$block` with `$value`.
macro_rules! map_block {
    ($V:ident, $block:ident, |$x:ident| $value:expr) => {
        compiled_for!($V, {
            let Block { source, target, rows, len, stride } = $block;
            let whole = len - len % (2 * $V::LANES);
            for row in 0..rows {
                let source = source.add(row * stride);
                let target = target.add(row * stride);
                let mut i = 0;
                while i < whole {
                    let $x = Pair($V::load(source.add(i)), $V::load(source.add(i + $V::LANES)));
                    let Pair(first, second) = $value;
                    first.store(target.add(i));
                    second.store(target.add(i + $V::LANES));
                    i += 2 * $V::LANES;
                }
                while i < len {
                    let count = $V::LANES.min(len - i);
                    let $x = $V::load_first(source.add(i), count);
                    $value.store_first(target.add(i), count);
                    i += count;
                }
            }
        })
    };
}

impl Function {
    pub fn apply(self, values: &mut [f32]) {
        // SAFETY: the block is the slice.
        dispatch!(Level::current(), V => unsafe { self.map_block::<V>(Block::of(values)) })
    }

    /// Panics unless the slices are equally long.
    pub fn map(self, source: &[f32], target: &mut [f32]) {
        // SAFETY: the block is the slices.
        dispatch!(Level::current(), V => unsafe {
            self.map_block::<V>(Block::between(source, target))
        })
    }

    /// # Safety
    /// The block's source is readable and its target writable.
    unsafe fn map_block<V: Vector>(self, block: Block) {
        // SAFETY: the block's source is readable and its target writable.
        unsafe {
            match self {
                Function::Exp => map_block!(V, block, |x| functions::exp(x)),
                Function::Log => map_block!(V, block, |x| functions::log(x)),
                Function::Tanh => map_block!(V, block, |x| hyperbolic::tanh(x)),
                Function::Sigmoid => map_block!(V, block, |x| functions::sigmoid(x)),
                Function::Erf => map_block!(V, block, |x| functions::erf(x)),
                Function::Erfc => map_block!(V, block, |x| functions::erfc(x)),
                Function::Erfinv => map_block!(V, block, |x| functions::erfinv(x)),
                Function::Rsqrt => map_block!(V, block, |x| functions::inverse_sqrt(x)),
                Function::Expm1 => map_block!(V, block, |x| functions::expm1(x)),
                Function::Log1p => map_block!(V, block, |x| functions::log1p(x)),
                Function::Sin => map_block!(V, block, |x| circular::sin(x)),
                Function::Cos => map_block!(V, block, |x| circular::cos(x)),
                Function::Tan => map_block!(V, block, |x| circular::tan(x)),
                Function::Asin => map_block!(V, block, |x| circular::asin(x)),
                Function::Acos => map_block!(V, block, |x| circular::acos(x)),
                Function::Atan => map_block!(V, block, |x| circular::atan(x)),
                Function::Sinh => map_block!(V, block, |x| hyperbolic::sinh(x)),
                Function::Cosh => map_block!(V, block, |x| hyperbolic::cosh(x)),
                Function::Asinh => map_block!(V, block, |x| hyperbolic::asinh(x)),
                Function::Acosh => map_block!(V, block, |x| hyperbolic::acosh(x)),
                Function::Atanh => map_block!(V, block, |x| hyperbolic::atanh(x)),
            }
        }
    }
}

/// The angle of each point, as C's `atan2f` gives it. Panics unless the slices are equally long.
pub fn atan2(ys: &[f32], xs: &[f32], out: &mut [f32]) {
    assert!(ys.len() == out.len() && xs.len() == out.len(), "sources and target differ in length");
    dispatch!(Level::current(), V => compiled_for!(V, {
        for ((out, y), x) in
            out.chunks_mut(V::LANES).zip(ys.chunks(V::LANES)).zip(xs.chunks(V::LANES))
        {
            circular::atan2(V::read(y), V::read(x)).write(out);
        }
    }))
}

impl Activation {
    pub fn apply(self, values: &mut [f32]) {
        // SAFETY: the block is the slice.
        unsafe { self.apply_to(Level::current(), Block::of(values)) }
    }

    /// Panics unless the slices are equally long.
    pub fn map(self, source: &[f32], target: &mut [f32]) {
        match self {
            Activation::None => target.copy_from_slice(source),
            // SAFETY: the block is the slices.
            _ => unsafe { self.apply_to(Level::current(), Block::between(source, target)) },
        }
    }

    /// The cost of one element, in the units of
    /// [`ThreadPool::for_rows`](ff_pool::ThreadPool::for_rows).
    pub fn cost(self) -> usize {
        match self {
            Activation::None => 0,
            Activation::Relu
            | Activation::Relu6
            | Activation::LeakyRelu(_)
            | Activation::HardSwish => 1,
            Activation::Sigmoid | Activation::Tanh | Activation::Swish | Activation::GeluTanh => 3,
            Activation::Gelu => 4,
        }
    }

    /// The bounds that a kernel can apply in registers, and what is left to apply afterwards.
    pub(crate) fn split(self) -> (Option<[f32; 2]>, Activation) {
        match self {
            Activation::Relu => (Some([0.0, f32::INFINITY]), Activation::None),
            Activation::Relu6 => (Some([0.0, 6.0]), Activation::None),
            other => (None, other),
        }
    }

    /// # Safety
    /// The block's source is readable and its target writable, and `level` is available.
    #[inline]
    pub(crate) unsafe fn apply_to(self, level: Level, block: Block) {
        if self != Activation::None {
            // SAFETY: `level` is available, and the block's source is readable and its target
            // writable.
            dispatch!(level, V => unsafe { self.map_block::<V>(block) })
        }
    }

    unsafe fn map_block<V: Vector>(self, block: Block) {
        // SAFETY: the block's source is readable and its target writable.
        unsafe {
            match self {
                Activation::None => {}
                Activation::Relu => map_block!(V, block, |x| functions::relu(x)),
                Activation::Relu6 => map_block!(V, block, |x| functions::relu6(x)),
                Activation::LeakyRelu(slope) => {
                    map_block!(V, block, |x| functions::leaky_relu(x, slope))
                }
                Activation::Sigmoid => Function::Sigmoid.map_block::<V>(block),
                Activation::Tanh => Function::Tanh.map_block::<V>(block),
                Activation::Swish => map_block!(V, block, |x| functions::swish(x)),
                Activation::HardSwish => map_block!(V, block, |x| functions::hard_swish(x)),
                Activation::Gelu => map_block!(V, block, |x| functions::gelu(x)),
                Activation::GeluTanh => map_block!(V, block, |x| functions::gelu_tanh(x)),
            }
        }
    }
}
