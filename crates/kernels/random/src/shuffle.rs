//! Random permutations: of a tensor's rows, and of indices one at a time.

use ff_framework::{Attrs, Kernel, KernelDef, NodeInfo, ShapeCtx, kernel, shapes};
use ff_kernels_common::Compose;
use ff_kernels_common::permutation::permute;
use ff_tensor::{DType, DTypeSet, Dims, PartialShape, Result, Tensor, require};

use crate::source::Source;

pub const KERNELS: &[KernelDef] = &[
    KernelDef::new("RandomShuffle", shapes::unchanged, |node| build_rows(Source::of_node(node)?)),
    KernelDef::new("StatelessShuffle", shapes::unchanged, |_| build_rows(Source::Key(1))),
    KernelDef::new("RandomIndexShuffle", index_shape, build_index),
];

const MAX_ROUNDS: usize = 1000;

fn build_rows(source: Source) -> Result<Box<dyn Kernel>> {
    kernel(move |cx| {
        let value = cx.take_input(0);
        let rows = if value.len() > 1 { value.shape()[0] } else { 1 };
        let mut stream = source.stream(cx, rows as u64 - 1)?;
        if rows == 1 {
            return cx.set_output(0, value);
        }
        let mut order = Tensor::alloc(DType::I64, &[rows])?;
        let indices = order.data_mut::<i64>()?;
        indices.iter_mut().zip(0..).for_each(|(index, row)| *index = row);
        (0..rows - 1)
            .for_each(|row| indices.swap(row, row + stream.word() as usize % (rows - row)));
        cx.set_output(0, cx.call("Gather", Attrs::new(), &mut [value, order])?)
    })
}

fn index_shape(c: &mut ShapeCtx) -> Result<()> {
    match [0, 1, 2].map(|input| c.input(input).rank()) {
        [Some(0), Some(1), Some(0)] => c.set_output(0, PartialShape::scalar()),
        [Some(1), ..] => shapes::unchanged(c),
        [_, Some(2), _] => c.set_output(0, [c.input(1).dim(0)]),
        [.., Some(1)] => c.set_output(0, c.input(2).clone()),
        _ => Ok(()),
    }
}

fn build_index(node: &NodeInfo) -> Result<Box<dyn Kernel>> {
    let rounds: usize = node.attrs.get("rounds")?;
    let dtype: DType = node.attrs.get("dtype")?;
    let is_valid = (4..=MAX_ROUNDS).contains(&rounds) && rounds.is_multiple_of(2);
    require!(is_valid, "rounds must be an even number from 4 to {MAX_ROUNDS}, got {rounds}")?;
    kernel(move |cx| {
        let [index, seed, last] = [0, 1, 2].map(|input| cx.input(input));
        let count = index.len().max(last.len()).max(seed.len() / 3);
        for (name, input, single) in
            [("index", index, &[][..]), ("seed", seed, &[3]), ("max_index", last, &[])]
        {
            let shape = Dims(input.shape());
            let each = [&[count], single].concat();
            let is_valid = shape.0 == single || shape.0 == each;
            require!(
                is_valid,
                "{name} must have shape {} or {}, not {shape}",
                Dims(single),
                Dims(&each)
            )?;
        }
        let shape = if index.rank() + last.rank() + seed.rank() == 1 { &[][..] } else { &[count] };
        let index = cx.cast(index, DType::U64)?;
        let seed = cx.cast(seed, DType::U32)?;
        let last = cx.cast(last, DType::U64)?;
        let indices = index.data::<u64>()?;
        let seeds = seed.data::<u32>()?.as_chunks::<3>().0;
        let lasts = last.data::<u64>()?;
        let operands = |at: usize| {
            (indices[at % indices.len()], seeds[at % seeds.len()], lasts[at % lasts.len()])
        };
        let read = |word: u64| {
            if DTypeSet::SIGNED.contains(dtype) { i128::from(word as i64) } else { word.into() }
        };
        for (index, last) in
            (0..count).map(operands).map(|(index, _, last)| (read(index), read(last)))
        {
            require!(
                (0..=last).contains(&index),
                "index must be from 0 to max_index, got {index} and {last}"
            )?;
        }
        let mut out = Tensor::alloc(DType::U64, shape)?;
        cx.pool().for_rows(out.data_mut::<u64>()?, 1, 50 * rounds, |first, results| {
            for (result, (index, seed, last)) in results.iter_mut().zip((first..).map(operands)) {
                *result = permute(index, seed, last, rounds);
            }
        });
        cx.set_output(0, cx.cast(&out, dtype)?)
    })
}
