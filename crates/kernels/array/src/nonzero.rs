//! Where: the positions of a tensor's non-zero elements.

use ff_framework::{KernelCtx, KernelDef, kernel};
use ff_tensor::{Cell, Complex32, Complex64, DType, DTypeSet, Result, Shape, Tensor, bf16, f16, match_dtype, require};

use crate::moves::step;

pub const KERNELS: &[KernelDef] =
    &[KernelDef::new("Where", |c| c.set_output(0, [None, c.input(0).rank()]), |_| kernel(nonzero))
        .only(&[("T", DTypeSet::NUMBER.with(&[DType::Bool]))])];

fn nonzero(cx: &mut KernelCtx) -> Result<()> {
    let input = cx.input(0);
    require!(input.rank() > 0, "Where needs at least one dimension, but the input is a scalar")?;
    let positions = match input.dtype() {
        DType::Bool | DType::I8 | DType::U8 => positions::<u8>(input),
        DType::I16 | DType::U16 => positions::<u16>(input),
        DType::I32 | DType::U32 => positions::<u32>(input),
        DType::I64 | DType::U64 => positions::<u64>(input),
        dtype => match_dtype!(dtype, [f32, f64, f16, bf16, Complex32, Complex64], T => positions::<T>(input)),
    }?;
    cx.set_output(0, positions)
}

fn positions<T: Cell + PartialEq>(input: &Tensor) -> Result<Tensor> {
    let (values, zero, rank) = (input.cells::<T>()?, T::default(), input.rank());
    let mut out = Tensor::alloc(DType::I64, &[values.iter().filter(|&value| *value != zero).count(), rank])?;
    let Some((&line_len, outer)) = input.shape().split_last().filter(|_| !out.is_empty()) else { return Ok(out) };
    let mut rows = out.data_mut::<i64>()?.chunks_mut(rank);
    let mut position = Shape::from_elem(0, outer.len());
    for line in values.chunks(line_len) {
        let columns = line.iter().zip(0..).filter(|(value, _)| **value != zero);
        for ((_, column), row) in columns.zip(&mut rows) {
            row.iter_mut().zip(&position).for_each(|(out, &at)| *out = at as i64);
            row[rank - 1] = column;
        }
        step(&mut position, outer);
    }
    Ok(out)
}
