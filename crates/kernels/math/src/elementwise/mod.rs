//! The machinery of element-wise ops: an op names its inner loops, and this module runs them over
//! tensors.

mod broadcast;
pub mod fusion;
mod loops;
pub mod reduced;
mod staging;

use broadcast::Layout;
pub use broadcast::{common_shape, gather_each};
use std::borrow::Borrow;

use ff_framework::{Kernel, KernelCtx, NodeInfo, ShapeCtx};
use ff_kernels_common::widening::narrowest;
use ff_pool::ThreadPool;
use ff_tensor::{DType, Dims, Result, Tensor, require};
pub use loops::*;

use crate::cast::converter;
use crate::parallel::for_parts;

/// The loop of an op for each dtype that has one of its own.
pub type Loops<'a> = &'a dyn Fn(DType) -> Option<Loop>;

/// Below this many elements, the copy that a rigid loop needs to work in place costs more than a
/// new buffer.
const LEAST_STAGED_IN_PLACE: usize = 1 << 14;

/// Work below this cost is too small for threads, and skips the planning.
const MOST_FLAT_COST: usize = 1 << 15;

impl Loop {
    /// The loop for `dtype`: its own, or that of a wider type between two conversions.
    pub fn choose(dtype: DType, loops: Loops) -> Result<Loop> {
        let (wide, inner) = narrowest(dtype, loops)?;
        if wide == dtype {
            return Ok(inner);
        }
        let narrowing = (inner.output == wide).then(|| converter(wide, dtype)).transpose()?;
        Ok(inner.between(Some(converter(dtype, wide)?), narrowing))
    }

    /// Broadcasts the inputs against each other. One that nobody else holds may be taken for the
    /// result.
    pub fn apply(&self, inputs: &mut [Tensor], pool: &ThreadPool) -> Result<Tensor> {
        match self.flat_leader(inputs) {
            Some(leader) => self.apply_flat(inputs, leader),
            None => self.apply_in_pieces(inputs, pool),
        }
    }

    /// The input with the result's shape, if the work is small and each input is that long or a
    /// single element.
    #[inline(always)]
    fn flat_leader(&self, inputs: &[impl Borrow<Tensor>]) -> Option<usize> {
        let input = |index: usize| -> &Tensor { inputs[index].borrow() };
        let size = |index: usize| (input(index).len(), input(index).rank());
        let leader = (1..inputs.len())
            .fold(0, |leader, index| if size(index) > size(leader) { index } else { leader });
        let shape = input(leader).shape();
        let len = input(leader).len();
        let is_flat = |input: &Tensor| {
            let is_tail = || {
                input.shape().iter().rev().zip(shape.iter().rev()).all(|(own, size)| own == size)
            };
            input.rank() <= shape.len() && (input.len() == 1 || input.len() == len && is_tail())
        };
        (len.saturating_mul(self.cost) < MOST_FLAT_COST
            && (0..inputs.len()).map(input).all(is_flat))
        .then_some(leader)
    }

    #[inline(always)]
    fn apply_flat(&self, inputs: &mut [Tensor], leader: usize) -> Result<Tensor> {
        let shape = inputs[leader].shape();
        let len = inputs[leader].len();
        let reused = self.reusable(inputs, shape, len);
        let mut out = match reused {
            Some(index) => std::mem::take(&mut inputs[index]),
            None => Tensor::alloc(self.output, shape)?,
        };
        let mut operands = [Operand::Output; MAX_OPERANDS];
        for (index, (input, operand)) in inputs.iter().zip(&mut operands).enumerate() {
            if Some(index) != reused {
                let bytes = input.bytes()?;
                *operand =
                    if input.len() == len { Operand::Run(bytes) } else { Operand::Repeat(bytes) };
            }
        }
        self.run(&operands[..inputs.len()], out.bytes_mut()?)?;
        Ok(out)
    }

    #[inline(always)]
    fn reusable(&self, inputs: &[Tensor], shape: &[usize], len: usize) -> Option<usize> {
        let fits = |input: &Tensor| {
            input.dtype() == self.output && input.len() == len && input.rank() == shape.len()
        };
        let pays = self.is_flexible || len >= LEAST_STAGED_IN_PLACE;
        inputs.iter().position(|input| pays && len > 0 && input.is_exclusive() && fits(input))
    }

    fn apply_in_pieces(&self, inputs: &mut [Tensor], pool: &ThreadPool) -> Result<Tensor> {
        let shape = common_shape(inputs)?;
        let len = ff_tensor::element_count(&shape)?;
        if len == 0 {
            return Tensor::alloc(self.output, &shape);
        }
        let layout = Layout::of(inputs, &shape);
        let reused = self.reusable(inputs, &shape, len);
        let mut out = match reused {
            Some(index) => std::mem::take(&mut inputs[index]),
            None => Tensor::alloc(self.output, &shape)?,
        };
        let mut sources = [None; MAX_OPERANDS];
        for (index, input) in inputs.iter().enumerate().filter(|&(index, _)| Some(index) != reused)
        {
            sources[index] = Some((input.bytes()?, input.dtype().width()));
        }
        let width = self.output.width();
        for_parts(pool, out.bytes_mut()?, [width, layout.granule(), self.cost], &|first, part| {
            layout.for_each_piece(
                &sources[..inputs.len()],
                first..first + part.len() / width,
                &mut |operands, piece| {
                    self.run(
                        operands,
                        &mut part[(piece.start - first) * width..(piece.end - first) * width],
                    )
                },
            )
        })?;
        Ok(out)
    }
}

impl Kernel for Loop {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        // `apply`, spelled out: for a tiny tensor, each move of the result costs as much as the
        // arithmetic.
        if let Some(leader) = self.flat_leader(cx.inputs()) {
            let out = self.apply_flat(cx.inputs_mut(), leader)?;
            return cx.set_output(0, out);
        }
        let pool = cx.pool();
        let out = self.apply_in_pieces(cx.inputs_mut(), pool)?;
        cx.set_output(0, out)
    }

    fn compute_small(&self, inputs: &[&Tensor]) -> Option<Tensor> {
        let leader = inputs[self.flat_leader(inputs)?];
        let mut operands = [Operand::Output; MAX_OPERANDS];
        for (input, operand) in inputs.iter().zip(&mut operands) {
            let bytes = input.bytes().ok()?;
            *operand = if input.len() == leader.len() {
                Operand::Run(bytes)
            } else {
                Operand::Repeat(bytes)
            };
        }
        let mut out = Tensor::alloc(self.output, leader.shape()).ok()?;
        self.run(&operands[..inputs.len()], out.bytes_mut().ok()?).ok()?;
        Some(out)
    }
}

/// The kernel of an op that broadcasts its inputs, whose dtype is the attribute `T`.
pub fn broadcasting(node: &NodeInfo, loops: Loops) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(Loop::choose(node.attrs.get("T")?, loops)?))
}

/// Like `broadcasting`, but `prepare` first checks the inputs, and may reshape them.
pub fn prepared(
    node: &NodeInfo,
    prepare: fn(&mut [Tensor]) -> Result<()>,
    loops: Loops,
) -> Result<Box<dyn Kernel>> {
    Ok(Box::new(Prepared { prepare, inner: Loop::choose(node.attrs.get("T")?, loops)? }))
}

/// Inputs that all have one shape need no preparing.
struct Prepared {
    prepare: fn(&mut [Tensor]) -> Result<()>,
    inner: Loop,
}

impl Kernel for Prepared {
    fn compute(&self, cx: &mut KernelCtx) -> Result<()> {
        (self.prepare)(cx.inputs_mut())?;
        self.inner.compute(cx)
    }
}

pub fn require_same_shapes(inputs: &mut [Tensor]) -> Result<()> {
    inputs.iter().enumerate().try_for_each(|(index, input)| {
        let first = inputs[0].shape();
        let own = input.shape();
        let a = Dims(first);
        let b = Dims(own);
        require!(
            first == own,
            "Inputs must have the same size and shape. Input 0: {a} != input {index}: {b}"
        )
    })
}

/// The shape function of ops whose inputs and output all have one shape.
pub fn merged_shape(c: &mut ShapeCtx) -> Result<()> {
    let shape = (1..c.input_count())
        .try_fold(c.input(0).clone(), |shape, index| shape.merge(c.input(index)))?;
    c.set_output(0, shape)
}

/// A line of a kernel table: the op, its shape function, the dtypes it takes, and its loops as in
/// `per_type!`.
macro_rules! elementwise {
    ($op:literal, $shape:expr, $dtypes:expr, $($arms:tt)+) => {
        ff_framework::KernelDef::new($op, $shape, |node| {
            $crate::elementwise::broadcasting(node, &$crate::dtypes::per_type!($($arms)+))
        })
        .only(const { &[("T", $dtypes)] })
    };
}

/// Like `elementwise!`, for an op whose inputs must have one shape.
macro_rules! same_shape {
    ($op:literal, $dtypes:expr, $($arms:tt)+) => {
        ff_framework::KernelDef::new($op, $crate::elementwise::merged_shape, |node| {
            use $crate::elementwise::{prepared, require_same_shapes};
            prepared(node, require_same_shapes, &$crate::dtypes::per_type!($($arms)+))
        })
        .only(const { &[("T", $dtypes)] })
    };
}

pub(crate) use {elementwise, same_shape};
