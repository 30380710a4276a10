//! Functions of each element of a slice, and of each row.

mod functions;
mod rows;

pub use rows::{layer_norm, log_softmax, softmax};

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
            let whole = len - len % $V::LANES;
            for row in 0..rows {
                let (source, target) = (source.add(row * stride), target.add(row * stride));
                let mut i = 0;
                while i < whole {
                    let $x = $V::load(source.add(i));
                    $value.store(target.add(i));
                    i += $V::LANES;
                }
                if whole < len {
                    let $x = $V::load_first(source.add(whole), len - whole);
                    $value.store_first(target.add(whole), len - whole);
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
        dispatch!(Level::current(), V => unsafe { self.map_block::<V>(Block::between(source, target)) })
    }

    /// # Safety
    /// The block's source is readable and its target writable.
    unsafe fn map_block<V: Vector>(self, block: Block) {
        // SAFETY: the caller's contract.
        unsafe {
            match self {
                Function::Exp => map_block!(V, block, |x| functions::exp(x)),
                Function::Log => map_block!(V, block, |x| functions::log(x)),
                Function::Tanh => map_block!(V, block, |x| functions::tanh(x)),
                Function::Sigmoid => map_block!(V, block, |x| functions::sigmoid(x)),
                Function::Erf => map_block!(V, block, |x| functions::erf(x)),
                Function::Erfc => map_block!(V, block, |x| functions::erfc(x)),
            }
        }
    }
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

    /// The cost of one element, in the units of [`ThreadPool::for_rows`](crate::ThreadPool::for_rows).
    pub fn cost(self) -> usize {
        match self {
            Activation::None => 0,
            Activation::Relu | Activation::Relu6 | Activation::LeakyRelu(_) | Activation::HardSwish => 1,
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
            // SAFETY: the caller's contract.
            dispatch!(level, V => unsafe { self.map_block::<V>(block) })
        }
    }

    unsafe fn map_block<V: Vector>(self, block: Block) {
        // SAFETY: the contract of `apply_to`.
        unsafe {
            match self {
                Activation::None => {}
                Activation::Relu => map_block!(V, block, |x| V::zero().max(x)),
                Activation::Relu6 => map_block!(V, block, |x| x.clamp(0.0, 6.0)),
                Activation::LeakyRelu(slope) => map_block!(V, block, |x| functions::leaky_relu(x, slope)),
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
